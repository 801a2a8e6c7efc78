"""The meters' states that this process saved last, kept so that their next windows need no read from Redis.

Redis has the true copy. A held one may be out of date, which the stamp shows when it is saved.
"""

import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from cachetools import TTLCache

from meterlens_ebike.ml.detector.state import MeterState
from meterlens_shared.platform import Platform
from meterlens_shared.settings import MIB

_HELD_FOR_S = 300
_ENTRY_BYTES = 500
_BYTES_PER_ENCODED_BYTE = 3


class Held(NamedTuple):
    stamp: bytes
    reads_left: int  # that must find no other replica's save, before the state itself is held
    state: MeterState | None = None
    # As it was encoded.
    first_part_bytes: int = 0
    second_part: bytes = b""


class HeldStates:
    """A state is taken out while it is worked on, so no two threads share one, and a failure leaves none half done."""

    def __init__(self, max_bytes: int) -> None:
        self._entries = TTLCache[str, Held](max_bytes, _HELD_FOR_S, getsizeof=_estimate_bytes)
        self._lock = threading.Lock()

    def take(self, meter_ids: Iterable[str]) -> dict[str, Held]:
        with self._lock, self._entries.timer:
            return {meter_id: held for meter_id in meter_ids if (held := self._entries.pop(meter_id, None))}

    def keep(self, by_meter: Mapping[str, Held]) -> None:
        with self._lock, self._entries.timer:
            for meter_id, held in by_meter.items():
                with suppress(ValueError):  # it is larger than the whole cache
                    self._entries[meter_id] = Held(held.stamp, held.reads_left) if held.reads_left else held

    def drop_expired(self) -> None:
        with self._lock:
            self._entries.expire()


_by_platform: WeakKeyDictionary[Platform, HeldStates] = WeakKeyDictionary()


def held_states(platform: Platform) -> HeldStates:
    if platform not in _by_platform:
        _by_platform.setdefault(platform, HeldStates(platform.settings.ebike_held_state_mib * MIB))
    return _by_platform[platform]


def drop_expired_states(platform: Platform) -> None:
    """Forget the meters that have stopped sending, such as erased ones, even if no other window arrives."""
    held_states(platform).drop_expired()


def _estimate_bytes(held: Held) -> int:
    return _ENTRY_BYTES + _BYTES_PER_ENCODED_BYTE * (held.first_part_bytes + len(held.second_part))
