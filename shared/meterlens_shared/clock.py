"""Between the API's times and the store's seconds since 1970."""

from datetime import UTC, datetime

BEGINNING_S = 0
FOREVER_S = int(datetime(9000, 1, 1, tzinfo=UTC).timestamp())


def now() -> datetime:
    return datetime.now(UTC)


def to_seconds(time: datetime) -> int:
    return int(time.timestamp())


def to_time(seconds: float) -> datetime:
    return datetime.fromtimestamp(float(seconds), UTC)
