import json
import os
import shutil
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from meterlens_shared.platform import Platform
from meterlens_shared.settings import Settings
from meterlens_shared.store.migrate import migrate
from tests.support.in_process import ADMIN_KEY, INTERNAL_SECRET
from tests.support.product import PROGRAM, Demo, Product
from tests.support.servers import Postgres, redis_server
from tests.support.sign_in import provider

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A developer's own installation must never be the tests' target.
for name in [name for name in os.environ if name.startswith("METERLENS_")]:
    del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep each file's tests in one process, and all those that share the demo, which is slow to start."""
    with_demo = {item.path for item in items if "demo" in item.fixturenames}
    for item in items:
        item.add_marker(pytest.mark.xdist_group("demo" if item.path in with_demo else item.nodeid.split("::")[0]))


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def empty_sqlite(tmp_path_factory, redis_url):
    folder = tmp_path_factory.mktemp("empty")
    with closing(Platform(Settings(data_dir=folder, redis_url=redis_url))) as platform:
        migrate(platform.records, platform.series)
    return folder


@pytest.fixture(scope="session")
def empty_postgres(postgres, redis_url):
    url = postgres.new_database()
    with closing(Platform(Settings(database_url=url, redis_url=redis_url))) as platform:
        migrate(platform.records, platform.series)
    return url


@pytest.fixture
def postgres_url(postgres, empty_postgres):
    """A database of this test's own, migrated already."""
    url = postgres.new_database(like=empty_postgres)
    yield url
    postgres.drop_database(url)  # before it reaches the disk


@pytest.fixture
def make_platform(tmp_path, redis_url, empty_sqlite):
    """Makes a platform on this test's own store and an emptied Redis, with any other settings."""
    folder, made = shutil.copytree(empty_sqlite, tmp_path / "store"), []

    def make(**overrides):
        basics = {"data_dir": folder, "redis_url": redis_url, "service_urls": {}}
        secrets = {"admin_key": ADMIN_KEY, "internal_secret": INTERNAL_SECRET}
        platform = Platform(Settings(**basics | secrets | overrides))
        if not made:
            platform.redis.flushall()
        made.append(platform)
        migrate(platform.records, platform.series)
        return platform

    yield make
    for platform in made:
        platform.close()


@pytest.fixture
def platform(make_platform):
    return make_platform()


@pytest.fixture(params=["sqlite", "postgresql"])
def each_platform(request, make_platform):
    """The test runs on both databases."""
    if request.param == "sqlite":
        return make_platform()
    return make_platform(database_url=request.getfixturevalue("postgres_url"))


@pytest.fixture(scope="session")
def product(tmp_path_factory):
    """The whole product, shared by all tests: use ids of your own."""
    with Product(tmp_path_factory.mktemp("product")) as running:
        yield running


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """`meterlens demo`, shared by all tests. Where strace exists, it notes every address that the product contacts."""
    folder = tmp_path_factory.mktemp("demo")
    tracer = [
        "strace",
        "-I1",
        "-f",
        "-qq",
        "--seccomp-bpf",
        "-e",
        "signal=none",
        "-e",
        "trace=connect,sendmmsg",
        "-o",
        "contacts",
    ]
    program = [*tracer, *PROGRAM] if shutil.which("strace") else PROGRAM
    incoming = json.dumps([str(folder.resolve() / "incoming")])
    reach = {"webhook_allowed_networks": '["127.0.0.1/32"]', "source_folders": incoming}
    with (
        provider() as sign_in,
        Demo(folder, program=program, **reach, **sign_in) as running,
    ):
        yield running
