"""The use cases of equipment."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from meterlens_nilm.equipment import repository
from meterlens_nilm.ml.equipment.findings import estimate_size_kw, find_first_day
from meterlens_nilm.ml.equipment.profile import LIKELY, Profile
from meterlens_nilm.ml.model import Model
from meterlens_nilm.models import MODELS
from meterlens_nilm.repository import Owner, Snapshot, read_snapshot
from meterlens_nilm.service.categories import SupplyProfile, equipment_ref, open_profiles
from meterlens_shared.audiences.facts import require_known, require_scopes, select_customers
from meterlens_shared.audiences.pages import Source, parse_conditions
from meterlens_shared.audiences.ranking import Candidates
from meterlens_shared.clock import BEGINNING_S, to_time
from meterlens_shared.errors import BadCursor, NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.audience import AudienceQuery
from meterlens_shared.schemas.common import SkippedMeter, is_stale
from meterlens_shared.schemas.nilm.equipment import (
    EBIKE_SCREENING,
    EQUIPMENT,
    EbikeShortlist,
    Equipment,
    EquipmentItem,
    EquipmentName,
    EquipmentRecord,
    ShortlistedHome,
    ShortlistQuery,
)
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.web.routing import encode_cursor, text_cursor

_MAX_LAG_S = 28 * DAY_S  # a meter that stopped this long before the customer's others says nothing of today
_NEED = "four weeks of 15, 30 or 60 minute readings, at least half complete"
_EXTREMES = {"electric_heating": "cold", "air_conditioning": "hot"}
_NO_RUN = "Start a fleet run with POST /v1/runs/nilm. A home needs four weeks of readings."


class Inference(NamedTuple):
    """What the readings show of one kind of equipment, at the supply that is most likely to have it."""

    probability: float
    size_kw: float | None
    profile: Profile


def get_equipment(platform: Platform, owner: Owner) -> Equipment:
    """Give a customer's or a meter's equipment, with the utility's records in the place of inferences."""
    snapshot = read_snapshot(platform, owner)
    live = MODELS.live(platform)
    key = ("nilm-equipment", live.identity, snapshot.version)
    cached = platform.cache.get(key, lambda: _describe(platform, snapshot, live))
    return cached.model_copy(update={"stale": is_stale(cached.data_until)})  # it changes with the clock alone


def store_inferences(
    platform: Platform,
    snapshots: Mapping[str, Snapshot],
    profiles: Mapping[str, Sequence[SupplyProfile]],
    live: Live[Model],
) -> None:
    """Store what these customers' readings show, in place of whatever was stored."""
    rows = [
        {
            "customer_id": customer_id,
            "name": name,
            "probability": inference.probability,
            "size_kw": inference.size_kw,
            "data_until": to_time(_end_s(inference.profile)),
            "model": live.identity,
        }
        for customer_id, own in profiles.items()
        for name, inference in _infer(present_profiles(own)).items()
    ]
    repository.replace_inferences(platform, {id_: own.readings.tenures for id_, own in snapshots.items()}, rows)


def present_profiles(profiles: Sequence[SupplyProfile]) -> list[SupplyProfile]:
    """Keep the supplies that are the customer's today, are still read, and have readings enough to tell."""
    current = [own for own in profiles if own.supply[-1].tenure.is_current]
    latest_s = max((_end_s(own.profile) for own in current), default=0)
    still_read = [own for own in current if _end_s(own.profile) >= latest_s - _MAX_LAG_S]
    return [own for own in still_read if own.profile.can_tell(own.profile.last_month)]


def get_audience_source(platform: Platform, name: str, query: AudienceQuery, caller: Caller) -> Source:
    """Describe the audience of some equipment. Those on record as having none are left out."""
    conditions = parse_conditions(query)
    require_scopes(conditions, caller)

    def read_candidates() -> Candidates:
        require_known(platform, conditions)
        if not (known := repository.read_probabilities(platform, name)):
            raise NotEnoughData(f"No household's `{name}` is known yet. {_NO_RUN}")
        chosen = select_customers(platform, [id_ for id_, probability in known.items() if probability > 0], conditions)
        return Candidates(name, equipment_ref(MODELS.live(platform)), {id_: known[id_] for id_ in chosen}, [])

    return Source(("equipment", name), read_candidates, partial(repository.keep_profiled, platform))


