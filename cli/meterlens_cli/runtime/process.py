"""Runs one part in this process: what the supervisor starts, and what a container runs."""

import gc
import os

from meterlens_cli.runtime.logs import configure_logs
from meterlens_cli.runtime.parts import find_app_factory
from meterlens_shared.settings import Settings

KEEP_ALIVE_S = 75  # over that of the gateway's connections, and of common load balancers
GRACE_S = 5
GC_THRESHOLD = 20_000  # more objects than the work in hand holds, so that they end before a scan meets them


def run_part(part: str, host: str, port: int) -> None:
    # Several processes, each with a thread per core, would fight over the cores. Set before numpy is imported.
    for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(pool, "1")
    settings = Settings()
    configure_logs(part, settings.log_level)
    gc.set_threshold(GC_THRESHOLD)
    if part == "worker":
        from meterlens_cli.runtime.worker import run_worker

        return run_worker(settings)

    import uvicorn

    from meterlens_shared.platform import Platform
    from meterlens_shared.store.schema_version import require_current_schema

    platform = Platform(settings)
    require_current_schema(platform.records, platform.series)
    app = find_app_factory(part)(platform)
    gc.freeze()  # what start-up built never needs scanning again, and scans are what stall a request
    return uvicorn.run(
        app,
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=GRACE_S,
    )
