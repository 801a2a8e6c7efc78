"""Meters' detector state in Redis, or in a Redis Cluster, which any replica may change.

One field of a meter's hash is a random stamp and then the first part of the encoded state. Another is its second part,
which is sent only when it has changed. A save goes through only if the stamp is unchanged.
"""

import logging
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from redis import RedisCluster

from meterlens_ebike.ml.detector.serialization import UnreadableState, decode_state, encode_state
from meterlens_ebike.ml.detector.state import MeterState
from meterlens_ebike.repository.held_states import Held, held_states
from meterlens_shared.errors import Unavailable
from meterlens_shared.platform import Platform, meter_state_key
from meterlens_shared.series.arrays import DAY_S

log = logging.getLogger("meterlens.ebike")

_EXPIRY_S = 7 * DAY_S  # after a meter's last window
_STAMP_BYTES = 8
_MAX_TRIES = 50
# Work on an outdated state is wasted, so a meter whose windows are spread over replicas is read each time.
_READS_BEFORE_HOLDING = 3
# The bodies of scripts that give a result for each key, `i` being its place.
_READ = "results[i] = {redis.call('HGET', key, 'ebike') or '', redis.call('HGET', key, 'ebike-rows') or ''}"
_UNCHANGED = b"="  # no second part is one byte long
_COMPARE_AND_SET = f"""
local stamp, first, second = unpack(ARGV, 3 * i - 2, 3 * i)
results[i] = 0
if (redis.call('HGET', key, 'ebike') or ''):sub(1, {_STAMP_BYTES}) == stamp then
    redis.call('HSET', key, 'ebike', first)
    if second ~= '{_UNCHANGED.decode()}' then redis.call('HSET', key, 'ebike-rows', second) end
    results[i] = redis.call('EXPIRE', key, {_EXPIRY_S})
end
"""


def update_states(
    platform: Platform, meter_ids: Collection[str], change: Callable[[dict[str, MeterState]], Mapping[str, MeterState]]
) -> None:
    """Change these meters' states, and save those that `change` returns in one round trip.

    Those that this process does not hold are read first, in one more. Any that another replica saved meanwhile go
    through `change` again. There is no lock, so a replica that dies holds up nothing. If `change` raises, the states
    stay as they were.
    """
    held = held_states(platform)
    known = held.take(meter_ids)
    for _ in range(_MAX_TRIES):
        known |= _read(platform, [id_ for id_ in meter_ids if id_ not in known or not known[id_].state], known)
        changed = change({id_: state for id_ in meter_ids if (state := known[id_].state)})
        saved = _save(platform, changed, known)
        held.keep(saved)
        meter_ids = [meter_id for meter_id in changed if meter_id not in saved]
        if not meter_ids:
            return
        known = {}
    raise Unavailable("Too many of one meter's windows are arriving at once. Send these again.")


def tidy_states(platform: Platform, meter_ids: Collection[str], tidy: Callable[[str, MeterState], bool]) -> None:
    """Make a change that is safe to lose. A held state takes it to Redis with its next save, and so needs no trip.

    `tidy` tells whether it changed a meter's state.
    """
    held = held_states(platform)
    known = held.take(meter_ids)
    states = {meter_id: each.state for meter_id, each in known.items() if each.state}
    for meter_id, state in states.items():
        tidy(meter_id, state)
    held.keep(known)
    if others := [meter_id for meter_id in meter_ids if meter_id not in states]:
        update_states(platform, others, lambda read: {id_: state for id_, state in read.items() if tidy(id_, state)})


def _read(platform: Platform, meter_ids: Collection[str], known: Mapping[str, Held]) -> dict[str, Held]:
    """Read states from Redis, and note which of them another replica saved last."""
    found = {}
    for meter_id, (first, second) in _run_on_each(platform, _READ, dict.fromkeys(meter_ids, ())).items():
        stamp = first[:_STAMP_BYTES]
        reads_left = _READS_BEFORE_HOLDING if stamp else 0
        if meter_id in known and known[meter_id].stamp == stamp:
            reads_left = known[meter_id].reads_left - 1
        found[meter_id] = Held(stamp, reads_left, _decode(first[_STAMP_BYTES:], second), len(first), second)
    return found


def _save(platform: Platform, states: Mapping[str, MeterState], known: Mapping[str, Held]) -> dict[str, Held]:
    """Save the states whose stamps are still the known ones, and return those."""
    stamp = secrets.token_bytes(_STAMP_BYTES)
    arguments = {}
    saved = {}
    for meter_id, state in states.items():
        before = known[meter_id]
        first, second = encode_state(state)
        arguments[meter_id] = before.stamp, stamp + first, _UNCHANGED if second == before.second_part else second
        saved[meter_id] = Held(stamp, before.reads_left, state, len(first), second)
    results = _run_on_each(platform, _COMPARE_AND_SET, arguments)
    return {meter_id: saved[meter_id] for meter_id, is_saved in results.items() if is_saved}


def _run_on_each(platform: Platform, body: str, arguments: Mapping[str, Sequence[bytes]]) -> dict[str, Any]:
    """Run a script's body on each meter's key, in one round trip to each node."""
    if not arguments:
        return {}
    script = f"local results = {{}}\nfor i, key in ipairs(KEYS) do\n{body}\nend\nreturn results"
    keys = [meter_state_key(meter_id) for meter_id in arguments]
    redis = platform.state_redis
    results: Any
    if isinstance(redis, RedisCluster):  # where one script may touch only one slot
        with redis.pipeline() as pipeline:
            for key, own in zip(keys, arguments.values(), strict=True):
                pipeline.execute_command("EVAL", script, 1, key, *own)
            results = [result for (result,) in pipeline.execute()]
    else:
        results = redis.eval(script, len(keys), *keys, *(value for own in arguments.values() for value in own))
    return dict(zip(arguments, results, strict=True))


def _decode(first: bytes, second: bytes) -> MeterState:
    """Decode a state. One that cannot be read starts afresh, like one that was lost: its alerts are in the store."""
    try:
        return decode_state(first, second) if first else MeterState()
    except UnreadableState as error:
        log.warning("A meter's detector state starts afresh, since %s", error)
        return MeterState()
