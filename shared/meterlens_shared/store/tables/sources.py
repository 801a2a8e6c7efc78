"""Sources, the files that they gave, their alarms, and whom to tell."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, ForeignKey, Index, Integer, Table, Text, UniqueConstraint

from meterlens_shared.store.tables.base import RECORDS, Serial, UtcTime

sources = Table(
    "sources",
    RECORDS,
    Column("name", Text, primary_key=True),
    Column("definition", JSON, nullable=False),
    Column("credentials", Text),  # sealed
    Column("saved_at", UtcTime, nullable=False),
    Column("paused", Boolean, nullable=False),
    Column("next_look_at", UtcTime, nullable=False),
    Column("looked_at", UtcTime),  # when the latest look that has ended began
    Column("failures", Integer, nullable=False, default=0),  # looks that failed in a row
    Column("error", Text),
    Column("last_file_at", UtcTime),
    Column("due_at", UtcTime),
    Column("counted_from", UtcTime, nullable=False),  # files taken since count towards `due_at`
)

# One version of one file. The digest of its name outlives the name, so that the file is never taken again.
source_files = Table(
    "source_files",
    RECORDS,
    Column("id", Serial, primary_key=True),
    Column("source", Text, ForeignKey("sources.name", ondelete="CASCADE"), nullable=False),
    Column("name_digest", Text, nullable=False),
    Column("name", Text),
    Column("version", Text, nullable=False),  # what changes in a listing when the file does
    Column("size_bytes", BigInteger),
    Column("modified_at", UtcTime),
    Column("state", Text, nullable=False),  # waiting, taken, duplicate or too_large
    Column("reason", Text),
    Column("recorded_at", UtcTime, nullable=False),
    Column("changed_at", UtcTime),  # when a waiting file was first seen as this version
    Column("sha256", Text),
    Column("import_id", Text),
    Column("is_reviewed", Boolean, nullable=False, default=False),  # whether any alarm about it has been seen to
    Column("is_wanted_again", Boolean, nullable=False, default=False),
    Index(None, "source", "name_digest"),
    Index(None, "source", "sha256"),
    Index(None, "source", "is_reviewed"),
    sqlite_autoincrement=True,
)

# Open alarms. One that ends is deleted.
source_alarms = Table(
    "source_alarms",
    RECORDS,
    Column("id", Serial, primary_key=True),
    Column("source", Text, ForeignKey("sources.name", ondelete="CASCADE"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("name_digest", Text, nullable=False),  # empty if it is about no one file
    Column("detail", Text, nullable=False),
    Column("import_id", Text),
    Column("files_owed", Integer),
    Column("raised_at", UtcTime, nullable=False),
    UniqueConstraint("source", "kind", "name_digest"),
    sqlite_autoincrement=True,
)

source_contacts = Table(
    "source_contacts",
    RECORDS,
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("destination", Text, nullable=False),  # what may be shown of its URL
    Column("credentials", Text, nullable=False),  # its URL and its signing secret, sealed
    Column("next_attempt_at", UtcTime, nullable=False),  # also the lease of a gateway that is sending
    Column("failures", Integer, nullable=False),
    Column("error", Text),
)

# Messages that are still to be delivered.
source_messages = Table(
    "source_messages",
    RECORDS,
    Column("id", Serial, primary_key=True),
    Column("contact", Text, ForeignKey("source_contacts.name", ondelete="CASCADE"), nullable=False, index=True),
    Column("message_id", Text, nullable=False),
    Column("event", JSON, nullable=False),
    Column("queued_at", UtcTime, nullable=False),
    sqlite_autoincrement=True,
)
