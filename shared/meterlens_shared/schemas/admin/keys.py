"""API keys, signed-in people, and what they may do."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from meterlens_shared.schemas.common import Id, Schema, Text, Time, example, example_of
from meterlens_shared.settings import Role

Scope = Literal[
    "admin",
    "records:read",
    "records:write",
    "consent:write",
    "sources:write",
    "traits:read",
    "offers:read",
    "offers:write",
    "feedback:write",
    "appliances:read",
    "forecasts:read",
    "forecasts:write",
    "alerts:read",
    "alerts:write",
    "windows:write",
    "models:read",
    "models:write",
]
# Scopes that are one part of a wider one, for those who should not have the rest.
WIDER_SCOPES = {"consent:write": "records:write", "forecasts:write": "records:write", "feedback:write": "offers:write"}


class KeyRequest(Schema):
    model_config = example(name="CRM", scopes=["records:read", "offers:read"])

    name: Text = Field(min_length=1)
    scopes: list[Scope] = Field(min_length=1, max_length=20)
    """`admin` includes all the others."""
    meter_id: Id | None = None
    """Makes it this meter's key, which can only post that meter's windows."""
    expires_at: Time | None = None
    """When it stops working. Without it, it works until it is revoked."""

    @model_validator(mode="after")
    def _meters_only_post(self) -> Self:
        if self.meter_id is not None and set(self.scopes) != {"windows:write"}:
            raise ValueError("a meter's key can only have the scope windows:write")
        return self


class Key(Schema):
    model_config = example(
        id="key_3fa85f6457174562",
        name="CRM",
        scopes=["records:read", "offers:read"],
        meter_id=None,
        created_at="2026-01-15T09:00:00Z",
        revoked_at=None,
    )

    id: str
    name: str
    scopes: list[Scope]
    meter_id: str | None
    created_at: datetime
    revoked_at: datetime | None
    expires_at: datetime | None = None


class NewKey(Key):
    model_config = example(**example_of(Key), key="ml_shown-once")

    key: str
    """The secret. Only its hash is stored, so it cannot be shown again."""


class Person(Schema):
    model_config = example(
        id="person_3fa85f6457174562a1b2c3d4",
        name="Example Operator",
        email="operator@utility.example",
        roles=["safety"],
        signed_in_at="2026-01-15T09:00:00Z",
    )

    id: str
    name: str
    email: str | None
    roles: list[Role]
    signed_in_at: datetime


class _Access(Schema):
    key_id: str
    """The id of the key, or of the person who has signed in."""
    scopes: list[Scope]
    meter_id: str | None = None


class Caller(_Access):
    """Who is calling, as the gateway tells the services."""

    session: str | None = None  # the digest of a person's session

    def may(self, scope: str) -> bool:
        return any(held in self.scopes for held in ("admin", scope, WIDER_SCOPES.get(scope)))


class Identity(_Access):
    model_config = example(
        key_id="key_3fa85f6457174562", scopes=["records:read"], meter_id=None, name="CRM", roles=[], synthetic=False
    )

    name: str | None
    roles: list[Role]
    """A person's roles. A key has none."""
    synthetic: bool
    """Whether this installation is the demo, whose customers are all made up."""


class SignedOut(Schema):
    model_config = example(provider_url=None)

    provider_url: str | None
    """Where to send the browser, to end the provider's own session too."""
