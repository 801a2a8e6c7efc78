"""Records what an import does to records, field by field, and undoes it.

An undone change passes to the next import that changed or confirmed the same field, which can then be undone in its
turn. Where there is none, the field gets its old value back, unless a request has changed it since.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection

from meterlens_gateway.imports.undo.records import repository
from meterlens_gateway.imports.undo.records.images import (
    EXISTS,
    TABLES,
    Image,
    Kind,
    Record,
    delete_unused,
    read_images,
    write_fields,
)
from meterlens_gateway.imports.undo.records.repository import Change
from meterlens_gateway.imports.undo.records.statements import Statement, fields_in_effect
from meterlens_shared.clock import BEGINNING_S
from meterlens_shared.store.records.handovers import read_histories
from meterlens_shared.store.records.meter_history import NEW_HISTORY


@dataclass
class Outcome:
    restored: set[Record] = field(default_factory=set)
    deleted: set[Record] = field(default_factory=set)
    kept: set[Record] = field(default_factory=set)  # in which a later change stands


@contextmanager
def recording(connection: Connection, job_number: int, statements: Iterable[Statement]) -> Iterator[None]:
    """Record what the block changes in the records of which these statements speak."""
    by_kind: dict[Kind, list[Statement]] = defaultdict(list)
    for statement in statements:
        by_kind[statement.record.kind].append(statement)
    owners = {kind: list({each.record.owner_id for each in own}) for kind, own in sorted(by_kind.items())}
    before = {kind: read_images(connection, kind, ids) for kind, ids in owners.items()}
    yield
    for kind, ids in owners.items():
        after = read_images(connection, kind, ids)
        changed = {
            record: _differences(before[kind].get(record, {}), after.get(record, {})) for record in before[kind] | after
        }
        if earlier := repository.read_changes(connection, kind, ids):
            stated = fields_in_effect(by_kind[kind], after)
            latest = {(change.record, name): change for change in earlier for name in change.fields}
            confirmed = defaultdict(list)
            for record, name in stated & latest.keys():
                if name not in changed.get(record, ()) and latest[record, name].job_number != job_number:
                    confirmed[name].append(latest[record, name].origin)
            repository.insert_confirmations(connection, job_number, confirmed)
        undated = {each.record for each in by_kind[kind] if kind == "handover" and each.record.since_s is None}
        changes = [
            Change(job_number, record, fields, is_undated=record._replace(since_s=None) in undated)
            for record, fields in changed.items()
            if fields
        ]
        repository.insert_changes(connection, changes)


def undo_records(
    connection: Connection, job_number: int, kind: Kind, owner_ids: Sequence[str], in_use: Collection[str] = ()
) -> Outcome:
    """Undo a job's changes to these owners' records of one kind. The owners `in_use` are not deleted."""
    images = read_images(connection, kind, owner_ids)
    changes = repository.read_changes(connection, kind, owner_ids)
    own = [change for change in changes if change.job_number == job_number]
    outcome = Outcome()
    if not own:
        return outcome
    heirs = _Heirs(
        [change for change in changes if change.job_number > job_number],
        repository.first_confirmations(connection, job_number, {change.origin for change in own}),
    )
    restored: dict[Record, Image] = defaultdict(dict)
    for change in reversed(own):
        image = images.setdefault(change.record, {})
        for name, (before, after) in change.fields.items():
            if heirs.inherit(change, name) or not _is_same(image.get(name), after):
                outcome.kept.add(change.record)
            elif not _is_same(before, after):
                image[name] = restored[change.record][name] = before
    repository.delete_changes(connection, own)
    heirs.store(connection)
    write_fields(connection, kind, restored)
    if kind == "handover":
        _backdate_first_customers(connection, job_number, list({record.owner_id for record in restored}))
    if kind in TABLES:
        created = [record for record, fields in restored.items() if EXISTS in fields]
        bare = [r.owner_id for r in created if r.owner_id not in in_use and all(v is None for v in images[r].values())]
        outcome.deleted = {Record(kind, id_) for id_ in delete_unused(connection, kind, bare)}
        outcome.kept |= set(created) - outcome.deleted
    outcome.restored = restored.keys() - outcome.deleted
    return outcome


def _backdate_first_customers(connection: Connection, job_number: int, meter_ids: Sequence[str]) -> None:
    """Give a meter's past to a later import's undated customer who is now its first, as an import does."""
    histories = read_histories(connection, meter_ids)
    firsts = {
        Record("handover", meter_id, history[1].holder.customer_id, history[1].since_s)
        for meter_id, history in histories.items()
        if history[:1] == NEW_HISTORY and len(history) > 1 and history[1].holder.customer_id
    }
    later = [c for c in repository.read_changes(connection, "handover", meter_ids) if c.job_number > job_number]
    undated = firsts & {change.record for change in later if change.is_undated}
    moved = {record: record._replace(since_s=BEGINNING_S) for record in undated}
    fields: dict[Record, Image] = {record: {EXISTS: None} for record in moved}
    write_fields(connection, "handover", fields | {record: {EXISTS: True} for record in moved.values()})
    affected = [change for change in later if change.record in moved]
    repository.delete_changes(connection, affected)
    repository.insert_changes(connection, [replace(change, record=moved[change.record]) for change in affected])


class _Heirs:
    """The later imports' changes and confirmations, to which an undone change passes."""

    def __init__(self, later: list[Change], confirmations: dict[int, dict[str, int]]) -> None:
        self._confirmations = confirmations
        self._next = {(change.record, name): change for change in reversed(later) for name in change.fields}
        self._next_at_date = {(change.record.owner_id, change.record.since_s): change for change in reversed(later)}
        self._altered: dict[int, Change] = {}
        self._inherited: dict[tuple[int, int], Change] = {}

    def inherit(self, change: Change, name: str) -> bool:
        """Pass one field of a change on, and tell whether a later import had anything to say of it."""
        before, after = change.fields[name]
        next_change = self._next.get((change.record, name))
        confirmed_by = self._confirmations.get(change.origin, {}).get(name)
        if confirmed_by and not (next_change and next_change.job_number <= confirmed_by):
            self._bequeath(change, name, confirmed_by)
        elif next_change:
            if _is_same(next_change.fields[name][0], after):
                next_change.fields[name][0] = before
                self._altered[next_change.position] = next_change
        elif change.record.kind == "handover" and after is None and (rival := self._rival(change.record)):
            self._bequeath(change, name, rival.job_number)
        else:
            return False
        return True

    def _rival(self, handover: Record) -> Change | None:
        """Find a later change to another handover at the same date."""
        return self._next_at_date.get((handover.owner_id, handover.since_s))

    def _bequeath(self, change: Change, name: str, job_number: int) -> None:
        heir = self._inherited.setdefault(
            (change.position, job_number), replace(change, job_number=job_number, fields={})
        )
        heir.fields[name] = change.fields[name]

    def store(self, connection: Connection) -> None:
        for change in self._altered.values():
            if change.record.kind == "handover" and change.fields[EXISTS] == [None, None]:
                change.fields = {}  # it has now never been, and need not keep its customer's record alive
        repository.update_changes(connection, list(self._altered.values()))
        repository.insert_changes(connection, list(self._inherited.values()))


def make_opt_out_final(connection: Connection, customer_id: str) -> None:
    """Keep any undo from opting a customer back in, once a request has opted them out."""
    changes = repository.read_changes(connection, "customer", [customer_id])
    repository.update_changes(connection, [change for change in changes if _drop(change, "opted_out")])


def forget_customer(connection: Connection, customer_id: str) -> None:
    """Keep, without a name, the handovers that imports took from a customer.

    Their other changes go with their record. Without these, an undo would give their time to the customer before.
    """
    changes = repository.read_customer_changes(connection, customer_id)
    taken = [change for change in changes if change.record.kind == "handover" and change.fields[EXISTS][0]]
    repository.delete_changes(connection, taken)
    repository.insert_changes(connection, [replace(c, record=c.record._replace(holder_id=None)) for c in taken])


def _drop(change: Change, name: str) -> bool:
    return change.fields.pop(name, None) is not None


def _is_same(one: Any, other: Any) -> bool:
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _differences(before: Image, after: Image) -> dict[str, list[Any]]:
    pairs = ((name, [before.get(name), after.get(name)]) for name in before | after)
    return {name: pair for name, pair in pairs if not _is_same(*pair)}
