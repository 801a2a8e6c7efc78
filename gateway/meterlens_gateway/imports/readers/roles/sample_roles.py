"""Gives each column of a table of power or weather its role."""

import re
from typing import Literal, get_args

import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.refusals import NoData, OptionNeeded, listed, quoted
from meterlens_gateway.imports.readers.roles.columns import (
    ColumnRoles,
    Measure,
    RowLabels,
    UnreadRows,
    describe,
    find_owner,
    number_columns,
    require_owner,
    require_times_of_day,
)
from meterlens_gateway.imports.readers.series.collector import Stream
from meterlens_gateway.imports.readers.tables.numbers import NUMBER_LIKE
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.time.stamps import utc_seconds
from meterlens_gateway.imports.readers.time.time_columns import find_timing
from meterlens_gateway.imports.readers.units import Scale, temperature_unit_in, unit_in
from meterlens_gateway.imports.readers.words import fold
from meterlens_shared.schemas.data.imports import ColumnUse, ReadOptions, Receipt, TemperatureUnit

SITE = [
    re.compile(r"site ?id"),
    re.compile(r"(?:site|station|location)(?: ?(?:id|name|code))?|站点(?:编号)?|站号|城市"),
]
LABELS = {
    "power": re.compile(r"appliance(?: name)?|电器|设备"),
    "weather": re.compile(r"issued?(?: at| time)?|发布时间"),
}
# From the surest name for the column of values to the least sure.
VALUES = {
    "power": [re.compile("^power w$"), re.compile(r"aggregate|mains|total|总"), re.compile(r"power|\bk?w\b|功率")],
    "weather": [
        re.compile("^temp c$"),
        re.compile(rf"^(?!.*(?:max|min|dew|feel|apparent|soil|surface|wet|最))(?=.*(?:{words.TEMPERATURE.pattern}))"),
    ],
}
IRRADIANCE = "irradiance"  # the label of such a series is this, followed by any time of issue
# Global, on the horizontal. Only GHI needs no unit, since it always comes in W/m².
GLOBAL_IRRADIANCE = re.compile(
    r"ghi|(?:ghi|(?:global |solar )*(?:horizontal )?(?:ir)?radia(?:nce|tion)|shortwave radiation(?: instant)?"
    r"|globalstrahlung|总辐射|辐照度) wh? ?m ?2"
)
# Open-Meteo's is the mean of the step before its time.
MEAN_BEFORE = "shortwave radiation w m2"

SampleKind = Literal["power", "weather"]


def find_sample_roles(table: Table, kind: SampleKind, options: ReadOptions, journal: Journal[Receipt]) -> ColumnRoles:
    """Work out the role of every column, and record it in the interpretation."""
    noun, given_owner = ("meter", options.meter_id) if kind == "power" else ("site", options.site_id)
    owner = find_owner(table, options, words.METER if kind == "power" else SITE)
    label = next((key for key, name in table.names.items() if LABELS[kind].fullmatch(fold(name))), None)
    free = [key for key in table.names if key not in (owner, label)]
    if not number_columns(table, free):
        raise NoData(f"No column holds numbers. The columns are {listed(table.names.values())}.")
    timing = find_timing(table, free, options, wide=False)
    free = [key for key in free if key not in timing.keys]
    units = [
        key
        for key in free
        if words.UNIT.search(fold(table.names[key])) and not table.sample[key].str.contains(NUMBER_LIKE).any()
    ]
    free = [key for key in free if key not in units]
    sun = [key for key in free if kind == "weather" and GLOBAL_IRRADIANCE.fullmatch(fold(table.names[key]))][:1]
    is_only_sun = sun and number_columns(table, free) == sun
    key = sun[0] if is_only_sun else _value_column(table, [key for key in free if key not in sun], kind, options)
    name = table.names[key]
    # JSON may give each variable's unit in a field that is named after it.
    units = [unit for unit in units if fold(table.names[unit]).endswith(fold(name))] or units
    use = ColumnUse(name=name, role="value")
    uses = {key: use} | {each: ColumnUse(name=table.names[each], role=IRRADIANCE, detail="W/m²") for each in sun}

    def streams(measure: Measure, kinds: list[RowLabels]) -> list[Stream | UnreadRows]:
        found: list[Stream | UnreadRows] = []
        texts = pl.Series([each.cells.get(label or "", "") for each in kinds])
        issued = utc_seconds(texts, timing.day_first, options.timezone) if kind == "weather" else [None] * len(texts)
        for each, text, issued_s in zip(kinds, texts, issued, strict=True):
            stated = [name, *(each.cells[unit] for unit in units), table.groups[key]]
            stream: Stream | UnreadRows
            if measure.keys == sun:
                stream = Stream(IRRADIANCE, stamp="end" if fold(measure.name) == MEAN_BEFORE else "start")
            else:
                stream = _power(stated, options) if kind == "power" else _temperature(table, stated, options, journal)
            if isinstance(stream, UnreadRows):
                found.append(stream)
            elif kind == "power":
                use.detail = str(Scale(stream.exponent - 3, is_power=True))
                found.append(stream._replace(channel=re.sub(r"[\s\x00-]+", "_", text.lower()[:200])))
            elif text and issued_s is None:
                found.append(UnreadRows(f"{quoted(text)} is not a time of issue"))
            else:
                use.detail = {"C": "°C", "F": "°F"}.get(stream.name, stream.name) or use.detail
                found.append(stream._replace(channel=stream.channel + str(issued_s or "")))
        return found

    left_out = {other: f"only {quoted(name)} is read" for other in number_columns(table, free) if other not in uses}
    measures = [Measure(table.names[each], [each]) for each in uses]
    roles = ColumnRoles(timing, owner, measures, streams, [*filter(None, [label]), *units], left_out=left_out)
    require_owner(roles, table, given_owner, noun)
    require_times_of_day(roles, table)
    describe(roles, table, noun, list(uses.values()))
    return roles