def get_ebike_shortlist(platform: Platform, query: ShortlistQuery) -> EbikeShortlist:
    """Give a page of the homes most likely to charge an e-bike."""
    rows, screened = repository.read_ebike_scores(
        platform, query.min_probability, _place(query.cursor), query.limit + 1
    )
    if not screened:  # an empty list would read as "no home has one"
        raise NotEnoughData(f"No home has been screened yet. {_NO_RUN}")
    items = [ShortlistedHome.model_validate(row, from_attributes=True) for row in rows[: query.limit]]
    cursor = encode_cursor(f"{items[-1].probability}/{items[-1].customer_id}") if len(rows) > query.limit else None
    return EbikeShortlist(items=items, next_cursor=cursor, screened=screened, note=EBIKE_SCREENING)


def _place(cursor: str | None) -> tuple[float, str] | None:
    if not (text := text_cursor(cursor)):
        return None
    try:
        probability, customer_id = text.split("/", 1)
        return float(probability), customer_id
    except ValueError:
        raise BadCursor from None


def _end_s(profile: Profile) -> int:
    return int(profile.data.imported.end[-1])


def _infer(profiles: Sequence[SupplyProfile]) -> dict[str, Inference]:
    """Infer each kind of equipment that some supply can tell."""
    found: dict[str, Inference] = {}
    for name in EQUIPMENT:
        chances = [(profile.probability(name, profile.last_month), profile) for _, profile in profiles]
        if told := [(chance, profile) for chance, profile in chances if chance is not None]:
            chance, profile = max(told, key=lambda pair: pair[0])
            found[name] = Inference(
                round(chance, 6), estimate_size_kw(profile, name) if chance > LIKELY else None, profile
            )
    return found


def _describe(platform: Platform, snapshot: Snapshot, live: Live[Model]) -> Equipment:
    model = live.model.equipment
    profiles = present_profiles(open_profiles(platform, {"": snapshot}, model, BEGINNING_S)[""])
    # A customer's "yes" does not say at which of their meters.
    records = snapshot.supply_records if snapshot.has_other_meters else snapshot.records
    if not profiles and not records:
        raise NotEnoughData(f"Equipment needs {_NEED}, from a meter that is the customer's today.")
    inferred = _infer(profiles)
    has_weather = any(profile.data.response for _, profile in profiles)
    items = [
        _item(name, inferred.get(name), records.get(name), model.classifiers[name].base_rate, bool(profiles))
        for name in EQUIPMENT
        if name not in _EXTREMES or has_weather or name in records
    ]
    data_until = max((to_time(_end_s(profile)) for _, profile in profiles), default=None)
    used = {span.meter.id for supply, _ in profiles for span in supply}
    unused = sorted({tenure.meter.id for tenure in snapshot.readings.tenures if tenure.is_current} - used)
    return Equipment(
        data_until=data_until,
        stale=is_stale(data_until),
        items=items,
        model=equipment_ref(live),
        meter_ids=sorted(used),
        skipped_meters=[SkippedMeter(meter_id=id_, reason=f"it has stopped, or lacks {_NEED}") for id_ in unused],
    )


def _item(
    name: EquipmentName, inference: Inference | None, record: EquipmentRecord | None, base_rate: float, is_read: bool
) -> EquipmentItem:
    if inference is None:
        need = f"more readings in {_EXTREMES[name]} weather" if is_read else _NEED
        note = f"The readings cannot tell: that needs {need}."
        item = EquipmentItem(name=name, probability=base_rate, source="base_rate", size_kw=None, since=None, note=note)
    else:
        item = _inferred_item(name, inference)
    if record is None:
        return item
    size_kw, since = (record.size_kw or item.size_kw, record.since or item.since) if record.present else (None, None)
    return EquipmentItem(
        name=name, probability=record.present, source="record", size_kw=size_kw, since=since, note=None
    )


def _inferred_item(name: EquipmentName, inference: Inference) -> EquipmentItem:
    probability, size_kw, profile = inference
    since = find_first_day(profile, name) if probability > LIKELY else None
    notes = [EBIKE_SCREENING] if name == "ebike" else []
    if since and (name in _EXTREMES or (since - profile.first_date).days < 28):
        notes.append("It may have been there before the readings first show it.")
    return EquipmentItem(
        name=name,
        probability=probability,
        source="readings",
        size_kw=size_kw,
        since=since,
        note=" ".join(notes) or None,
    )
