"""Sends one e-mail, SMS or chat message through Apprise, under the same address rules as a webhook.

Apprise's services open their own sockets, and take no hook for it. So Python's audit event `socket.connect` does the
check: it comes just before the connection, with the very address, and only a thread that is sending here is held to it.
"""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from time import perf_counter
from typing import Any

from meterlens_ebike.webhooks.address_check import AddressRefused, Networks, refusal_reason
from meterlens_ebike.webhooks.apprise_urls import parse_destination
from meterlens_shared.clock import now
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.ebike.webhooks import DeliveryAttempt

TIMEOUT_S = 15.0  # inside a delivery's lease
_SOCKET_TIMEOUT_S = 10.0
_NOT_ACCEPTED = "The service could not be reached, or refused the message. Check its host, credentials and recipients."

# Threads start only as they are needed. There may be many, so that services that hang hold up no other.
_threads = ThreadPoolExecutor(max_workers=512, thread_name_prefix="apprise")


@dataclass(frozen=True, repr=False)
class Notice:
    """A message for people, with the Apprise URL that it goes to."""

    url: str
    title: str
    body: str


@dataclass
class _AddressCheck:
    encrypted: bool
    allowed: Networks
    refusal: str | None = None  # the reason, if the last address was refused


_address_check: ContextVar[_AddressCheck | None] = ContextVar("address_check", default=None)


async def send_notice(notice: Notice, allowed: Networks) -> DeliveryAttempt:
    time = now()
    began = perf_counter()
    sending = asyncio.get_running_loop().run_in_executor(_threads, copy_context().run, _send, notice, allowed)
    try:
        error = await asyncio.wait_for(sending, TIMEOUT_S)
    except TimeoutError:
        error = f"The service did not answer within {TIMEOUT_S:g} s."
    duration_ms = round((perf_counter() - began) * 1000, 1)
    return DeliveryAttempt(time=time, succeeded=not error, status_code=None, error=error, duration_ms=duration_ms)


def _send(notice: Notice, allowed: Networks) -> str | None:
    """Send a notice, and return why it failed, or None. The reason is never Apprise's, which can quote credentials."""
    try:
        service, _, encrypted = parse_destination(notice.url)
    except InvalidInput as error:
        return str(error)
    _watch_connections()
    check = _AddressCheck(encrypted, allowed)
    _address_check.set(check)
    service.socket_connect_timeout = service.socket_read_timeout = _SOCKET_TIMEOUT_S
    try:
        is_sent = service.notify(title=notice.title, body=notice.body, body_format="text")
    except Exception as error:  # an attempt that fails in any way is logged and retried
        return check.refusal or f"{_NOT_ACCEPTED} ({type(error).__name__})"
    return None if is_sent else check.refusal or _NOT_ACCEPTED


@cache
def _watch_connections() -> None:
    os.environ["no_proxy"] = "*"  # through a proxy, the check would see the proxy's address alone
    sys.addaudithook(_check_connection)


def _check_connection(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.connect" and (check := _address_check.get()):
        _, (address, *_) = arguments
        check.refusal = refusal_reason(address, check.encrypted, check.allowed)
        if check.refusal:
            raise AddressRefused(check.refusal)