def _value_column(table: Table, keys: list[str], kind: SampleKind, options: ReadOptions) -> str:
    """Choose the one column of values, or ask for it."""
    if len(options.import_columns) == 1:
        return table.key_of(options.import_columns[0], "import_columns")
    rivals = number_columns(table, keys)
    for pattern in VALUES[kind]:
        rivals = [key for key in rivals if pattern.search(fold(table.names[key]))] or rivals
    if kind == "weather" and not options.temperature_unit:
        rivals = [key for key in rivals if _may_be_temperature(table, key)]
    if len(rivals) != 1:
        names = table.choices(rivals or keys)
        cause = f"No one column of numbers is known to hold the {'power' if kind == 'power' else 'temperature'}."
        raise OptionNeeded(cause, "import_columns", f"one of {listed(names)}", names)
    return rivals[0]


def _may_be_temperature(table: Table, key: str) -> bool:
    name = table.names[key]
    return bool(
        words.TEMPERATURE.search(fold(name))
        or (re.search("[°℃℉]\\s*[CF]?\\W*$", name) and temperature_unit_in(name))
        or fold(name) in ("t", "value")
    )


def _power(stated: list[str], options: ReadOptions) -> Stream | UnreadRows:
    unit = next(filter(None, map(unit_in, [options.unit or "", *stated])), None)
    if unit is None or not unit.is_power:
        question = OptionNeeded(
            f"Nothing gives a unit of power for {quoted(stated[0])}.", "unit", "W or kW", ["W", "kW", "MW"]
        )
        return UnreadRows("it has no unit", question=question)
    return Stream("", exponent=unit.exponent + 3)


def _temperature(
    table: Table, stated: list[str], options: ReadOptions, journal: Journal[Receipt]
) -> Stream | UnreadRows:
    in_titles = {
        temperature_unit_in(cell)
        for row in table.above
        if row != table.header
        for cell in row
        if re.search("(?i)[°℃℉]|celsius|fahrenheit|kelvin", cell)
    }
    found = set(map(temperature_unit_in, stated)) - {None} or in_titles - {None}
    if options.temperature_unit:
        if found - {options.temperature_unit}:
            journal.warn(
                f"The file gives another unit than the option `temperature_unit`. {options.temperature_unit} was used."
            )
        return Stream("", options.temperature_unit)
    if len(found) == 1 and (unit := found.pop()):
        return Stream("", unit)
    cause = f"The file does not state one unit of temperature for {quoted(stated[0])}."
    question = OptionNeeded(cause, "temperature_unit", "C, F, K or tenths_C", get_args(TemperatureUnit))
    return UnreadRows("it has no unit", question=question)
