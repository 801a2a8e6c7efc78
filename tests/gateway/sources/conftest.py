import os
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from meterlens_gateway import app
from meterlens_gateway.sources.tasks import tend_sources
from meterlens_shared import clock
from tests.support.file_servers import SftpServer, WebServer, s3_server
from tests.support.in_process import admin_client, run_job, run_jobs
from tests.support.servers import reserved_port

SOURCE_KEY = "the-source-key-of-the-tests"
START = datetime(2026, 1, 15, 1, tzinfo=UTC)  # a Thursday
PATH = "/v1/sources/nightly"


def day(number, kwh=1):
    """Make a file with two hours of one meter."""
    return "meter_id,time,kwh\n" + "".join(f"m,2026-01-{number:02}T0{hour}:00Z,{kwh}\n" for hour in (0, 1))


class Clock(datetime):
    """Stands still until a test moves it, but for a microsecond at each reading."""

    time = START
    readings = count()

    @classmethod
    def now(cls, _):
        return cls.time + timedelta(microseconds=next(cls.readings))


class Steward:
    """Has one source, whose gateway and worker act only when the test says so."""

    def __init__(self, platform, client, folder):
        self.platform, self.client, self.folder = platform, client, folder

    def request(self, schedule=None, **fields):
        basics = {"place": {"type": "folder", "folder": str(self.folder)}, "kind": "readings", "settle_s": 0}
        return basics | {"schedule": {"timezone": "Europe/London", **(schedule or {})}} | fields

    def put(self, **fields):
        reply = self.client.put(PATH, json=self.request(**fields))
        assert reply.is_success, reply.text
        return reply.json()

    def deliver(self, name, content):
        (file := self.folder / name).parent.mkdir(exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        os.utime(file, 2 * (Clock.now(UTC).timestamp(),))

    def wait(self, **duration):
        """Let time pass, and then the gateway and a worker do what is due."""
        Clock.time += timedelta(**duration)
        tend_sources(self.platform)
        run_jobs(self.platform)
        tend_sources(self.platform)

    def job(self, action):
        return run_job(self.platform, self.client.post(f"{PATH}/{action}"))

    def fetch(self):
        job = self.job("fetch")
        assert job.status == "succeeded", job.error
        return job.result

    def failure(self):
        job = self.job("fetch")
        assert job.status == "failed"
        return job.error.detail

    def get(self, path=""):
        return self.client.get(path if path.startswith("/") else f"{PATH}/{path}".rstrip("/")).raise_for_status().json()

    def files(self, *fields):
        return [tuple(file[name] for name in fields or ("name", "status")) for file in self.get("files")["items"][::-1]]

    def alarms(self, field="kind"):
        return [alarm[field] for alarm in self.get()["alarms"][::-1]]

    def kwh(self):
        reply = self.client.get("/v1/meters/m/readings")
        return [row["import_kwh"] for row in reply.json()["items"]] if reply.is_success else []


@pytest.fixture
def make_steward(make_platform, tmp_path, monkeypatch, request):
    monkeypatch.setattr(clock, "datetime", Clock)
    monkeypatch.setattr(Clock, "time", START)
    monkeypatch.setattr(Clock, "readings", count())
    for chore in ("tend_sources", "send_messages"):
        monkeypatch.setattr(app, chore, lambda _: None)
    (folder := tmp_path / "incoming").mkdir()

    def make(before_start=lambda _: None, until_end_of=request, **settings):
        basics = {"source_folders": [folder], "source_key": SOURCE_KEY, "webhook_allowed_networks": ["127.0.0.1/32"]}
        platform = make_platform(**basics | settings)
        before_start(platform)
        client = admin_client(app.create_app(platform)).__enter__()
        until_end_of.addfinalizer(lambda: client.__exit__(None, None, None))
        return Steward(platform, client, folder)

    return make


@pytest.fixture
def steward(make_steward):
    return make_steward()


@pytest.fixture(params=["sqlite", "postgresql"])
def each_steward(request, make_steward):
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    return make_steward(until_end_of=request, database_url=url)  # it must stop before its database is dropped


@pytest.fixture(scope="module")
def sftp(tmp_path_factory):
    with reserved_port() as port, (server := SftpServer(tmp_path_factory.mktemp("sshd"), port)).running():
        yield server


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def web(steward):
    with WebServer(steward.folder) as server:
        yield server
