"""The live model's segments, as a key may see them."""

from collections.abc import Mapping

from meterlens_recommender.ml.features.encoding import TRAIT
from meterlens_recommender.ml.model import StoredSegment
from meterlens_recommender.models import MODELS
from meterlens_recommender.repository.offers import all_offers
from meterlens_shared.errors import NotFound
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import ModelRef
from meterlens_shared.schemas.recommender.offers import FavouriteOffer, Offer, Segment, SegmentFeature

MAX_DESCRIBING_FEATURES = 3
MAX_LISTED_FEATURES = 6


def list_segments(platform: Platform, *, with_traits: bool) -> list[Segment]:
    live = MODELS.live(platform)
    with platform.records.read() as connection:
        offers = all_offers(connection)
    return [_segment(stored, live.ref, offers, with_traits) for stored in live.model.segments]


def get_segment(platform: Platform, segment_id: int, *, with_traits: bool) -> Segment:
    segments = list_segments(platform, with_traits=with_traits)
    if not 1 <= segment_id <= len(segments):
        raise NotFound(f"There is no segment {segment_id}. The live model has 1 to {len(segments)}.")
    return segments[segment_id - 1]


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
