"""Reads the electricity in a Green Button feed. The codes are those of the ESPI schema, versions 3.3 and 4.0."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from meterlens_gateway.imports.readers.formats.espi_feed import (
    BUCKETS,
    READING_COLUMNS,
    EntryLinks,
    FeedEntry,
    parse_number,
    quality_of_code,
    read_entries,
)
from meterlens_gateway.imports.readers.journal import Progress
from meterlens_gateway.imports.readers.parts import Document
from meterlens_gateway.imports.readers.refusals import NoData, OptionNeeded, needs_unit
from meterlens_gateway.imports.readers.roles.row_kinds import MAX_LISTED_KINDS
from meterlens_gateway.imports.readers.series.collector import NO_LENGTH, Stream, ValueCollector
from meterlens_gateway.imports.readers.time.timing import MAX_INTERVAL_S
from meterlens_gateway.imports.readers.units import Scale, unit_in
from meterlens_shared.clock import to_seconds
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.common import EARLIEST, LATEST
from meterlens_shared.schemas.data.imports import ColumnUse, ReadOptions
from meterlens_shared.series.arrays import HOUR_S

ESPI_UNITS = {"72": Scale(-3, False), "38": Scale(-3, True)}
OTHER_UNITS = {"169": "gas in therms", "42": "a volume in m³", "119": "a volume in ft³", "73": "reactive energy"}
OTHER_SERVICES = {"1": "gas", "2": "water", "4": "heat"}
ELECTRICITY = {"0", "1", "2", "26"}  # as `commodity`: not said, or metered at some voltage
DIRECTIONS = {"0": "import", "1": "import", "8": "import", "19": "export", "10": "export", "4": "net"}
REGISTERS = {"1", "2", "3", "9", "13", "14"}  # as `accumulationBehaviour`: the kinds of running total
PLAIN_VALUES = {"0", "2", "12", "26"}  # as `dataQualifier`: not said, average, normal, sum
AVERAGE = "2"
DEMAND = "8"  # as `kind`
ALL_PHASES = {"0", "224", "225", "768", "769", "784"}
MAX_EXPONENT = 12


class _Block(NamedTuple):
    entry: FeedEntry
    owner: str
    fields: dict[str, str]  # of its ReadingType
    readings: dict[str, np.ndarray]  # by READING_COLUMNS
    stream: Stream | str  # or what the readings are, if they are not wanted


def _stream(service: str, fields: dict[str, str], longest_s: float, options: ReadOptions) -> Stream | str:
    """Work out a ReadingType's stream. For readings that are not wanted, say what they are instead."""
    unit_code = fields.get("uom", "0")
    direction = fields.get("flowDirection", "0")
    qualifier = fields.get("dataQualifier", "0")
    is_register = fields.get("accumulationBehaviour") in REGISTERS
    if unit_code not in ("0", *ESPI_UNITS):
        return OTHER_UNITS.get(unit_code, f"a quantity in ESPI unit {unit_code}")
    if service != "0":
        return OTHER_SERVICES.get(service, f"ESPI service {service}")
    if fields.get("commodity", "0") not in ELECTRICITY:
        return f"ESPI commodity {fields['commodity']}"
    if direction not in DIRECTIONS:
        return f"energy in ESPI flow direction {direction}"
    if (unit := ESPI_UNITS.get(unit_code) or unit_in(options.unit or "")) is None:
        raise needs_unit("")
    # The demand of a day or a bill is its highest, unless the feed says that it is the average.
    is_billed_demand = fields.get("kind") == DEMAND and longest_s > HOUR_S and qualifier != AVERAGE
    if qualifier not in PLAIN_VALUES or (unit.is_power and (is_register or is_billed_demand)):
        return "a maximum demand or another statistic, which gives no energy"
    if not abs(exponent := parse_number(fields.get("powerOfTenMultiplier", "0"))) <= MAX_EXPONENT:
        raise InvalidInput(f"The feed's powerOfTenMultiplier is not a number from -{MAX_EXPONENT} to {MAX_EXPONENT}.")
    return Stream(DIRECTIONS[direction], "", unit.exponent + int(exponent), unit.is_power, is_register)


def _readings(block: FeedEntry, fields: dict[str, str]) -> dict[str, np.ndarray]:
    """Split a block's readings into columns, and fill in what they leave to the block or to its ReadingType."""
    readings = dict(zip(READING_COLUMNS, np.reshape(block.readings, (-1, len(READING_COLUMNS))).T, strict=True))
    count = len(readings["value"])
    step_s = parse_number(fields.get("intervalLength"))
    if not 0 < step_s <= MAX_INTERVAL_S:
        step_s = parse_number(block.fields.get("duration")) / count if np.isnan(readings["start"]).all() else np.nan
        step_s = step_s if 0 < step_s <= MAX_INTERVAL_S else np.nan
    readings["duration"] = np.where(readings["duration"] > 0, readings["duration"], step_s)
    # Readings without a timePeriod follow one another from the start of their block.
    defaults = {"start": parse_number(block.fields.get("start")) + step_s * np.arange(count)}
    defaults |= {"quality": np.full(count, quality_of_code(fields.get("defaultQuality", "0")))}
    defaults |= {name: np.full(count, parse_number(fields.get(name, "0"))) for name in BUCKETS}
    return readings | {
        name: np.where(np.isnan(readings[name]), default, readings[name]) for name, default in defaults.items()
    }


