"""E-bike alerts, what happened to each, and the telling of it.

Times that come from windows (`onset`, `confirmed_at`, `ended_at`, `data_until`) are the meter's. The rest are the
server's.
"""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Float, ForeignKey, Index, Integer, Table, Text

from meterlens_shared.store.tables.base import RECORDS, Serial, UtcTime, meter_column

alerts = Table(
    "alerts",
    RECORDS,
    Column("id", Text, primary_key=True),
    meter_column(nullable=False),
    Column("phase", Text),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("onset", UtcTime, nullable=False),
    Column("confirmed_at", UtcTime),
    Column("ended_at", UtcTime),
    Column("data_until", UtcTime, nullable=False),
    Column("power_step_w", Float, nullable=False),
    Column("energy_kwh", Float, nullable=False),
    Column("score", Float),
    Column("model", JSON, nullable=False),
    Column("shadow", Boolean, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("updated_at", UtcTime, nullable=False),
    Column("acknowledged_at", UtcTime),
    Column("acknowledged_by", Text),
    Column("verdict", Boolean),
    Column("verdict_at", UtcTime),
    Column("verdict_by", Text),
    Column("note", Text),
    Column("evidence", JSON, nullable=False),
    Column("detector", JSON, nullable=False),
    Column("power", JSON, nullable=False),
    Index(None, "meter_id", "onset"),
    Index(None, "state", "onset"),
    Index(None, "onset", "id"),
    info={"owned_at": "onset"},
)

# Ids rise in the order of commits and are never used again, so a reader that resumes after one misses none.
alert_events = Table(
    "alert_events",
    RECORDS,
    Column("id", Serial, primary_key=True),
    Column("alert_id", Text, ForeignKey("alerts.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("type", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("urgent", Boolean, nullable=False),
    Column("shadow", Boolean, nullable=False),
    # Without the customer, who is looked up when the event is sent.
    Column("alert", JSON, nullable=False),
    sqlite_autoincrement=True,
)

webhooks = Table(
    "webhooks",
    RECORDS,
    Column("id", Text, primary_key=True),
    Column("url", Text, nullable=False),
    Column("description", Text),
    Column("events", Text, nullable=False),
    Column("paused", Boolean, nullable=False),
    Column("secret", Text, nullable=False),
    Column("previous_secret", Text),
    Column("rotated_at", UtcTime),
    Column("created_at", UtcTime, nullable=False),
)

deliveries = Table(
    "deliveries",
    RECORDS,
    Column("id", Serial, primary_key=True),
    Column("webhook_id", Text, ForeignKey("webhooks.id", ondelete="CASCADE"), nullable=False),
    Column("event_id", BigInteger, ForeignKey("alert_events.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("message_id", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("queued_at", UtcTime, nullable=False),
    # While an attempt is under way, this is the end of its lease.
    Column("next_attempt_at", UtcTime),
    Column("tries", Integer, nullable=False),
    Column("attempts", JSON, nullable=False),
    Index(None, "status", "webhook_id", "next_attempt_at"),
    Index(None, "webhook_id", "id"),
    sqlite_autoincrement=True,
)

exemptions = Table(
    "exemptions",
    RECORDS,
    meter_column(primary_key=True),
    Column("reason", Text, nullable=False),
    Column("until", UtcTime),
    Column("created_at", UtcTime, nullable=False),
    Column("created_by", Text, nullable=False),
    info={"owned_at": "created_at"},
)

# When each meter's windows last arrived.
heartbeats = Table(
    "heartbeats",
    RECORDS,
    meter_column(primary_key=True),
    Column("heard_at", UtcTime, nullable=False),
    Column("data_until", UtcTime, nullable=False),
    info={"owned_at": "data_until"},
)
