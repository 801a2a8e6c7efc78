"""Use cases for sources' alarms and their contacts."""

from anyio import to_thread
from yarl import URL

from meterlens_gateway.sources.alarms import repository, sender
from meterlens_gateway.sources.alarms.repository import ContactRow
from meterlens_gateway.sources.sealing import seal, unseal_if_possible
from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict
from meterlens_shared.outbound.address_check import check_url
from meterlens_shared.outbound.apprise_urls import check_apprise_url, scheme_of
from meterlens_shared.outbound.client import new_secret
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import Page
from meterlens_shared.schemas.data.sources import SourceAlarm, SourceContact, SourceContactRequest
from meterlens_shared.schemas.ebike.webhooks import DeliveryAttempt
from meterlens_shared.store.records.alert_events import new_message_id
from meterlens_shared.web.routing import number_cursor, page_by_id

MAX_CONTACTS = 20


def list_alarms(platform: Platform, cursor: str | None, limit: int) -> Page[SourceAlarm]:
    with platform.records.read() as connection:
        return page_by_id(repository.list_alarms(connection, None, number_cursor(cursor), limit + 1), limit)


def dismiss_alarm(platform: Platform, alarm_id: int) -> None:
    with platform.records.write() as connection:
        alarm = repository.get_alarm(connection, alarm_id)
        repository.delete_alarms(connection, alarm.source, alarm.kind, alarm.name_digest)


def list_contacts(platform: Platform) -> Page[SourceContact]:
    with platform.records.read() as connection:
        return Page(items=[_as_contact(row) for row in repository.list_contacts(connection)])


def put_contact(platform: Platform, name: str, request: SourceContactRequest) -> SourceContact:
    """Create or change a contact. The same request again changes nothing, so a webhook keeps its secret."""
    kind = "apprise" if request.apprise_url else "webhook"
    url = request.apprise_url.get_secret_value() if request.apprise_url else str(request.url)
    check = check_apprise_url if request.apprise_url else check_url
    check(url, platform.settings.webhook_allowed_networks)
    with platform.records.write() as connection:
        old = repository.find_contact(connection, name)
        if old and unseal_if_possible(old.credentials, platform.settings).get("url") == url:
            return _as_contact(old)
        if not old and len(repository.list_contacts(connection)) >= MAX_CONTACTS:
            raise Conflict(f"There are {MAX_CONTACTS} contacts already, which is the most. Delete one first.")
        secret = new_secret() if kind == "webhook" else None
        repository.put_contact(
            connection,
            name=name,
            kind=kind,
            destination=str(URL(url).origin()) if kind == "webhook" else f"{scheme_of(url)}://",
            credentials=seal({"url": url, "secret": secret}, platform.settings),
            next_attempt_at=now(),
            failures=0,
            error=None,
        )
        row = repository.get_contact(connection, name)
    return _as_contact(row).model_copy(update={"secret": secret})


def delete_contact(platform: Platform, name: str) -> None:
    with platform.records.write() as connection:
        repository.get_contact(connection, name)
        repository.delete_contact(connection, name)


async def send_test(platform: Platform, name: str) -> DeliveryAttempt:
    def read_contact() -> ContactRow:
        with platform.records.read() as connection:
            return repository.get_contact(connection, name)

    event = {"type": sender.TEST, "timestamp": now(), "data": {"contact": name}}
    return await sender.send(platform.settings, await to_thread.run_sync(read_contact), new_message_id(), event)


def _as_contact(row: ContactRow) -> SourceContact:
    return SourceContact(**{name: getattr(row, name) for name in SourceContact.model_fields if name != "secret"})
