"""The customers to approach, for an offer or by a trait, and the conditions that choose them."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, StrictBool, model_validator

from meterlens_shared.schemas.common import ModelRef, Page, Schema, Text, example
from meterlens_shared.schemas.data.records import Attribute, AttributeName
from meterlens_shared.schemas.nilm.equipment import HomeEquipment

MAX_CONDITIONS = 20

FactKind = Literal["attribute", "answer", "trait", "equipment", "group"]
Values = Annotated[list[Attribute], Field(min_length=1, max_length=1000)]
Basis = Literal["model", "similar_offers", "random"]

_MEMBER = {"customer_id": "c-17", "rank": 1, "score": 0.82, "group": "target", "unlike_those_asked": False}
_LIFT = {"top_share": 0.2, "customers": 380, "rate": 0.31, "base_rate": 0.12, "lift": 2.58}
_FACT_KINDS: tuple[FactKind, ...] = get_args(FactKind)


class Condition(Schema):
    """A test of one thing that is known of a customer. Every test that is given must hold.

    Without a test, an answer must be yes, and a trait or equipment must be more likely than not.
    """

    model_config = example(attribute="floor_area_m2", at_least=60, if_missing="eligible")

    attribute: AttributeName | None = None
    """One of the customer's attributes, or `class`."""
    answer: AttributeName | None = None
    """A survey question, as imported in `labels`."""
    trait: AttributeName | None = None
    """A trait of the live model. Its value is the probability, which is 1 or 0 where the customer declared it."""
    equipment: HomeEquipment | None = None
    """Its value is the probability as of the last fleet run, which is 1 or 0 where it is on record."""
    group: AttributeName | None = None
    """An attribute of the customer's present meters, such as `feeder`, or `site_id`."""
    one_of: Values | None = None
    none_of: Values | None = None
    at_least: float | None = None
    at_most: float | None = None
    negated: StrictBool = Field(False, alias="not")
    """Chooses the customers who fail the tests."""
    if_missing: Literal["ineligible", "eligible"] | None = None
    """For a customer of whom it is not known. By default `ineligible`, unless the condition only shuts some out."""

    @property
    def fact(self) -> tuple[FactKind, str]:
        """The kind and the name of what is tested."""
        return next((kind, name) for kind in _FACT_KINDS if (name := getattr(self, kind)))

    @property
    def has_test(self) -> bool:
        return any(test is not None for test in (self.one_of, self.none_of, self.at_least, self.at_most))

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in get_args(FactKind)) != 1:
            raise ValueError(f"a rule names exactly one of {', '.join(get_args(FactKind))}")
        kind, _ = self.fact
        if kind in ("attribute", "group") and not self.has_test:
            raise ValueError("a rule needs one_of, none_of, at_least or at_most")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("at_least is above at_most, so nobody would be eligible")
        is_a_share = all(0 <= bound <= 1 for bound in (self.at_least, self.at_most) if bound is not None)
        if kind in ("trait", "equipment") and (self.one_of or self.none_of or not is_a_share):
            raise ValueError("a probability is tested with at_least or at_most, from 0 to 1")
        if self.if_missing is None:
            only_excludes = kind != "attribute" and (self.one_of, self.at_least, self.at_most) == (None,) * 3
            is_exclusion = self.negated != (only_excludes and self.none_of is not None)
            self.if_missing = "eligible" if is_exclusion else "ineligible"
        return self


class AudienceChoice(Schema):
    size: int | None = Field(None, ge=1, le=100_000_000)
    """How many of the best-scored customers to take, controls included. By default, a fifth of the candidates."""
    where: list[Condition] = Field(default_factory=list, max_length=MAX_CONDITIONS)
    """Conditions that a customer must all meet."""


class AudienceQuery(Schema):
    size: int | None = Field(None, ge=1, le=100_000_000)
    """How many of the best-scored customers to take, controls included. By default, a fifth of the candidates."""
    where: list[Text] = Field(default_factory=list, max_length=MAX_CONDITIONS)
    """A condition as JSON, such as `{"trait": "heat_pump", "not": true}`. It can be repeated, and all must hold."""
    control_share: float = Field(0, ge=0, le=0.5)
    """Each member's chance of being marked as a control. The marks are not kept: a campaign keeps its controls."""
    seed: int = Field(0, ge=0, le=2**31)
    """The same seed puts a customer in the same group every time."""
    limit: int = Field(100, ge=1, le=10_000)
    """Rows in a page, at most. CSV has the whole audience."""
    cursor: str | None = Field(None, max_length=2000)
    """The `next_cursor` of the page before."""
    format: Literal["json", "csv"] = "json"
    """CSV has every page."""


class AudienceMember(Schema):
    model_config = example(**_MEMBER)

    customer_id: str
    rank: int
    score: float
    """An offer's expected rating, or a trait's probability."""
    group: Literal["target", "control"]
    unlike_those_asked: bool | None
    """Whether nobody like this customer has answered the offer, which makes the score a guess. Null for a trait."""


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
        basis="model",
        notes=[],
        candidates=9500,
        size=1900,
        controls=0,
        lift=_LIFT,
        lift_curve=[_LIFT],
    )

    subject: str
    """The offer or the trait."""
    model: ModelRef
    basis: Basis
    """An offer that the model has not learnt is ranked by others of its category or, without any, at random."""
    notes: list[str]
    """What limits the ranking or its lift."""
    candidates: int
    """The customers who were ranked. Those who opted out of profiling are never among them."""
    size: int
    controls: int
    lift: Lift | None
    """At the nearest measured share that is no smaller than this audience's. Null where it cannot be measured."""
    lift_curve: list[Lift]
