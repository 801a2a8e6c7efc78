"""SFTP, S3 and URLs against real servers: what is fetched, what is reached, and where credentials can be read."""

import logging
import socket
import ssl
import subprocess

import polars as pl
import pytest

from meterlens_cli.backup.contents import snapshot
from meterlens_gateway.sources.places.s3 import Bucket
from tests.gateway.sources.conftest import PATH, day
from tests.support.file_servers import PASSPHRASE, S3_KEYS, SftpServer, WebServer
from tests.support.in_process import assert_problem
from tests.support.servers import reserved_port

TOKEN = "the-token-of-the-url"
KINDS = ("sftp", "s3", "url")


def source_at(kind, host, port):
    """Define a source at one of a test's own ports, whatever listens there."""
    return {
        "sftp": {"place": {"type": "sftp", "host": host, "port": port}, "credentials": {"user": "u", "password": "p"}},
        "s3": {"place": {"type": "s3", "server": f"http://{host}:{port}", "bucket": "files"}, "credentials": S3_KEYS},
        "url": {"place": {"type": "url", "server": f"http://{host}:{port}"}, "credentials": {"path": "/a.csv"}},
    }[kind]


def test_sftp_gives_whole_files_and_is_caught_up_after_an_outage(steward, tmp_path, monkeypatch):
    monkeypatch.setattr("meterlens_gateway.sources.places.sftp._WINDOW_BYTES", 70_000)
    large = day(1) + "\n" * 150_000
    with reserved_port() as port:
        server = SftpServer(tmp_path, port)
        steward.put(**server.source(steward.folder), pattern="*/*.csv", settle_s=60)
        steward.deliver("2026/a.csv", large)
        (steward.folder / "2026/link.csv").symlink_to("a.csv")
        assert "could not be reached" in steward.failure()
        with server.running():
            assert steward.fetch()["waiting"] == 1
            steward.wait(seconds=60)
            steward.deliver("2026/a.csv", day(1, 2))
            steward.wait(hours=1)
            assert steward.files("size_bytes", "status") == [(len(large), "imported"), (len(day(1)), "waiting")]
            steward.wait(seconds=60)
    assert steward.kwh() == [2, 2]


def test_a_server_whose_sftp_never_starts_is_given_up(steward, tmp_path, monkeypatch):
    monkeypatch.setattr("meterlens_gateway.sources.places.sftp.TIMEOUT_S", 2)
    with reserved_port() as port, (server := SftpServer(tmp_path, port)).running("cat >/dev/null; true"):
        steward.put(**server.source(steward.folder))
        assert "connection broke" in steward.failure()


def test_another_sftp_server_takes_a_password(steward, s3):
    s3.put("password/a.csv", day(1))
    steward.put(**s3.over_sftp.source("password"))
    steward.fetch()
    assert steward.kwh() == [1, 1]


def test_an_unknown_host_key_is_named_and_gets_no_credentials(steward, sftp):
    before = sftp.log.read_text().count("publickey")
    for keys in ([], ["SHA256:" + 43 * "A"]):
        steward.put(**sftp.source(steward.folder, host_keys=keys))
        assert f"host key is {sftp.host_key}" in steward.failure()
    assert sftp.log.read_text().count("publickey") == before
    steward.put(**sftp.source(steward.folder / "nowhere"))
    assert "does not exist" in steward.failure()
    assert sftp.log.read_text().count("publickey") > before


def test_s3_gives_whole_objects_and_their_corrections(steward, s3):
    steward.put(**s3.source("/head end/"), pattern="*/*.csv", settle_s=120)
    s3.put("head end/2026/ä+1.csv", day(1))
    s3.put("head end-other/2026/b.csv", day(2))
    s3.client.create_multipart_upload(Bucket="files", Key="head end/2026/unfinished.csv")
    steward.fetch()
    assert (steward.fetch()["import_ids"], steward.files()) == ([], [("2026/ä+1.csv", "imported")])
    s3.put("head end/2026/ä+1.csv", day(1, 2))
    steward.fetch()
    assert steward.kwh() == [2, 2]
    steward.put(**s3.source("", bucket="no-such-bucket"))
    assert steward.failure() == "The bucket does not exist."


def test_an_object_that_is_replaced_after_its_listing_waits(steward, s3, monkeypatch):
    s3.put("replaced/a.csv", day(1))
    copy = Bucket.copy
    monkeypatch.setattr(Bucket, "copy", lambda *given: s3.put("replaced/a.csv", day(1, 2)) or copy(*given))
    steward.put(**s3.source("replaced"))
    assert steward.fetch()["waiting"] == 1
    steward.fetch()
    assert steward.kwh() == [2, 2]


