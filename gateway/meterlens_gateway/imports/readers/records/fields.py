"""The fields of each kind of record, and the column names that stand for them."""

from dataclasses import dataclass, field
from typing import Literal

from meterlens_gateway.imports.readers.words import fold
from meterlens_shared.schemas.data.imports import RecordKind

CellType = Literal["id", "text", "number", "yes/no", "time"]


@dataclass(frozen=True)
class RecordShape:
    required: dict[str, CellType]
    optional: dict[str, CellType] = field(default_factory=dict)
    key: tuple[str, ...] = ("customer_id",)
    others: Literal["attribute", "answer", "ignored"] = "ignored"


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


def find_fields(names: dict[str, str], shape: RecordShape) -> dict[str, str]:
    """Map each field to the key of its column. A field's own name outranks an alias."""
    keys = {fold(name).replace(" ", ""): key for key, name in reversed(names.items())}
    spellings = {
        name: [name.replace("_", ""), *ALIASES.get(name, "").split()] for name in shape.required | shape.optional
    }
    found = {name: next((keys[each] for each in spelt if each in keys), None) for name, spelt in spellings.items()}
    return {name: key for name, key in found.items() if key is not None}
