"""Schemathesis, seeded, against every operation: no server error, and no reply that departs from the document."""

import subprocess
import sys

import pytest

from tests.support.product import Demo

# Left to make up an address, the fuzzer would have the product dial it. Those routes have tests of their own.
CONFIG = """
generation = { max-examples = 12, database = "none" }
seed = 1
request-timeout = 120

[[operations]]
include-operation-id = ["create_webhook", "change_webhook", "put_source", "put_source_contact"]
enabled = false

[[operations]]
include-operation-id = "stream_alert_events"
parameters = { wait_s = 0 }

[[operations]]
include-method = "GET"
parameters = { "path.customer_id" = "synthetic-001", "path.meter_id" = "synthetic-001" }
"""
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.timeout(1800)
def test_no_request_breaks_the_contract(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with Demo(tmp_path) as demo:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{demo.url}/openapi.json", "--checks", CHECKS]
        command += ["--phases", "examples,fuzzing", "--header", f"Authorization: Bearer {demo.key}", "--no-color"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-12_000:] + done.stderr[-2000:]
    assert "Unexpected error" not in (tmp_path / "data/meterlens.log").read_text()
