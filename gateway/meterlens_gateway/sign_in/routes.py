"""Routes that sign staff in and out. Those under `/auth` are for browsers, and need no key."""

import hmac
import logging
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from meterlens_gateway.sign_in import service
from meterlens_gateway.sign_in.cookies import ATTEMPT, SESSION, read_cookie, set_cookie
from meterlens_gateway.sign_in.provider import CALLBACK_PATH, Attempt
from meterlens_gateway.state import UsesGateway
from meterlens_shared.errors import MeterlensError, NotFound, Unauthenticated
from meterlens_shared.schemas.admin.keys import Caller, Identity, Person, SignedOut
from meterlens_shared.schemas.common import Id, Page, Text
from meterlens_shared.web.access import AnyKey, IsAdmin, UsesPlatform
from meterlens_shared.web.routing import Cursor, Limit, api_router
from meterlens_shared.web.state import UsesState

log = logging.getLogger("meterlens.gateway")

ATTEMPT_LASTS_S = 900

Search = Annotated[Text | None, Query(description="Words of a name or an e-mail address.")]

browser = APIRouter(include_in_schema=False)
api = api_router("/v1", "Sign-in")


@browser.get("/auth")
async def get_sign_in_options(gateway: UsesGateway) -> dict[str, bool]:
    return {"has_provider": gateway.provider is not None}


@browser.get("/auth/sign-in")
async def begin_sign_in(platform: UsesPlatform, gateway: UsesGateway) -> Response:
    if gateway.provider is None:
        raise NotFound("No sign-in provider is configured. Sign in with a key.")
    try:
        url, attempt = await gateway.provider.begin()
    except MeterlensError as error:
        return _to_console(error)
    response = RedirectResponse(url, 303)
    set_cookie(response, ATTEMPT, ".".join(attempt), platform.settings, ATTEMPT_LASTS_S)
    return response


@browser.get(CALLBACK_PATH)
async def finish_sign_in(
    request: Request, platform: UsesPlatform, gateway: UsesGateway, here: UsesState, state: str = "", code: str = ""
) -> Response:
    kept = read_cookie(dict(request.scope["headers"]), ATTEMPT, platform.settings).split(".")
    is_ours = len(kept) == len(Attempt._fields) and hmac.compare_digest(kept[0].encode(), state.encode())
    try:
        if gateway.provider is None or not (is_ours and code):
            raise Unauthenticated("The sign-in was refused, took too long, or began in another browser.")
        claims = await gateway.provider.finish(Attempt(*kept), code)
        person, secret = await run_in_threadpool(service.sign_in, platform, claims)
    except MeterlensError as error:
        response = _to_console(error)
    else:
        here.caller = Caller(key_id=person.id, scopes=[])
        gateway.audit_trail.add(request.scope, 303)
        response = _to_console()
        set_cookie(response, SESSION, secret, platform.settings)
    set_cookie(response, ATTEMPT, "", platform.settings, 0)
    return response


def _to_console(error: MeterlensError | None = None) -> Response:
    """Go to the console. It gets only a failure's code, so that no link can put words on its sign-in page."""
    if error:
        log.warning("Sign-in failed: %s", error)
    return RedirectResponse(f"../#/?{urlencode({'failed': error.code})}" if error else "../", 303)


@api.get("/me")
def get_caller(caller: AnyKey, platform: UsesPlatform) -> Identity:
    """Get the id, name and scopes of the calling key or person."""
    return service.identify(platform, caller)


@api.delete("/session")
async def sign_out(caller: AnyKey, platform: UsesPlatform, gateway: UsesGateway, response: Response) -> SignedOut:
    """End the calling person's session. A key is left as it is."""
    await run_in_threadpool(service.sign_out, platform, caller)
    gateway.authenticator.clear_cache()
    set_cookie(response, SESSION, "", platform.settings, 0)
    with suppress(MeterlensError):  # the session here has ended, even if the provider is down
        if caller.session and gateway.provider:
            return SignedOut(provider_url=await gateway.provider.sign_out_url())
    return SignedOut(provider_url=None)


@api.get("/staff")
def list_staff(
    _: IsAdmin, platform: UsesPlatform, search: Search = None, cursor: Cursor = None, limit: Limit = 1000
) -> Page[Person]:
    """List the people who have signed in, with the roles that they last had."""
    return service.list_people(platform, search, cursor, limit)


@api.delete("/staff/{person_id}/sessions", status_code=204)
def end_staff_sessions(_: IsAdmin, platform: UsesPlatform, gateway: UsesGateway, person_id: Id) -> None:
    """Sign a person out everywhere. Take them out of the provider's groups first, or they can sign in again."""
    service.end_sessions_of(platform, person_id)
    gateway.authenticator.clear_cache()


router = APIRouter()
router.include_router(browser)
router.include_router(api)
