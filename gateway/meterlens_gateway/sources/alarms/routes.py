"""Routes for sources' alarms, and for the contacts who are told of them."""

from typing import Annotated

from fastapi import Path

from meterlens_gateway.sources.alarms import service
from meterlens_shared.schemas.common import Id, Page
from meterlens_shared.schemas.data.sources import SourceAlarm, SourceContact, SourceContactRequest
from meterlens_shared.schemas.ebike.webhooks import DeliveryAttempt
from meterlens_shared.web.access import ReadsRecords, UsesPlatform, WritesSources
from meterlens_shared.web.routing import Cursor, Limit, api_router

AlarmId = Annotated[int, Path(ge=1, lt=2**63, description="The alarm's `id`.")]
Name = Annotated[Id, Path(description="The contact's name, as its maker chose it.")]

router = api_router("/v1", "Sources")


@router.get("/source-alarms")
def list_source_alarms(
    _: ReadsRecords, platform: UsesPlatform, cursor: Cursor = None, limit: Limit = 100
) -> Page[SourceAlarm]:
    """List the open alarms of every source, newest first."""
    return service.list_alarms(platform, cursor, limit)


@router.delete("/source-alarms/{alarm_id}", status_code=204)
def dismiss_source_alarm(_: WritesSources, platform: UsesPlatform, alarm_id: AlarmId) -> None:
    """End an alarm that will not end by itself, such as that of a night whose file will never come."""
    service.dismiss_alarm(platform, alarm_id)


@router.get("/source-contacts")
def list_source_contacts(_: WritesSources, platform: UsesPlatform) -> Page[SourceContact]:
    """List who is told when an alarm is raised, and when it ends."""
    return service.list_contacts(platform)


@router.put("/source-contacts/{contact}")
def put_source_contact(
    _: WritesSources, platform: UsesPlatform, contact: Name, request: SourceContactRequest
) -> SourceContact:
    """Tell a webhook, or an e-mail, SMS or chat destination, of every source's alarms from now on."""
    return service.put_contact(platform, contact, request)


@router.delete("/source-contacts/{contact}", status_code=204)
def delete_source_contact(_: WritesSources, platform: UsesPlatform, contact: Name) -> None:
    """Delete a contact, and the messages that it has yet to get."""
    service.delete_contact(platform, contact)


@router.post("/source-contacts/{contact}/test")
async def try_source_contact(_: WritesSources, platform: UsesPlatform, contact: Name) -> DeliveryAttempt:
    """Send a test message now, and say how it went."""
    return await service.send_test(platform, contact)
