"""Records who read or changed what."""

import threading
from collections import deque
from typing import Any

from fastapi.concurrency import run_in_threadpool
from sqlalchemy.exc import SQLAlchemyError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meterlens_gateway.admin.repository import add_audit_entries
from meterlens_shared.clock import now
from meterlens_shared.errors import Unavailable
from meterlens_shared.failures import as_problem, status_of
from meterlens_shared.logs import request_id
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.audit import Subject
from meterlens_shared.schemas.common import ID_LENGTH
from meterlens_shared.web.state import request_state, route_template

MAX_PENDING_ENTRIES = 200_000
# These show nothing of a customer, a model or a key, and would drown the rest.
UNAUDITED = ("/windows", "/*", "unmatched", "/v1/jobs", "/v1/jobs/{job_id}", "/v1/overview", "/v1/me")


def subject_of(template: str, path: str) -> tuple[Subject, str | None]:
    """Return the kind and the id of what a request is about. A list, an import or an export has no id."""
    given = {name: value for name, value in zip(template.split("/"), path.split("/"), strict=False) if name != value}
    if template.startswith("/v1/models"):
        return "model", "/".join(given.values()) or None
    if template.endswith("/train"):
        return "model", template.split("/")[2]
    subjects: tuple[Subject, ...] = ("customer", "meter", "key")
    for subject in subjects:
        if f"/{subject}s" in template:
            return subject, given.get(f"{{{subject}_id}}")
    return "other", next(iter(given.values()), None)


class AuditTrail:
    """Gathers entries and writes them in batches, since a disk sync for each read would cost more than the read."""

    def __init__(self, platform: Platform) -> None:
        self._records = platform.records
        self._pending: deque[dict[str, Any]] = deque()
        self._flushing = threading.Lock()

    @property
    def is_full(self) -> bool:
        return len(self._pending) > MAX_PENDING_ENTRIES

    def add(self, scope: Scope, status: int) -> bool:
        """Queue a request's entries, and tell whether it has any."""
        state = request_state(scope)
        if state.caller is None or (template := route_template(scope)).endswith(UNAUDITED):
            return False
        entry = {
            "time": now(),
            "key_id": state.caller.key_id,
            "request_id": request_id.get(),
            "method": scope["method"],
            "route": template,
            "status": status,
        }
        subject, subject_id = subject_of(template, scope["path"])
        subjects = state.audit_subjects or [(subject, subject_id and subject_id[:ID_LENGTH])]
        self._pending.extend(entry | {"subject": kind, "subject_id": id_} for kind, id_ in subjects)
        return True

    def flush(self) -> None:
        """Write the queued entries. If that fails, they stay queued."""
        with self._flushing:
            if entries := list(self._pending.copy()):
                with self._records.write() as connection:
                    add_audit_entries(connection, entries)
                for _ in entries:
                    self._pending.popleft()


class Audit:
    def __init__(self, app: ASGIApp, trail: AuditTrail) -> None:
        self.app = app
        self.trail = trail

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or request_state(scope).caller is None:
            return await self.app(scope, receive, send)
        if self.trail.is_full and not scope["path"].endswith("/windows"):
            raise Unavailable("The audit log cannot be written. Check the database and its disk.")

        async def audit_and_send(message: Message) -> None:
            is_audited = message["type"] == "http.response.start" and self.trail.add(scope, message["status"])
            if is_audited and scope["method"] != "GET" and message["status"] < 400:
                await run_in_threadpool(self._try_flush)
            await send(message)

        try:
            await self.app(scope, receive, audit_and_send)
        except ClientDisconnect:
            raise
        except Exception as error:
            self.trail.add(scope, status_of(error))
            raise

    def _try_flush(self) -> None:
        """Write a change's entry now. The change has been made, so its reply goes out even if the entry must wait."""
        try:
            self.trail.flush()
        except SQLAlchemyError as error:
            as_problem(error)  # logs it
