"""`meterlens serve` as an operator meets it."""

import json
import os
import re
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from meterlens_shared.store.migrate import MIGRATION_LOCK
from tests.services.ebike.alerts.receiver import eventually
from tests.support.product import PROGRAM, Product, finished
from tests.support.servers import reserved_port


def refusal(*arguments, **env):
    done = subprocess.run(
        [*PROGRAM, *map(str, arguments)], env=os.environ | env, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def test_help_imports_no_numerical_library():
    trace = subprocess.run([sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in trace.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "polars", "sklearn", "lightgbm", "onnxruntime", "torch", "sqlalchemy"}


def test_a_folder_or_a_port_in_use_is_named(product, tmp_path):
    assert "Another Meterlens is using" in refusal("serve", "--data-dir", product.folder / "data")
    assert f"127.0.0.1:{product.port}" in refusal("serve", "--data-dir", tmp_path, "--port", product.port)


def test_a_bad_setting_is_named(tmp_path):
    assert "METERLENS_VIEW_DEADLINE_S" in refusal("serve", "--data-dir", tmp_path, METERLENS_VIEW_DEADLINE_S="soon")


@pytest.mark.parametrize("command", [["serve"], ["run", "gateway"]], ids=" ".join)
def test_a_short_admin_key_is_refused_beyond_loopback(command, tmp_path):
    settings = {"METERLENS_ADMIN_KEY": "admin", "METERLENS_DATA_DIR": str(tmp_path)}
    with reserved_port() as port:
        assert "16 characters" in refusal(*command, "--host", "0.0.0.0", "--port", port, **settings)


def test_the_data_folder_is_private(product):
    modes = {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (product.folder / "data").glob("**/*.*")}
    assert modes == {0}


def test_one_request_id_runs_through_gateway_service_and_job(product):
    job = product.call("POST", "/v1/traits/train", headers={"X-Request-ID": "follow-me"})
    finished(product.http, job)
    finished(product.http, product.call("POST", "/v1/traits/train"))  # by now the first one's lines are written
    log = product.log.read_text()
    assert {json.loads(line)["part"] for line in log.splitlines() if "follow-me" in line} == {
        "gateway",
        "traits",
        "worker",
    }
    assert product.key not in log


def test_the_admin_key_is_shown_once_everything_stops_and_a_newer_store_is_refused(tmp_path):
    shown = []
    for _ in range(2):
        with Product(tmp_path, services=["traits"], admin_key="", internal_secret="") as product:
            children = [product.pid_of(part) for part in ("gateway", "traits", "worker", "redis")]
            product.process.terminate()
            assert product.process.wait(60) == 0
            for pid in children:
                with pytest.raises(ProcessLookupError):
                    os.kill(pid, 0)
        shown.append(re.findall(r"ml_[\w-]{40,}", product.log.read_text()))
    assert [len(keys) for keys in shown] == [1, 0]

    with closing(sqlite3.connect(tmp_path / "data/records.db")) as store, store:
        store.execute("UPDATE records_version SET version_num = '9999'")
    with reserved_port() as port:
        assert "newer release" in refusal("serve", "--data-dir", tmp_path / "data", "--port", port)


@pytest.mark.parametrize("command", ["serve", "migrate"])
def test_ctrl_c_during_a_migration_ends_quietly_and_the_next_finishes_it(tmp_path, postgres, redis_url, command):
    url = postgres.new_database()
    env = os.environ | {"METERLENS_DATABASE_URL": url, "METERLENS_DATA_DIR": str(tmp_path)}
    with_redis = env | {"METERLENS_REDIS_URL": redis_url}
    with psycopg.connect(url, autocommit=True) as other, reserved_port() as port:
        other.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])  # so that the migration lasts
        arguments = ["serve", "--data-dir", str(tmp_path), "--port", str(port)] if command == "serve" else [command]
        with subprocess.Popen(
            [*PROGRAM, *arguments],
            env=env if command == "serve" else with_redis,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()"
            eventually(lambda: other.execute(waiting).fetchone() or process.poll() is not None, 120)
            os.killpg(process.pid, signal.SIGINT)  # as a terminal sends it
            output, _ = process.communicate(timeout=60)
    assert process.returncode == 130
    assert not re.search("Traceback|meterlens: ", output), output
    subprocess.run([*PROGRAM, "migrate"], env=with_redis, check=True, timeout=120)
