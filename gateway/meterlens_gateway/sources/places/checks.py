"""Refuses, when a source is saved, a place or credentials that could never work. Nothing is contacted."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from meterlens_gateway.sources.places.folder import folder_refusal
from meterlens_shared.errors import InvalidInput
from meterlens_shared.outbound.address_check import host_refusal
from meterlens_shared.schemas.data.sources import FolderPlace, Place, SftpPlace
from meterlens_shared.settings import Settings

# For each type of place: the sets of credentials that it can have, and the same in words.
_CREDENTIALS: dict[str, tuple[list[set[str]], str]] = {
    "folder": ([set()], "none"),
    "sftp": (
        [{"user", "password"}, {"user", "private_key"}, {"user", "private_key", "password"}],
        "`user`, with `password` or `private_key`",
    ),
    "s3": ([set(), {"access_key_id", "secret_access_key"}], "`access_key_id` with `secret_access_key`, or none"),
    "url": ([{"path"}, {"path", "headers"}], "`path`, and any `headers`"),
}


def server_of(place: Place) -> dict[str, Any]:
    """Return what says whom a place's credentials are sent to."""
    return place.model_dump(mode="json", include={"type", "host", "port", "server"})


def check_place(place: Place, credentials: Mapping[str, Any], settings: Settings) -> None:
    allowed = settings.webhook_allowed_networks
    if isinstance(place, FolderPlace):
        reason = folder_refusal(Path(place.folder), settings.source_folders)
    elif isinstance(place, SftpPlace):
        reason = host_refusal(place.host, True, allowed)
    else:
        reason = host_refusal(str(place.server.host).strip("[]"), place.server.scheme == "https", allowed)
    if reason:
        raise InvalidInput(reason)
    usable, in_words = _CREDENTIALS[place.type]
    if set(credentials) not in usable:
        raise InvalidInput(f"The `credentials` of a source of type {place.type} are {in_words}.")
    if not credentials.get("path", "/").startswith("/"):
        raise InvalidInput("`credentials.path` must start with a slash: it is all of the URL after the host and port.")
    lines = [credentials.get("path", ""), *credentials.get("headers", {}).values()]
    if any(re.search(r"[\x00-\x1f\x7f]", line) for line in lines):
        raise InvalidInput("`credentials.path` and `headers` cannot have a line break or a control character in them.")
