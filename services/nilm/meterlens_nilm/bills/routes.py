"""The bill's route."""

from typing import Annotated

from fastapi import Query

from meterlens_nilm.bills import service
from meterlens_nilm.bills.periods import BillQuery
from meterlens_shared.clock import to_seconds
from meterlens_shared.schemas.common import Id, Time
from meterlens_shared.schemas.nilm.bills import Bill
from meterlens_shared.web.access import ReadsAppliances, UsesPlatform
from meterlens_shared.web.routing import api_router

router = api_router("/v1/nilm", "Bills")


@router.get("/customers/{customer_id}/bill")
def get_bill(
    _: ReadsAppliances,
    platform: UsesPlatform,
    customer_id: Id,
    since: Annotated[Time | None, Query(alias="from", description="Included. By default, 30 days before `to`.")] = None,
    to: Annotated[Time | None, Query(description="Excluded. By default, the readings' last local midnight.")] = None,
    previous_from: Annotated[
        Time | None, Query(description="Where the period before began, if it was longer or shorter than this one.")
    ] = None,
) -> Bill:
    """Get what a customer's meters read in a period, its cost, and why it differs from before and from last year."""
    query = BillQuery(*(to_seconds(time) if time else None for time in (since, to, previous_from)))
    return service.get_bill(platform, customer_id, query)
