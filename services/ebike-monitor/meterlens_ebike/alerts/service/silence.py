"""When each meter was last heard, and the alerts that go stale without it.

Silence is judged on the server's clock, since a silent meter has no other.
"""

import threading
from collections.abc import Sequence
from datetime import timedelta
from time import time
from weakref import WeakKeyDictionary

from meterlens_ebike.alerts.repository import heartbeats as repository
from meterlens_ebike.alerts.repository.heartbeats import SILENT_AFTER, Heartbeat
from meterlens_ebike.alerts.service.transaction import alert_transaction
from meterlens_shared.clock import now
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.alerts import WatchedMeter
from meterlens_shared.store.database import batches

_ROWS_PER_WRITE = 200  # a short transaction, which holds up no new alert for long

_unsaved: WeakKeyDictionary[Platform, dict[str, Heartbeat]] = WeakKeyDictionary()
_unsaved_lock = threading.Lock()
_saving_lock = threading.Lock()


def note_heartbeat(platform: Platform, meter_id: str, data_until_s: float) -> None:
    """Note in memory that a meter was heard. A note lost in a crash is made good by the meter's next window."""
    with _unsaved_lock:
        unsaved = _unsaved.setdefault(platform, {})
        if meter_id in unsaved:
            data_until_s = max(data_until_s, unsaved[meter_id].data_until_s)
        unsaved[meter_id] = Heartbeat(time(), data_until_s)


def save_heartbeats(platform: Platform, meter_ids: Sequence[str] | None = None) -> None:
    """Move the noted heartbeats of these meters, or of all, to the store."""
    with _saving_lock:
        with _unsaved_lock:
            unsaved = _unsaved.get(platform, {})
            wanted = list(unsaved) if meter_ids is None else meter_ids
            taken = {meter_id: unsaved.pop(meter_id) for meter_id in wanted if meter_id in unsaved}
        for ids in batches(sorted(taken), _ROWS_PER_WRITE):
            with platform.records.write() as connection:
                repository.save_heartbeats(connection, {meter_id: taken[meter_id] for meter_id in ids})


def update_stale_alerts(platform: Platform) -> None:
    """Mark the open alerts of silent meters stale, and resume those whose meters are back."""
    cutoff = now() - SILENT_AFTER
    with platform.records.read() as connection:
        alert_ids = repository.find_outdated_alerts(connection, cutoff)
    for ids in batches(alert_ids, _ROWS_PER_WRITE):
        with alert_transaction(platform) as transaction:
            for row in repository.lock_outdated_alerts(transaction.connection, ids, cutoff):
                if row["state"] == "stale":
                    transaction.resume(row)
                else:
                    reason = "Its meter has sent nothing on its phase for ten minutes. The charger may still be on."
                    transaction.update(row, "alert.stale", state="stale", reason=reason)


def list_silent_meters(
    platform: Platform, silence: timedelta, never_heard: bool, after: str, limit: int
) -> list[WatchedMeter]:
    with platform.records.read() as connection:
        return repository.list_silent_meters(connection, silence, never_heard, after, limit)
