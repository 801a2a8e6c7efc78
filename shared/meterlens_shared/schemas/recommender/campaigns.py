"""Campaigns, their members and their results."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from meterlens_shared.schemas.audience import AudienceChoice
from meterlens_shared.schemas.common import Id, Schema, Text, Time, example, example_of

MAX_MEMBERS = 50_000

Design = Literal["randomised", "matched"]
Group = Literal["target", "control", "comparison"]
Verdict = Literal["saved", "used_more", "not_clear", "too_few_readings"]
Hour = Annotated[int, Field(ge=0, le=23)]

_START = "2026-01-01T00:00:00Z"
_END = "2026-04-01T00:00:00Z"


class NewCampaign(Schema):
    model_config = example(offer_id="energy-audit", audience={"size": 2000}, control_share=0.5, start=_START, end=_END)

    offer_id: Id
    name: Text | None = None
    customer_ids: list[Id] | None = Field(None, min_length=1, max_length=MAX_MEMBERS)
    """The members, controls included. Give these or `audience`."""
    audience: AudienceChoice | None = None
    """Takes the members from the top of the offer's audience."""
    control_share: float = Field(0.2, ge=0, le=0.9)
    """The share to hold back. With 0, the customers chose the offer, and are compared with similar ones who did not."""
    seed: int | None = Field(None, ge=0, le=2**31)
    """Repeats a draw. By default it is random."""
    start: Time | None = None
    """Now by default, and it may be past. Savings count from the first whole local day."""
    starts: dict[Id, Time] = Field(default_factory=dict, max_length=MAX_MEMBERS)
    """Without a control group: customers' own dates, such as that of a retrofit, where they are later than `start`."""
    end: Time | None = None
    """When the controls may get the offer again. Without it, the campaign runs until it is given one."""
    peak_hours: list[Hour] = Field([16, 17, 18, 19], min_length=1, max_length=24)
    """The local hours of each day over which peak demand is averaged."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.customer_ids is None) == (self.audience is None):
            raise ValueError("give either `customer_ids` or `audience`")
        if self.starts and (self.control_share or self.starts.keys() - set(self.customer_ids or ())):
            raise ValueError("`starts` goes with a `control_share` of 0, and names only those in `customer_ids`")
        return self


class CampaignChange(Schema):
    model_config = example(end=_END)

    end: Time
    """When the controls may get the offer again."""


class LeftOut(Schema):
    """Customers who were asked for and are not members."""

    opted_out: int
    held_back: int
    """Controls of an earlier campaign for this offer that has not ended."""


class Detectable(Schema):
    """The smallest true effects whose 90% interval would exclude zero at least four times in five."""

    savings_pct: float | None
    """From the members' earlier readings. Null where there are too few."""
    over_days: int | None
    """The length of campaign that `savings_pct` is for."""
    take_up_rise_pct: float | None
    """In percentage points, above the share of customers who have taken the offer so far. Null without controls."""


class CampaignPlan(Schema):
    model_config = example(
        offer_id="energy-audit",
        name=None,
        design="randomised",
        start=_START,
        end=_END,
        timezone="Europe/London",
        peak_hours=[16, 17, 18, 19],
        control_share=0.5,
        seed=7,
        targets=1000,
        controls=1000,
        left_out={"opted_out": 0, "held_back": 0},
        detectable={"savings_pct": 2.6, "over_days": 90, "take_up_rise_pct": 1.4},
    )

    offer_id: str
    name: str | None
    design: Design
    """A `matched` campaign has no control group, and gives the weaker evidence."""
    start: datetime
    end: datetime | None
    timezone: str
    """The commonest among the members' meters. Results use its days, months and hours."""
    peak_hours: list[int]
    control_share: float
    seed: int
    targets: int
    """As drawn, whatever has become of them since."""
    controls: int
    """Likewise. In a matched campaign, the comparison group."""
    left_out: LeftOut
    detectable: Detectable


