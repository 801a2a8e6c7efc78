"""The recommender's routes."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse

from meterlens_recommender.service import audiences, catalogue, feedback, recommendations, segments
from meterlens_shared.jobs.training import submit_training
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.audience import Audience
from meterlens_shared.schemas.common import Id, Page, Text
from meterlens_shared.schemas.recommender.offers import (
    CatalogueReceipt,
    Feedback,
    FeedbackBatch,
    FeedbackReceipt,
    Offer,
    OfferChange,
    OffersSummary,
    RecommenderTraining,
    Segment,
    SegmentMember,
)
from meterlens_shared.web.access import ReadsOffers, UsesPlatform, WritesFeedback, WritesModels, WritesOffers
from meterlens_shared.web.audience import AsksAudience, audience_reply
from meterlens_shared.web.routing import ALSO_CSV, Cursor, Limit, api_router, encode_cursor, paged, text_cursor

router = api_router("/v1/recommender", "Offers")


@router.get("/customers/{customer_id}")
def get_recommendations(
    caller: ReadsOffers,
    platform: UsesPlatform,
    customer_id: Id,
    limit: Limit = 10,
    category: Text | None = None,
    include_answered: Annotated[bool, Query(description="Also what they have rated, accepted or declined.")] = False,
) -> OffersSummary:
    """Rank the offers that suit a customer, best first, with reasons. New feedback counts at once."""
    query = recommendations.OfferQuery(limit, caller.may("traits:read"), category, include_answered)
    return recommendations.recommend(platform, customer_id, query)


@router.get("/customers/{customer_id}/summary")
def get_offers_summary(caller: ReadsOffers, platform: UsesPlatform, customer_id: Id) -> OffersSummary:
    """Get the five best offers, as the customer view shows them."""
    return recommendations.get_summary(platform, customer_id, with_traits=caller.may("traits:read"))


@router.post("/feedback")
def add_feedback(caller: WritesFeedback, platform: UsesPlatform, batch: FeedbackBatch) -> FeedbackReceipt:
    """Record ratings, and that offers were shown, accepted or declined. The latest answer on an offer stands."""
    return feedback.add_feedback(platform, batch)


@router.get("/customers/{customer_id}/feedback")
def list_feedback(caller: ReadsOffers, platform: UsesPlatform, customer_id: Id) -> Page[Feedback]:
    """List a customer's feedback, the latest first, in one page."""
    return Page(items=feedback.list_feedback(platform, customer_id))


@router.delete("/customers/{customer_id}/feedback/{offer_id}", status_code=204)
def delete_feedback(caller: WritesFeedback, platform: UsesPlatform, customer_id: Id, offer_id: Id) -> None:
    """Forget a customer's feedback on one offer, which can then be offered again."""
    feedback.delete_feedback(platform, customer_id, offer_id)


@router.get("/offers")
def list_offers(caller: ReadsOffers, platform: UsesPlatform, cursor: Cursor = None, limit: Limit = 100) -> Page[Offer]:
    """List the catalogue, paused offers included."""
    found = catalogue.list_offers(platform, text_cursor(cursor), limit + 1)
    items, next_cursor = paged(found, limit, lambda offer: offer.id)
    return Page(items=items, next_cursor=next_cursor)


@router.get("/offers/{offer_id}")
def get_offer(caller: ReadsOffers, platform: UsesPlatform, offer_id: Id) -> Offer:
    """Get one offer, with its eligibility rules."""
    return catalogue.get_offer(platform, offer_id)


@router.put("/offers/{offer_id}")
def put_offer(caller: WritesOffers, platform: UsesPlatform, offer_id: Id, change: OfferChange) -> Offer:
    """Create an offer, or change, pause or resume it."""
    return catalogue.put_offer(platform, offer_id, change, caller)


@router.delete("/offers/{offer_id}", status_code=204)
def delete_offer(caller: WritesOffers, platform: UsesPlatform, offer_id: Id, with_feedback: bool = False) -> None:
    """Delete an offer. One that has feedback is deleted, along with it, only if `with_feedback` says so."""
    catalogue.delete_offer(platform, offer_id, with_feedback)


@router.post("/starter-catalogue")
def load_starter_catalogue(caller: WritesOffers, platform: UsesPlatform) -> CatalogueReceipt:
    """Add 24 example offers in six categories. An id that is taken keeps its offer."""
    return catalogue.load_starter_catalogue(platform)


@router.get("/offers/{offer_id}/audience", response_model=Audience, responses=ALSO_CSV)
def get_offer_audience(
    caller: ReadsOffers, platform: UsesPlatform, offer_id: Id, query: AsksAudience
) -> Audience | StreamingResponse:
    """Rank the best customers for an offer, among those who are eligible and have not answered it."""
    return audience_reply(platform, audiences.get_source(platform, offer_id, query, caller), query)


@router.get("/segments")
def list_segments(caller: ReadsOffers, platform: UsesPlatform) -> Page[Segment]:
    """List the live model's clusters of customers, the largest first."""
    return Page(items=segments.list_segments(platform, with_traits=caller.may("traits:read")))


@router.get("/segments/{segment_id}")
def get_segment(caller: ReadsOffers, platform: UsesPlatform, segment_id: int) -> Segment:
    """Show what sets one segment apart, and which offers it favours."""
    return segments.get_segment(platform, segment_id, with_traits=caller.may("traits:read"))


@router.get("/segments/{segment_id}/customers")
def list_segment_customers(
    caller: ReadsOffers, platform: UsesPlatform, segment_id: int, cursor: Cursor = None, limit: Limit = 100
) -> Page[SegmentMember]:
    """List the customers who are in a segment today. A page of a small segment can be short and still have a cursor."""
    ids, last_seen = segments.find_members(platform, segment_id, text_cursor(cursor), limit)
    items = [SegmentMember(customer_id=id_) for id_ in ids]
    return Page(items=items, next_cursor=encode_cursor(last_seen) if last_seen else None)


@router.post("/train", status_code=202)
def train_recommender(caller: WritesModels, platform: UsesPlatform, request: RecommenderTraining | None = None) -> Job:
    """Learn from the feedback of the customers who have not opted out."""
    return submit_training(platform, caller, "recommender", request or RecommenderTraining())
