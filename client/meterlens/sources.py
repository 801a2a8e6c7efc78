"""Runs a source's jobs to the end of the imports that they start. The command line uses it too."""

import time
from typing import Any
from urllib.parse import quote

from meterlens.connection import MAX_POLL_PAUSE_S, Connection


def source_path(name: str) -> str:
    return f"/v1/sources/{quote(name, safe='')}"


def fetch(connection: Connection, name: str, retry_file_id: int | None = None) -> dict[str, Any]:
    """Look at a source now, and return the outcome with its `imports` as they ended."""
    action = "fetch" if retry_file_id is None else f"files/{retry_file_id}/retry"
    outcome = connection.result(connection.call("POST", f"{source_path(name)}/{action}"), "Fetching")
    return outcome | {"imports": [_ended_import(connection, each) for each in outcome["import_ids"]]}


def try_out(connection: Connection, name: str) -> dict[str, Any]:
    """Find what a look would take, and return that with the `dry_run` of the latest file."""
    trial = connection.result(connection.call("POST", f"{source_path(name)}/test"), "Testing")
    return trial | {"dry_run": trial["dry_run_id"] and _ended_import(connection, trial["dry_run_id"])}


def _ended_import(connection: Connection, import_id: str) -> dict[str, Any]:
    while (found := connection.call("GET", f"/v1/imports/{import_id}"))["status"] in ("queued", "running"):
        time.sleep(MAX_POLL_PAUSE_S)
    return dict(found)
