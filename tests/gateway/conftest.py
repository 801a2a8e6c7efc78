import pytest

from meterlens_gateway.app import create_app
from tests.support.in_process import admin_client


@pytest.fixture
def gateway(each_platform):
    """The gateway alone, on both databases."""
    with admin_client(create_app(each_platform)) as client:
        yield client


@pytest.fixture
def key_with(gateway):
    def make(*scopes, **fields):
        key = gateway.post("/v1/keys", json={"name": "test", "scopes": scopes, **fields}).json()["key"]
        return {"Authorization": f"Bearer {key}"}

    return make
