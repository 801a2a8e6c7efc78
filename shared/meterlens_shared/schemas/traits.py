"""Household traits."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, StrictFloat, model_validator

from meterlens_shared.schemas.admin.models import TrainRequest
from meterlens_shared.schemas.common import Id, ModelRef, Schema, SkippedMeter, Summary, Text, example

Method = Literal["profile", "dismtrl"]
Solver = Literal["proximal", "cvxpy"]
TraitStatus = Literal["predictable", "weak", "too_few_labels"]


class TraitsTrainRequest(TrainRequest):
    model_config = example(method="dismtrl", promote="if_better")

    method: Method = "profile"
    """`dismtrl` is the paper's method, on its 81 features."""
    gamma: float | None = Field(None, ge=1e-3, le=1e3)
    """The strength of the penalty. By default cross-validation chooses it."""
    solver: Solver = "proximal"
    """`cvxpy` solves the paper's full problem for the final fit, slowly. It needs `dismtrl` and the `train` extra."""

    @model_validator(mode="after")
    def _reference_solver_is_the_papers(self) -> Self:
        if self.solver == "cvxpy" and self.method != "dismtrl":
            raise ValueError("the solver cvxpy goes with the method dismtrl only")
        return self


class Rule(Schema):
    """How the answers to a survey question become a yes/no trait."""

    model_config = example(question="floor_area_m2", kind="at_least", threshold=120)

    question: Text = Field(min_length=1)
    """A column of the `labels` import."""
    kind: Literal["yes_no", "at_least", "at_most", "above_median", "one_of"]
    threshold: float | None = None
    """For `at_least` and `at_most`. For `above_median`, training fills in the median of the answers."""
    values: list[StrictBool | StrictFloat | Text] | None = Field(None, min_length=1, max_length=200)
    """For `one_of`: the answers that count as yes. Case and surrounding spaces are ignored."""


class RuleRequest(Rule):
    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        if (self.threshold is not None) != (self.kind in ("at_least", "at_most")):
            raise ValueError("give `threshold` with the kinds at_least and at_most, and only with those")
        if (self.values is not None) != (self.kind == "one_of"):
            raise ValueError("give `values` with the kind one_of, and only with that")
        return self


class NamedRule(Rule):
    model_config = example(trait="large_home", question="floor_area_m2", kind="at_least", threshold=120)

    trait: Id


class TraitReason(Schema):
    text: str
    effect: Literal["raises", "lowers"]
    """What it does to the probability."""


class CustomerTrait(Schema):
    name: str
    probability: float
    source: Literal["inferred", "declared", "base_rate"]
    """`declared` is the customer's own answer, as 0 or 1. `base_rate` is the share of yes in the survey."""
    detail: str | None = None
    """Why this is only the base rate, or leans toward it."""
    auc: float | None
    """The trait's cross-validated AUC: 0.5 is a coin toss, and 1 is perfect."""
    reasons: list[TraitReason] = Field(default_factory=list)


class TraitsSummary(Summary):
    model_config = example(
        customer_id="c-17",
        traits=[
            {
                "name": "heat_pump",
                "probability": 0.87,
                "source": "inferred",
                "detail": None,
                "auc": 0.88,
                "reasons": [
                    {"text": "Use at night on weekdays is much higher than in most homes.", "effect": "raises"}
                ],
            }
        ],
        model={"method": "profile", "version": 3},
        days_used=112,
        season_matched=True,
        unlike_survey=False,
        skipped_meters=[],
        data_until="2026-01-15T00:00:00Z",
        stale=False,
    )

    customer_id: str
    traits: list[CustomerTrait]
    model: ModelRef
    days_used: int
    """The days' worth of readings that the inferences rest on."""
    season_matched: bool | None
    """False where too few other homes were seen at this time of year, so that the nearest season stood in."""
    unlike_survey: bool | None
    """Whether the home is unlike those that the model learnt from, so that its inferences lean toward the base rates.
    Null where nothing is inferred, and for a model of release 0.1."""
    skipped_meters: list[SkippedMeter]


Share = Annotated[float, Field(ge=0, le=1)]


class Trait(Schema):
    """What the live model knows of a trait. The scores are cross-validated."""

    name: str
    rule: Rule
    status: TraitStatus
    """Only a `predictable` trait is inferred. The others are given as their base rate."""
    labels: int
    """Households with an answer and usable readings."""
    positives: int
    base_rate: Share
    auc: Share | None
    brier_skill: float | None
    """The share by which the probabilities' squared error lies below the base rate's."""


class Traits(Schema):
    model_config = example(
        items=[
            {
                "name": "heat_pump",
                "rule": {"question": "heat_pump", "kind": "yes_no", "threshold": None, "values": None},
                "status": "predictable",
                "labels": 120,
                "positives": 74,
                "base_rate": 0.62,
                "auc": 0.88,
                "brier_skill": 0.41,
            }
        ],
        next_cursor=None,
        model={"method": "profile", "version": 3},
    )

    items: list[Trait]
    next_cursor: None = None
    model: ModelRef


class TraitRelations(Schema):
    model_config = example(
        traits=["children", "single"], matrix=[[1, -0.6], [-0.6, 1]], model={"method": "dismtrl", "version": 3}
    )

    traits: list[str]
    matrix: list[list[float]]
    """The paper's Ω with a unit diagonal: 1 where two traits show alike in the readings, −1 where opposite."""
    model: ModelRef
