"""What a file may leave unsaid, and the receipt for one."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from meterlens_shared.schemas.common import Id, Schema, Text, Time, Timezone, example
from meterlens_shared.series.arrays import Channel

SeriesKind = Literal["readings", "power", "weather"]
RecordKind = Literal["customers", "meters", "labels", "offers", "ratings", "opt_outs"]
Unit = Literal["Wh", "kWh", "MWh", "GWh", "W", "kW", "MW", "GW"]
TemperatureUnit = Literal["C", "F", "K", "tenths_C"]
Encoding = Literal[
    "utf-8", "utf-16", "utf-16-le", "gb18030", "big5", "shift_jis", "euc_kr", "cp1250", "cp1251", "cp1252"
]
Columns = Annotated[list[Text], Field(max_length=100)]


class ReadOptions(Schema):
    """Each is needed only where the file does not settle the matter.

    A column is named by its header, or by its position from 1, such as `#3`.
    """

    timezone: Timezone | None = None
    """The zone of times that have no offset. A meter that has no zone yet is given this one."""
    meter_id: Id | None = None
    """The meter, for a file that names none. It also replaces the id in a file of one meter."""
    site_id: Id | None = None
    """The site, for weather that names none."""
    unit: Unit | None = None
    """Energy per interval, or mean power."""
    temperature_unit: TemperatureUnit | None = None
    """For weather that does not state its own."""
    issued_at: Time | None = None
    """For a weather forecast that does not say when it was issued."""
    past_observed: bool = False
    """Whether the weather up to `issued_at` is observed, and only the rest a forecast."""
    stamp: Literal["start", "end"] | None = None
    """Which end of its interval a time marks. The start, unless the file says or suggests otherwise."""
    values: Literal["interval", "register"] | None = None
    """`register` for a running total. Left out, values are per interval, and a file that looks otherwise is refused."""
    day_first: bool | None = None
    """Whether 03/04/2025 is the 3rd of April."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark."""
    time_column: Text | None = None
    """The column of times."""
    meter_column: Text | None = None
    """The column of ids. For readings with a column for each meter, named by its id, give the word `each`."""
    import_columns: Columns = Field(default_factory=list)
    """The columns of energy taken from the grid, which are summed. For power or weather, the one column of values."""
    export_columns: Columns = Field(default_factory=list)
    """The columns of energy fed into the grid, which are summed. The word `none` says that there are none."""
    channel_column: Text | None = None
    """The column that says which way each row's energy flowed."""
    import_values: Columns = Field(default_factory=list)
    """The values of `channel_column` whose rows are summed as import."""
    export_values: Columns = Field(default_factory=list)
    """The values of `channel_column` whose rows are summed as export, or the word `none`."""
    signed: bool | None = None
    """Whether negative values flow the other way, as export in a column of import. If not, they are implausible."""
    duplicates: Literal["last", "sum"] | None = None
    """What becomes of rows that give one interval different values: the last stands, or they are added up."""
    actual_flags: Columns = Field(default_factory=list)
    """The file's quality flags that mean a measured value. A flag that is not known is stored as estimated."""
    interval_minutes: int | None = Field(None, ge=1, le=1440)
    """The length of each interval."""
    apply_multiplier: bool | None = None
    """Whether values have yet to be multiplied by the file's multiplier column. For a register they have."""
    field_columns: Columns = Field(default_factory=list)
    """For records whose headers are not known: which column holds a field, as in `customer_id=Account`."""
    attribute_columns: Columns = Field(default_factory=list)
    """Columns of records to keep as attributes or answers, although they look like personal data."""
    opt_out_column: Text | None = None
    """The column of customers in which a yes opts out of profiling, or the word `none`."""
    opt_in_column: Text | None = None
    """The column of customers in which a no opts out of profiling, or the word `none`."""
    part: Text | None = None
    """The one sheet of a workbook, or file in an archive, to read."""
    encoding: Encoding | None = None
    """Of a text file, where the one that is detected is wrong."""


class ImportOptions(ReadOptions):
    kind: Literal[SeriesKind, RecordKind]
    """What the file holds."""
    dry_run: bool = False
    """Gives the receipt, and stores nothing."""
    create_missing: bool = True
    """Whether a row may create the customer or meter that it names."""
    replace_finer: bool = False
    """Whether a reading may replace stored ones of a finer step, as a month's would its hours."""

    @model_validator(mode="after")
    def _check_duplicates(self) -> Self:
        if self.duplicates == "sum" and (self.kind != "readings" or self.values == "register"):
            raise ValueError("duplicates=sum is for readings with values per interval")
        return self


class ImportRequest(ImportOptions):
    profile: Id | None = None
    """The saved profile that gives the other options. A file with other columns than the profile's is refused."""
    file_name: Annotated[Text, Field(max_length=255)] | None = None
    """The name under which the import is listed."""
    first_rows: bool = False
    """In a dry run, sets the file's first rows aside for `POST /v1/imports/{id}/first-rows`, even if it is refused."""

    @model_validator(mode="after")
    def _check_first_rows(self) -> Self:
        if self.first_rows and not self.dry_run:
            raise ValueError("first_rows is for a dry run")
        return self


class FileColumn(Schema):
    name: str
    """Its header."""
    option_value: str
    """How an option names it: by its header, or by its position where the header repeats."""
    cells: list[str]
    """The first six, each cut at 80 characters."""


