"""Sends one message to a receiver: a signed post to a webhook, or a notice through Apprise."""

import base64
import secrets
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Self, cast

import aiohttp
from standardwebhooks import Webhook

from meterlens_shared.clock import now
from meterlens_shared.outbound.address_check import AddressRefused, Networks, checked_socket
from meterlens_shared.outbound.apprise_client import Notice, send_notice
from meterlens_shared.schemas.ebike.webhooks import DeliveryAttempt
from meterlens_shared.settings import Settings

TIMEOUT_S = 10.0  # well inside a delivery's lease
_MAX_ERROR_LENGTH = 500


@dataclass(frozen=True)
class Message:
    id: str
    url: str
    secrets: tuple[str, ...]
    body: bytes


def new_secret() -> str:
    """Make a webhook's signing secret."""
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def checked_session(encrypted: bool, allowed: Networks) -> aiohttp.ClientSession:
    """Make an HTTP session that keeps to the address rules."""
    return aiohttp.ClientSession(
        # No limit on connections, which receivers that hang would use up for the others.
        connector=aiohttp.TCPConnector(limit=0, socket_factory=partial(checked_socket, encrypted, allowed)),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_S),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": "Meterlens"},
        auto_decompress=False,
    )


class WebhookClient:
    """It follows no redirect, uses no proxy and reads no reply's body, so that it can be aimed at nothing else."""

    def __init__(self, settings: Settings) -> None:
        self.allowed = cast(Networks, settings.webhook_allowed_networks)

    async def __aenter__(self) -> Self:
        self.https = checked_session(encrypted=True, allowed=self.allowed)
        self.http = checked_session(encrypted=False, allowed=self.allowed)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.https.close()
        await self.http.close()

    async def send(self, message: Message | Notice) -> tuple[DeliveryAttempt, float]:
        """Send a message, and return how it went and the seconds of the reply's `Retry-After`, or 0."""
        if isinstance(message, Notice):
            return await send_notice(message, self.allowed), 0.0
        return await self._post(message)

    async def _post(self, message: Message) -> tuple[DeliveryAttempt, float]:
        time = now()
        began = perf_counter()
        status = None
        retry_after = ""
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(time.timestamp())),
            "webhook-signature": " ".join(Webhook(key).sign(message.id, time, message.body) for key in message.secrets),
        }
        session = self.https if message.url.startswith("https:") else self.http
        try:
            async with session.post(message.url, data=message.body, headers=headers, allow_redirects=False) as reply:
                status = reply.status
                retry_after = reply.headers.get("Retry-After", "")
                error = _status_error(status)
        except TimeoutError:
            error = f"The receiver did not answer within {TIMEOUT_S:g} s."
        except (aiohttp.ClientError, ValueError) as failure:
            error = _connection_error(failure)
        duration_ms = round((perf_counter() - began) * 1000, 1)
        attempt = DeliveryAttempt(
            time=time, succeeded=not error, status_code=status, error=error, duration_ms=duration_ms
        )
        return attempt, float(retry_after) if retry_after.isdecimal() else 0.0


def _status_error(status: int) -> str | None:
    if 300 <= status < 400:
        return f"The receiver answered {status}. Redirects are not followed: give the webhook the final URL."
    return None if 200 <= status < 300 else f"The receiver answered {status}."


def _connection_error(failure: Exception) -> str:
    if isinstance(failure.__cause__, AddressRefused):
        return str(failure.__cause__)
    if isinstance(failure, aiohttp.ClientConnectorError):
        return str(failure)[:_MAX_ERROR_LENGTH]
    return f"The receiver gave no usable answer ({type(failure).__name__})."
