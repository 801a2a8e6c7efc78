"""Meters' detector state in Redis, or in a Redis Cluster, which any replica may change.

The stored value is a random stamp and then the encoded state. A save goes through only if the stamp is unchanged.
"""

import logging
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from redis import RedisCluster

from meterlens_ebike.ml.detector.serialization import UnreadableState, decode_state, encode_state
from meterlens_ebike.ml.detector.state import MeterState
from meterlens_shared.errors import Unavailable
from meterlens_shared.platform import Platform, meter_state_key
from meterlens_shared.series.arrays import DAY_S

log = logging.getLogger("meterlens.ebike")

_EXPIRY_S = 7 * DAY_S  # after a meter's last window
_STAMP_BYTES = 8
_MAX_TRIES = 50
# The bodies of scripts that give a result for each key, `i` being its place.
_READ = "results[i] = redis.call('HGET', key, 'ebike') or ''"
_COMPARE_AND_SET = f"""
results[i] = 0
if (redis.call('HGET', key, 'ebike') or ''):sub(1, {_STAMP_BYTES}) == ARGV[2 * i - 1] then
    redis.call('HSET', key, 'ebike', ARGV[2 * i])
    results[i] = redis.call('EXPIRE', key, {_EXPIRY_S})
end
"""


def update_states(
    platform: Platform, meter_ids: Collection[str], change: Callable[[dict[str, MeterState]], Mapping[str, MeterState]]
) -> None:
    """Read these meters' states in one round trip, and save those that `change` returns in another.

    Any that another replica saved meanwhile go through `change` again. There is no lock, so a replica that dies holds
    up nothing. If `change` raises, the states stay as they were.
    """
    for _ in range(_MAX_TRIES):
        stored = _run_on_each(platform, _READ, dict.fromkeys(meter_ids, ()))
        changed = change({meter_id: _decode(value[_STAMP_BYTES:]) for meter_id, value in stored.items()})
        stamp = secrets.token_bytes(_STAMP_BYTES)
        saves = {id_: (stored[id_][:_STAMP_BYTES], stamp + encode_state(state)) for id_, state in changed.items()}
        meter_ids = [id_ for id_, is_saved in _run_on_each(platform, _COMPARE_AND_SET, saves).items() if not is_saved]
        if not meter_ids:
            return
    raise Unavailable("Too many of one meter's windows are arriving at once. Send these again.")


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


def _decode(data: bytes) -> MeterState:
    """Decode a state. One that cannot be read starts afresh, like one that was lost: its alerts are in the store."""
    try:
        return decode_state(data) if data else MeterState()
    except UnreadableState as error:
        log.warning("A meter's detector state starts afresh, since %s", error)
        return MeterState()
