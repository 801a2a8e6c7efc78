"""The catalogue of offers, and what customers made of them."""

from sqlalchemy import JSON, Boolean, Column, Float, ForeignKey, Table, Text

from meterlens_shared.store.tables.base import RECORDS, UtcTime, customer_column


def _offer_column() -> Column[str]:
    return Column("offer_id", Text, ForeignKey("offers.id", ondelete="CASCADE"), primary_key=True, index=True)


offers = Table(
    "offers",
    RECORDS,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("category", Text, nullable=False),
    Column("description", Text),
    Column("paused", Boolean, nullable=False, default=False),
    Column("eligibility", JSON, nullable=False, default=list),
)

# A customer's latest rating of each offer.
ratings = Table(
    "ratings",
    RECORDS,
    customer_column(primary_key=True),
    _offer_column(),
    Column("rating", Float, nullable=False),
    Column("rated_at", UtcTime),
)

# Every time that an offer was shown, accepted or declined.
offer_events = Table(
    "offer_events",
    RECORDS,
    customer_column(primary_key=True),
    _offer_column(),
    Column("kind", Text, primary_key=True),
    Column("time", UtcTime, primary_key=True),
)
