"""What `/disaggregate` saves by writing its arrays with orjson, against lists in a schema that FastAPI writes.

Each way runs in a fresh process, from the request's JSON to the reply's, on the shipped model and a simulated home.
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import orjson

from benchmarks.tables import print_header, print_row
from meterlens_nilm import service
from meterlens_nilm.app import create_app
from meterlens_nilm.routes import router
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.nilm.appliances import AppliancePower, Disaggregation, DisaggregationRequest
from meterlens_shared.settings import MIB, Settings
from meterlens_shared.web.access import ReadsAppliances, UsesPlatform
from tests.services.nilm.household import START, household
from tests.support.in_process import INTERNAL_SECRET, admin_client
from tests.support.servers import redis_server

JSON = {"content-type": "application/json"}
# Days, step in s, and repeats.
SERIES = {"A day at 6 s": (1, 6, 100), "31 days at 6 s": (31, 6, 9), "31 days at 1 s": (31, 1, 3)}


@router.post("/as-lists", max_body_size=64 * MIB)
def as_lists(_: ReadsAppliances, platform: UsesPlatform, request: DisaggregationRequest) -> Disaggregation:
    reply = service.disaggregate_series(platform, request)
    # The cheapest that lists can be: unvalidated, with NaN left for pydantic to write as null.
    reply.appliances = [
        AppliancePower.model_construct(**dict(own) | {"power_w": own.power_w.tolist()}) for own in reply.appliances
    ]
    return reply


def measure(folder, redis_url, route, days, step_s, repeats):
    """Return the CPU seconds of one request, and the process's peak memory in MiB."""
    power_w = np.repeat(household(days)[0], 6 // step_s).round(1)
    body = orjson.dumps({"start": START, "step_s": step_s, "power_w": power_w}, option=orjson.OPT_SERIALIZE_NUMPY)
    settings = Settings(data_dir=folder, redis_url=redis_url, internal_secret=INTERNAL_SECRET)
    with closing(Platform(settings)) as platform, admin_client(create_app(platform)) as client:
        times_s = []
        for _ in range(repeats):
            began = time.process_time()
            client.post(f"/v1/nilm/{route}", content=body, headers=JSON).raise_for_status()
            times_s.append(time.process_time() - began)
    return float(np.median(times_s)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    print_header("Series", "Reply", "CPU s", "Peak memory, MiB")
    with (
        tempfile.TemporaryDirectory() as folder,
        redis_server(Path(folder)) as redis_url,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for label, series in SERIES.items():
            for way, route in (("arrays", "disaggregate"), ("lists", "as-lists")):
                cpu_s, peak_mib = pool.submit(measure, Path(folder), redis_url, route, *series).result()
                print_row(label, way, f"{cpu_s:.3g}", f"{peak_mib:.0f}")


if __name__ == "__main__":
    main()
