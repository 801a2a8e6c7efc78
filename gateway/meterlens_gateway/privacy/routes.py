"""Routes that export and erase what is held about a customer or a meter."""

from typing import Annotated

from fastapi.responses import StreamingResponse

from meterlens_gateway.privacy import service
from meterlens_gateway.privacy.export_json import json_pieces
from meterlens_gateway.state import UsesGateway
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.common import Id
from meterlens_shared.schemas.data.records import CustomerExport
from meterlens_shared.web.access import UsesPlatform, WritesRecords, needs
from meterlens_shared.web.routing import api_router

ReadsEverything = Annotated[
    Caller, needs("records:read", "traits:read", "offers:read", "appliances:read", "forecasts:read", "alerts:read")
]

router = api_router("/v1", "Records")


@router.get("/customers/{customer_id}/export", response_model=CustomerExport)
def export_customer(_: ReadsEverything, platform: UsesPlatform, customer_id: Id) -> StreamingResponse:
    """Export everything stored about a customer, from their own time at each meter. It needs every read scope."""
    export = service.export_customer(platform, customer_id)
    return StreamingResponse(json_pieces(export), media_type="application/json")


@router.delete("/customers/{customer_id}", status_code=204)
def delete_customer(_: WritesRecords, platform: UsesPlatform, customer_id: Id) -> None:
    """Erase a customer, with the readings and alerts of their time at each meter. The meters stay."""
    service.erase_customer(platform, customer_id)


@router.delete("/meters/{meter_id}", status_code=204)
def delete_meter(_: WritesRecords, platform: UsesPlatform, gateway: UsesGateway, meter_id: Id) -> None:
    """Delete a meter with its data and its keys. The reply comes once they are gone."""
    service.erase_meter(platform, meter_id)
    gateway.authenticator.clear_cache()
