"""Waveform windows, labelled recordings, and training the e-bike monitor."""

import base64
import math
import struct
from datetime import datetime
from typing import Annotated, Any, Literal

import pybase64
from pydantic import Base64Encoder, EncodedBytes, Field, StrictFloat, StringConstraints

from meterlens_shared.schemas.admin.models import TrainRequest
from meterlens_shared.schemas.common import AnyTime, Id, ModelRef, Problem, Schema, example
from meterlens_shared.schemas.ebike.alerts import AlertState

MAX_BATCH = 1000

Phase = Literal["L1", "L2", "L3"]
SampleRate = Annotated[float, Field(ge=1600, le=25_600)]
MainsHz = Annotated[float, Field(ge=50, le=60, multiple_of=10, description="Nominal: 50 or 60.")]
Scale = Annotated[float, Field(gt=0, le=1000)]
Samples = Annotated[list[StrictFloat], Field(fail_fast=True)]
Label = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", min_length=1, max_length=200)]


class _FastBase64(Base64Encoder):
    """Decoding with the standard library would take a fifth of all that a window costs."""

    @classmethod
    def decode(cls, data: bytes) -> bytes:
        try:
            return pybase64.b64decode(data, validate=True)
        except ValueError:
            return super().decode(data)  # which skips line breaks, or says what is wrong


def _example_waveform(*stretches: tuple[int, float]) -> dict[str, Any]:
    """Sample 230 V and a plain load's current. Each stretch is a number of cycles and their peak in amps."""
    wave = [math.sin(math.tau * sample / 32) for sample in range(32)]
    pairs = b"".join(
        cycles * b"".join(struct.pack("<2h", round(3250 * level), round(1000 * amps * level)) for level in wave)
        for cycles, amps in stretches
    )
    return {
        "sample_rate_hz": 1600,
        "mains_hz": 50,
        "volts_per_count": 0.1,
        "amps_per_count": 0.001,
        "pairs": base64.b64encode(pairs).decode(),
    }


_SWITCH_ON = _example_waveform((50, 1), (200, 2))
_WINDOW = {"start": "2026-01-15T19:00:00Z", **_example_waveform((10, 1))}
_ALERTS = [{"id": "alert_5d41402abc4b2a76b971", "state": "suspected", "phase": None}]
_MODEL = {"method": "forest", "version": 1}


class Waveform(Schema):
    """Voltage and current sampled together: as two lists, or as `pairs` with their scales."""

    model_config = example(**_SWITCH_ON)

    sample_rate_hz: SampleRate
    mains_hz: MainsHz
    voltage_v: Samples | None = None
    current_a: Samples | None = None
    pairs: Annotated[bytes, EncodedBytes(_FastBase64)] | None = None
    """Little-endian int16 pairs of voltage and current, in base64."""
    volts_per_count: Scale | None = None
    amps_per_count: Scale | None = None


class MeterWindow(Waveform):
    """From 0.2 s to 10 s of samples."""

    model_config = example(**_WINDOW)

    start: AnyTime
    """Of the first sample. A clock that has been reset, as to 1970, is replaced by the server's."""
    phase: Phase | None = None
    """For a three-phase meter. Each phase is watched on its own."""


class BatchWindow(MeterWindow):
    model_config = example(meter_id="m-17", **_WINDOW)

    meter_id: Id


class WindowBatch(Schema):
    model_config = example(items=[{"meter_id": "m-17", **_WINDOW}])

    items: list[BatchWindow] = Field(max_length=MAX_BATCH)


class BinaryWaveform(Schema):
    """What a binary body does not say about itself. A JSON body needs none of this."""

    sample_rate_hz: SampleRate | None = None
    mains_hz: MainsHz | None = None
    volts_per_count: Scale | None = None
    amps_per_count: Scale | None = None


class BinaryWindow(BinaryWaveform):
    start: AnyTime | None = None
    phase: Phase | None = None


class AlertStatus(Schema):
    id: str
    state: AlertState
    phase: str | None


class WindowReceipt(Schema):
    model_config = example(alerts=_ALERTS, model=_MODEL, history_s=1860.0, clock_offset_s=0.0)

    alerts: list[AlertStatus]
    """This meter's open alerts, and those that this window closed."""
    model: ModelRef
    history_s: float
    """How far back the windows go that this rests on, up to about an hour."""
    clock_offset_s: float
    """What was added to this window's time, because the meter's clock has gone back. Set the clock if it is not 0."""


class MeterFault(Schema):
    model_config = example(
        meter_id="m-17",
        kind="clock",
        detail="Its clock is 28,800 s behind. Its windows are examined, and dated by the server's clock.",
        clock_offset_s=28_800.0,
        seen_at="2026-05-04T19:20:01Z",
    )

    meter_id: str
    kind: Literal["clock", "unusable"]
    """A meter with a wrong `clock` is still watched. While all its windows are `unusable`, it is not."""
    detail: str
    """What was wrong with the latest such window."""
    clock_offset_s: float | None
    """What is added to its windows' times."""
    seen_at: datetime
    """When that window arrived, on the server's clock."""


class BatchOutcome(Schema):
    meter_id: str | None
    alerts: list[AlertStatus]
    """Its meter's open alerts after the whole batch, and those that the batch closed."""
    error: Problem | None
    """Why this window was refused. The others are not affected."""


class BatchReceipt(Schema):
    model_config = example(items=[{"meter_id": "m-17", "alerts": _ALERTS, "error": None}], refused=0, model=_MODEL)

    items: list[BatchOutcome]
    """One for each window, in order."""
    refused: int
    model: ModelRef


class RecordingOptions(BinaryWindow):
    """A meter's window will do as it is: its `start` and `phase` are not kept."""

    is_charger: bool
    device: Label | None = None
    """Names the appliance. Recordings of one device are all trained on, or all kept for validation."""
    format: Literal["window", "comtrade"] = "window"
    voltage_channel: Label | None = None
    """For COMTRADE with more than one channel in volts."""
    current_channel: Label | None = None


class Recording(Schema):
    model_config = example(
        id="recording_9a0364b9e99bb480dd25",
        is_charger=True,
        device="48 V lead-acid charger",
        duration_s=8.0,
        power_step_w=131.0,
        created_at="2026-05-01T09:00:00Z",
    )

    id: str
    is_charger: bool
    device: str | None
    duration_s: float
    power_step_w: float | None
    """The rise that was found in it. Null if none is of a charger's size."""
    created_at: datetime


class EbikeTrainRequest(TrainRequest):
    """Trains on the simulator, the labelled recordings and operators' verdicts."""

    model_config = example(method="forest", promote="if_better")

    method: Literal["forest", "ocsvm-vote"] = "forest"
    simulated_scenes: int | None = Field(None, ge=150, le=50_000)
    """By default 9,000 for `forest`, as the shipped model had, and 1,500 for `ocsvm-vote`."""
