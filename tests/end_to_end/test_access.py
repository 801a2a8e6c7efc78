"""Walks every route in the OpenAPI document as callers who may not use it."""

import re
from typing import get_args

import httpx

from meterlens_shared.schemas.admin.keys import WIDER_SCOPES, Scope
from meterlens_shared.settings import SERVICES
from tests.support.in_process import assert_problem

# These show a key only itself, or the jobs that it submitted.
FOR_ANY_KEY = {"get_caller", "list_jobs", "get_job", "cancel_job", "sign_out"}


def scopes_of(operation):
    (way,) = operation["security"]
    return way["key"]


def attempt(product, key, method, path):
    address = re.sub(r"\{\w+\}", "1", path.replace("{service}", "traits"))
    headers = {"Authorization": f"Bearer {key}" if key else ""}
    return product.http.request(method, address, headers=headers, json={} if method != "get" else None)


def new_key(product, scopes, **fields):
    return product.call("POST", "/v1/keys", json={"name": "walk", "scopes": sorted(scopes), **fields})["key"]


def test_only_health_is_outside_v1(document):
    assert [path for path in document["paths"] if not path.startswith("/v1/")] == ["/readyz"]


def test_no_key_and_a_wrong_key_are_refused_everywhere(product, operations):
    for method, path, _ in operations:
        for key in (None, "ml_wrong"):
            assert_problem(attempt(product, key, method, path), 401, "unauthenticated")


def test_a_key_with_every_other_scope_is_refused_everywhere(product, operations):
    every = set(get_args(Scope)) - {"admin"}
    all_but = {scope: new_key(product, every - {scope, WIDER_SCOPES.get(scope)}) for scope in get_args(Scope)}
    for method, path, operation in operations:
        for scope in scopes_of(operation):
            assert_problem(attempt(product, all_but[scope], method, path), 403, "forbidden", scope)


def test_a_key_that_only_posts_windows_can_do_nothing_else(product, operations):
    key = new_key(product, ["windows:write"])
    let_in = {o["operationId"] for m, path, o in operations if attempt(product, key, m, path).status_code != 403}
    assert {name for name in let_in if "window" not in name} == FOR_ANY_KEY


def test_another_meters_key_is_refused_everywhere(product, operations):
    product.call("PUT", "/v1/meters/walk", json={"timezone": "UTC"})
    key = new_key(product, ["windows:write"], meter_id="walk")
    for method, path, _ in operations:
        assert_problem(attempt(product, key, method, path), 403, "forbidden")
    assert attempt(product, key, "post", "/v1/ebike-monitor/meters/walk/windows").status_code == 422


def test_a_caller_cannot_pose_as_the_gateways_admin(product):
    headers = {"Authorization": f"Bearer {new_key(product, ['records:read'])}"}
    headers["X-Meterlens-Caller"] = '{"key_id": "admin", "scopes": ["admin"]}'
    assert_problem(product.http.get("/v1/ebike-monitor/alerts", headers=headers), 403, "forbidden")


def test_a_service_answers_only_the_gateway(product):
    for service in SERVICES:
        port = product.port_of(service)
        headers = dict(product.http.headers) | {"X-Meterlens-Caller": '{"key_id": "admin", "scopes": ["admin"]}'}
        url = f"http://127.0.0.1:{port}/v1/{service}/customers/c/summary"
        assert_problem(httpx.get(url, headers=headers, trust_env=False), 401, "unauthenticated", "only the gateway")
