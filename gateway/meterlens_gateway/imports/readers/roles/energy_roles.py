"""Gives each column of a readings table its role."""

import re
from typing import NamedTuple

import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.quality_flags import is_flag_column
from meterlens_gateway.imports.readers.refusals import NoData, OptionNeeded, listed, needs_values, quoted
from meterlens_gateway.imports.readers.roles.columns import (
    ColumnRoles,
    Measure,
    describe,
    find_owner,
    number_columns,
    require_owner,
    require_times_of_day,
)
from meterlens_gateway.imports.readers.roles.contents import ColumnContents
from meterlens_gateway.imports.readers.roles.energy_columns import ColumnChooser, named_columns
from meterlens_gateway.imports.readers.roles.labels import (
    companions,
    heading_in_titles,
    is_unit_column,
    label_columns,
    warn_of_unknown_kinds,
)
from meterlens_gateway.imports.readers.roles.meter_columns import (
    EACH,
    EACH_HINT,
    grouped,
    meter_columns,
    warn_of_unread,
)
from meterlens_gateway.imports.readers.roles.rival_columns import Rivals
from meterlens_gateway.imports.readers.roles.row_kinds import HEADING, StreamResolver
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.time.slots import find_slots, flag_slots
from meterlens_gateway.imports.readers.time.time_columns import find_timing
from meterlens_gateway.imports.readers.words import fold
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.data.imports import ReadOptions, Receipt


class _Columns(NamedTuple):
    """The keys of the columns that hold no time or owner."""

    numbers: list[str]
    labels: list[str]
    units: list[str]  # these are among the labels
    flags: list[str]
    ids: list[str]
    multiplier: str | None


def find_energy_roles(
    table: Table, options: ReadOptions, journal: Journal[Receipt]
) -> tuple[ColumnRoles, StreamResolver]:
    """Work out the role of every column of a readings table, and record it in the interpretation."""
    by_meter = options.meter_column == EACH
    if by_meter and options.meter_id:
        raise InvalidInput(f"With `meter_column` set to {EACH}, the header names the meters. Leave out `meter_id`.")
    groups = {} if by_meter else find_slots(table.names, options)
    slotted = {key for slots in groups.values() for key in slots.keys}
    slot_flags = groups.pop(flag_slots(groups) or "\0", None)
    wide = [Measure(name, slots.keys, slots) for name, slots in groups.items()]
    named = named_columns(table, wide, options)
    named_keys = {measure.keys[0] for measure, _ in named}
    channel_key = _channel_key(table, options)
    owner = None if by_meter else find_owner(table, options, words.METER)
    owner = None if owner == channel_key else owner
    free = [key for key in table.names if key not in {*slotted, *named_keys, owner, channel_key}]
    if not named and not wide and not number_columns(table, free):
        raise NoData(f"No column holds numbers. The columns are {listed(table.names.values())}.")
    timing = find_timing(table, free, options, all(measure.slots for measure, _ in named) if named else bool(wide))
    if foreign := named_keys & timing.foreign_keys:
        cause = f"Column {listed(table.choices(foreign))} belongs to a table beside the one whose times are read."
        raise OptionNeeded(
            cause, "time_column", "the times of that table, by position", table.choices(timing.foreign_keys)
        )

    spare = _sort_columns(table, [key for key in free if key not in {*timing.keys, *timing.foreign_keys}], by_meter)
    # Meters named m1 to m24 look like the hours of a day.
    may_be_meters = len(spare.numbers) > 1 or any(slots.numbered for slots in groups.values())
    hint = EACH_HINT if may_be_meters and owner is None and not named else ""
    if by_meter:
        chosen = grouped(named or meter_columns(table, spare.numbers))
        left_out = {}
    else:
        value_keys = [*spare.numbers, *named_keys]
        named = [(_in_context(table, measure, spare, value_keys), direction) for measure, direction in named]
        candidates = [each for each in wide if each.keys[0] not in named_keys]
        candidates += [Measure(table.names[key], [key]) for key in spare.numbers]
        candidates = [_in_context(table, measure, spare, value_keys) for measure in candidates]
        contents = ColumnContents(table, [*candidates, *(measure for measure, _ in named)], timing, options.decimal)
        rivals = Rivals(contents, options, journal)
        chosen = ColumnChooser(table, rivals, options, journal, hint).choose(candidates, named)
        left_out = rivals.left_out | dict.fromkeys(spare.ids, "an id")
    left_out |= dict.fromkeys(timing.foreign_keys, "part of a table beside this one, with other times")

    serials = [key for key in spare.ids if words.SERIAL.search(fold(table.names[key]))]
    resolver = StreamResolver(table, chosen, channel_key, timing, options)
    measures = [measure for measure, _ in chosen]
    unused = frozenset.intersection(*(measure.others for measure in measures))
    roles = ColumnRoles(
        timing,
        owner,
        measures,
        resolver,
        labels=[key for key in table.names if key in (*spare.labels, channel_key) and key not in unused],
        flags=[key for key in spare.flags if key not in unused],
        slot_flags=slot_flags,
        multiplier=_multiplier(table, spare.multiplier, options),
        serial=next(iter(serials), owner if options.meter_id else None) if options.values == "register" else None,
        left_out=left_out,
        heading=heading_in_titles(table, may_be_export=len(measures) == 1 and not (named or channel_key)),
    )
    require_owner(roles, table, options.meter_id, "meter", hint)
    require_times_of_day(roles, table)
    for measure in measures:
        if options.values is None and words.SURELY_REGISTER.search(fold(measure.name)):
            raise needs_values(f"By its name, column {quoted(measure.name)} is a register: a running total.")
    _report(table, roles, resolver, options, journal)
    return roles, resolver


