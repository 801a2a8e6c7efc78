"""Chooses a campaign's members and groups, and works out what effect it could detect."""

import secrets
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from meterlens_recommender.campaigns import repository
from meterlens_recommender.campaigns.repository import Member
from meterlens_recommender.campaigns.service.daily_use import (
    Calendar,
    commonest_timezone,
    read_daily_use,
    recent_daily_kwh,
)
from meterlens_recommender.ml.experiments.groups import draw_controls, match_comparisons
from meterlens_recommender.ml.experiments.intervals import detectable_rise
from meterlens_recommender.ml.experiments.savings import MIN_PER_GROUP, detectable_saving_pct
from meterlens_recommender.repository.customers import count_profiled, unknown_customer_ids
from meterlens_recommender.repository.offers import get_offer
from meterlens_recommender.service.audiences import audience_ids
from meterlens_recommender.service.feedback import ids_who_took
from meterlens_shared.audiences.repository import profiled_among
from meterlens_shared.clock import now, to_seconds
from meterlens_shared.consumption.repository import customer_subjects
from meterlens_shared.consumption.spans import Subject
from meterlens_shared.errors import Conflict, InvalidInput, NotEnoughData, NotFound, TooLarge
from meterlens_shared.ml.split import sample
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.recommender.campaigns import MAX_MEMBERS, CampaignPlan, Detectable, LeftOut, NewCampaign

MAX_DAYS = 1096  # over which results are measured
DEFAULT_DAYS = 91  # the length that a campaign without an end is planned for
MAX_SAMPLED_FOR_SPREAD = 1000
MAX_MATCHED_TARGETS = 1000
MAX_POOL = 3000
POOL_PER_TARGET = 20


class Draw(NamedTuple):
    plan: CampaignPlan
    members: list[Member]


def draw_campaign(platform: Platform, request: NewCampaign, caller: Caller) -> Draw:
    """Make a campaign's groups, storing nothing."""
    start = request.start or min(request.starts.values(), default=now())
    require_period(start, request.end)
    if any(not timedelta() <= own - start < timedelta(days=MAX_DAYS) for own in request.starts.values()):
        raise InvalidInput(f"Each of `starts` must lie within {MAX_DAYS} days from `start`.")
    ids, left_out = _choose_customers(platform, request, caller)
    subjects = customer_subjects(platform, ids)
    seed = secrets.randbelow(2**31) if request.seed is None else request.seed
    peak_hours = sorted(set(request.peak_hours))
    last_start = max(request.starts.values(), default=start)
    calendar = Calendar(
        commonest_timezone(subjects.values()), to_seconds(start), to_seconds(last_start), tuple(peak_hours)
    )
    if request.control_share:
        earlier_use = recent_daily_kwh(platform, subjects, calendar.start_s)
        control_ids = draw_controls(earlier_use, request.control_share, f"{seed}/{request.offer_id}")
        members = [Member(id_, "control" if id_ in control_ids else "target", start) for id_ in ids]
    else:
        members = [Member(id_, "target", request.starts.get(id_, start)) for id_ in ids]
        members += _match(platform, request.offer_id, members, subjects, calendar, seed)
    targets = sum(member.group == "target" for member in members)
    controls = len(members) - targets
    if not targets:
        raise InvalidInput(f"With {len(ids)} customers, this `control_share` leaves no target. Give more, or lower it.")
    days = max((request.end - start).days, 1) if request.end else DEFAULT_DAYS
    plan = CampaignPlan(
        offer_id=request.offer_id,
        name=request.name,
        design="randomised" if request.control_share else "matched",
        start=start,
        end=request.end,
        timezone=calendar.timezone,
        peak_hours=peak_hours,
        control_share=request.control_share,
        seed=seed,
        targets=targets,
        controls=controls,
        left_out=left_out,
        detectable=_detectable(platform, request, subjects, calendar, days, targets, controls),
    )
    return Draw(plan, members)


