"""Holds each key to its requests per clock minute, across replicas."""

import logging
import time

from fastapi.concurrency import run_in_threadpool
from redis import RedisError

from meterlens_gateway.middleware.repository import count_requests
from meterlens_shared.errors import RateLimited
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller

log = logging.getLogger("meterlens.gateway")

BLOCKS_PER_LIMIT = 1000


class RateLimiter:
    """Reserves a key's allowance from Redis a block at a time, so that most requests need no round trip."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._minute = 0
        self._reserved: dict[str, int] = {}

    async def admit(self, caller: Caller) -> None:
        """Count a request, or raise if the key has used up this minute's allowance."""
        minute, second = divmod(int(time.time()), 60)
        if minute != self._minute:
            self._minute = minute
            self._reserved = {}
        if self._reserved.get(caller.key_id, 0) < 1:
            settings = self._platform.settings
            limit = settings.meter_rate_limit_per_minute if caller.meter_id else settings.rate_limit_per_minute
            if not (granted := await run_in_threadpool(self._reserve, caller.key_id, minute, limit)):
                raise RateLimited(f"This key is over its {limit} requests a minute.", retry_after_s=60 - second)
            self._reserved[caller.key_id] = self._reserved.get(caller.key_id, 0) + granted
        self._reserved[caller.key_id] -= 1

    def _reserve(self, key_id: str, minute: int, limit: int) -> int:
        """Ask for a block of requests, and return how many of them the limit allows."""
        block = max(limit // BLOCKS_PER_LIMIT, 1)
        try:
            used_before = count_requests(self._platform.redis, key_id, minute, block) - block
        except RedisError:
            log.warning("Rate limits are off while Redis is unreachable")
            return block
        return max(min(block, limit - used_before), 0)