def _blocks(entries: list[FeedEntry], options: ReadOptions) -> Iterator[_Block]:
    points, meter_readings, types = (
        EntryLinks(entries, name) for name in ("UsagePoint", "MeterReading", "ReadingType")
    )
    for entry in filter(lambda entry: entry.readings, entries):
        meter_reading = meter_readings.parent_of(entry) or entry
        point = points.parent_of(meter_reading) or FeedEntry()
        fields = {
            name: text for name, text in (types.among(meter_reading.related) or FeedEntry()).fields.items() if text
        }
        readings = _readings(entry, fields)
        stream = _stream(point.fields.get("kind") or "0", fields, readings["duration"].max(), options)
        yield _Block(entry, point.link.rpartition("/")[2][:200].strip("."), fields, readings, stream)


def _in_bucket(stream: Stream, buckets: list[float], phase: str) -> Stream:
    """Name the stream of one tariff, tier or phase. Each way of dividing the energy is a form of its own."""
    parts = [f"{name} {bucket:g}" if bucket else "" for name, bucket in zip(BUCKETS, buckets, strict=True)]
    parts.append("" if phase in ALL_PHASES else f"phase {phase}")
    # Critical peaks are one more time of use.
    divisions = (parts[0] or parts[1], *parts[2:])
    return stream._replace(
        name=" ".join(filter(None, parts)), form=sum(2**at for at, part in enumerate(divisions) if part)
    )


def _collect(block: _Block, stream: Stream, first_place: int, collector: ValueCollector) -> list[Stream]:
    """Pass a block's readings to the collector, rejecting those that are no plausible numbers; list their streams."""
    journal = collector.journal
    receipt = journal.receipt
    start, duration, value = (block.readings[name] for name in ("start", "duration", "value"))
    place = first_place + block.readings["number"].astype(np.int64)
    empty = np.isnan(value)
    timely = (start >= to_seconds(EARLIEST)) & (start < to_seconds(LATEST)) & ~(np.abs(duration) > MAX_INTERVAL_S)
    good = timely & ~np.isinf(value)
    receipt.rows += len(value)
    receipt.values += len(value)
    journal.remark(receipt.empty, place[empty], "the reading has no value")
    journal.remark(receipt.rejected, place[~good & ~empty], "its start, duration or value is not a plausible number")
    buckets, index = np.unique(np.column_stack([block.readings[name] for name in BUCKETS]), axis=0, return_inverse=True)
    streams = [_in_bucket(stream, each, block.fields.get("phase", "0")) for each in buckets.tolist()]
    collector.add(
        value[good],
        owner=collector.owner_codes([block.owner])[0],
        stream=np.array([collector.stream_code(each) for each in streams])[index.ravel()][good],
        time=start[good],
        length=np.nan_to_num(duration[good], nan=NO_LENGTH),
        quality=block.readings["quality"][good],
        place=place[good],
    )
    return streams


def read_green_button(document: Document, options: ReadOptions, collector: ValueCollector, progress: Progress) -> None:
    """Pass a feed's active electricity to the collector, and count its other readings as skipped."""
    blocks = list(_blocks(read_entries(document, progress), options))
    forms = {block.stream.is_register for block in blocks if isinstance(block.stream, Stream)}
    if not forms:
        found = f"holds {blocks[0].stream}" if blocks else "has no Green Button IntervalReading"
        raise NoData(f"The XML {found}. Only electricity can be imported, as energy or mean power.")
    journal = collector.journal
    interpretation = document.interpretation
    first_place = journal.begin(interpretation)
    interpretation.values = options.values or ("register" if forms == {True} else "interval")
    uses: dict[tuple[str, str, str], None] = {}
    for block in blocks:
        stream = block.stream
        if isinstance(stream, Stream) and options.values and stream.is_register != (options.values == "register"):
            # The option overrules a feed that has one form, and chooses in a feed that has both.
            stream = (
                stream._replace(is_register=not stream.is_register)
                if len(forms) == 1
                else "not the form that `values` asks for"
            )
        if isinstance(stream, str):
            journal.remark(journal.receipt.skipped, first_place + block.readings["number"].astype(np.int64), stream)
            uses["IntervalReading", "ignored", stream] = None
            continue
        if not block.owner and not options.meter_id:
            raise OptionNeeded("The feed does not name its usage point.", "meter_id", "the meter's id")
        for each in _collect(block, stream, first_place, collector):
            unit = str(Scale(each.exponent, each.is_power)) + ", a register" * each.is_register
            uses[f"IntervalReading {each.name}".strip(), each.channel, unit] = None
    interpretation.columns = [
        ColumnUse(name=name, role=role, detail=detail) for name, role, detail in list(uses)[:MAX_LISTED_KINDS]
    ]
