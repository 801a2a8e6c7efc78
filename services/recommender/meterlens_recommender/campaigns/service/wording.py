"""Says what a campaign's results show, and what weakens them."""

from datetime import datetime

from meterlens_recommender.ml.experiments.intervals import share_difference, wilson_interval
from meterlens_recommender.ml.experiments.savings import MIN_PER_GROUP
from meterlens_shared.schemas.recommender.campaigns import Campaign, GroupOutcome, Savings

TOO_FEW = f"There is no result yet: it takes a day's readings from {MIN_PER_GROUP} members of each group."
WEAKER_EVIDENCE = "Without a control group this is weaker evidence: those who chose the offer may have changed anyway."
UNEVEN_LOSSES = "One group has lost more members than the other, so those who remain may no longer be alike."
PAST_THE_END = "The period runs past the campaign's end, since when the controls may have had the offer too."


def summarise(campaign: Campaign, savings: Savings) -> str:
    if savings.savings_pct is None:
        return TOO_FEW
    span = f"{savings.savings_lower_pct:.1f}% to {savings.savings_upper_pct:.1f}%"
    if savings.verdict == "saved":
        finding = f"The targets saved {savings.savings_pct:.1f}% (90% interval {span})."
    elif savings.verdict == "used_more":
        finding = f"The targets used {-savings.savings_pct:.1f}% more (90% interval of the saving {span})."
    else:
        finding = f"It is not clear yet whether the targets saved anything: the 90% interval runs from {span}."
    return finding if campaign.design == "randomised" else f"{finding} {WEAKER_EVIDENCE}"


def warnings_of(campaign: Campaign, to: datetime, targets: GroupOutcome, controls: GroupOutcome) -> list[str]:
    kept = share_difference(*(wilson_interval(group.compared, group.drawn) for group in (targets, controls)))
    applies = {
        WEAKER_EVIDENCE: campaign.design == "matched",
        UNEVEN_LOSSES: not kept.lower <= 0 <= kept.upper,
        PAST_THE_END: campaign.design == "randomised" and campaign.end is not None and to > campaign.end,
    }
    return [warning for warning, holds in applies.items() if holds]
