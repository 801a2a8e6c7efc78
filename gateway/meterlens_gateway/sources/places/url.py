"""One file at a URL, fetched with the webhooks' own HTTP session."""

import asyncio
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp

from meterlens_gateway.sources.places.base import TIMEOUT_S, Entry, SourceFailed, Write, connection_fault
from meterlens_gateway.sources.schedule import with_dates
from meterlens_shared.clock import now
from meterlens_shared.outbound.address_check import AddressRefused, Networks
from meterlens_shared.outbound.client import checked_session
from meterlens_shared.schemas.data.sources import UrlPlace
from meterlens_shared.settings import MIB

NAME = "download"  # its own name is part of the path, which can hold a key
_TIMEOUT = aiohttp.ClientTimeout(total=900, sock_connect=TIMEOUT_S, sock_read=TIMEOUT_S)


def explain(error: Exception) -> str | None:
    if isinstance(error.__cause__, AddressRefused):
        return str(error.__cause__)
    if isinstance(error, aiohttp.ClientSSLError):
        return "The server's certificate is not trusted, or it does not speak TLS."
    return connection_fault(error) if isinstance(error, aiohttp.ClientError | TimeoutError) else None


@contextmanager
def open_url(place: UrlPlace, credentials: Mapping[str, Any], timezone: str, allowed: Networks) -> Iterator["Url"]:
    path = with_dates(credentials["path"], now(), timezone)
    headers = {"Accept-Encoding": "identity", **credentials.get("headers", {})}
    may_be_absent = "{date" in credentials["path"].partition("?")[0]
    yield Url(str(place.server).rstrip("/") + path, headers, allowed, may_be_absent)


@dataclass(repr=False)
class Url:
    url: str
    headers: dict[str, str]
    allowed: Networks
    may_be_absent: bool  # a file that is named for its day is not there until it is made
    shows_partial_files: bool = False

    def list(self, folder: str) -> Iterator[Entry]:
        """List the one file as new each time. Only its bytes can show that it is not."""
        yield Entry(NAME, "file", version=secrets.token_hex(8))

    def copy(self, entry: Entry, write: Write) -> bool:
        asyncio.run(self._download(write))
        return True

    async def _download(self, write: Write) -> None:
        async with (
            checked_session(self.url.startswith("https:"), self.allowed) as session,
            session.get(self.url, headers=self.headers, allow_redirects=False, timeout=_TIMEOUT) as reply,
        ):
            if reply.status == 404 and self.may_be_absent:
                raise FileNotFoundError
            if reply.status != 200:
                advice = " Redirects are not followed: give the final URL." if 300 <= reply.status < 400 else ""
                raise SourceFailed(f"The server answered {reply.status}.{advice}")
            async for piece in reply.content.iter_chunked(MIB):
                write(piece)
