"""Wakes every replica's sender and streams when there are new events.

The store is the authority. Listeners also look there by themselves, so news that is lost only costs a moment.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import RedisError
from redis.asyncio import Redis

from meterlens_shared.platform import REDIS_TIMEOUT_S, Platform

_CHANNEL = "alerts:news"
_CHECK_EVERY_S = 10
_listeners: dict[asyncio.Event, Platform] = {}


def announce(platform: Platform) -> None:
    with suppress(RedisError):
        platform.redis.publish(_CHANNEL, b"")


@contextmanager
def listening(platform: Platform) -> Iterator[asyncio.Event]:
    news = asyncio.Event()
    _listeners[news] = platform
    try:
        yield news
    finally:
        del _listeners[news]


async def wait_for(news: asyncio.Event, at_most_s: float) -> None:
    """Returns at once if there was news since the last call."""
    with suppress(TimeoutError):
        async with asyncio.timeout(at_most_s):
            await news.wait()
    news.clear()


async def relay(platform: Platform) -> None:
    """Passes Redis's news on to this process's listeners."""
    while True:
        redis = Redis.from_url(platform.redis_url, socket_connect_timeout=REDIS_TIMEOUT_S, socket_keepalive=True)
        with suppress(RedisError, OSError):
            async with redis, redis.pubsub() as subscription:
                await subscription.subscribe(_CHANNEL)
                while True:
                    if await subscription.get_message(timeout=_CHECK_EVERY_S) is None:
                        await subscription.ping()  # finds out a connection that died without a word
                    for news, owner in _listeners.items():
                        if owner is platform:
                            news.set()
        await asyncio.sleep(1)
