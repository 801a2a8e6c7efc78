"""What surrounds every request: its id, who is calling, limits, errors, metrics and one log line."""

import logging
import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import cache

from prometheus_client import Counter, Histogram
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meterlens_shared.errors import InvalidInput, Unavailable
from meterlens_shared.failures import as_problem
from meterlens_shared.installation import IDENTITY_PATH
from meterlens_shared.logs import request_id
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.web.access import REQUEST_ID_HEADER
from meterlens_shared.web.problems import problem_response
from meterlens_shared.web.state import RequestState, attach_state, route_template
from meterlens_shared.write_tracking import MAY_HAVE_ACTED_HEADER, track_writes

Headers = Mapping[bytes, bytes]
# Given the path and the headers: the caller, or None for a route that needs none. It raises to refuse.
Authenticate = Callable[[str, Headers], Awaitable[Caller | None]]

log = logging.getLogger("meterlens.http")

PROBES = frozenset({"/healthz", "/readyz", "/metrics", IDENTITY_PATH})
METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"})
USABLE_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
REQUESTS = Counter("meterlens_http_requests", "Requests answered", ["part", "method", "route", "status"])
SECONDS = Histogram("meterlens_http_request_seconds", "Time to answer a request", ["part", "method", "route"])


@cache
def _labelled_metrics(part: str, method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return REQUESTS.labels(part, method, route, status), SECONDS.labels(part, method, route)


class Envelope:
    def __init__(self, app: ASGIApp, part: str, authenticate: Authenticate, max_in_flight: int) -> None:
        self.app = app
        self.part = part
        self.authenticate = authenticate
        self.max_in_flight = max_in_flight
        self.in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began = time.perf_counter()
        headers = dict(scope["headers"])
        given = headers.get(REQUEST_ID_HEADER.encode(), b"")
        identifier = given if USABLE_REQUEST_ID.fullmatch(given) else b"%016x" % random.getrandbits(64)
        request_id.set(identifier.decode())
        state = RequestState(track_writes())
        attach_state(scope, state)
        status = 0

        async def send_labelled(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                labels = [(REQUEST_ID_HEADER.encode(), identifier), (b"x-content-type-options", b"nosniff")]
                if state.caller:
                    labels.append((b"x-meterlens-route", route_template(scope).encode()))
                if status >= 500 and state.writes.may_have_acted:
                    labels.append((MAY_HAVE_ACTED_HEADER, b"true"))
                message["headers"] = [*message["headers"], *labels]
            await send(message)

        self.in_flight += 1
        try:
            state.caller = await self._admit(scope, headers)
            await self.app(scope, receive, send_labelled)
        except ClientDisconnect:
            status = status or 499
        except Exception as error:
            failure = as_problem(error)
            if not status:
                await problem_response(failure)(scope, receive, send_labelled)
        finally:
            self.in_flight -= 1
            if scope["path"] not in PROBES:
                self._observe(scope, status, time.perf_counter() - began)

    async def _admit(self, scope: Scope, headers: Headers) -> Caller | None:
        """Return who is calling, or raise to refuse the request."""
        path = scope["path"]
        if self.in_flight > self.max_in_flight and path not in PROBES:
            raise Unavailable(f"The {self.part} has too many requests in hand. Try again shortly, or add replicas.")
        caller = await self.authenticate(path, headers)
        if "\0" in path or b"%00" in scope["query_string"]:
            raise InvalidInput("The address has a NUL character in it, which no id or option may have.")
        return caller

    def _observe(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in METHODS else "OTHER"
        route = route_template(scope)
        requests, durations = _labelled_metrics(self.part, method, route, status)
        requests.inc()
        durations.observe(seconds)
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
        log.info("request", extra={"fields": fields})
