"""Follows the log of alert events for one client."""

import asyncio
import signal
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from time import monotonic

from meterlens_ebike.alerts.pubsub import subscribe, wait_for_notification
from meterlens_ebike.alerts.repository.events import EVENTS_PER_READ, events_after, latest_event_id
from meterlens_shared.errors import Unavailable
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.ebike.alerts import AlertEvent, EventChoice
from meterlens_shared.store.records.callers import has_lapsed

POLL_EVERY_S = 5.0
_REQUESTS_PER_STREAM = 4  # a stream counts as a request in hand, and must leave room for windows
_open_streams: set[asyncio.Event] = set()


@dataclass
class EventStream:
    platform: Platform
    caller: Caller
    last_event_id: int
    wake_up: asyncio.Event

    async def follow(self, choice: EventChoice, wait_s: float | None) -> AsyncIterator[list[AlertEvent]]:
        """Yield the new events, or none, at each notification and at least every `POLL_EVERY_S`.

        It ends after `wait_s`, at shutdown, or once the key is revoked: the gateway checked that only at the start.
        """
        deadline = float("inf") if wait_s is None else monotonic() + wait_s
        while self.wake_up in _open_streams and (events := await asyncio.to_thread(self._read, choice)) is not None:
            yield events
            if len(events) < EVENTS_PER_READ:
                if monotonic() >= deadline:
                    return
                await wait_for_notification(self.wake_up, min(POLL_EVERY_S, deadline - monotonic()))

    def _read(self, choice: EventChoice) -> list[AlertEvent] | None:
        with self.platform.records.read() as connection:
            if has_lapsed(connection, self.caller):
                return None
            events, self.last_event_id = events_after(connection, self.last_event_id, choice)
            return events


@asynccontextmanager
async def open_stream(platform: Platform, caller: Caller, after: int | None) -> AsyncIterator[EventStream]:
    """Take one of this replica's places for streams, to follow the events after an id, or else from now."""
    latest = await asyncio.to_thread(_read_latest_id, platform)
    max_streams = max(platform.settings.max_requests_in_flight // _REQUESTS_PER_STREAM, 1)
    if len(_open_streams) >= max_streams:
        raise Unavailable(
            f"This replica has its {max_streams} streams open. Close one, use a webhook, or add replicas."
        )
    with subscribe(platform) as wake_up:
        _open_streams.add(wake_up)
        try:
            # An id from the future comes from before a restore, after which ids are given out again.
            yield EventStream(platform, caller, latest if after is None else min(after, latest), wake_up)
        finally:
            _open_streams.discard(wake_up)


def _read_latest_id(platform: Platform) -> int:
    with platform.records.read() as connection:
        return latest_event_id(connection)


async def end_streams_at_shutdown(_: Platform) -> None:
    """End the streams when the server is told to stop, by wrapping its signal handlers.

    The server waits for its requests before it tells the app that it is stopping, and a stream never finishes.
    """
    loop = asyncio.get_running_loop()

    def end_streams() -> None:
        while _open_streams:
            _open_streams.pop().set()

    def handle(servers_handler: Callable[..., object], *arguments: object) -> None:
        loop.call_soon_threadsafe(end_streams)
        servers_handler(*arguments)

    for number in (signal.SIGINT, signal.SIGTERM):
        if threading.current_thread() is threading.main_thread() and callable(handler := signal.getsignal(number)):
            signal.signal(number, partial(handle, handler))
