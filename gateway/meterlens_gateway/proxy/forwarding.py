"""Passes `/v1/{service}/...` on to that service, and its reply back, both as streams."""

import asyncio
from collections.abc import AsyncIterator
from typing import cast

import aiohttp
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meterlens_gateway.proxy.upstream import Upstream, unreachable
from meterlens_shared.errors import MeterlensError
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.settings import MIB, SERVICES, ServiceName
from meterlens_shared.web.state import request_state
from meterlens_shared.write_tracking import mark_write

SERVICE_PREFIXES = tuple(f"/v1/{service}/" for service in SERVICES)
NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
FORWARDED_REQUEST_HEADERS = frozenset({b"content-type", b"content-length", b"accept", b"last-event-id"})
DROPPED_REPLY_HEADERS = frozenset(
    {
        b"date",
        b"server",
        b"connection",
        b"transfer-encoding",
        b"x-request-id",
        b"x-content-type-options",
        b"x-meterlens-route",
    }
)


class Proxy:
    def __init__(self, app: ASGIApp, upstream: Upstream) -> None:
        self.app = app
        self.upstream = upstream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(SERVICE_PREFIXES):
            return await self.app(scope, receive, send)
        service = cast(ServiceName, scope["path"].split("/", 3)[2])
        state = request_state(scope)
        assert state.caller, "every path under /v1 has been authenticated"
        state.forwarded_route = f"/v1/{service}/*"
        try:
            async with await self._forward(service, state.caller, scope, receive) as reply:
                state.forwarded_route = reply.headers.get("x-meterlens-route", state.forwarded_route)
                await _relay(reply, receive, send)
        except (aiohttp.ClientError, TimeoutError) as error:
            # aiohttp wraps whatever stopped the caller's body on its way.
            if isinstance(error.__cause__, MeterlensError | ClientDisconnect):
                raise error.__cause__ from None
            if scope["method"] != "GET" and not isinstance(error, NEVER_SENT):
                mark_write()
            raise unreachable(service) from error

    async def _forward(
        self, service: ServiceName, caller: Caller, scope: Scope, receive: Receive
    ) -> aiohttp.ClientResponse:
        target = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
        headers = {
            name.decode(): value.decode("latin-1")
            for name, value in scope["headers"]
            if name in FORWARDED_REQUEST_HEADERS
        }
        first = await _next_piece(receive)
        body = _rest_of_body(first, receive) if first.get("more_body") else first.get("body") or None
        return await self.upstream.request(service, scope["method"], target.decode("latin-1"), caller, headers, body)


async def _next_piece(receive: Receive) -> Message:
    if (message := await receive())["type"] == "http.disconnect":
        raise ClientDisconnect
    return message


async def _rest_of_body(message: Message, receive: Receive) -> AsyncIterator[bytes]:
    yield message["body"]
    while message.get("more_body"):
        message = await _next_piece(receive)
        yield message["body"]


async def _relay(reply: aiohttp.ClientResponse, receive: Receive, send: Send) -> None:
    """Send a service's reply on: a small one whole, and any other as a stream."""
    headers = [
        (lower, value) for name, value in reply.raw_headers if (lower := name.lower()) not in DROPPED_REPLY_HEADERS
    ]
    start = {"type": "http.response.start", "status": reply.status, "headers": headers}
    if reply.status == 204 or (reply.content_length is not None and reply.content_length < MIB):
        body = await reply.read()
        await send(start)
        await send({"type": "http.response.body", "body": body})
        return

    async def copy() -> None:
        async for piece in reply.content.iter_any():
            await send({"type": "http.response.body", "body": piece, "more_body": True})
        await send({"type": "http.response.body", "body": b""})

    async def wait_for_disconnect() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    await send(start)
    # An event stream never ends by itself, so the caller's leaving must end it.
    tasks = [asyncio.create_task(copy()), asyncio.create_task(wait_for_disconnect())]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    await asyncio.gather(*done)
