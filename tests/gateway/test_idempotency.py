from tests.support.in_process import assert_problem

ONCE = {"Idempotency-Key": "0b9f"}
IMPORT = "/v1/models/traits/import"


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
