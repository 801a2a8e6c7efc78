"""Imports after the fact: their list, undoing them, correcting stored readings, and saved answers."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from meterlens_shared.schemas.admin.jobs import JobStatus
from meterlens_shared.schemas.common import Id, Problem, Schema, Time, Timezone, example, example_of
from meterlens_shared.schemas.data.imports import Layout

SubjectType = Literal["meter", "site", "customer", "offer"]


class ImportSummary(Schema):
    model_config = example(
        id="job_5f1c9a0e7b3d4c21",
        kind="readings",
        status="succeeded",
        dry_run=False,
        options={"timezone": "Europe/London"},
        key_id="key_0c4e1b7a",
        file_name="2026-01-15.csv",
        sha256=64 * "0",
        size_bytes=48213,
        created_at="2026-01-16T02:00:00Z",
        ended_at="2026-01-16T02:00:01Z",
        undoable_until="2026-02-15T02:00:00Z",
        undone_by=None,
    )

    id: str
    """Its job's."""
    kind: str
    """The kind of file, or `timezone_correction`."""
    status: JobStatus
    """Its job's. An import that failed or was cancelled may have stored a part of its file."""
    dry_run: bool
    """Whether it only read the file."""
    options: dict[str, Any]
    """Those that it ran with, a profile's included."""
    key_id: str | None
    """The key that sent it."""
    file_name: str | None
    """As the sender gave it. It is kept for as long as the import can be undone."""
    sha256: str | None
    """Of the file, as it was sent."""
    size_bytes: int | None
    """Of the file, as it was sent."""
    created_at: datetime
    """When it was sent."""
    ended_at: datetime | None
    """When its job ended."""
    undoable_until: datetime | None
    """Null for a dry run, and once it is undone or too old."""
    undone_by: str | None
    """The job that undid it."""


class StoredPart(Schema):
    series: int
    """Meters, or for weather sites, whose data it wrote."""
    records: int
    """Customers, meters, offers, and customers' answers or ratings, that it created or changed."""


class Import(ImportSummary):
    model_config = example(**example_of(ImportSummary), receipt={"kind": "readings", "rows": 48}, error=None)

    receipt: dict[str, Any] | None
    """Once it has succeeded."""
    error: Problem | None
    """Why it failed."""
    stored: StoredPart | None = None
    """What it had stored when it failed or was cancelled, for as long as that can be undone."""


class ImportSubject(Schema):
    model_config = example(type="meter", id="m-17")

    type: SubjectType
    """It follows from the kind of file."""
    id: str


class UndoReceipt(Schema):
    model_config = example(import_id="job_5f1c9a0e7b3d4c21", values_removed=48, values_restored=48)

    import_id: str
    values_removed: int = 0
    """Intervals or samples that are no longer stored."""
    values_restored: int = 0
    """Intervals or samples that are stored again, or that a later file gave and this import had kept out."""
    records_restored: int = 0
    """Customers, meters, handovers, offers, and customers' answers or ratings, that got old values back."""
    records_deleted: int = 0
    """Customers, meters and offers that the import had created."""
    records_kept: int = 0
    """Records in which a later change stands, or which are in use."""
    warnings: list[str] = Field(default_factory=list)


class DeletedReadings(Schema):
    model_config = example(deleted=48)

    deleted: int
    """Intervals, with import and export counted apart."""


class TimezoneCorrection(Schema):
    model_config = example(timezone="Europe/Paris")

    timezone: Timezone
    """The zone that the file's times were really in. It becomes the meter's."""
    read_as: Timezone | None = None
    """The zone in which they were read. By default, the meter's present one."""
    since: Time | None = Field(None, alias="from")
    """Only readings that now start at or after this time move."""
    to: Time | None = None
    """Only readings that now start before this time move."""


class TimezoneReceipt(Schema):
    model_config = example(meter_id="m-17", timezone="Europe/Paris", read_as="UTC", intervals=1488, left_out=0)

    meter_id: str
    timezone: str
    read_as: str
    intervals: int = 0
    """Those of the period, with import and export counted apart."""
    left_out: int = 0
    """Those of them whose time the new clock skips, or that would land on another reading."""
    warnings: list[str] = Field(default_factory=list)


class ProfileRequest(Schema):
    model_config = example(import_id="job_5f1c9a0e7b3d4c21")

    import_id: Id
    """An import or a dry run that succeeded, whose options and columns are saved."""


class ImportProfile(Schema):
    model_config = example(
        name="nightly",
        options={"kind": "readings", "timezone": "Europe/London", "stamp": "end"},
        layouts=[{"columns": ["MPAN", "Period end", "kWh"], "fingerprint": "9f2c41d07be35a68"}],
        saved_at="2026-01-15T09:00:00Z",
    )

    name: str
    """Give it as `profile` when importing."""
    options: dict[str, Any]
    """The answers, and the kind of file."""
    layouts: list[Layout]
    """Each table of a file must have one of these. Green Button and NEM12 have their format's name for columns."""
    saved_at: datetime
    """When it was last saved."""
