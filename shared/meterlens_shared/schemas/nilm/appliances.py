"""Appliance breakdowns."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from meterlens_shared.schemas.admin.models import TrainRequest
from meterlens_shared.schemas.common import ModelRef, Page, Schema, SkippedMeter, Summary, Time, example

NilmMethod = Literal["gated-unet", "cgan"]
Basis = Literal["appliances", "categories"]
Grade = Literal["good", "fair", "weak", "unmeasured"]

# 31 local days can hold a clock change.
MAX_SERIES_S = (31 * 24 + 1) * 3600
Watts = Annotated[float, Field(ge=-1e6, le=1e6, strict=True)]
Offset = Annotated[float, Field(ge=0, lt=MAX_SERIES_S, strict=True)]

_MODEL = {"method": "gated-unet", "version": 1}
_RELIABILITY = {"grade": "good", "f1": 0.93, "energy_error": 0.11, "measured_on": "homes never trained on"}
_WEEK = {"start": "2026-01-08T00:00:00Z", "end": "2026-01-15T00:00:00Z"}


class DisaggregationRequest(Schema):
    """A home's mains power over up to 31 days. Give either `step_s` or `offsets_s`."""

    model_config = example(start="2026-01-15T07:00:00Z", step_s=30, power_w=[180, 2980, 2975, 2970, None, 185])

    start: Time
    step_s: float | None = Field(None, ge=1, le=60, strict=True)
    offsets_s: list[Offset] | None = Field(None, max_length=MAX_SERIES_S, fail_fast=True)
    """For an irregular series, each sample's seconds after `start`, rising."""
    power_w: list[Watts | None] = Field(min_length=1, max_length=MAX_SERIES_S, fail_fast=True)
    """Null is a gap. Negative power is export, and shows that solar panels hide some of the load."""
    method: NilmMethod | None = None
    """By default, that of the live model."""

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if (self.step_s is None) == (self.offsets_s is None):
            raise ValueError("give either `step_s` or `offsets_s`")
        if self.offsets_s is not None and len(self.offsets_s) != len(self.power_w):
            raise ValueError("`offsets_s` must be as long as `power_w`")
        if self.step_s and self.step_s * len(self.power_w) > MAX_SERIES_S:
            raise ValueError("the series is longer than 31 days; send it in parts")
        return self


class Reliability(Schema):
    """How well the model did on this appliance against sub-meters, at about this meter's step."""

    grade: Grade
    """`good`: F1 of 0.8 or more and energy within 25%. `fair`: 0.65 and 40%. Do not show a `weak` one as fact."""
    f1: float | None
    energy_error: float | None
    """As a share of the true energy."""
    measured_on: str | None


class AppliancePower(Schema):
    name: str
    energy_kwh: float
    power_w: list[float | None]
    """One value for each of the input's, and null where that is."""
    reliability: Reliability


class Disaggregation(Schema):
    model_config = example(
        model=_MODEL,
        samples=5,
        total_kwh=0.0774,
        solar_kwh=0,
        unexplained_kwh=0.0076,
        appliances=[
            {
                "name": "kettle",
                "energy_kwh": 0.0698,
                "power_w": [0, 2795.1, 2790.4, 2788.0, None, 0],
                "reliability": _RELIABILITY,
            }
        ],
    )

    model: ModelRef
    samples: int
    """Those that are not gaps."""
    total_kwh: float
    """What the appliances and `unexplained_kwh` add up to: the mains' energy and `solar_kwh`."""
    solar_kwh: float
    """The least that panels must have made, for the mains to be as negative as it was."""
    unexplained_kwh: float
    appliances: list[AppliancePower]


class BreakdownRow(Schema):
    """An estimate. The rows of one meter and period add up to its import less its export.

    For a customer, a replaced meter counts only until its successor's data begins.
    """

    meter_id: str
    start: datetime
    end: datetime
    name: str
    """An appliance or `unexplained`; or `always_on`, `heating`, `cooling`, `ev_charging` or `rest`; or `solar`.

    `solar` is what panels made, as a negative number.
    """
    kwh: float
    coverage: float
    """The share of the period that has data. Nothing is filled in for the remainder."""


class UntoldCategory(Schema):
    """A category that has no figure for some time, since the data cannot tell. Its energy is in `rest`."""

    meter_id: str
    name: str
    start: datetime
    end: datetime
    reason: str


class BreakdownPage(Page[BreakdownRow]):
    model_config = example(
        items=[{"meter_id": "m-17", **_WEEK, "name": "kettle", "kwh": 3.1, "coverage": 1}],
        next_cursor=None,
        basis="appliances",
        model=_MODEL,
        reliability={"kettle": _RELIABILITY},
        note="Estimated from the mains power alone.",
        cannot_tell=[],
        skipped_meters=[],
    )

    basis: Basis
    model: ModelRef
    reliability: dict[str, Reliability]
    """By appliance. Empty for categories."""
    note: str
    """What the estimates rest on and what they lack, to show beside them."""
    cannot_tell: list[UntoldCategory]
    skipped_meters: list[SkippedMeter]


class ApplianceRun(Schema):
    meter_id: str
    appliance: str
    start: datetime
    duration_s: int
    kwh: float


class ApplianceRunPage(Page[ApplianceRun]):
    model_config = example(
        items=[
            {"meter_id": "m-17", "appliance": "kettle", "start": "2026-01-15T07:00:30Z", "duration_s": 90, "kwh": 0.07}
        ],
        next_cursor=None,
        model=_MODEL,
        reliability={"kettle": _RELIABILITY},
        skipped_meters=[],
    )

    model: ModelRef
    reliability: dict[str, Reliability]
    skipped_meters: list[SkippedMeter]


class EnergyShare(Schema):
    name: str
    kwh: float
    share: float
    """Of all that the home used, from 0 to 1. That of `solar` is negative."""
    reliability: Reliability | None
    """Null for `unexplained` and for categories."""


class AppliancesSummary(Summary):
    """The bill's last 30 whole days: by appliance or, where no meter has recent fine power, by category."""

    model_config = example(
        data_until=_WEEK["end"],
        stale=False,
        basis="appliances",
        model=_MODEL,
        start=_WEEK["start"],
        hours_of_data=168,
        total_kwh=62.0,
        items=[
            {"name": "kettle", "kwh": 3.1, "share": 0.05, "reliability": _RELIABILITY},
            {"name": "unexplained", "kwh": 58.9, "share": 0.95, "reliability": None},
        ],
        note="Estimated from the mains power alone.",
        cannot_tell=[],
        meter_ids=["m-17"],
        skipped_meters=[],
    )

    basis: Basis
    model: ModelRef
    start: datetime
    hours_of_data: float
    """Summed over the meters. A replaced meter and its successor count as one."""
    total_kwh: float
    """Import less export."""
    items: list[EnergyShare]
    """Estimates, which add up to the total."""
    note: str
    cannot_tell: list[UntoldCategory]
    meter_ids: list[str]
    skipped_meters: list[SkippedMeter]


class NilmTrainRequest(TrainRequest):
    """Trains on every household that has sub-metered power and has not opted out."""

    model_config = example(method="gated-unet", fine_tune=True, steps=2000, promote="if_better")

    method: NilmMethod = "gated-unet"
    fine_tune: bool = True
    """Start from this method's current model and keep its appliances. Otherwise learn only the sub-metered ones."""
    steps: int = Field(2000, ge=1, le=200_000)
    seed: int = Field(0, ge=0, lt=2**31)