class Campaign(CampaignPlan):
    model_config = example(**example_of(CampaignPlan), id="campaign_5f1c9a0e7b3d4c21", created_at=_START)

    id: str
    created_at: datetime


class CampaignMember(Schema):
    """Contact fields are given to a key with `records:read`, and only for those who may be contacted."""

    model_config = example(customer_id="c-17", group="target", offer_id="energy-audit", offer="Audit", start=_START)

    customer_id: str
    group: Group
    offer_id: str
    offer: str
    """The offer's name."""
    start: datetime
    name: str | None = None
    address: str | None = None
    phone: str | None = None
    email: str | None = None


class Estimate(Schema):
    """A value with its 90% interval."""

    value: float
    lower: float
    upper: float


class GroupOutcome(Schema):
    """What became of a group. `drawn` is the sum of `erased`, `opted_out`, `without_readings` and `compared`."""

    drawn: int
    erased: int
    opted_out: int
    without_readings: int
    """Too few readings, before the start or since, to be compared."""
    compared: int
    left: int
    """Those who gave up their last meter during the period. They count for the days before that."""
    accepted: int
    """Those who took the offer during the period."""
    take_up_pct: Estimate | None
    """Of the members who are neither erased nor opted out."""


class Savings(Schema):
    """What the targets saved in a period, on the days that were compared. A negative saving is more use."""

    start: datetime
    end: datetime
    days: int
    """The days on which both groups had readings."""
    verdict: Verdict
    """`not_clear` where the interval includes zero."""
    savings_pct: float | None = None
    """As a share of the energy that the targets would have imported."""
    savings_lower_pct: float | None = None
    savings_upper_pct: float | None = None
    saved_kwh: Estimate | None = None
    """By all the compared targets together."""
    saved_money: Estimate | None = None
    """The fall in what their import cost on their own tariffs. It needs a tariff for nine in ten members."""
    saved_peak_kw: Estimate | None = None
    """The fall in their joint mean power over `peak_hours`. It needs hourly or finer readings."""


class BaselineSavings(Schema):
    """Use against each member's own weather-adjusted baseline. It is a check on the result, and has no interval."""

    expected_kwh: float
    actual_kwh: float
    savings_pct: float
    others_savings_pct: float | None
    """The same for the other group: what changed without the offer."""


_GROUP = {
    "drawn": 1000,
    "erased": 1,
    "opted_out": 4,
    "without_readings": 15,
    "compared": 980,
    "left": 12,
    "accepted": 0,
    "take_up_pct": {"value": 0, "lower": 0, "upper": 0.3},
}


class CampaignResults(Savings):
    model_config = example(
        campaign_id="campaign_5f1c9a0e7b3d4c21",
        design="randomised",
        summary="The targets saved 2.4% (90% interval 0.7% to 4.1%).",
        warnings=[],
        currency="GBP",
        start=_START,
        end=_END,
        days=90,
        verdict="saved",
        savings_pct=2.4,
        savings_lower_pct=0.7,
        savings_upper_pct=4.1,
        saved_kwh={"value": 21600, "lower": 6300, "upper": 36900},
        saved_money={"value": 6480, "lower": 1890, "upper": 11070},
        saved_peak_kw={"value": 14, "lower": 2, "upper": 26},
        targets=_GROUP,
        controls=_GROUP,
        take_up_rise_pct={"value": 0, "lower": -0.3, "upper": 0.3},
        baseline=None,
        months=[],
    )

    campaign_id: str
    design: Design
    summary: str
    warnings: list[str]
    currency: str | None
    """Of `saved_money`: the commonest among the members' tariffs."""
    targets: GroupOutcome
    controls: GroupOutcome
    """In a matched campaign, the comparison group."""
    take_up_rise_pct: Estimate | None
    """The targets' take-up less the controls', in percentage points. Null in a matched campaign."""
    baseline: BaselineSavings | None
    """Null without weather."""
    months: list[Savings]
    """Each local month, estimated on its own."""
