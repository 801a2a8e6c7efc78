"""API keys and what they may do."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from meterlens_shared.schemas.common import Id, Schema, Text, example, example_of

Scope = Literal[
    "admin",
    "records:read",
    "records:write",
    "traits:read",
    "offers:read",
    "offers:write",
    "appliances:read",
    "forecasts:read",
    "alerts:read",
    "alerts:write",
    "windows:write",
    "models:read",
    "models:write",
]


class KeyRequest(Schema):
    model_config = example(name="CRM", scopes=["records:read", "offers:read"])

    name: Text = Field(min_length=1)
    scopes: list[Scope] = Field(min_length=1, max_length=20)
    """`admin` includes all the others."""
    meter_id: Id | None = None
    """Makes it this meter's key, which can only post that meter's windows."""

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


class NewKey(Key):
    model_config = example(**example_of(Key), key="ml_shown-once")

    key: str
    """The secret. Only its hash is stored, so it cannot be shown again."""


class Caller(Schema):
    """Who is calling, as the gateway tells the services."""

    model_config = example(key_id="key_3fa85f6457174562", scopes=["records:read"], meter_id=None)

    key_id: str
    scopes: list[Scope]
    meter_id: str | None = None

    def may(self, scope: str) -> bool:
        return "admin" in self.scopes or scope in self.scopes


class Identity(Caller):
    model_config = example(key_id="key_3fa85f6457174562", scopes=["records:read"], meter_id=None, synthetic=False)

    synthetic: bool
    """Whether this installation is the demo, whose customers are all made up."""
