"""The customers to approach, for an offer or by a trait."""

from typing import Literal

from pydantic import Field

from meterlens_shared.schemas.common import ModelRef, Page, Schema, example

_MEMBER = {"customer_id": "c-17", "rank": 1, "score": 0.82, "group": "target"}
_LIFT = {"top_share": 0.2, "customers": 380, "rate": 0.31, "base_rate": 0.12, "lift": 2.58}


class AudienceQuery(Schema):
    size: int | None = Field(None, ge=1, le=100_000_000)
    """How many of the best-scored customers to take, controls included. By default, a fifth of the candidates."""
    control_share: float = Field(0, ge=0, le=0.5)
    """Each member's chance of being held back as a control, whom the campaign then leaves alone."""
    seed: int = Field(0, ge=0, le=2**31)
    """The same seed puts a customer in the same group every time. Use a new one for a new campaign."""
    limit: int = Field(100, ge=1, le=10_000)
    """Rows in a page, at most. CSV has the whole audience."""
    cursor: str | None = Field(None, max_length=2000)
    """The `next_cursor` of the page before."""
    format: Literal["json", "csv"] = "json"


class AudienceMember(Schema):
    model_config = example(**_MEMBER)

    customer_id: str
    rank: int
    score: float
    """An offer's expected rating, or a trait's probability."""
    group: Literal["target", "control"]


class Lift(Schema):
    """Measured on validation customers, whom the scoring model was not fitted on."""

    model_config = example(**_LIFT)

    top_share: float
    customers: int
    """The validation customers in that best-scored share."""
    rate: float
    """The share of them who took or liked the offer, or who have the trait."""
    base_rate: float
    """The same among all validation customers."""
    lift: float


class Audience(Page[AudienceMember]):
    model_config = example(
        items=[_MEMBER],
        next_cursor=None,
        subject="heat-pump",
        model={"method": "blend", "version": 3},
        candidates=9500,
        size=1900,
        controls=0,
        lift=_LIFT,
        lift_curve=[_LIFT],
    )

    subject: str
    """The offer or the trait."""
    model: ModelRef
    candidates: int
    """The customers who were ranked. Those who opted out of profiling are never among them."""
    size: int
    controls: int
    lift: Lift | None
    """At the nearest measured share that is no smaller than this audience's. Null with too few validation outcomes."""
    lift_curve: list[Lift]