def require_period(start: datetime, end: datetime | None) -> None:
    if end is not None and end <= start:
        raise InvalidInput(f"`end` must be after the campaign's start, {start.isoformat()}.")


def _choose_customers(platform: Platform, request: NewCampaign, caller: Caller) -> tuple[list[str], LeftOut]:
    with platform.records.read() as connection:
        offer = get_offer(connection, request.offer_id)
    if offer.paused and request.control_share:
        raise Conflict(f"Offer {offer.id!r} is paused, so nobody can be given it. Set `paused` to false first.")
    asked = audience_ids(platform, offer.id, request.audience, caller) if request.audience else request.customer_ids
    ids = sorted(set(asked or ()))
    limit = MAX_MEMBERS if request.control_share else MAX_MATCHED_TARGETS
    if len(ids) > limit:
        raise TooLarge(f"There are {len(ids)} customers, and such a campaign takes {limit}. Split it into several.")
    with platform.records.read() as connection:
        if unknown := unknown_customer_ids(connection, ids):
            raise NotFound(f"There is no customer {unknown[0]!r}, so the campaign was not made.")
        profiled = profiled_among(connection, ids)
        kept = profiled - repository.held_back_ids(connection, offer.id)
    left_out = LeftOut(opted_out=len(ids) - len(profiled), held_back=len(profiled) - len(kept))
    if not kept:
        raise NotEnoughData(
            f"Nobody is left for this campaign: of {len(ids)} customers, {left_out.opted_out} have opted out and "
            f"{left_out.held_back} are controls of another campaign for this offer."
        )
    return sorted(kept), left_out


def _match(
    platform: Platform,
    offer_id: str,
    targets: list[Member],
    subjects: Mapping[str, Subject],
    calendar: Calendar,
    seed: int,
) -> list[Member]:
    """Find the comparison group among customers under the same weather who have not taken the offer."""
    site_ids = {span.meter.site_id for subject in subjects.values() for span in subject.spans}
    with platform.records.read() as connection:
        others = set(repository.profiled_ids_at_sites(connection, site_ids)) - repository.target_ids(
            connection, offer_id
        )
    others -= subjects.keys() | ids_who_took(platform, offer_id)
    pool = sample(others, min(POOL_PER_TARGET * len(targets), MAX_POOL), f"{seed}/pool")
    everyone = {**subjects, **customer_subjects(platform, pool)}
    starts = np.array([calendar.first_whole_day(to_seconds(target.start)) for target in targets])
    matches = match_comparisons(read_daily_use(platform, everyone, calendar, {}, {}).kwh, starts)
    if (matched := len(set(matches.values()))) < MIN_PER_GROUP:
        raise NotEnoughData(
            f"Without a control group, a campaign needs {MIN_PER_GROUP} customers and as many others at their sites, "
            f"each with two weeks of daily or finer readings before the start. {matched} could be matched."
        )
    ids = list(everyone)
    return [Member(ids[row], "comparison", targets[target].start) for row, target in matches.items()]


def _detectable(
    platform: Platform,
    request: NewCampaign,
    subjects: Mapping[str, Subject],
    calendar: Calendar,
    days: int,
    targets: int,
    controls: int,
) -> Detectable:
    sampled = {id_: subjects[id_] for id_ in sample(subjects, MAX_SAMPLED_FOR_SPREAD)}
    kwh = read_daily_use(platform, sampled, calendar, {}, {}).kwh[:, : calendar.first_whole_day(calendar.start_s)]
    saving = detectable_saving_pct(kwh, days, targets, controls) if min(targets, controls) >= MIN_PER_GROUP else None
    rise_pct = None
    if request.control_share:
        with platform.records.read() as connection:
            customers = count_profiled(connection)
        rise_pct = 100 * detectable_rise(
            min(len(ids_who_took(platform, request.offer_id)) / customers, 1), targets, controls
        )
    savings_pct, over_days = saving or (None, None)
    return Detectable(savings_pct=savings_pct, over_days=over_days, take_up_rise_pct=rise_pct)
