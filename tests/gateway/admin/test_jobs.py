import pytest

from tests.support.in_process import assert_problem


@pytest.fixture
def others_jobs(each_platform, gateway, key_with):
    """The ids, by kind, of a colleague's import, a schedule's training and someone's campaign results."""
    submit = each_platform.jobs.submit
    sent = gateway.post("/v1/imports?kind=customers&dry_run=true", content="x", headers=key_with("records:write"))
    return {
        "import": sent.json()["id"],
        "train": submit("traits", "train", {}, key_id="schedule").id,
        "results": submit("recommender", "results", {}, key_id="key_gone").id,
    }


@pytest.mark.parametrize(
    ("scopes", "reached"),
    [(["records:read", "models:read"], []), (["records:write"], ["import"]), (["models:write"], ["train"])],
)
def test_a_scope_reaches_the_jobs_that_it_could_have_started(gateway, key_with, others_jobs, scopes, reached):
    key = {"headers": key_with(*scopes)}
    assert gateway.get("/v1/jobs", **key).json()["items"] == []
    assert [job["kind"] for job in gateway.get("/v1/jobs?everyone=true", **key).json()["items"]] == reached
    for kind, job_id in others_jobs.items():
        for method, route in (("GET", f"/v1/jobs/{job_id}"), ("POST", f"/v1/jobs/{job_id}/cancel")):
            assert_problem(gateway.request(method, route, **key), 404, "not_found")
            assert gateway.request(method, f"{route}?everyone=true", **key).is_success == (kind in reached)
        assert gateway.get(f"/v1/jobs/{job_id}").json()["status"] == ("cancelled" if kind in reached else "queued")


def test_the_list_says_who_started_each_job(gateway, others_jobs):
    _, training, preview = gateway.get("/v1/jobs").json()["items"]
    assert (training["key_id"], training["key_name"], training["dry_run"]) == ("schedule", None, False)
    assert (preview["key_name"], preview["dry_run"]) == ("test", True)
