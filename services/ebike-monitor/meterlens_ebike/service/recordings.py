"""A utility's labelled recordings, for training."""

import hashlib

from meterlens_ebike.ml.default.events import find_events
from meterlens_ebike.ml.features.events import MEASURE_AFTER_S
from meterlens_ebike.ml.features.signatures import MAX_CHARGER_W, MIN_CHARGER_W
from meterlens_ebike.ml.features.windows import MIN_WINDOW_S, Window, summarize_window
from meterlens_ebike.ml.training.examples import POWER_COLUMN, Example
from meterlens_ebike.repository import recordings as repository
from meterlens_shared.clock import now
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.windows import Recording

MIN_RECORDING_S = MIN_WINDOW_S + MEASURE_AFTER_S[0]
MAX_RECORDING_S = 60.0


def add_recording(platform: Platform, window: Window, is_charger: bool, device: str | None) -> Recording:
    """Check and store a recording. The same samples sent again keep their id and take the new label."""
    summary = summarize_window(window, MAX_RECORDING_S)
    if summary.duration_s < MIN_RECORDING_S:
        raise NotEnoughData(
            f"It lasts {summary.duration_s:.1f} s. Record from 1 s before the switch-on to 4 s after it."
        )
    rows = Example(is_charger, [summary]).training_rows(find_events)
    if is_charger and not len(rows):
        raise NotEnoughData(
            f"It shows no rise of {MIN_CHARGER_W:g} to {MAX_CHARGER_W:g} W. "
            "Record from 1 s before the charger is plugged in to at least 4 s after."
        )
    recording = Recording(
        id="recording_" + hashlib.sha256(window.volts.tobytes() + window.amps.tobytes()).hexdigest()[:20],
        is_charger=is_charger,
        device=device,
        duration_s=summary.duration_s,
        power_step_w=round(rows[0, POWER_COLUMN], 1) if len(rows) else None,
        created_at=now(),
    )
    with platform.records.write() as connection:
        repository.save_recording(connection, recording, summary)
    return recording


def list_recordings(platform: Platform, after: str, limit: int) -> list[Recording]:
    with platform.records.read() as connection:
        return repository.list_recordings(connection, after, limit)


def delete_recording(platform: Platform, recording_id: str) -> None:
    with platform.records.write() as connection:
        repository.delete_recording(connection, recording_id)


def recorded_examples(platform: Platform) -> list[Example]:
    """Read every recording as a training example. One that names no device is a device of its own."""
    with platform.records.read() as connection:
        return [
            Example(recording.is_charger, [window], device=recording.device or recording.id)
            for recording, window in repository.read_recordings(connection)
        ]