class FirstRows(Schema):
    """The top of a file's table, as the readers found it under any titles."""

    model_config = example(
        part=None, columns=[{"name": "kWh", "option_value": "kWh", "cells": ["0.21"]}], column_count=1, fields=[]
    )

    part: str | None = None
    """The sheet, or the file in an archive: the first that has a table of the kind."""
    columns: list[FileColumn] = Field(default_factory=list)
    """The first 60. There are none for Green Button, NEM12, and a file in which no table is found."""
    column_count: int = 0
    """How many the table has."""
    fields: list[str] = Field(default_factory=list)
    """For records, the fields that `field_columns` can give a column."""


class ColumnUse(Schema):
    name: str
    role: str
    """Such as `time`, `meter`, `import`, `export`, `quality`, `attribute` or `ignored`."""
    detail: str | None = None
    """The unit, the type of an attribute, or why the column is ignored."""


class Layout(Schema):
    """A table's columns, to compare with another file's. It does not depend on the rows, titles or encoding."""

    columns: list[str]
    """The headers in order. Where each column is a meter, the meters' columns are left out."""
    fingerprint: str
    """Equal for two tables whose `columns` differ at most in case and spacing."""


class Interpretation(Schema):
    """How one file, or one sheet or file inside it, was read."""

    part: str | None = None
    format: Literal["csv", "xlsx", "parquet", "json", "green_button", "nem12"]
    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    shape: Literal["long", "wide"] | None = None
    columns: list[ColumnUse] = Field(default_factory=list)
    layout: Layout | None = None
    """Null for Green Button and NEM12, whose specifications fix what each field means."""
    decimal: Literal["point", "comma"] | None = None
    day_first: bool | None = None
    timezone: str | None = None
    """Null where every time has its own offset."""
    stamp: Literal["start", "end"] | None = None
    values: Literal["interval", "register"] | None = None


class Remark(Schema):
    part: str | None = None
    line: int
    """The line of a text file, the row of a sheet, or the number of a record in Parquet, JSON or XML."""
    reason: str


class Remarks(Schema):
    count: int = 0
    items: list[Remark] = Field(default_factory=list)
    """The first 1,000 in order of line, or of rejections the first 10,000."""


class RowKind(Schema):
    name: str
    """The rows' labels, such as a direction, a tariff or a unit."""
    role: str
    """`import`, `export`, `net` or `ignored`."""
    rows: int


class RowKinds(Schema):
    items: list[RowKind] = Field(default_factory=list)
    """The first 100 found."""


class Gap(Schema):
    meter_id: str
    channel: Channel
    start: datetime
    end: datetime


class Gaps(Schema):
    count: int = 0
    hours: float = 0
    items: list[Gap] = Field(default_factory=list)
    """The first 1,000 found."""


class PreviewRow(Gap):
    kwh: float


class Receipt(Schema):
    model_config = example(kind="customers", dry_run=False, rows=120, customers_created=4)

    kind: Literal[SeriesKind, RecordKind]
    dry_run: bool = False
    interpretation: list[Interpretation] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    rows: int = 0
    """Rows of data: not titles, headers or footnotes."""
    customers_created: int = 0
    meters_created: int = 0
    erased: int = 0
    """Rows, intervals or samples that were left out, since they are an erased customer's."""
    skipped: Remarks = Field(default_factory=Remarks)
    """Rows that hold nothing to import: titles, repeated headers, totals, footnotes, and other quantities."""
    duplicates: Remarks = Field(default_factory=Remarks)
    """What gave way to another row of the same file: a later one, or the finer rows that it sums up."""
    empty: Remarks = Field(default_factory=Remarks)
    """Cells of data that are blank, or say so with a mark such as `N/A`."""


class SeriesReceipt(Receipt):
    """`values` = `empty_values` + `rejected.count` + `duplicates.count` + `values_used`."""

    model_config = example(kind="power", dry_run=False, rows=14400, values=14400, values_used=14400, meters=1)

    values: int = 0
    """The cells of data: one for each row and column of values."""
    empty_values: int = 0
    """The same as `empty.count`."""
    rejected: Remarks = Field(default_factory=Remarks)
    values_used: int = 0
    meters: int = 0
    sites: int = 0
    first_start: datetime | None = None
    last_end: datetime | None = None


class ReadingsReceipt(SeriesReceipt):
    """`intervals` = `new` + `unchanged` + `revised` + `withheld` + `erased`. The totals are of all of them."""

    model_config = example(
        kind="readings",
        dry_run=False,
        rows=48,
        values=48,
        values_used=48,
        meters=1,
        intervals=48,
        new=48,
        import_kwh=9.7,
        export_kwh=0,
        first_start="2026-01-15T00:00:00Z",
        last_end="2026-01-16T00:00:00Z",
    )

    import_kwh: float = 0
    export_kwh: float = 0
    intervals: int = 0
    interval_minutes: list[float] = Field(default_factory=list)
    """The usual length of an interval, for each length that some meter has."""
    new: int = 0
    unchanged: int = 0
    revised: int = 0
    """Intervals that replace other stored values."""
    revised_kwh: float = 0
    """The energy of the revised intervals, less that of those they replace."""
    withheld: int = 0
    """Intervals that were not stored, since finer readings stand in their time."""
    estimated: int = 0
    substituted: int = 0
    row_kinds: RowKinds = Field(default_factory=RowKinds)
    """What became of each kind of row, in a table whose rows have labels."""
    implausible: Remarks = Field(default_factory=Remarks)
    """Stored and flagged, and kept from the models."""
    register_events: Remarks = Field(default_factory=Remarks)
    """Rollovers, resets, exchanges, and earlier files' readings that this one shows to be wrong."""
    gaps: Gaps = Field(default_factory=Gaps)
    preview: list[PreviewRow] = Field(default_factory=list)
    """The first intervals, in a dry run."""
