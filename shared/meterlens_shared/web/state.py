"""What the middleware and the route know of the request in hand."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from starlette.types import Scope

from meterlens_shared.schemas.admin.audit import Subject
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.write_tracking import Writes


@dataclass(slots=True)
class RequestState:
    writes: Writes
    caller: Caller | None = None  # None on a route that needs no key
    forwarded_route: str | None = None  # the service's route, where the gateway passed the request on
    audit_subjects: list[tuple[Subject, str | None]] | None = None  # where the path does not name them


def attach_state(scope: Scope, state: RequestState) -> None:
    scope.setdefault("state", {})["meterlens"] = state


def request_state(scope: Scope) -> RequestState:
    state: RequestState = scope["state"]["meterlens"]
    return state


def route_template(scope: Scope) -> str:
    """Return the route without its ids, which are personal data and would give metrics a series each."""
    return request_state(scope).forwarded_route or str(getattr(scope.get("route"), "path", "unmatched"))


async def _state(request: Request) -> RequestState:
    return request_state(request.scope)


UsesState = Annotated[RequestState, Depends(_state)]
