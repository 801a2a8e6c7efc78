"""The meters near a young one that may lend it their pattern or their seasons."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from meterlens_forecast import repository
from meterlens_forecast.ml.features.peers import MIN_PEERS, PeerLoads
from meterlens_forecast.service.places import Place
from meterlens_forecast.service.readings import ReadingWindow, read_window
from meterlens_shared.consumption.frame import Frame
from meterlens_shared.consumption.repository import subject_of
from meterlens_shared.consumption.spans import Span
from meterlens_shared.platform import Platform
from meterlens_shared.series.arrays import DAY_S

MAX_CANDIDATES = 60  # of a site, and again of a time zone
MAX_PEERS = 30
NEW_METER_S = 9 * DAY_S  # readings over less time may not hold seven whole days
YEAR_S = 330 * DAY_S
MIN_PATTERN_S = 21 * DAY_S
MAX_LAG_S = 3 * DAY_S  # of a peer's readings behind the meter's


class Pool(NamedTuple):
    site_id: str | None
    timezone: str


class PeerFinder:
    """Chooses subjects' peers, and looks each site's and zone's candidates up once."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._candidates: dict[Pool, list[Span]] = {}

    def find(self, place: Place, first_s: int, last_s: int, own_ids: Iterable[str] = ()) -> tuple[Span, ...]:
        """List the peers of a subject with readings over that time: at its site, or else in its time zone."""
        if last_s - first_s >= YEAR_S:
            return ()
        own = set(own_ids)
        since_s = last_s - (MIN_PATTERN_S if last_s - first_s < NEW_METER_S else YEAR_S)
        pools = [Pool(place.site.id, place.timezone)] if place.site else []
        for pool in [*pools, Pool(None, place.timezone)]:
            peers = [
                span
                for span in self._read(pool)
                if span.first_s <= since_s and span.last_s >= last_s - MAX_LAG_S and span.meter.id not in own
            ]
            if len(peers) >= MIN_PEERS:
                return tuple(peers[:MAX_PEERS])
        return ()

    def _read(self, pool: Pool) -> list[Span]:
        if pool not in self._candidates:
            tenures = repository.read_peer_tenures(self._platform, *pool, MAX_CANDIDATES)
            spans = subject_of(self._platform, tenures).spans if len(tenures) > MIN_PEERS else ()
            self._candidates[pool] = sorted(spans, key=lambda span: (span.first_s, span.meter.id))
        return self._candidates[pool]


def peer_versions(peers: Iterable[Span]) -> list[tuple[str, str, int]]:
    return [(span.meter.id, span.version, span.first_s) for span in peers]


def read_peer_loads(platform: Platform, peers: tuple[Span, ...], frame: Frame) -> PeerLoads:
    """Lay the peers' import out on a frame's days. A net load's seasons would be those of its panels."""

    def read() -> tuple[np.ndarray, np.ndarray]:
        series = list(read_window(platform, ReadingWindow([(span,) for span in peers], frame), "import"))
        hourly_kw = np.array([frame.on_clock(own.hours.kw) for own in series], np.float32)
        return np.array([own.days.kw for own in series]), hourly_kw

    key = ("forecast-peers", peer_versions(peers), frame.timezone, frame.first_day, frame.days)
    return PeerLoads(*platform.cache.get(key, read))