def _channel_key(table: Table, options: ReadOptions) -> str | None:
    if options.channel_column is None:
        if options.import_values or options.export_values:
            names = table.choices(table.names)
            raise OptionNeeded(
                "No column is named for these values.", "channel_column", f"one of {listed(names)}", names
            )
        return None
    if options.channel_column == HEADING and HEADING not in table.names.values():
        return HEADING
    return table.key_of(options.channel_column, "channel_column")


def _sort_columns(table: Table, keys: list[str], by_meter: bool) -> _Columns:
    """Sort the columns that hold no time or owner by what they may be."""
    multiplier = next((key for key in keys if words.MULTIPLIER.search(fold(table.names[key]))), None)
    flags = [key for key in keys if is_flag_column(table.names[key], table.sample[key])]
    ids = [key for key in keys if _is_id(fold(table.names[key]))]
    if by_meter:
        if own := next((key for key in ids if words.METER[0].fullmatch(fold(table.names[key]))), None):
            raise InvalidInput(f"Column {quoted(table.names[own])} names each row's meter. Leave out `meter_column`.")
        ids = [key for key in ids if not re.search(r"\d", table.names[key])]  # 1号 is itself an id
    keys = [key for key in keys if key not in (multiplier, *ids)]
    numbers = number_columns(table, [key for key in keys if key not in flags and not _only_labels(table, key)])
    labels = label_columns(table, [key for key in keys if key not in numbers])
    units = [key for key in labels if is_unit_column(table.names[key], table.sample[key])]
    return _Columns(numbers, labels, units, flags, ids, multiplier)


def _in_context(table: Table, measure: Measure, spare: _Columns, value_keys: list[str]) -> Measure:
    """Give a measure the upper row of its header, and its own columns of units and flags."""
    key = measure.keys[0]
    units = companions(key, spare.units, value_keys)
    flags = companions(key, spare.flags, value_keys)
    cells = {cell for unit in units for cell in table.sample[unit].unique() if cell.lower() not in words.BLANK}
    # One column of units for all the values may change from row to row.
    cell_unit = cells.pop() if len(cells) == 1 and len(units) < len(spare.units) else ""
    others = frozenset({*spare.units, *spare.flags} - {*units, *flags})
    return measure._replace(group=table.groups[key], cell_unit=cell_unit, others=others)


def _report(
    table: Table, roles: ColumnRoles, resolver: StreamResolver, options: ReadOptions, journal: Journal[Receipt]
) -> None:
    describe(roles, table, "meter", list(resolver.uses.values()))
    interpretation = table.grid.interpretation
    slots = roles.measures[0].slots
    interpretation.stamp = "end" if roles.timing.is_end or (slots and slots.is_end) else "start"
    interpretation.values = options.values or "interval"
    if options.meter_column == EACH:
        interpretation.layout = table.layout(without=set(roles.value_keys))
        if not (options.import_columns or options.export_columns):
            warn_of_unread(table, journal)
    elif not options.channel_column:
        unused = [key for key in roles.spare_keys(table) if key not in (*roles.labels, *roles.left_out)]
        warn_of_unknown_kinds(table, unused, roles.owner, journal)
    if roles.timing.foreign_keys:
        journal.warn(
            "A table beside this one, with other times, was left out. To read it, set `time_column` to its times."
        )
    if roles.heading:
        journal.warn(f"What the table holds was taken from its title, {quoted(roles.heading)}.")
    if resolver.overrules_header:
        journal.warn(f"The header gives another unit than the option `unit`. {options.unit} was used.")


def _multiplier(table: Table, key: str | None, options: ReadOptions) -> str | None:
    """Return the multiplier's column if it is to be applied, asking where that is open."""
    if key is None or options.apply_multiplier is False:
        return None
    ones = (frame[key].cast(pl.String).str.contains(r"^\s*(?:1(?:[.,]0*)?)?\s*$").all() for frame in table.batches())
    if options.apply_multiplier is None and options.values != "register" and not all(ones):
        cause = f"The values may or may not have been multiplied by {quoted(table.names[key])} already."
        remedy = "true or false, or `values` to register for a running total"
        raise OptionNeeded(cause, "apply_multiplier", remedy, ["true", "false"])
    return key


def _is_id(folded: str) -> bool:
    return any(pattern.fullmatch(folded) for pattern in words.METER) or bool(
        re.search(r"\b(?:id|no|nr|code)$|号$", folded)
    )


def _only_labels(table: Table, key: str) -> bool:
    """Tell whether a column holds labels, such as OBIS codes, even if they look like numbers or are blank so far."""
    folded = fold(table.names[key])
    is_obis = table.sample[key].str.contains(r"^[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{1,2}$").all()
    return bool(
        is_obis or words.CHANNEL.fullmatch(folded) or re.fullmatch(r"obis.*|(?:\w+ )?type|tarif+|units?", folded)
    )
