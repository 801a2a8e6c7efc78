"""The API's common calls, with frames in and out."""

import io
import os
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from meterlens import frames, results, sources
from meterlens.connection import Connection, without_none
from meterlens.errors import InvalidInput
from meterlens.frames import Frame, Library
from meterlens.results import Result
from meterlens_shared.schemas.data.imports import RecordKind, SeriesKind
from meterlens_shared.schemas.forecast.forecasts import ForecastStep
from meterlens_shared.schemas.nilm.appliances import NilmMethod
from meterlens_shared.series.local_time import Step
from meterlens_shared.settings import ServiceName

Time = datetime | str | None  # with an offset


def _subject(**ids: str | tuple[str, str] | None) -> str:
    """Make the part of a path that names the one subject given, such as `meters/m-17`."""
    if len(given := without_none(**ids)) != 1:
        raise InvalidInput(f"Give exactly one of {', '.join(f'`{name}`' for name in ids)}.")
    name, id_ = given.popitem()
    parts = id_ if isinstance(id_, tuple) else (id_,)
    return "/".join([f"{name.removesuffix('_id')}s", *(quote(str(part), safe="") for part in parts)])


def _query(since: Time = None, **options: Any) -> dict[str, Any]:
    given = without_none(**{"from": since}, **options)
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in given.items()}


class Client(Connection):
    """A running Meterlens. `options` are a route's other query parameters, and `call` reaches every route."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        library: Library = "polars",
        retries: int = 5,
        progress: bool = True,
    ) -> None:
        """Make a client whose frames are `library`'s. `url` and `key` default to METERLENS_URL and METERLENS_KEY."""
        super().__init__(url, key, retries=retries, progress=progress)
        self.library = library

    def table(self, path: str, **options: Any) -> Frame:
        """Fetch every page of a list, such as /v1/customers, as one frame."""
        return frames.from_polars(frames.table_of_items(list(self.items(path, **_query(**options)))), self.library)

    def import_data(
        self, kind: SeriesKind | RecordKind, source: Frame | str | os.PathLike[str], **options: Any
    ) -> dict[str, Any]:
        """Import a frame or a file, and return the receipt with the `import_id` by which it can be undone."""
        params = without_none(kind=kind, **options)
        if isinstance(source, str | os.PathLike):
            file = Path(source)
            job = self.upload("/v1/imports", file, {"file_name": file.name} | params)
        else:
            frames.to_polars(source).write_parquet(parquet := io.BytesIO())
            job = self.call("POST", "/v1/imports", params=params, content=parquet.getvalue())
        return {"import_id": job["id"], **self.result(job, f"Importing {kind}")}

    def save_source(self, name: str, **definition: Any) -> dict[str, Any]:
        """Create or replace a source that files are fetched from, given its `place`, `kind` and `schedule`."""
        return dict(self.call("PUT", sources.source_path(name), json=definition))

    def test_source(self, name: str) -> dict[str, Any]:
        """Find the `files` that a source would take, with a `dry_run` of the latest. Nothing is stored."""
        return sources.try_out(self, name)

    def fetch_source(self, name: str) -> dict[str, Any]:
        """Look at a source now, and return the outcome once its `imports` have ended. A refused one has an `error`."""
        return sources.fetch(self, name)

    def readings(
        self,
        meter_id: str | None = None,
        *,
        customer_id: str | None = None,
        since: Time = None,
        to: Time = None,
        step: Step | None = None,
    ) -> Result:
        """Fetch every stored interval, or their sums by local hour, day or month."""
        path = f"/v1/{_subject(meter_id=meter_id, customer_id=customer_id)}/readings"
        reply = self.request("GET", path, params=_query(since, to=to, step=step, format="parquet"))
        if not reply.content.startswith(b"PAR1"):
            raise self._not_meterlens(reply)
        return results.readings_result(pl.read_parquet(reply.content), {}, self.library)

    def forecast(
        self,
        meter_id: str | None = None,
        *,
        customer_id: str | None = None,
        group: tuple[str, str] | None = None,
        step: ForecastStep = "day",
        since: Time = None,
        to: Time = None,
        **options: Any,
    ) -> Result:
        """Forecast a meter, a customer or a group such as `("feeder", "F4")`."""
        path = f"/v1/load-forecast/{_subject(meter_id=meter_id, customer_id=customer_id, group=group)}"
        reply = self.call("GET", path, params=_query(since, to=to, step=step, **options))
        return results.forecast_result(reply, self.library)

    def breakdown(
        self,
        meter_id: str | None = None,
        *,
        customer_id: str | None = None,
        step: Step = "day",
        since: Time = None,
        to: Time = None,
        timezone: str = "UTC",
        **options: Any,
    ) -> Result:
        """Estimate stored energy by appliance or category. Steps are local, and their times are shown in `timezone`."""
        path = f"/v1/nilm/{_subject(meter_id=meter_id, customer_id=customer_id)}/breakdown"
        pages = self.pages(path, **_query(since, to=to, step=step, **options))
        return results.breakdown_result(pages, timezone, self.library)

    def disaggregate(self, power: Frame, *, timezone: str | None = None, method: NilmMethod | None = None) -> Result:
        """Split a frame of times and `power_w` into appliances, with the live model. Nothing is stored."""
        samples = frames.power_samples(frames.to_polars(power), timezone)
        reply = self.call("POST", "/v1/nilm/disaggregate", json=frames.disaggregation_request(samples, method))
        return results.disaggregation_result(samples, reply, self.library)

    def equipment(self, meter_id: str | None = None, *, customer_id: str | None = None) -> Result:
        """Get the equipment that stored readings and records show."""
        reply = self.call("GET", f"/v1/nilm/{_subject(meter_id=meter_id, customer_id=customer_id)}/equipment")
        return results.equipment_result(reply, self.library)

    def view(self, customer_id: str) -> dict[str, Any]:
        """Get what all the services know of a customer."""
        return dict(self.call("GET", f"/v1/{_subject(customer_id=customer_id)}/view"))

    def train(self, service: ServiceName, **request: Any) -> dict[str, Any]:
        """Train a service's model, and return the outcome."""
        return self.result(self.call("POST", f"/v1/{service}/train", json=request), f"Training {service}")