def test_the_workers_own_aws_keys_are_never_used(steward, s3, monkeypatch):
    for name, value in S3_KEYS.items():
        monkeypatch.setenv(f"AWS_{name.upper()}", value)
    monkeypatch.setenv("AWS_PROFILE", "no-such-profile")
    steward.put(place=s3.source("")["place"])
    assert "refused the keys" in steward.failure()


def test_weather_from_a_url_is_observed_up_to_now_and_a_forecast_after(steward, web):
    source = web.source("/{date:%Y%m%d}.csv?from={date-7}", headers={"X-Key": TOKEN})
    steward.put(**source, kind="weather", options={"site_id": "town"})
    assert steward.fetch()["waiting"] == 0  # today's is not there yet
    steward.deliver("20260115.csv", "time,temp_c\n" + "".join(f"2026-01-15T0{hour}:00Z,{hour}\n" for hour in range(4)))
    (import_id,) = steward.fetch()["import_ids"]
    assert steward.fetch()["import_ids"] == []
    assert (web.requests[0][0], web.requests[0][1]["X-Key"]) == ("/20260115.csv?from=2026-01-08", TOKEN)
    done = steward.get(f"/v1/imports/{import_id}")
    assert (done["status"], done["options"]["past_observed"]) == ("succeeded", True)
    assert done["options"]["issued_at"] == "2026-01-15T01:00:00+00:00"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (f"200 OK\r\nContent-Length: 999\r\n\r\n{day(1)}", "connection broke"),
        (f"404 {TOKEN}\r\n\r\n{TOKEN}", "The server answered 404."),
        (f"200 OK\r\n\r\n{9 * day(1)}", None),
    ],
    ids=["cut off", "absent", "too large"],
)
def test_a_bad_reply_stores_nothing(steward, web, reply, reason):
    web.reply = f"HTTP/1.1 {reply}".encode()
    steward.put(**web.source("/a.csv"), max_bytes=200)
    assert reason in steward.failure() if reason else steward.fetch()["too_large"]
    assert steward.get("/v1/imports")["items"] == []


@pytest.mark.parametrize("kind", ["s3", "url"])
@pytest.mark.parametrize("status", [301, 307])
def test_no_redirect_is_followed_and_no_proxy_used(steward, web, monkeypatch, kind, status):
    with WebServer(steward.folder) as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        headers = f"Location: {elsewhere.url}/a.csv\r\nx-amz-bucket-region: eu-west-2\r\nContent-Length: 0"
        web.reply = f"HTTP/1.0 {status} Moved\r\n{headers}\r\n\r\n".encode()
        steward.put(**source_at(kind, "127.0.0.1", web.server_port))
        assert "Redirects are not followed" in steward.failure()
    assert (len(web.requests) > 0, elsewhere.requests) == (True, [])


@pytest.mark.parametrize("kind", ["s3", "url"])
def test_a_certificate_that_nobody_vouches_for_gets_no_request(steward, tmp_path, kind):
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=127.0.0.1 -keyout key -out certificate"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    with WebServer(steward.folder, tls=tls) as server:
        source = source_at(kind, "127.0.0.1", server.server_port)
        steward.put(**source | {"place": source["place"] | {"server": server.url}})
        assert "certificate is not trusted" in steward.failure()
    assert server.requests == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_private_address_is_never_dialled_even_when_a_name_comes_to_lead_there(steward, monkeypatch, kind):
    resolve, answer = socket.getaddrinfo, ["127.0.0.1"]
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *more, **named: resolve(answer[0] if "." in host else host, *more, **named)
    )
    with reserved_port() as port, socket.create_server(("127.0.0.2", port)) as private:
        request = steward.request(**source_at(kind, "127.0.0.2", port))
        assert_problem(steward.client.put(PATH, json=request), 422, "invalid_input", "private or reserved")
        steward.put(**source_at(kind, "files.test", port))
        assert "could not be reached" in steward.failure()
        answer[0] = "127.0.0.2"
        assert "127.0.0.2 is a private or reserved address" in steward.failure()
        private.setblocking(False)
        with pytest.raises(BlockingIOError):
            private.accept()


