"""Routes for tariffs."""

from typing import Annotated

from fastapi import Path

from meterlens_nilm.tariffs import repository, service
from meterlens_shared.schemas.common import Id, Page
from meterlens_shared.schemas.nilm.tariffs import (
    LocalDate,
    Tariff,
    TariffAssignment,
    TariffChoice,
    TariffComparison,
    TariffCustomers,
    TariffTerms,
)
from meterlens_shared.settings import MIB
from meterlens_shared.web.access import ReadsAppliances, ReadsRecords, UsesPlatform, WritesRecords
from meterlens_shared.web.routing import Cursor, Limit, api_router, page_by_id, text_cursor

router = api_router("/v1/nilm", "Tariffs")

Since = Annotated[LocalDate, Path(description="The local date on which the tariff begins, as YYYY-MM-DD.")]


@router.get("/tariffs")
def list_tariffs(_: ReadsRecords, platform: UsesPlatform, cursor: Cursor = None, limit: Limit = 100) -> Page[Tariff]:
    """List the tariffs in order of id."""
    return page_by_id(repository.list_tariffs(platform, text_cursor(cursor), limit + 1), limit)


@router.get("/tariffs/{tariff_id}")
def get_tariff(_: ReadsRecords, platform: UsesPlatform, tariff_id: Id) -> Tariff:
    """Get a tariff."""
    return repository.read_tariff(platform, tariff_id)


@router.put("/tariffs/{tariff_id}")
def put_tariff(_: WritesRecords, platform: UsesPlatform, tariff_id: Id, terms: TariffTerms) -> Tariff:
    """Create a tariff, or correct its terms for all time. For new prices from a date, make a new tariff."""
    repository.write_tariff(platform, tariff_id, terms)
    return Tariff(id=tariff_id, **dict(terms))


@router.delete("/tariffs/{tariff_id}", status_code=204)
def delete_tariff(_: WritesRecords, platform: UsesPlatform, tariff_id: Id) -> None:
    """Delete a tariff that no customer has or had."""
    repository.delete_tariff(platform, tariff_id)


@router.post("/tariffs/{tariff_id}/customers", status_code=204, max_body_size=4 * MIB)
def assign_tariff(_: WritesRecords, platform: UsesPlatform, tariff_id: Id, body: TariffCustomers) -> None:
    """Put up to 10,000 customers on a tariff from a date."""
    repository.write_assignments(platform, tariff_id, body.customer_ids, body.since)


@router.get("/customers/{customer_id}/tariffs")
def list_customer_tariffs(_: ReadsRecords, platform: UsesPlatform, customer_id: Id) -> Page[TariffAssignment]:
    """List a customer's tariffs, the earliest first, in one page."""
    schedule = repository.read_schedule(platform, customer_id)
    return Page(items=[TariffAssignment(since=since, tariff_id=tariff.id) for since, tariff in schedule])


@router.put("/customers/{customer_id}/tariffs/{since}")
def put_customer_tariff(
    _: WritesRecords, platform: UsesPlatform, customer_id: Id, since: Since, choice: TariffChoice
) -> TariffAssignment:
    """Put a customer on a tariff from a date, until their next one."""
    repository.write_assignments(platform, choice.tariff_id, [customer_id], since)
    return TariffAssignment(since=since, tariff_id=choice.tariff_id)


@router.delete("/customers/{customer_id}/tariffs/{since}", status_code=204)
def delete_customer_tariff(_: WritesRecords, platform: UsesPlatform, customer_id: Id, since: Since) -> None:
    """Take back the change of tariff on this date, so that the one before it goes on."""
    repository.delete_assignment(platform, customer_id, since)


@router.get("/customers/{customer_id}/tariff-comparison")
def compare_tariffs(_: ReadsAppliances, platform: UsesPlatform, customer_id: Id) -> TariffComparison:
    """Get what the customer's last year would have cost on each tariff."""
    return service.compare_tariffs(platform, customer_id)
