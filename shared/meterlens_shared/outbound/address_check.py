"""Which addresses a receiver or a source may be at."""

import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any

from yarl import URL

from meterlens_shared.errors import InvalidInput

Networks = Sequence[IPv4Network | IPv6Network]

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Older Pythons count parts of these as global: protocol assignments, Teredo and 6to4.
_NEVER_PUBLIC = (IPv4Network("192.0.0.0/24"), IPv6Network("2001::/23"), IPv6Network("2002::/16"))
_ADVICE = "Use a public, encrypted address, or add its network to METERLENS_WEBHOOK_ALLOWED_NETWORKS."


class AddressRefused(PermissionError):
    """An OSError, so that the client goes on to the host's other addresses."""


def _parse_address(text: str) -> IPv4Address | IPv6Address:
    """Parse an IP address. An IPv6 address that stands for an IPv4 one becomes that."""
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def refusal_reason(address_text: str, encrypted: bool, allowed: Networks) -> str | None:
    """Say why this IP address may not be reached, or return None if it may."""
    address = _parse_address(address_text)
    if any(address in network for network in allowed):
        return None
    is_unicast = not address.is_multicast if address.version == 4 else address in _GLOBAL_UNICAST
    if not (address.is_global and is_unicast) or any(address in network for network in _NEVER_PUBLIC):
        return f"{address} is a private or reserved address. {_ADVICE}"
    return None if encrypted else f"Without TLS, data would travel unencrypted to and from {address}. {_ADVICE}"


def checked_socket(encrypted: bool, allowed: Networks, address_info: tuple[Any, ...]) -> socket.socket:
    """Make a socket for the address that is about to be dialled, or raise `AddressRefused`.

    It sees that very address, so a name that resolves differently later gains nothing.
    """
    family, kind, protocol, _, (address, *_) = address_info
    if reason := refusal_reason(address, encrypted, allowed):
        raise AddressRefused(reason)
    return socket.socket(family, kind, protocol)


@dataclass
class AddressCheck:
    encrypted: bool
    allowed: Networks
    refusal: str | None = None  # the reason, if the last address was refused


_address_check: ContextVar[AddressCheck | None] = ContextVar("address_check", default=None)


@contextmanager
def checking_connections(encrypted: bool, allowed: Networks) -> Iterator[AddressCheck]:
    """Hold this thread's connections to the rules, for a library that opens its own sockets and takes no hook for it.

    Python's audit event `socket.connect` does the check: it comes just before the connection, with the very address.
    """
    _watch_connections()
    token = _address_check.set(check := AddressCheck(encrypted, allowed))
    try:
        yield check
    finally:
        _address_check.reset(token)


@cache
def _watch_connections() -> None:
    sys.addaudithook(_check_connection)


def _check_connection(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.connect" and (check := _address_check.get()):
        _, (address, *_) = arguments
        check.refusal = refusal_reason(address, check.encrypted, check.allowed)
        if check.refusal:
            raise AddressRefused(check.refusal)


def check_url(text: str, allowed: Networks) -> None:
    """Refuse at once what could never be delivered to. Names are not looked up until there is something to send."""
    try:
        url = URL(text)
        host = str(url.host)
    except ValueError as error:
        raise InvalidInput(f"`url` cannot be used: {error}. Correct it.") from error
    if url.user or url.password:
        raise InvalidInput("`url` has a user name or password in it. Leave them out: the signature proves the sender.")
    if reason := host_refusal(host, url.scheme == "https", allowed):
        raise InvalidInput(reason)


def host_refusal(host: str, encrypted: bool, allowed: Networks) -> str | None:
    """Say why a name or an IP address could never be delivered to, or return None if it might."""
    try:
        return refusal_reason(host, encrypted, allowed)
    except ValueError:
        is_never_allowed = not allowed and (not encrypted or host.lower().rstrip(".").split(".")[-1] == "localhost")
        return f"{host} is not a public https address. {_ADVICE}" if is_never_allowed else None
