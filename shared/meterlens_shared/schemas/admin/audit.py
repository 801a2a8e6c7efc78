"""The audit log."""

from datetime import datetime
from typing import Literal

from meterlens_shared.schemas.common import Schema, example

Subject = Literal["customer", "meter", "model", "key", "other"]


class AuditEntry(Schema):
    model_config = example(
        time="2026-01-15T09:00:00Z",
        key_id="key_3fa85f6457174562",
        request_id="9c1185a5c5e9fc54",
        method="GET",
        route="/v1/customers/{customer_id}/view",
        status=200,
        subject="customer",
        subject_id="c-17",
    )

    time: datetime
    key_id: str
    """The id of the key, or of the person who had signed in."""
    name: str | None = None
    """That key's or person's name."""
    request_id: str | None
    method: str
    route: str
    status: int
    subject: Subject
    subject_id: str | None
    """Null where the request was about many, as a list or an import is."""
