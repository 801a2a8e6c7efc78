"""An import's receipt quotes rows of its file, which are personal data. It loses them, and keeps its totals."""

from datetime import timedelta
from typing import Any

import orjson
from sqlalchemy import Text, cast, or_, select, update

from meterlens_shared.clock import now
from meterlens_shared.platform import Platform
from meterlens_shared.store.tables.operations import jobs

ROWS_KEPT_FOR = timedelta(days=30)
_PER_TURN = 200
_LISTS = ("items", "preview")
_TEXT = cast(jobs.c.result, Text)
_RECEIPTS = select(jobs.c.position, jobs.c.result).where(jobs.c.kind == "import", jobs.c.status == "succeeded")


def _without_rows(receipt: Any) -> Any:
    if not isinstance(receipt, dict):
        return receipt
    return {name: [] if name in _LISTS else _without_rows(value) for name, value in receipt.items()}


def _drop_rows(platform: Platform, position: int, receipt: Any) -> None:
    if (totals := _without_rows(receipt)) != receipt:
        with platform.records.write() as connection:
            connection.execute(update(jobs).filter_by(position=position).values(result=totals))


def redact_receipts(platform: Platform, ids: list[str]) -> None:
    """Those that name one of these customers or meters."""
    naming = or_(*(_TEXT.contains(orjson.dumps(id_).decode()[1:-1], autoescape=True) for id_ in ids))
    with platform.records.read() as connection:
        found = connection.execute(_RECEIPTS.where(naming)).all()
    for position, receipt in found:
        if any(repr(id_) in str(receipt) for id_ in ids):
            _drop_rows(platform, position, receipt)


def expire_receipts(platform: Platform) -> None:
    """This also reaches the quoted cells that name nobody, which no erasure can find."""
    has_rows = or_(*(_TEXT.contains(f'"{name}":[{{') for name in _LISTS))
    due = _RECEIPTS.where(jobs.c.ended_at < now() - ROWS_KEPT_FOR, has_rows).order_by(jobs.c.position)
    with platform.records.read() as connection:
        found = connection.execute(due.limit(_PER_TURN)).all()
    for position, receipt in found:
        _drop_rows(platform, position, receipt)
