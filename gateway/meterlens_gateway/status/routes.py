"""Routes for the state of the whole installation."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from meterlens_gateway.state import UsesGateway
from meterlens_gateway.status import service as status
from meterlens_gateway.status.readiness import require_ready
from meterlens_shared.installation import INSTALLATION_HEADER
from meterlens_shared.schemas.common import Page, Text
from meterlens_shared.schemas.data.overview import CustomerCoverage, DataKind, DataSource, Overview
from meterlens_shared.settings import ServiceName
from meterlens_shared.web.access import ReadsRecords, UsesPlatform
from meterlens_shared.web.routing import Cursor, Limit, api_router

records = api_router("/v1", "Records")
health = api_router("", "Health")


@records.get("/overview")
def get_overview(_: ReadsRecords, gateway: UsesGateway) -> Overview:
    """Get what data has arrived, and how many customers each service can answer for. A large fleet's may be reused."""
    return gateway.overview.get()


@records.get("/overview/sources")
def list_data_sources(
    _: ReadsRecords,
    platform: UsesPlatform,
    kind: Annotated[DataKind, Query(description="The kind of data.")] = "readings",
    fresh: Annotated[bool | None, Query(description="If false, keeps those that have stopped reporting.")] = None,
    search: Annotated[Text | None, Query(description="Part of an id.")] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[DataSource]:
    """List the meters or sites that the overview counts, in order of id, with how far each one's data reaches."""
    return status.list_sources(platform, kind, fresh, search, cursor, limit)


@records.get("/overview/customers")
def list_customer_coverage(
    _: ReadsRecords,
    platform: UsesPlatform,
    service: Annotated[ServiceName, Query(description="The service that would answer.")],
    lacks: Annotated[
        Text | None, Query(description="A `reason` from the overview. Left out, those whom it can answer for.")
    ] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[CustomerCoverage]:
    """List the customers behind one of the overview's counts. In a large fleet, a page can be short or empty."""
    return status.list_coverage(platform, service, lacks, cursor, limit)


@health.get("/readyz")
async def get_readiness(platform: UsesPlatform, gateway: UsesGateway, response: Response) -> dict[str, str]:
    """Answer 200 once every part works, and otherwise a 503 that names those that do not. Probes use `/healthz`."""
    ready = await require_ready(platform, gateway.upstream)
    response.headers[INSTALLATION_HEADER] = ready.installation_id
    return dict.fromkeys(ready.parts, "ok")


router = APIRouter()
router.include_router(records)
router.include_router(health)
