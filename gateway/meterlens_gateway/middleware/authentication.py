"""Finds who is calling, from the request's API key or its session's cookie."""

import hmac
import time

from fastapi.concurrency import run_in_threadpool

from meterlens_gateway.admin.repository import find_caller, key_digest
from meterlens_gateway.middleware.rate_limits import RateLimiter
from meterlens_gateway.sign_in.cookies import SESSION, read_cookie
from meterlens_gateway.sign_in.repository import find_signed_in
from meterlens_shared.errors import Unauthenticated
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.settings import Settings
from meterlens_shared.web.app import bearer_token
from meterlens_shared.web.envelope import Headers

KEY_CACHE_S = 1  # so a key revoked at one replica stops working at the others within a second
CONSOLE_HEADER = b"x-meterlens-console"
CONFIGURED_ADMIN = Caller(key_id="admin", scopes=["admin"])


class Authenticator:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._rate_limiter = RateLimiter(platform)
        admin_key = platform.settings.admin_key
        self._admin_digest = key_digest(admin_key.get_secret_value().encode()) if admin_key else ""
        self.clear_cache()

    def clear_cache(self) -> None:
        """Look every key up again, so that one that was just revoked or deleted is refused at once."""
        self._callers: dict[tuple[str, bool], Caller] = {}
        self._cached_until = time.monotonic() + KEY_CACHE_S

    async def __call__(self, path: str, headers: Headers) -> Caller | None:
        """Return the caller, who is within their rate limit, or None for a path that needs no key."""
        if not path.startswith("/v1/"):
            return None
        if not (secret := credential(headers, self._platform.settings)):
            raise Unauthenticated("This needs an API key. Send it as `Authorization: Bearer KEY`.")
        caller = await self._find_caller(key_digest(secret), is_key=bool(bearer_token(headers)))
        await self._rate_limiter.admit(caller)
        return caller

    async def _find_caller(self, digest: str, is_key: bool) -> Caller:
        if is_key and hmac.compare_digest(digest, self._admin_digest):
            return CONFIGURED_ADMIN
        if time.monotonic() > self._cached_until:
            self.clear_cache()
        callers = self._callers  # a lookup that a revocation overtakes lands in the cache that was dropped
        if (digest, is_key) not in callers:
            callers[digest, is_key] = await run_in_threadpool(self._look_up, digest, is_key)
        return callers[digest, is_key]

    def _look_up(self, digest: str, is_key: bool) -> Caller:
        with self._platform.records.read() as connection:
            if caller := (find_caller if is_key else find_signed_in)(connection, digest):
                return caller
        if is_key:
            raise Unauthenticated("This API key is unknown, revoked or expired. Ask an administrator for a new one.")
        raise Unauthenticated("Your session has ended. Sign in again.")


def credential(headers: Headers, settings: Settings) -> bytes:
    """Return the request's key or, from the console, its session's secret.

    A browser adds the cookie to any page's request, but only our own pages may add the header, since no reply has CORS.
    """
    if (key := bearer_token(headers)) or CONSOLE_HEADER not in headers or not settings.oidc_issuer:
        return key
    return read_cookie(headers, SESSION, settings).encode()
