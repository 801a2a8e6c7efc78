"""The routes of equipment."""

from typing import Annotated

from fastapi import Path, Query
from fastapi.responses import StreamingResponse

from meterlens_nilm.equipment import service
from meterlens_nilm.equipment.tasks import TRAIN
from meterlens_nilm.repository import Owner
from meterlens_shared.jobs.training import submit_training
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.audience import Audience
from meterlens_shared.schemas.common import Id
from meterlens_shared.schemas.nilm.equipment import (
    EbikeShortlist,
    Equipment,
    EquipmentTrainRequest,
    HomeEquipment,
    ShortlistQuery,
)
from meterlens_shared.web.access import ReadsAppliances, UsesPlatform, WritesModels
from meterlens_shared.web.audience import AsksAudience, audience_reply
from meterlens_shared.web.routing import ALSO_CSV, api_router

router = api_router("/v1/nilm", "Equipment")

OfEquipment = Annotated[HomeEquipment, Path(description="The kind of equipment.")]


@router.get("/meters/{meter_id}/equipment")
def get_meter_equipment(_: ReadsAppliances, platform: UsesPlatform, meter_id: Id) -> Equipment:
    """Get the equipment that a meter's readings show, since it last changed hands."""
    return service.get_equipment(platform, Owner("meter", meter_id))


@router.get("/customers/{customer_id}/equipment")
def get_customer_equipment(_: ReadsAppliances, platform: UsesPlatform, customer_id: Id) -> Equipment:
    """Get the equipment that the readings of a customer's present meters show."""
    return service.get_equipment(platform, Owner("customer", customer_id))


@router.get("/equipment/{name}/audience", response_model=Audience, responses=ALSO_CSV)
def get_equipment_audience(
    caller: ReadsAppliances, platform: UsesPlatform, name: OfEquipment, query: AsksAudience
) -> Audience | StreamingResponse:
    """List the households most likely to have some equipment, by the last fleet run and the utility's records."""
    return audience_reply(platform, service.get_audience_source(platform, name, query, caller), query)


@router.get("/equipment/ebike/shortlist")
def get_ebike_shortlist(
    _: ReadsAppliances, platform: UsesPlatform, query: Annotated[ShortlistQuery, Query()]
) -> EbikeShortlist:
    """List the homes that may charge an e-bike regularly. It is a screening, trained on simulated charges."""
    return service.get_ebike_shortlist(platform, query)


@router.post("/equipment/train", status_code=202)
def train_equipment(caller: WritesModels, platform: UsesPlatform, request: EquipmentTrainRequest | None = None) -> Job:
    """Fit the equipment classifiers to the utility's own records, as a new version of the nilm model."""
    return submit_training(platform, caller, "nilm", request or EquipmentTrainRequest(), TRAIN)
