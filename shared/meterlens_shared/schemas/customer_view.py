"""The bill and the five services' summaries, put together."""

from meterlens_shared.schemas.common import Schema, example, example_of
from meterlens_shared.schemas.data.records import Customer
from meterlens_shared.schemas.ebike.alerts import AlertsSummary
from meterlens_shared.schemas.forecast.forecasts import ForecastSummary
from meterlens_shared.schemas.nilm.appliances import AppliancesSummary
from meterlens_shared.schemas.nilm.bills import Bill
from meterlens_shared.schemas.recommender.offers import OffersSummary
from meterlens_shared.schemas.traits import TraitsSummary
from meterlens_shared.schemas.view import Section

_OK = {"status": "ok", "detail": None, "stale": False}


class CustomerView(Schema):
    model_config = example(
        customer=example_of(Customer),
        synthetic=False,
        bill=_OK | {"data": example_of(Bill)},
        traits=_OK | {"data": example_of(TraitsSummary)},
        offers=_OK | {"data": example_of(OffersSummary)},
        ebike={"status": "no_data", "detail": "The meter sends no waveform windows.", "stale": False, "data": None},
        appliances=_OK | {"data": example_of(AppliancesSummary)},
        forecast=_OK | {"data": example_of(ForecastSummary)},
    )

    customer: Customer
    synthetic: bool
    """Whether this installation is the demo, whose customers are all made up."""
    bill: Section[Bill]
    """The last 30 whole days of readings, of which `forecast` and `appliances` (by category) speak too."""
    traits: Section[TraitsSummary]
    offers: Section[OffersSummary]
    ebike: Section[AlertsSummary]
    appliances: Section[AppliancesSummary]
    forecast: Section[ForecastSummary]


class CustomerViews(Schema):
    items: list[CustomerView]
    not_found: list[str]
    """The ids that name no customer."""
