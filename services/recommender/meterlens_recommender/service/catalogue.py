"""Keeps the catalogue of offers."""

from meterlens_recommender.campaigns.repository import list_campaigns
from meterlens_recommender.repository import offers
from meterlens_recommender.repository.feedback import has_feedback
from meterlens_recommender.service.starter_catalogue import STARTER_OFFERS
from meterlens_shared.audiences.facts import require_known, require_scopes
from meterlens_shared.errors import Conflict, InvalidInput
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.recommender.offers import CatalogueReceipt, Offer, OfferChange
from meterlens_shared.store.records.offers import upsert_offers


def list_offers(platform: Platform, after: str, limit: int) -> list[Offer]:
    with platform.records.read() as connection:
        return offers.list_offers(connection, after, limit)


def get_offer(platform: Platform, offer_id: str) -> Offer:
    with platform.records.read() as connection:
        return offers.get_offer(connection, offer_id)


def put_offer(platform: Platform, offer_id: str, change: OfferChange, caller: Caller) -> Offer:
    """Create or change an offer. A field that the change leaves out keeps its stored value, or takes its default."""
    _check_new_rules(platform, offer_id, change, caller)
    fields = {"id": offer_id, **change.model_dump()}
    with platform.records.write() as connection:
        if stored := offers.lock_offer(connection, offer_id):
            fields |= stored.model_dump(exclude=change.model_fields_set)
        if fields["name"] is None or fields["category"] is None:
            raise InvalidInput(f"Offer {offer_id!r} needs a `name` and a `category`.")
        upsert_offers(connection, [fields])
    return Offer.model_validate(fields)


def delete_offer(platform: Platform, offer_id: str, with_feedback: bool) -> None:
    with platform.records.write() as connection:
        offers.get_offer(connection, offer_id)
        if list_campaigns(connection, offer_id, "", limit=1):
            raise Conflict(f"Offer {offer_id!r} has campaigns. Pause it, or delete them first.")
        if not with_feedback and has_feedback(connection, offer_id):
            raise Conflict(
                f"Customers have given feedback on {offer_id!r}. Pause it, or delete it with `with_feedback=true`."
            )
        offers.delete_offer(connection, offer_id)


def load_starter_catalogue(platform: Platform) -> CatalogueReceipt:
    with platform.records.write() as connection:
        free_ids = offers.unknown_offer_ids(connection, [offer.id for offer in STARTER_OFFERS])
        upsert_offers(connection, [offer.model_dump() for offer in STARTER_OFFERS if offer.id in free_ids])
    return CatalogueReceipt(added=len(free_ids), kept=len(STARTER_OFFERS) - len(free_ids))


def _check_new_rules(platform: Platform, offer_id: str, change: OfferChange, caller: Caller) -> None:
    """Check the rules that the offer does not have yet, so that a client can always send back what it fetched."""
    with platform.records.read() as connection:
        stored = offers.all_offers(connection).get(offer_id)
    new = [rule for rule in change.eligibility if stored is None or rule not in stored.eligibility]
    # Reasons name attributes to any key that reads offers.
    require_scopes([rule for rule in new if not rule.attribute], caller)
    require_known(platform, new)
