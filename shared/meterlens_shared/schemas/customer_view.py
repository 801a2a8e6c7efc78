"""The five services' summaries, put together."""

from typing import Any

from meterlens_shared.schemas.common import Schema
from meterlens_shared.schemas.records import Customer
from meterlens_shared.schemas.view import Section


class CustomerView(Schema):
    customer: Customer
    synthetic: bool
    """Whether this installation is the demo, whose customers are all made up."""
    traits: Section[dict[str, Any]]
    offers: Section[dict[str, Any]]
    ebike: Section[dict[str, Any]]
    appliances: Section[dict[str, Any]]
    forecast: Section[dict[str, Any]]


class CustomerViews(Schema):
    items: list[CustomerView]
    not_found: list[str]
    """The ids that name no customer."""
