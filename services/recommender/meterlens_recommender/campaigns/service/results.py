"""Compares a campaign's groups as they were drawn."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from meterlens_recommender.campaigns import repository
from meterlens_recommender.campaigns.repository import Member
from meterlens_recommender.campaigns.service.campaigns import get_campaign
from meterlens_recommender.campaigns.service.daily_use import Calendar, read_daily_use, read_schedules
from meterlens_recommender.campaigns.service.planning import MAX_DAYS
from meterlens_recommender.campaigns.service.wording import summarise, warnings_of
from meterlens_recommender.ml.experiments.intervals import Interval, share_difference, wilson_interval
from meterlens_recommender.ml.experiments.panel import Panel
from meterlens_recommender.ml.experiments.savings import Comparison, Saving
from meterlens_recommender.service.feedback import ids_who_took
from meterlens_shared.clock import now, to_seconds, to_time
from meterlens_shared.consumption.repository import customer_subjects
from meterlens_shared.consumption.spans import Subject
from meterlens_shared.errors import InvalidInput, TooLarge
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.recommender.campaigns import (
    BaselineSavings,
    Campaign,
    CampaignResults,
    Estimate,
    GroupOutcome,
    Savings,
)

RESULTS_JOB = "campaign-results"
MAX_MEMBERS_IN_REQUEST = 3000
# Of the compared members. With fewer, a total of money or power would not be of the same customers as the energy.
MIN_SHARE_COVERED = 0.9


class _Comparisons(NamedTuple):
    kwh: Comparison
    peak_kw: Comparison
    cost: Comparison
    currency: str | None


def get_results(platform: Platform, campaign_id: str, to: datetime | None) -> CampaignResults:
    campaign = get_campaign(platform, campaign_id)
    if campaign.targets + campaign.controls > MAX_MEMBERS_IN_REQUEST:
        raise TooLarge(
            f"The results of over {MAX_MEMBERS_IN_REQUEST} members take too long for a request. POST to this path, "
            "and read them from the job."
        )
    return compute_results(platform, campaign, _end_of_period(campaign, to))


def submit_results(platform: Platform, campaign_id: str, to: datetime | None, key_id: str) -> Job:
    params = {"campaign_id": campaign_id, "to": _end_of_period(get_campaign(platform, campaign_id), to).isoformat()}
    return platform.jobs.submit("recommender", RESULTS_JOB, params, key_id=key_id, lane=RESULTS_JOB)


def compute_results(
    platform: Platform, campaign: Campaign, to: datetime, progress: Callable[[float], None] = lambda _: None
) -> CampaignResults:
    """Measure a campaign from its start until `to`. The readings and feedback of those who opted out are not used."""
    with platform.records.read() as connection:
        members = repository.all_members(connection, campaign.id)
    profiled = [member for member in members if not member.opted_out]
    subjects = customer_subjects(platform, [member.customer_id for member in profiled])
    start_s = to_seconds(campaign.start)
    last_read_s = max((span.last_s for subject in subjects.values() for span in subject.spans), default=start_s)
    until_s = max(min(to_seconds(to), last_read_s), start_s)
    calendar = Calendar(campaign.timezone, start_s, until_s, tuple(campaign.peak_hours))
    comparisons = _read_comparisons(platform, profiled, subjects, calendar, progress)

    whole = comparisons.kwh.saving(slice(None))
    savings = _savings(comparisons, calendar, start_s, to_seconds(to))
    outcomes = _MemberOutcomes(
        compared={profiled[row].customer_id for row in np.flatnonzero(whole.is_compared)} if whole else set(),
        left={id_ for id_, subject in subjects.items() if _has_left(subject, start_s, to_seconds(to))},
        accepted=ids_who_took(platform, campaign.offer_id, campaign.start, to),
    )
    targets = _group_outcome(campaign.targets, [one for one in members if one.group == "target"], outcomes)
    controls = _group_outcome(campaign.controls, [one for one in members if one.group != "target"], outcomes)
    inner_edges = [edge for edge in calendar.frame.edges["month"].tolist() if start_s < edge < until_s]
    months = pairwise([start_s, *inner_edges, until_s] if until_s > start_s else [])
    return CampaignResults(
        **savings.model_dump(),
        campaign_id=campaign.id,
        design=campaign.design,
        summary=summarise(campaign, savings),
        warnings=warnings_of(campaign, to, targets, controls),
        currency=comparisons.currency,
        targets=targets,
        controls=controls,
        take_up_rise_pct=_take_up_rise(targets, controls) if campaign.design == "randomised" else None,
        baseline=_against_baseline(comparisons.kwh),
        months=[_savings(comparisons, calendar, *month) for month in months],
    )


def _end_of_period(campaign: Campaign, to: datetime | None) -> datetime:
    latest = campaign.start + timedelta(days=MAX_DAYS)
    if to is None:
        return max(min(campaign.end or latest, latest, now()), campaign.start)
    if not campaign.start < to <= latest:
        raise InvalidInput(f"`to` must lie within {MAX_DAYS} days after the start, {campaign.start.isoformat()}.")
    return to


def _read_comparisons(
    platform: Platform,
    members: Sequence[Member],
    subjects: Mapping[str, Subject],
    calendar: Calendar,
    progress: Callable[[float], None],
) -> _Comparisons:
    starts = {member.customer_id: calendar.first_whole_day(to_seconds(member.start)) for member in members}
    currency, schedules = read_schedules(platform, list(subjects))
    use = read_daily_use(platform, subjects, calendar, starts, schedules, progress)
    first_days = np.array(list(starts.values()), int)
    is_target = np.array([member.group == "target" for member in members], bool)

    def compare(values: np.ndarray) -> Comparison:
        return Comparison(Panel(values, first_days), is_target, use.baseline_kwh)

    return _Comparisons(compare(use.kwh), compare(use.peak_kw), compare(use.cost), currency)


def _savings(comparisons: _Comparisons, calendar: Calendar, since_s: int, until_s: int) -> Savings:
    days = slice(calendar.first_whole_day(since_s), calendar.first_whole_day(until_s))
    if (saving := comparisons.kwh.saving(days)) is None:
        return Savings(start=to_time(since_s), end=to_time(until_s), days=0, verdict="too_few_readings")
    percent = saving.percent
    money = _if_covering(comparisons.cost.saving(days), saving) if comparisons.currency else None
    peak = _if_covering(comparisons.peak_kw.saving(days), saving)
    return Savings(
        start=to_time(since_s),
        end=to_time(until_s),
        days=saving.days,
        verdict="saved" if percent.lower > 0 else "used_more" if percent.upper < 0 else "not_clear",
        savings_pct=percent.value,
        savings_lower_pct=percent.lower,
        savings_upper_pct=percent.upper,
        saved_kwh=_estimate(saving.total),
        saved_money=_estimate(money.total) if money else None,
        saved_peak_kw=_estimate(peak.total.scaled(1 / peak.days)) if peak else None,
    )


def _if_covering(saving: Saving | None, of_energy: Saving) -> Saving | None:
    return saving if saving and saving.is_compared.sum() >= MIN_SHARE_COVERED * of_energy.is_compared.sum() else None


def _estimate(interval: Interval) -> Estimate:
    return Estimate(**interval._asdict())


def _against_baseline(comparison: Comparison) -> BaselineSavings | None:
    if (of_targets := comparison.against_baseline(slice(None), comparison.is_target)) is None:
        return None
    expected_kwh, actual_kwh = of_targets
    of_others = comparison.against_baseline(slice(None), ~comparison.is_target)
    return BaselineSavings(
        expected_kwh=expected_kwh,
        actual_kwh=actual_kwh,
        savings_pct=100 * (1 - actual_kwh / expected_kwh),
        others_savings_pct=100 * (1 - of_others[1] / of_others[0]) if of_others else None,
    )


class _MemberOutcomes(NamedTuple):
    compared: set[str]
    left: set[str]
    accepted: set[str]


def _has_left(subject: Subject, since_s: int, until_s: int) -> bool:
    return since_s < max((tenure.until_s for tenure in subject.tenures), default=0) < until_s


def _group_outcome(drawn: int, members: Sequence[Member], outcomes: _MemberOutcomes) -> GroupOutcome:
    ids = {member.customer_id for member in members if not member.opted_out}
    accepted = len(ids & outcomes.accepted)
    return GroupOutcome(
        drawn=drawn,
        erased=drawn - len(members),
        opted_out=len(members) - len(ids),
        without_readings=len(ids - outcomes.compared),
        compared=len(ids & outcomes.compared),
        left=len(ids & outcomes.left),
        accepted=accepted,
        take_up_pct=_estimate(wilson_interval(accepted, len(ids)).scaled(100)) if ids else None,
    )


def _take_up_rise(targets: GroupOutcome, controls: GroupOutcome) -> Estimate | None:
    shares = [Interval(**group.take_up_pct.model_dump()) for group in (targets, controls) if group.take_up_pct]
    return _estimate(share_difference(*shares)) if len(shares) == 2 else None
