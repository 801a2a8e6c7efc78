"""Alert events as a server-sent event stream."""

import asyncio
import signal
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import ExitStack
from functools import partial
from time import monotonic

from sqlalchemy import select

from meterlens_ebike.desk.events import EVENTS_PER_READ, events_after, latest_event_id
from meterlens_ebike.desk.news import listening, wait_for
from meterlens_shared.errors import Unavailable
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.alerts import AlertEvent, EventChoice
from meterlens_shared.store.tables.operations import api_keys

HEARTBEAT_S = 5.0
_open: set[asyncio.Event] = set()


async def open_stream(
    platform: Platform, key_id: str, choice: EventChoice, after: int | None, wait_s: float | None
) -> AsyncGenerator[str, None]:
    """Raises before the reply has begun, while an error can still have its status. Close what it returns."""
    latest = await asyncio.to_thread(_latest, platform)
    # A stream counts as a request in hand, and must leave room for windows.
    if len(_open) >= (most := max(platform.settings.max_requests_in_flight // 4, 1)):
        raise Unavailable(f"This replica has its {most} streams open. Close one, use a webhook, or add replicas.")
    # An id from the future comes from before a restore, after which ids are given out again.
    stream = _follow(platform, key_id, choice, latest if after is None else min(after, latest), wait_s)
    await anext(stream)
    return stream


def _latest(platform: Platform) -> int:
    with platform.records.read() as connection:
        return latest_event_id(connection)


def _read(platform: Platform, key_id: str, choice: EventChoice, after: int) -> tuple[list[AlertEvent], int] | None:
    """None once the key is revoked: the gateway checked it only when the stream began."""
    with platform.records.read() as connection:
        revoked_at = connection.scalar(select(api_keys.c.revoked_at).filter_by(id=key_id))
        return None if revoked_at else events_after(connection, after, choice)


async def _follow(
    platform: Platform, key_id: str, choice: EventChoice, after: int, wait_s: float | None
) -> AsyncGenerator[str, None]:
    deadline = float("inf") if wait_s is None else monotonic() + wait_s
    with listening(platform) as news, ExitStack() as cleanup:
        _open.add(news)
        cleanup.callback(_open.discard, news)
        yield ""  # for `open_stream`, so that the stream is counted from then on
        yield f"retry: 2000\nid: {after}\n\n"  # a client that is cut off before its first event can resume too
        while news in _open and (found := await asyncio.to_thread(_read, platform, key_id, choice, after)):
            events, after = found
            texts = (f"id: {event.id}\nevent: {event.type}\ndata: {event.model_dump_json()}\n\n" for event in events)
            yield "".join(texts) or ": heartbeat\n\n"
            if len(events) < EVENTS_PER_READ:
                if monotonic() >= deadline:
                    return
                await wait_for(news, min(HEARTBEAT_S, deadline - monotonic()))


async def end_streams_at_shutdown(_: Platform) -> None:
    """The server waits for its requests before it tells the app that it is stopping, and a stream never finishes.

    So this listens in on the server's own signal handlers, which the server takes down again when it has stopped.
    """
    loop = asyncio.get_running_loop()

    def end_streams() -> None:
        while _open:
            _open.pop().set()

    def handle(servers_handler: Callable[..., object], *arguments: object) -> None:
        loop.call_soon_threadsafe(end_streams)
        servers_handler(*arguments)

    for number in (signal.SIGINT, signal.SIGTERM):
        if threading.current_thread() is threading.main_thread() and callable(handler := signal.getsignal(number)):
            signal.signal(number, partial(handle, handler))
