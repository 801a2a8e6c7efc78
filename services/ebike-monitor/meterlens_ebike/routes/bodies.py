"""Parses windows out of request bodies, which are samples, binary or JSON, or signatures.

FastAPI would parse JSON with the standard library, on the event loop and before any limit on its values. Pydantic
parses samples several times as fast, here in the route's thread (`benchmarks/alerts/window_cost.py`).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import Depends, Request
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from meterlens_ebike.ml.comtrade_files import read_comtrade
from meterlens_ebike.ml.features.messages import CONTENT_TYPE, decode_message, message_length
from meterlens_ebike.ml.features.windows import Window, decode_pairs
from meterlens_ebike.service.received import InvalidWindow, ReceivedWindow
from meterlens_shared.errors import InvalidInput, TooLarge
from meterlens_shared.schemas.common import Id
from meterlens_shared.schemas.ebike.windows import (
    MAX_BATCH,
    BatchWindow,
    BinaryWaveform,
    BinaryWindow,
    MeterWindow,
    RecordingOptions,
    Waveform,
)
from meterlens_shared.web.problems import describe_faults
from meterlens_shared.web.routing import BINARY

JsonWaveform = TypeVar("JsonWaveform", bound=Waveform)

MAX_BATCH_VALUES = 4_000_000
PAIRS = "application/octet-stream"
SIGNATURES = CONTENT_TYPE
_METER_ID = TypeAdapter(Id)


@dataclass(frozen=True)
class Body:
    data: bytes
    content_type: str

    @property
    def is_json(self) -> bool:
        return self.content_type.startswith("application/json")

    @property
    def is_signatures(self) -> bool:
        return self.content_type.startswith(SIGNATURES)


async def _read_body(request: Request) -> Body:
    return Body(await request.body(), request.headers.get("content-type", "").lower())


RawBody = Annotated[Body, Depends(_read_body)]


class _RecordedWaveform(Waveform):
    """A window as a meter sent it will do as a recording."""

    start: str | None = None
    phase: str | None = None


def describe_body(schema: dict[str, Any], binary_types: Sequence[str] = (PAIRS,)) -> dict[str, Any]:
    """Make the `openapi_extra` of a route that takes a `RawBody`."""
    content = {"application/json": {"schema": schema}} | dict.fromkeys(binary_types, BINARY)
    return {"requestBody": {"required": True, "content": content}}


def parse_window(meter_id: str, body: Body, query: BinaryWindow) -> ReceivedWindow | InvalidWindow:
    try:
        return _parse_window(meter_id, body, query)
    except (InvalidInput, TooLarge) as error:
        return InvalidWindow(meter_id, error)


def _parse_window(meter_id: str, body: Body, query: BinaryWindow) -> ReceivedWindow:
    if body.is_signatures:
        phase, window = decode_message(body.data)
        return ReceivedWindow(meter_id, phase or query.phase, window)
    if body.is_json:
        sent = _validate_json(MeterWindow, body.data)
        return ReceivedWindow(meter_id, sent.phase or query.phase, _from_json(sent, sent.start.timestamp()))
    if query.start is None:
        raise _missing_options(["start"])
    return ReceivedWindow(meter_id, query.phase, _from_binary(body.data, query, query.start.timestamp()))


def parse_message(meter_id: str, payload: bytes) -> list[ReceivedWindow | InvalidWindow]:
    """Parse a payload that comes without a content type: a JSON window, or a message of signatures."""
    content_type = "application/json" if payload.lstrip().startswith(b"{") else SIGNATURES
    return [parse_window(meter_id, Body(payload, content_type), BinaryWindow())]


def parse_recording(body: Body, options: RecordingOptions) -> Window:
    if options.format == "comtrade":
        return read_comtrade(body.data, options.voltage_channel, options.current_channel)
    if body.is_json:
        return _from_json(_validate_json(_RecordedWaveform, body.data), start_s=0)
    return _from_binary(body.data, options, start_s=0)


def parse_batch(body: Body) -> Iterator[ReceivedWindow | InvalidWindow]:
    """Check a batch as a whole, and then parse its items one by one, so that a bad one holds up no other."""
    if body.is_signatures:
        return map(_parse_signatures, _split_signatures(body.data))
    if np.count_nonzero(np.frombuffer(body.data, np.uint8) == ord(",")) > MAX_BATCH_VALUES:
        raise TooLarge(f"The batch has over {MAX_BATCH_VALUES:,} values. Split it, or send the samples as `pairs`.")
    try:
        batch = from_json(body.data)
    except ValueError as error:
        raise InvalidInput(f"The body is not JSON: {error}.") from error
    if not isinstance(batch, dict) or batch.keys() != {"items"} or not isinstance(batch["items"], list):
        raise InvalidInput("The body must be an object with a list of windows as `items`, and nothing else.")
    if len(batch["items"]) > MAX_BATCH:
        raise TooLarge(f"There are {len(batch['items'])} windows. Send at most {MAX_BATCH} in a call.")
    return map(_parse_item, batch["items"])


def _split_signatures(data: bytes) -> list[tuple[bytes, bytes]]:
    """Cut a binary batch into meter ids and messages. Each id follows a byte that gives its length."""
    items: list[tuple[bytes, bytes]] = []
    view = memoryview(data)
    start = 0
    while start < len(data):
        if len(items) == MAX_BATCH:
            raise TooLarge(f"There are over {MAX_BATCH} messages. Send at most {MAX_BATCH} in a call.")
        middle = start + 1 + data[start]
        try:
            end = middle + message_length(view[middle:])
        except InvalidInput as error:
            raise InvalidInput(f"Item {len(items) + 1} of the batch, at byte {start}: {error}") from error
        items.append((data[start + 1 : middle], data[middle:end]))
        start = end
    return items


def _parse_signatures(item: tuple[bytes, bytes]) -> ReceivedWindow | InvalidWindow:
    meter_id = item[0].decode(errors="replace")
    try:
        return ReceivedWindow(_METER_ID.validate_python(meter_id), *decode_message(item[1]))
    except ValidationError as error:
        return InvalidWindow(meter_id, InvalidInput(f"This is no meter id: {error.errors()[0]['msg']}."))
    except (InvalidInput, TooLarge) as error:
        return InvalidWindow(meter_id, error)


def _parse_item(item: Any) -> ReceivedWindow | InvalidWindow:
    try:
        sent = BatchWindow.model_validate(item)
        return ReceivedWindow(sent.meter_id, sent.phase, _from_json(sent, sent.start.timestamp()))
    except ValidationError as error:
        refusal = _as_invalid_input(error)
    except InvalidInput as error:
        refusal = error
    meter_id = item.get("meter_id") if isinstance(item, dict) else None
    return InvalidWindow(meter_id if isinstance(meter_id, str) else None, refusal)


def _from_json(sent: Waveform, start_s: float) -> Window:
    has_lists = sent.voltage_v is not None or sent.current_a is not None
    if sent.pairs is not None and sent.volts_per_count and sent.amps_per_count and not has_lists:
        volts, amps = decode_pairs(sent.pairs, sent.volts_per_count, sent.amps_per_count)
    elif sent.voltage_v is not None and sent.current_a is not None and sent.pairs is None:
        volts = np.array(sent.voltage_v, float)
        amps = np.array(sent.current_a, float)
    else:
        raise InvalidInput(
            "Give either `voltage_v` and `current_a`, or `pairs`, `volts_per_count` and `amps_per_count`."
        )
    return Window(start_s, sent.sample_rate_hz, sent.mains_hz, volts, amps)


def _from_binary(data: bytes, query: BinaryWaveform, start_s: float) -> Window:
    if not (query.sample_rate_hz and query.mains_hz and query.volts_per_count and query.amps_per_count):
        raise _missing_options([name for name in BinaryWaveform.model_fields if getattr(query, name) is None])
    volts, amps = decode_pairs(data, query.volts_per_count, query.amps_per_count)
    return Window(start_s, query.sample_rate_hz, query.mains_hz, volts, amps)


def _missing_options(names: list[str]) -> InvalidInput:
    return InvalidInput(
        f"A binary body needs {', '.join(f'`{name}`' for name in names)} in the query. "
        "Send JSON with `Content-Type: application/json`."
    )


def _validate_json(schema: type[JsonWaveform], data: bytes) -> JsonWaveform:
    try:
        return schema.model_validate_json(data)
    except ValidationError as error:
        raise _as_invalid_input(error) from error


def _as_invalid_input(error: ValidationError) -> InvalidInput:
    return InvalidInput(describe_faults(error.errors(include_input=False)))
