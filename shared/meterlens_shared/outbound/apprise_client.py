"""Sends one e-mail, SMS or chat message through Apprise, under the same address rules as a webhook."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from time import perf_counter

from meterlens_shared.clock import now
from meterlens_shared.errors import InvalidInput
from meterlens_shared.outbound.address_check import Networks, checking_connections
from meterlens_shared.outbound.apprise_urls import parse_destination
from meterlens_shared.schemas.ebike.webhooks import DeliveryAttempt

TIMEOUT_S = 15.0  # inside a delivery's lease
_SOCKET_TIMEOUT_S = 10.0
_NOT_ACCEPTED = "The service could not be reached, or refused the message. Check its host, credentials and recipients."
# Chat services read these as a mention of everyone, or as a link.
_MARKUP = str.maketrans({"@": " at ", "<": "(", ">": ")"})

# Threads start only as they are needed. There may be many, so that services that hang hold up no other.
_threads = ThreadPoolExecutor(max_workers=512, thread_name_prefix="apprise")


@dataclass(frozen=True, repr=False)
class Notice:
    """A message for people, with the Apprise URL that it goes to."""

    url: str
    title: str
    body: str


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
    _ignore_proxies()
    service.socket_connect_timeout = service.socket_read_timeout = _SOCKET_TIMEOUT_S
    with checking_connections(encrypted, allowed) as check:
        try:
            is_sent = service.notify(title=notice.title, body=notice.body, body_format="text")
        except Exception as error:  # an attempt that fails in any way is logged and retried
            return check.refusal or f"{_NOT_ACCEPTED} ({type(error).__name__})"
    return None if is_sent else check.refusal or _NOT_ACCEPTED


def _ignore_proxies() -> None:
    """Keep Apprise's HTTP library from a proxy, whose address is all that the check would see.

    Apprise has no option for it, and `no_proxy` would also cut off the gateway's sign-in from its proxy.
    """
    import requests.sessions

    vars(requests.sessions)["get_environ_proxies"] = lambda *_, **__: {}


def plain_text(text: str) -> str:
    """Make a user's text one line without markup."""
    return " ".join(text.translate(_MARKUP).split())
