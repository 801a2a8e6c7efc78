"""Routes for labelled recordings and training."""

from typing import Annotated

from fastapi import Query

from meterlens_ebike.routes.bodies import RawBody, describe_body, parse_recording
from meterlens_ebike.service import recordings
from meterlens_shared.jobs.training import submit_training
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.common import Id, Page
from meterlens_shared.schemas.ebike.windows import EbikeTrainRequest, Recording, RecordingOptions, Waveform
from meterlens_shared.settings import MIB
from meterlens_shared.web.access import ReadsModels, UsesPlatform, WritesModels
from meterlens_shared.web.routing import Cursor, Limit, api_router, paged, text_cursor

router = api_router("/v1/ebike-monitor", "E-bike monitor")

MAX_RECORDING_BYTES = 64 * MIB


@router.post(
    "/recordings",
    status_code=201,
    openapi_extra=describe_body(Waveform.model_json_schema()),
    max_body_size=MAX_RECORDING_BYTES,
)
def add_recording(
    _: WritesModels, platform: UsesPlatform, options: Annotated[RecordingOptions, Query()], body: RawBody
) -> Recording:
    """Keep one labelled switch-on of up to 60 s for training.

    The body is a window or, with `format=comtrade`, a .cff file or a zip of a .cfg and its .dat.
    """
    return recordings.add_recording(platform, parse_recording(body, options), options.is_charger, options.device)


@router.get("/recordings")
def list_recordings(
    _: ReadsModels, platform: UsesPlatform, cursor: Cursor = None, limit: Limit = 100
) -> Page[Recording]:
    """List the labelled recordings that training will use."""
    found = recordings.list_recordings(platform, text_cursor(cursor), limit + 1)
    items, next_cursor = paged(found, limit, lambda recording: recording.id)
    return Page(items=items, next_cursor=next_cursor)


@router.delete("/recordings/{recording_id}", status_code=204)
def delete_recording(_: WritesModels, platform: UsesPlatform, recording_id: Id) -> None:
    """Delete a recording. Models that were trained on it stay as they are."""
    recordings.delete_recording(platform, recording_id)


@router.post("/train", status_code=202)
def train_ebike_monitor(caller: WritesModels, platform: UsesPlatform, request: EbikeTrainRequest | None = None) -> Job:
    """Train on the simulator, the labelled recordings and operators' verdicts."""
    return submit_training(platform, caller, "ebike-monitor", request or EbikeTrainRequest())
