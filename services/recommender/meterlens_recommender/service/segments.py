"""The live model's segments, as a key may see them."""

from collections.abc import Mapping

from meterlens_recommender.ml.features.encoding import TRAIT, encode
from meterlens_recommender.ml.model import StoredSegment, Version
from meterlens_recommender.models import MODELS
from meterlens_recommender.repository.customers import IS_PROFILED
from meterlens_recommender.repository.offers import all_offers
from meterlens_recommender.service.profiles import read_profiles
from meterlens_shared.errors import NotFound
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import ModelRef
from meterlens_shared.schemas.recommender.offers import FavouriteOffer, Offer, Segment, SegmentFeature
from meterlens_shared.store.records.customers import list_customers

MAX_DESCRIBING_FEATURES = 3
MAX_LISTED_FEATURES = 6
CUSTOMERS_PER_BATCH = 500
MAX_BATCHES_PER_PAGE = 10


def list_segments(platform: Platform, *, with_traits: bool) -> list[Segment]:
    live = MODELS.live(platform)
    with platform.records.read() as connection:
        offers = all_offers(connection)
    return [_segment(stored, live.ref, offers, with_traits) for stored in live.model.segments]


def get_segment(platform: Platform, segment_id: int, *, with_traits: bool) -> Segment:
    live = MODELS.live(platform)
    with platform.records.read() as connection:
        offers = all_offers(connection)
    return _segment(_stored(live.model, segment_id), live.ref, offers, with_traits)


def find_members(platform: Platform, segment_id: int, after: str, limit: int) -> tuple[list[str], str | None]:
    """Find a segment's next customers in order of id, and the id to go on from unless all have been looked at."""
    version = MODELS.live(platform).model
    model = version.served
    _stored(version, segment_id)
    members: list[str] = []
    for _ in range(MAX_BATCHES_PER_PAGE):
        with platform.records.read() as connection:
            customers = list_customers(connection, after, CUSTOMERS_PER_BATCH, IS_PROFILED)
        if not customers:
            return members, None
        profiles = read_profiles(platform, customers, model.visible_sources(with_traits=False))
        found = model.segments(encode(model.columns, [profile.inputs for profile in profiles]))
        members += [customer.id for customer, own in zip(customers, found, strict=True) if own == segment_id]
        if len(members) > limit:
            return members[:limit], members[limit - 1]
        after = customers[-1].id
    return members, after


def _stored(version: Version, segment_id: int) -> StoredSegment:
    if not 1 <= segment_id <= len(version.segments):
        raise NotFound(f"There is no segment {segment_id}. The live model has 1 to {len(version.segments)}.")
    return version.segments[segment_id - 1]


def _segment(stored: StoredSegment, model: ModelRef, offers: Mapping[str, Offer], with_traits: bool) -> Segment:
    features = [SegmentFeature(**feature) for feature in stored["features"] if with_traits or feature["kind"] != TRAIT]
    favourites = [
        FavouriteOffer(**favourite, name=offers[favourite["offer_id"]].name)
        for favourite in stored["favourites"]
        if favourite["offer_id"] in offers
    ]
    phrases = ", and whose ".join(feature.text for feature in features[:MAX_DESCRIBING_FEATURES])
    description = f"More often than others, customers whose {phrases}." if phrases else "No attribute sets them apart."
    if favourites:
        description += f" They favour {'; '.join(favourite.name for favourite in favourites)}."
    return Segment(
        id=stored["id"],
        model=model,
        description=description,
        customers=stored["customers"],
        share=stored["share"],
        features=features[:MAX_LISTED_FEATURES],
        favourites=favourites,
    )
