"""Encrypts credentials under METERLENS_SOURCE_KEY, which is in neither the store nor a backup."""

import base64
import hashlib
from collections.abc import Mapping
from typing import Any

import orjson
from cryptography.fernet import Fernet, InvalidToken

from meterlens_shared.errors import Conflict
from meterlens_shared.settings import Settings


class CredentialsLocked(Conflict):
    code = "credentials_locked"


def _cipher(settings: Settings) -> Fernet:
    if settings.source_key is None:
        raise CredentialsLocked("Credentials need METERLENS_SOURCE_KEY. Set it for the gateway and the workers.")
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(settings.source_key.get_secret_value().encode()).digest()))


def seal(credentials: Mapping[str, Any], settings: Settings) -> str | None:
    return _cipher(settings).encrypt(orjson.dumps(credentials)).decode() if credentials else None


def unseal(sealed: str | None, settings: Settings) -> dict[str, Any]:
    try:
        return dict(orjson.loads(_cipher(settings).decrypt(sealed))) if sealed else {}
    except InvalidToken:
        raise CredentialsLocked(
            "Its credentials were saved under another METERLENS_SOURCE_KEY. Give them again, or set that key."
        ) from None


def unseal_if_possible(sealed: str | None, settings: Settings) -> dict[str, Any]:
    try:
        return unseal(sealed, settings)
    except CredentialsLocked:
        return {}
