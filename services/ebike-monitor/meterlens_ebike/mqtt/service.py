"""Takes a run of MQTT messages through the detector."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from meterlens_ebike.routes.bodies import parse_message
from meterlens_ebike.service.received import InvalidWindow, ReceivedWindow
from meterlens_ebike.service.windows import take_batch
from meterlens_shared.errors import InvalidInput, TooLarge
from meterlens_shared.failures import as_problem, status_of
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import Id, Problem
from meterlens_shared.settings import MIB

MAX_PAYLOAD_BYTES = 2 * MIB  # ten seconds at 25.6 kHz, as `pairs`
_METER_ID = TypeAdapter(Id)


class MeterMessage(NamedTuple):
    meter_id: str
    payload: bytes


class Refusal(NamedTuple):
    meter_id: str
    problem: Problem


def take_messages(platform: Platform, messages: Sequence[MeterMessage]) -> list[Refusal]:
    """Store what these messages show, and list those that never can be. An outage raises, so that they come again.

    A message that meets a bug is refused alone: if it came again and again, it would hold up every other meter's.
    """
    try:
        items = [(message.meter_id, item) for message in messages for item in _parse(message)]
        outcomes = take_batch(platform, [item for _, item in items]).items
    except Exception as error:
        if status_of(error) != HTTPStatus.INTERNAL_SERVER_ERROR:
            raise
        if len(messages) == 1:
            return [Refusal(messages[0].meter_id, as_problem(error))]
        return [refusal for message in messages for refusal in take_messages(platform, [message])]
    return [Refusal(id_, outcome.error) for (id_, _), outcome in zip(items, outcomes, strict=True) if outcome.error]


def _parse(message: MeterMessage) -> Sequence[ReceivedWindow | InvalidWindow]:
    try:
        _METER_ID.validate_python(message.meter_id)
    except ValidationError:
        return [InvalidWindow(None, InvalidInput("The topic holds no valid meter id."))]
    if len(message.payload) > MAX_PAYLOAD_BYTES:
        error = TooLarge(f"The message is over {MAX_PAYLOAD_BYTES // MIB} MiB. Send `pairs`, or signatures.")
        return [InvalidWindow(message.meter_id, error)]
    return parse_message(message.meter_id, message.payload)
