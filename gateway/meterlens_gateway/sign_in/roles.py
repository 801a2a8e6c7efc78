"""What each role may do."""

from collections.abc import Iterable

from meterlens_shared.schemas.admin.keys import Scope
from meterlens_shared.settings import Role

_READS_CUSTOMERS: list[Scope] = ["records:read", "traits:read", "offers:read", "appliances:read", "forecasts:read"]
ROLE_SCOPES: dict[Role, list[Scope]] = {
    "agent": [*_READS_CUSTOMERS, "alerts:read", "feedback:write", "consent:write"],
    "safety": ["records:read", "appliances:read", "alerts:read", "alerts:write"],
    "planner": ["records:read", "forecasts:read", "forecasts:write"],
    "campaigns": [*_READS_CUSTOMERS, "offers:write", "models:read"],
    "steward": [
        *_READS_CUSTOMERS,
        "alerts:read",
        "records:write",
        "sources:write",
        "offers:write",
        "models:read",
        "models:write",
    ],
    "admin": ["admin"],
}


def scopes_of(roles: Iterable[Role]) -> list[Scope]:
    return sorted({scope for role in roles for scope in ROLE_SCOPES[role]})