def test_only_the_operators_folders_are_read(steward, tmp_path):
    for folder in (tmp_path, f"{steward.folder}/..", f"{steward.folder}-other", "incoming"):
        request = steward.request(place={"type": "folder", "folder": str(folder)})
        assert_problem(steward.client.put(PATH, json=request), 422, "invalid_input")
    (steward.folder / "out").symlink_to(tmp_path)
    (tmp_path / "a.csv").write_text(day(1))
    steward.put(place={"type": "folder", "folder": f"{steward.folder}/out"})
    assert "METERLENS_SOURCE_FOLDERS" in steward.failure()
    steward.put(pattern="*/*")
    assert steward.fetch()["import_ids"] == []


def test_credentials_are_in_no_reply_log_or_backup(steward, sftp, s3, web, caplog):
    caplog.set_level(logging.DEBUG)
    seen = []
    steward.client.event_hooks["response"] = [lambda reply: seen.append(reply.read().decode())]
    steward.deliver("a.csv", day(1))
    s3.put("secrets/a.csv", day(2))
    url = web.source(f"/a.csv?key={TOKEN}", headers={"Authorization": TOKEN})
    cases = [
        (sftp.source(steward.folder), {"user": TOKEN}, "refused the user"),
        (sftp.source(steward.folder), {"password": TOKEN}, "`password` is wrong"),
        (s3.source("secrets"), {"secret_access_key": TOKEN}, "refused the keys"),
        (url, {"path": f"/{TOKEN}"}, "answered 404"),
    ]
    for number, (source, wrong, reason) in enumerate(cases):
        steward.put(**source | {"credentials": source["credentials"] | wrong})
        assert reason in steward.failure()
        assert steward.put(**source)["credentials_set"] == sorted(source["credentials"])
        steward.fetch()
        steward.client.put(f"/v1/sources/kept-{number}", json=steward.request(**source, paused=True))
    for malformed in ({"path": TOKEN}, {"path": [TOKEN]}, {"path": "/", "headers": {"A": f"{TOKEN}\n"}}, TOKEN):
        assert steward.client.put(PATH, json=steward.request(**url | {"credentials": malformed})).status_code == 422
    steward.client.put("/v1/source-contacts/desk", json={"url": f"{web.url}/{TOKEN}"}).raise_for_status()
    steward.client.post("/v1/source-contacts/desk/test").raise_for_status()
    for path in ("sources", "source-contacts", "source-alarms", "jobs", "imports", "audit"):
        steward.get(f"/v1/{path}")
    with snapshot(steward.platform) as (_, parts):
        backup = [str(pl.read_parquet(data).rows()) for _, data in parts]
    everything = " ".join([*seen, *backup, caplog.text, *(str(vars(record)) for record in caplog.records)])
    assert sftp.host_key in " ".join(backup)
    secrets = [TOKEN, PASSPHRASE, *S3_KEYS.values(), sftp.credentials["private_key"].split("\n")[3]]
    assert [secret for secret in secrets if secret in everything] == []


def test_stored_credentials_go_to_no_other_server_and_need_their_key(steward, make_steward, web):
    steward.deliver("a.csv", day(1))
    source = web.source("/a.csv")
    steward.put(**source)
    assert steward.put(place=source["place"], pattern="*.csv")["credentials_set"] == ["path"]
    with WebServer(steward.folder) as other:
        moved = steward.request(place=other.source("/")["place"])
        assert_problem(steward.client.put(PATH, json=moved), 422, "invalid_input", "no other server")
    keyless = make_steward(source_key=None)
    assert_problem(keyless.client.put(PATH, json=steward.request(**source)), 409, "credentials_locked", "SOURCE_KEY")
    rekeyed = make_steward(source_key="another-key-than-the-first")
    assert (rekeyed.get()["credentials_set"], "Give them again" in rekeyed.failure()) == ([], True)
    rekeyed.put(**source)
    assert len(rekeyed.fetch()["import_ids"]) == 1


@pytest.mark.parametrize(
    ("fields", "naming"),
    [
        ({"profile": "unknown"}, "no import profile"),
        ({"options": {"timezone": "Mars"}}, "options.timezone"),
        ({"options": {"dry_run": True}}, "the source sets it"),
        ({"marker": "{other}"}, "a marker is"),
        ({"pattern": "../*"}, "`..`"),
        ({"schedule": {"due_by": "06:00", "name_due": "a.csv"}}, "needs a date"),
        ({"credentials": {"user": "u"}}, "are none"),
        ({"place": {"type": "url", "server": "http://127.0.0.1/a.csv?key=1"}}, "goes in `credentials`"),
    ],
)
def test_a_source_that_could_never_work_is_refused_at_once(steward, fields, naming):
    reply = steward.client.put(PATH, json=steward.request(**fields))
    assert (reply.status_code in (404, 422), naming in reply.json()["detail"]) == (True, True), reply.text
