"""One part's app in the test's own process, on a real Redis and a real database."""

from fastapi.testclient import TestClient

from meterlens_cli.runtime.parts import find_handler
from meterlens_shared.jobs.runner import run_next_job
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.web.access import CALLER_HEADER, SECRET_HEADER

ADMIN_KEY = "the-admin-key-of-the-tests"
INTERNAL_SECRET = "the-internal-secret-of-the-tests"


def as_caller(*scopes, meter_id=None):
    """Make the headers with which the gateway would pass on a key that has these scopes."""
    caller = Caller(key_id="test", scopes=list(scopes), meter_id=meter_id)
    return {SECRET_HEADER: INTERNAL_SECRET, CALLER_HEADER: caller.model_dump_json()}


def admin_client(app):
    """Make an admin's client of a service or of the gateway. Use it in a `with`, which starts the app."""
    return TestClient(app, headers={"Authorization": f"Bearer {ADMIN_KEY}", **as_caller("admin")})


def run_jobs(platform):
    while run_next_job(platform, find_handler):
        pass


def run_job(platform, reply):
    """Run the job that a 202 announced, and return it as it ended."""
    assert reply.status_code == 202, reply.text
    run_jobs(platform)
    return platform.jobs.get(reply.json()["id"])


def assert_problem(reply, status, code, naming=""):
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json"), reply.text
    assert reply.json()["code"] == code
    assert naming in reply.json()["detail"]
