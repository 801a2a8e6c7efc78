"""Delivers each contact's messages in order. A gateway does it, so that people also hear when no worker runs."""

import asyncio
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import orjson

from meterlens_gateway.sources.alarms import repository
from meterlens_gateway.sources.alarms.repository import ContactRow
from meterlens_gateway.sources.alarms.rules import ENDED
from meterlens_gateway.sources.sealing import CredentialsLocked, unseal
from meterlens_shared.clock import now
from meterlens_shared.outbound.apprise_client import Notice, plain_text
from meterlens_shared.outbound.client import Message, WebhookClient
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.webhooks import DeliveryAttempt
from meterlens_shared.settings import Settings

LEASE = timedelta(seconds=60)
FIRST_RETRY_S = 15
MAX_RETRY_S = 900
GIVE_UP_AFTER = timedelta(days=3)
TEST = "webhook.test"
_TITLES = {
    "missing": "File missing",
    "refused": "File refused",
    "incomplete": "File not complete",
    "unreachable": "Cannot fetch",
}


def send_messages(platform: Platform) -> None:
    """Send one message to each contact that is due one. If a gateway dies meanwhile, its lease runs out."""
    with platform.records.read() as connection:
        if not repository.has_due_messages(connection):
            return
    with platform.records.write() as connection:
        contacts = repository.lease_contacts(connection, now() + LEASE)
        due = [(each, first) for each in contacts if (first := repository.first_message(connection, each.name))]

    async def send_all() -> list[DeliveryAttempt]:
        return await asyncio.gather(*(send(platform.settings, to, row.message_id, row.event) for to, row in due))

    attempts = asyncio.run(send_all())
    with platform.records.write() as connection:
        for (contact, message), attempt in zip(due, attempts, strict=True):
            failures = 0 if attempt.succeeded else contact.failures + 1
            again_at = now() + timedelta(seconds=failures and min(FIRST_RETRY_S * 2 ** (failures - 1), MAX_RETRY_S))
            state = {"failures": failures, "error": attempt.error, "next_attempt_at": again_at}
            repository.update_contact(connection, contact.name, **state)
            if attempt.succeeded:
                repository.delete_message(connection, message.id)
            else:
                repository.delete_old_messages(connection, contact.name, now() - GIVE_UP_AFTER)


async def send(settings: Settings, contact: ContactRow, message_id: str, event: Mapping[str, Any]) -> DeliveryAttempt:
    try:
        credentials = unseal(contact.credentials, settings)
    except CredentialsLocked as error:
        return DeliveryAttempt(time=now(), succeeded=False, status_code=None, error=str(error), duration_ms=0)
    message: Message | Notice
    if contact.kind == "webhook":
        message = Message(message_id, credentials["url"], (credentials["secret"],), orjson.dumps(event))
    else:
        message = Notice(credentials["url"], *_in_words(event))
    async with WebhookClient(settings) as client:
        attempt, _ = await client.send(message)
    return attempt


def _in_words(event: Mapping[str, Any]) -> tuple[str, str]:
    if event["type"] == TEST:
        return "Test from Meterlens", "Alarms about sources of data will arrive here. This is not one."
    alarm = event["data"]
    title = f"{_TITLES[alarm['kind']]}: {plain_text(alarm['source'])}"
    body = plain_text(alarm["detail"] + (f" Import {alarm['import_id']} has the reason." if alarm["import_id"] else ""))
    return (f"Resolved. {title}", f"This alarm has ended: {body}") if event["type"] == ENDED else (title, body)
