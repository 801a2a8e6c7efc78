"""Slow work."""

from datetime import datetime
from typing import Any, Literal

from meterlens_shared.schemas.common import Problem, Schema, example, example_of

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Job(Schema):
    model_config = example(
        id="job_5f1c9a0e7b3d4c21",
        service="traits",
        kind="train",
        status="running",
        progress=0.4,
        message="Computing features",
        result=None,
        error=None,
        created_at="2026-01-15T09:00:00Z",
        started_at="2026-01-15T09:00:01Z",
        ended_at=None,
    )

    id: str
    service: str
    kind: str
    status: JobStatus
    progress: float
    """From 0 to 1."""
    message: str | None
    result: dict[str, Any] | None
    """An import's receipt, a training's outcome or a fleet run's counts, once the job has succeeded."""
    error: Problem | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


class ListedJob(Job):
    model_config = example(**example_of(Job), key_id="key_3fa85f6457174562", key_name="CRM", dry_run=False)

    key_id: str | None
    """The key or the person that started it, or `schedule`."""
    key_name: str | None
    """That key's or person's name."""
    dry_run: bool
    """Whether it is an import that only reads its file."""
