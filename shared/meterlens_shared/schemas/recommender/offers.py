"""Offers, feedback, recommendations and segments."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, StringConstraints, model_validator

from meterlens_shared.clock import now
from meterlens_shared.schemas.admin.models import TrainRequest
from meterlens_shared.schemas.audience import MAX_CONDITIONS, Condition
from meterlens_shared.schemas.common import Id, ModelRef, Schema, Summary, Text, Time, example

MAX_FEEDBACK = 10_000
MAX_RATING = 1e12
CLOCK_SKEW = timedelta(days=1)

Name = Annotated[Text, StringConstraints(min_length=1)]
FeedbackKind = Literal["rating", "shown", "accepted", "declined"]
OfferStatus = Literal["new", "shown", "rated", "accepted", "declined"]
ScoreKind = Literal["rating", "probability"]
Source = Literal["attribute", "usage", "trait"]

_RULE = {"attribute": "floor_area_m2", "at_least": 60, "if_missing": "eligible"}
_OFFER = {"name": "Heat pump", "category": "energy efficiency", "paused": False, "eligibility": [_RULE]}
_FEEDBACK = {"customer_id": "c-17", "offer_id": "heat-pump", "kind": "rating", "rating": 4}
_REASON = {"kind": "attribute", "text": "It does better with customers whose floor area m2 is high.", "effect": 0.4}
_RECOMMENDATION = {
    "offer_id": "heat-pump",
    "name": "Heat pump",
    "category": "energy efficiency",
    "score": 4.2,
    "status": "new",
    "unlike_those_asked": False,
    "reasons": [_REASON],
}
_FEATURE = {"kind": "attribute", "text": "floor area m2 is high", "share": 0.81, "overall_share": 0.33}
_FAVOURITE = {"offer_id": "heat-pump", "name": "Heat pump", "score": 4.1, "overall_score": 3.2}
_SEGMENT = {
    "id": 1,
    "description": "Customers whose floor area m2 is high. They favour Heat pump.",
    "customers": 2140,
    "share": 0.22,
    "features": [_FEATURE],
    "favourites": [_FAVOURITE],
}
_MODEL = {"method": "blend", "version": 3}


class OfferChange(Schema):
    """A field that is left out keeps its value. A new offer needs `name` and `category`."""

    model_config = example(**_OFFER)

    id: Id | None = Field(None, exclude=True)
    """Ignored, so that a client can send back an offer that it fetched."""
    name: Name | None = None
    category: Name | None = None
    description: Text | None = None
    paused: StrictBool = False
    """A paused offer is recommended to nobody, and keeps its feedback."""
    eligibility: list[Condition] = Field(default_factory=list, max_length=MAX_CONDITIONS)
    """A customer must meet every rule."""


class Offer(Schema):
    model_config = example(id="heat-pump", description=None, **_OFFER)

    id: str
    name: str
    category: str
    description: str | None
    paused: bool
    eligibility: list[Condition]


class CatalogueReceipt(Schema):
    model_config = example(added=24, kept=0)

    added: int
    kept: int
    """Offers whose id was taken already, and that were left as they are."""


class NewFeedback(Schema):
    model_config = example(**_FEEDBACK)

    customer_id: Id
    offer_id: Id
    kind: FeedbackKind
    rating: float | None = Field(None, strict=True, ge=-MAX_RATING, le=MAX_RATING)
    """With the kind `rating`, and only then. Any scale will do, if it is always the same and higher is better."""
    time: Time | None = None
    """Now, by default."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.kind == "rating") != (self.rating is not None):
            raise ValueError("`rating` goes with the kind rating, and with no other")
        # A later time outranks an earlier one, so one in the future could never be corrected.
        if self.time and self.time > now() + CLOCK_SKEW:
            raise ValueError("`time` is in the future")
        return self


class FeedbackBatch(Schema):
    """All of it is stored, or none."""

    model_config = example(items=[_FEEDBACK])

    items: list[NewFeedback] = Field(min_length=1, max_length=MAX_FEEDBACK)


class FeedbackReceipt(Schema):
    model_config = example(received=1)

    received: int


class Feedback(Schema):
    model_config = example(**_FEEDBACK, time="2026-01-15T09:00:00Z")

    customer_id: str
    offer_id: str
    kind: FeedbackKind
    rating: float | None
    time: datetime | None
    """Null for a rating that was imported without one."""


class OfferReason(Schema):
    model_config = example(**_REASON)

    kind: Literal["attribute", "usage", "trait", "feedback", "popularity"]
    """A `trait` reason is given only to a key with the scope `traits:read`."""
    text: str
    effect: float | None
    """About how much it adds to the score."""


class Recommendation(Schema):
    model_config = example(**_RECOMMENDATION)

    offer_id: str
    name: str
    category: str
    score: float
    status: OfferStatus
    unlike_those_asked: bool
    """Whether nobody like this customer has answered the offer, which makes the score a guess."""
    reasons: list[OfferReason]


class OffersSummary(Summary):
    """Offers for one customer, best first. `data_until` is the end of the readings, where they were used."""

    model_config = example(
        customer_id="c-17",
        items=[_RECOMMENDATION],
        next_cursor=None,
        model=_MODEL,
        basis="personal",
        note=None,
        score_kind="rating",
        segment=1,
        attributes_used=12,
        answers_used=2,
        meter_reads_zero=False,
        data_until=None,
        stale=False,
    )

    customer_id: str
    items: list[Recommendation]
    next_cursor: None = None
    model: ModelRef
    basis: Literal["personal", "popularity"]
    note: str | None
    """Why the offers are not personal, or why there are none."""
    score_kind: ScoreKind
    """An expected rating, or the probability of taking the offer where the feedback is mostly acceptances."""
    segment: int | None
    attributes_used: int
    """How many of the model's inputs are known for this customer."""
    answers_used: int
    """How many of the customer's ratings, acceptances and refusals the scores rest on."""
    meter_reads_zero: bool
    """Whether their last four weeks of readings are zeros, which are then no input, and keep them out of audiences."""


class SegmentFeature(Schema):
    model_config = example(**_FEATURE)

    kind: Source
    """A `trait` is given only to a key with the scope `traits:read`."""
    text: str
    share: float
    """Of the segment's customers."""
    overall_share: float


class FavouriteOffer(Schema):
    model_config = example(**_FAVOURITE)

    offer_id: str
    name: str
    score: float
    """Its mean rating in the segment."""
    overall_score: float


class Segment(Schema):
    """A spectral cluster of the customers that the live model was trained on. Ids belong to that version."""

    model_config = example(**_SEGMENT, model=_MODEL)

    id: int
    model: ModelRef
    description: str
    customers: int
    share: float
    features: list[SegmentFeature]
    favourites: list[FavouriteOffer]


class SegmentMember(Schema):
    model_config = example(customer_id="c-17")

    customer_id: str


class RecommenderTraining(TrainRequest):
    model_config = example(method="blend", promote="if_better")

    method: Literal["blend", "spectral-forest"] = "blend"
    use_readings: bool = True
    """Whether consumption and load shape are inputs."""
    use_traits: bool = True
    """Whether inferred and declared traits are inputs."""
