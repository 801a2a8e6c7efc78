"""What a route asks for in its signature: the platform, and a caller who has a scope."""

from typing import Annotated, Any

from fastapi import Depends, Request, Security
from fastapi.openapi.models import HTTPBearer
from fastapi.security import SecurityScopes
from fastapi.security.base import SecurityBase

from meterlens_shared.errors import Forbidden, Unauthenticated
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller, Scope
from meterlens_shared.web.state import request_state

SECRET_HEADER = "x-meterlens-secret"
CALLER_HEADER = "x-meterlens-caller"
REQUEST_ID_HEADER = "x-request-id"


class _ScopeCheck(SecurityBase):
    """The caller is known by now. This holds them to the route's scopes, and puts those in the OpenAPI document."""

    model = HTTPBearer(description="An API key. Each operation lists the scopes that it needs; `admin` has them all.")
    scheme_name = "key"

    async def __call__(self, request: Request, needed: SecurityScopes) -> Caller:
        if (caller := request_state(request.scope).caller) is None:
            raise Unauthenticated("This needs an API key. Send it as `Authorization: Bearer KEY`.")
        if missing := [scope for scope in needed.scopes if not caller.may(scope)]:
            if caller.session:
                raise Forbidden("Your role does not allow this. Ask an administrator.")
            raise Forbidden(f"This key lacks the scope {' and '.join(missing)}. Use a key that has it.")
        if caller.meter_id is not None and caller.meter_id != request.path_params.get("meter_id"):
            raise Forbidden(f"This is the key of meter {caller.meter_id!r}, and can only post that meter's windows.")
        return caller


_check = _ScopeCheck()


def needs(*scopes: Scope) -> Any:
    """Make the dependency that gives a route its caller, and refuses one who lacks any of these scopes."""
    return Security(_check, scopes=scopes)


async def _platform(request: Request) -> Platform:
    platform: Platform = request.app.state.platform
    return platform


UsesPlatform = Annotated[Platform, Depends(_platform)]

AnyKey = Annotated[Caller, needs()]
IsAdmin = Annotated[Caller, needs("admin")]
ReadsRecords = Annotated[Caller, needs("records:read")]
WritesRecords = Annotated[Caller, needs("records:write")]
WritesConsent = Annotated[Caller, needs("consent:write")]
WritesSources = Annotated[Caller, needs("sources:write", "records:write")]
ReadsTraits = Annotated[Caller, needs("traits:read")]
ReadsOffers = Annotated[Caller, needs("offers:read")]
WritesOffers = Annotated[Caller, needs("offers:write")]
WritesFeedback = Annotated[Caller, needs("feedback:write")]
ReadsAppliances = Annotated[Caller, needs("appliances:read")]
ReadsForecasts = Annotated[Caller, needs("forecasts:read")]
WritesForecasts = Annotated[Caller, needs("forecasts:write")]
ReadsAlerts = Annotated[Caller, needs("alerts:read")]
WritesAlerts = Annotated[Caller, needs("alerts:write")]
PostsWindows = Annotated[Caller, needs("windows:write")]
ReadsModels = Annotated[Caller, needs("models:read")]
WritesModels = Annotated[Caller, needs("models:write")]
