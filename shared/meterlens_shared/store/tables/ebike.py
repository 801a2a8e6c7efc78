"""A utility's labelled recordings, for training the e-bike monitor. They belong to no meter and no customer."""

from sqlalchemy import Boolean, Column, Float, LargeBinary, Table, Text

from meterlens_shared.store.tables.base import RECORDS, UtcTime

ebike_recordings = Table(
    "ebike_recordings",
    RECORDS,
    Column("id", Text, primary_key=True),
    Column("is_charger", Boolean, nullable=False),
    Column("device", Text),
    Column("duration_s", Float, nullable=False),
    Column("power_step_w", Float),
    Column("created_at", UtcTime, nullable=False),
    # Per-cycle signatures, from which any later release can take its own features.
    Column("cycles", LargeBinary, nullable=False),
)
