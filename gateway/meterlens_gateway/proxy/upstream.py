"""The gateway's calls to the five services."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any, Self

import aiohttp
from yarl import URL

from meterlens_shared.errors import Unavailable
from meterlens_shared.logs import request_id
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.settings import ServiceName, Settings
from meterlens_shared.web.access import CALLER_HEADER, REQUEST_ID_HEADER, SECRET_HEADER

CONNECT_TIMEOUT_S = 2
HEALTH_CHECK_EVERY_S = 3  # while a request waits
HEALTH_TIMEOUT_S = 5
KEEP_ALIVE_S = 30  # under the services' own, so that they never close a connection as it is reused
GATEWAY = Caller(key_id="gateway", scopes=[])


class _DelayedTask:
    """A task that is made only once a delay has passed, which few requests see."""

    def __init__(self, delay_s: float, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self.pending: asyncio.Handle | asyncio.Task[None]
        self.pending = asyncio.get_running_loop().call_later(delay_s, self._start, work)

    def _start(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self.pending = asyncio.create_task(work())

    def cancel(self) -> None:
        self.pending.cancel()


class Upstream:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.urls = settings.service_urls

    async def __aenter__(self) -> Self:
        secret = self.settings.internal_secret
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_S),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT_S, sock_read=self.settings.service_timeout_s),
            headers={SECRET_HEADER: secret.get_secret_value() if secret else ""},
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Content-Type", "Accept-Encoding", "User-Agent", "Accept"),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.session.close()

    async def request(
        self, service: ServiceName, method: str, target: str, caller: Caller, headers: dict[str, str], body: Any = None
    ) -> aiohttp.ClientResponse:
        """Call a service on the caller's behalf. `target` is a path and query, already percent-encoded."""
        if service not in self.urls:
            raise Unavailable(f"{service} does not run in this installation.")
        headers |= {CALLER_HEADER: caller.model_dump_json(ensure_ascii=True), REQUEST_ID_HEADER: request_id.get() or ""}
        url = URL(self.urls[service] + target, encoded=True)
        async with asyncio.timeout(None) as deadline:
            watch = _DelayedTask(HEALTH_CHECK_EVERY_S, lambda: self._give_up_if_stalled(service, deadline))
            try:
                reply = await self.session.request(method, url, headers=headers, data=body, allow_redirects=False)
            finally:
                watch.cancel()
        if reply.status == 401:  # the caller's key was good, so they must not be told to change it
            reply.release()
            raise Unavailable(
                f"{service} refuses the gateway. Check METERLENS_INTERNAL_SECRET and METERLENS_SERVICE_URLS."
            )
        return reply

    async def _give_up_if_stalled(self, service: ServiceName, deadline: asyncio.Timeout) -> None:
        """End the wait for a service that does not even answer its health check. Slow work is waited for."""
        # One that refuses connections is shutting down, and still finishes what it has in hand.
        with contextlib.suppress(TimeoutError):
            while True:
                with contextlib.suppress(aiohttp.ClientError):
                    async with (
                        asyncio.timeout(HEALTH_TIMEOUT_S),
                        self.session.get(f"{self.urls[service]}/healthz") as reply,
                    ):
                        await reply.read()
                await asyncio.sleep(HEALTH_CHECK_EVERY_S)
        deadline.reschedule(0)

    async def get(self, service: ServiceName, target: str, caller: Caller = GATEWAY) -> tuple[int, bytes]:
        """Return the status and the body of a GET."""
        try:
            async with await self.request(service, "GET", target, caller, {}) as reply:
                return reply.status, await reply.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise unreachable(service) from error


def unreachable(service: str) -> Unavailable:
    return Unavailable(f"{service} is down or did not answer in time. Try again shortly.")


def wrong_program(service: str) -> Unavailable:
    return Unavailable(f"Something other than {service} answers at its address. Check METERLENS_SERVICE_URLS.")
