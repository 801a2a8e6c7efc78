"""The fields of each kind of record, and the column names that stand for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from meterlens_gateway.imports.readers.formats.grid import Grid
from meterlens_gateway.imports.readers.refusals import NoData, OptionNeeded, listed, quoted
from meterlens_gateway.imports.readers.tables.header import Header, TextRows
from meterlens_gateway.imports.readers.tables.table import Table, find_table
from meterlens_gateway.imports.readers.words import fold
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.data.imports import RecordKind

CellType = Literal["id", "text", "number", "yes/no", "time"]
MAX_HEADER_ROW = 50


@dataclass(frozen=True)
class RecordShape:
    required: dict[str, CellType]
    optional: dict[str, CellType] = field(default_factory=dict)
    key: tuple[str, ...] = ("customer_id",)
    others: Literal["attribute", "answer", "ignored"] = "ignored"

    @property
    def types(self) -> dict[str, CellType]:
        return self.required | self.optional


CONTACT_FIELDS: dict[str, CellType] = dict.fromkeys(("name", "address", "phone", "email"), "text")
SHAPES: dict[RecordKind, RecordShape] = {
    "customers": RecordShape(
        {"customer_id": "id"}, {"class": "text", "opted_out": "yes/no", **CONTACT_FIELDS}, others="attribute"
    ),
    "meters": RecordShape(
        {"meter_id": "id"},
        {
            "timezone": "text",
            "customer_id": "id",
            "customer_since": "time",
            "corrects_customer": "yes/no",
            "site_id": "id",
            "country": "text",
            "subdivision": "text",
            "latitude": "number",
            "longitude": "number",
        },
        key=("meter_id", "customer_since"),
        others="attribute",
    ),
    "labels": RecordShape({"customer_id": "id"}, others="answer"),
    "offers": RecordShape(
        {"offer_id": "id", "name": "text", "category": "text"},
        {"description": "text", "paused": "yes/no"},
        ("offer_id",),
    ),
    "ratings": RecordShape(
        {"customer_id": "id", "offer_id": "id", "rating": "number"}, {"timestamp": "time"}, ("customer_id", "offer_id")
    ),
    "opt_outs": RecordShape({"customer_id": "id"}, {"opted_out": "yes/no"}),
}
# Folded, and without spaces. Contact fields have the most, since one taken for an attribute would reach the models.
ALIASES = {
    "customer_id": "customer customernumber customerno 户号 用户编号 客户编号 客户号",
    "meter_id": "meter meternumber meterno 表号 电表号 电表编号 电能表资产编号",
    "offer_id": "offer 产品编号 方案编号",
    "site_id": "站点编号",
    "timezone": "tz 时区",
    "latitude": "lat 纬度",
    "longitude": "lon lng long 经度",
    "class": "customerclass",
    "name": "customername fullname offername 姓名 户名 名称 用户名称 客户名称",
    "address": "streetaddress postaladdress serviceaddress 地址 用电地址",
    "phone": "phonenumber telephone mobile tel 电话 联系电话 手机 手机号",
    "email": "emailaddress mail 邮箱 电子邮箱",
    "category": "类别 分类",
    "rating": "评分",
    "timestamp": "time date ratedat 时间 日期",
    "opted_out": "optout",
}


def find_record_table(grid: Grid, shape: RecordShape, field_columns: Sequence[str]) -> Table:
    """Find the table under the first row that names the most required fields and chosen columns."""
    chosen = set(map(fold, _chosen_columns(field_columns, shape).values()))

    def score(row: list[str]) -> tuple[int, bool]:
        names = {str(at): cell for at, cell in enumerate(row) if cell}
        required = _known_fields(names, shape).keys() & shape.required
        return len(required) + len(chosen.intersection(map(fold, names.values()))), bool(names)

    def find_header(rows: TextRows) -> Header:
        scores = [score(row) for row in rows[:MAX_HEADER_ROW]]
        at = scores.index(max(scores))
        if not scores[at][0]:
            # No name is known, so the header is told from the titles above it by its width.
            widths = [sum(map(bool, row)) for row in rows[:MAX_HEADER_ROW]]
            at = next(at for at, width in enumerate(widths) if 2 * width > max(widths) or not max(widths))
        return Header(at, at + 1)

    return find_table(grid, find_header)


def find_fields(table: Table, shape: RecordShape, field_columns: Sequence[str]) -> dict[str, str]:
    """Map each field to the key of its column: the one that was chosen for it, or else one with a known name."""
    chosen: dict[str, str] = {}
    for name, column in _chosen_columns(field_columns, shape).items():
        try:
            chosen[name] = table.key_of(column, "field_columns")
        except OptionNeeded as error:
            choices = listed(table.choices(table.names))
            raise NoData(f"`field_columns` names {quoted(column)}, which is not one of {choices}.") from error
    others = {key: name for key, name in table.names.items() if key not in chosen.values()}
    return _known_fields(others, shape) | chosen


def _chosen_columns(field_columns: Sequence[str], shape: RecordShape) -> dict[str, str]:
    """Split each `field=column`."""
    chosen: dict[str, str] = {}
    for choice in field_columns:
        name, _, column = choice.partition("=")
        if name not in shape.types or not column.strip():
            raise InvalidInput(
                f"`field_columns` takes a field, = and a column, not {quoted(choice)}. "
                f"The fields are {listed(shape.types)}."
            )
        if chosen.setdefault(name, column) != column:
            raise InvalidInput(f"`field_columns` gives {name!r} two columns. Keep one.")
    return chosen


def _known_fields(names: dict[str, str], shape: RecordShape) -> dict[str, str]:
    """Find the fields whose columns have known names. A field's own name outranks an alias."""
    keys = {fold(name).replace(" ", ""): key for key, name in reversed(names.items())}
    spellings = {name: [name.replace("_", ""), *ALIASES.get(name, "").split()] for name in shape.types}
    found = {name: next((keys[each] for each in spelt if each in keys), None) for name, spelt in spellings.items()}
    return {name: key for name, key in found.items() if key is not None}
