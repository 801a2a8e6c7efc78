import asyncio
from unittest.mock import Mock

import pytest
from sqlalchemy.exc import OperationalError

from meterlens_gateway.app import create_app
from meterlens_gateway.middleware import repository
from meterlens_shared.errors import Unavailable
from meterlens_shared.store.series.files import read_chunks
from meterlens_shared.store.tables.operations import jobs
from tests.services.ebike.alerts.receiver import Receiver
from tests.support.in_process import ADMIN_KEY, admin_client, assert_problem

ONCE = {"Idempotency-Key": "0b9f"}
IMPORT = "/v1/models/traits/import"
OUTAGE = OperationalError("UPDATE", None, OSError())


def test_a_retry_gets_the_first_reply_and_does_not_act(gateway):
    first, second = (gateway.post(IMPORT, content=b"model", headers=ONCE) for _ in range(2))
    assert (second.status_code, second.json()) == (202, first.json())
    assert second.headers["Idempotent-Replayed"] == "true"
    assert len(gateway.get("/v1/jobs").json()["items"]) == 1


def test_another_request_under_the_same_key_is_refused(gateway):
    gateway.post(IMPORT, content=b"model", headers=ONCE)
    for path, body in [(IMPORT, b"other"), (f"{IMPORT}?promote=true", b"model")]:
        assert_problem(gateway.post(path, content=body, headers=ONCE), 422, "invalid_input", "different request")


def test_a_refusal_frees_the_key(gateway):
    assert gateway.post(IMPORT, content=b"", headers=ONCE).status_code == 422
    assert gateway.post("/v1/keys", json={}, headers=ONCE).status_code == 422
    assert gateway.post(IMPORT, content=b"model", headers=ONCE).status_code == 202


def test_callers_do_not_share_keys(gateway, key_with):
    replies = [gateway.post(IMPORT, content=b"model", headers=ONCE | key) for key in ({}, key_with("models:write"))]
    assert replies[0].json()["id"] != replies[1].json()["id"]


@pytest.mark.parametrize(("failure", "status"), [(Unavailable("down"), 503), (RuntimeError(), 500)])
def test_a_failure_after_the_change_keeps_the_key(gateway, each_platform, monkeypatch, failure, status):
    with monkeypatch.context() as broken:
        broken.setattr(each_platform.jobs, "announce", Mock(side_effect=failure))
        failed = gateway.post(IMPORT, content=b"model", headers=ONCE)
    assert (failed.status_code, failed.headers["X-Meterlens-May-Have-Acted"]) == (status, "true")
    assert_problem(gateway.post(IMPORT, content=b"model", headers=ONCE), 409, "conflict", "took effect")
    with each_platform.records.read() as connection:
        (job,) = connection.execute(jobs.select())
    assert list(read_chunks(each_platform.series, job.file_id)) == [b"model"]


def test_a_failure_before_any_change_frees_the_key(gateway, each_platform, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(each_platform.jobs, "submit", Mock(side_effect=Unavailable("down")))
        failed = gateway.post(IMPORT, content=b"model", headers=ONCE)
    assert (failed.status_code, "X-Meterlens-May-Have-Acted" in failed.headers) == (503, False)
    assert gateway.post(IMPORT, content=b"model", headers=ONCE).status_code == 202


@pytest.mark.parametrize(("headers", "calls"), [({"X-Meterlens-May-Have-Acted": "true"}, 1), ({}, 2)])
def test_a_services_503_is_retried_only_if_it_changed_nothing(make_platform, headers, calls):
    with Receiver() as service:
        service.replies = [(503, headers)] * 2
        platform = make_platform(service_urls={"traits": service.url})
        with admin_client(create_app(platform)) as gateway:
            for _ in range(2):
                gateway.post("/v1/traits/train", json={}, headers=ONCE)
    assert len(service.received) == calls


def test_a_caller_who_timed_out_gets_the_reply_on_a_retry(gateway, each_platform):
    job = each_platform.jobs.submit("traits", "train", {}, key_id=None)
    path = f"/v1/jobs/{job.id}/cancel"
    headers = [(b"authorization", f"Bearer {ADMIN_KEY}".encode()), (b"idempotency-key", b"0b9f")]
    scope = {"type": "http", "method": "POST", "path": path, "raw_path": path.encode(), "query_string": b""}

    async def receive():
        """As the server does, it has only the news of the disconnection once the caller has gone."""
        has_gone = each_platform.jobs.get(job.id).status == "cancelled"
        return {"type": "http.disconnect"} if has_gone else {"type": "http.request", "body": b"{}"}

    asyncio.run(gateway.app(scope | {"headers": headers}, receive, lambda _: asyncio.sleep(0)))
    retry = gateway.post(path, content=b"{}", headers=ONCE)
    assert (retry.status_code, retry.json()["status"]) == (200, "cancelled")
    assert retry.headers["Idempotent-Replayed"] == "true"


def test_a_reply_that_cannot_be_stored_still_goes_out(gateway, monkeypatch):
    monkeypatch.setattr(repository, "store_reply", Mock(side_effect=OUTAGE))
    first, retry = (gateway.post("/v1/keys", json={"name": "CRM", "scopes": ["admin"]}, headers=ONCE) for _ in range(2))
    assert gateway.get("/v1/me", headers={"Authorization": f"Bearer {first.json()['key']}"}).status_code == 200
    assert_problem(retry, 409, "conflict", "took effect")


def test_a_failure_says_so_if_its_key_could_not_be_freed(gateway, each_platform, monkeypatch):
    monkeypatch.setattr(each_platform.jobs, "submit", Mock(side_effect=OUTAGE))
    monkeypatch.setattr(repository, "release_request", Mock(side_effect=OUTAGE))
    failed = gateway.post(IMPORT, content=b"model", headers=ONCE)
    assert (failed.status_code, failed.headers["X-Meterlens-May-Have-Acted"]) == (503, "true")
