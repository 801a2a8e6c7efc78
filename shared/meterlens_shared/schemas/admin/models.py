"""Training and the model registry."""

from datetime import datetime
from typing import Any, Literal

from meterlens_shared.schemas.common import ModelRef, Schema, example

Origin = Literal["shipped", "trained", "imported"]


class TrainRequest(Schema):
    """Each service adds `method` and its own options."""

    promote: Literal["if_better", "always", "never"] = "if_better"
    """`if_better` leaves the live version in place if the new one scores worse on the same validation data."""


class Promotion(Schema):
    """Whether a job made its version live, and why."""

    promoted: bool
    reason: str
    compared_with: int | None = None
    """The version that was live."""
    compared_metrics: dict[str, float] | None = None


class ModelVersion(Schema):
    model_config = example(
        service="traits",
        version=3,
        method="dismtrl",
        origin="trained",
        created_at="2026-01-15T09:00:30Z",
        job_id="job_5f1c9a0e7b3d4c21",
        sha256="9f2b" * 16,
        size_bytes=48211,
        metrics={"mean_auc": 0.69},
        summary={"customers": 1062},
        live=True,
        corrupt=False,
    )

    service: str
    version: int
    method: str
    origin: Origin
    created_at: datetime
    job_id: str | None
    sha256: str
    """Of the exported file."""
    size_bytes: int
    metrics: dict[str, float]
    summary: dict[str, Any]
    """What it was trained on."""
    live: bool = False
    corrupt: bool = False
    """Its stored bytes no longer match `sha256`, so it is never served."""
    promotion: Promotion | None = None
    """What the job that stored it decided."""

    @property
    def identity(self) -> str:
        """Name this model in a cache key or a stored result. A number can come again, as after a restore."""
        return f"{self.version}:{self.sha256}"

    @property
    def predates_identities(self) -> bool:
        """Whether release 0.1 trained or imported it. Only then can a result stored without an identity be its own."""
        return self.origin != "shipped" and self.promotion is None

    @property
    def ref(self) -> ModelRef:
        return ModelRef(method=self.method, version=self.version)


class TrainingOutcome(Promotion):
    """A training job's result."""

    version: int
    method: str
    metrics: dict[str, float]
    summary: dict[str, Any]
