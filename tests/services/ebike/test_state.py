"""The detector's state in Redis, and in a Redis Cluster of three nodes."""

import subprocess
from contextlib import ExitStack, suppress

import pytest
from redis import Connection, Redis, RedisError

from meterlens_ebike.app import create_app
from meterlens_ebike.ml.simulator.scenes import charging
from meterlens_gateway.privacy.service import erase_meter
from meterlens_shared.platform import meter_state_key
from tests.services.ebike.alerts.receiver import eventually
from tests.services.ebike.scenes import add_meters, as_batch, charger, home, listed, post_all
from tests.support.in_process import admin_client, assert_problem
from tests.support.servers import reserved_port

METERS = [f"m{number}" for number in range(12)]
CHARGE = list(home(charging(charger(), 2.3)).windows(840, every_s=60))
SLOTS = 16_384


def batch(windows):
    return as_batch(*((meter_id, window) for window in windows for meter_id in METERS))


def count_trips(platform, monkeypatch):
    """A list that grows by the bytes sent in each trip for meters' state."""
    trips = []
    send = platform.redis.eval

    def counted(script, keys, *rest):
        trips.append(sum(map(len, rest)))
        return send(script, keys, *rest)

    monkeypatch.setattr(platform.redis, "eval", counted)
    return trips


def test_a_batch_takes_one_trip_once_its_meters_are_held_even_if_it_raises_alerts(monitor, platform, monkeypatch):
    add_meters(platform, *METERS)
    trips = count_trips(platform, monkeypatch)
    counts = []
    for windows in (CHARGE[:2], CHARGE[2:8], CHARGE[8:]):
        trips.clear()
        receipt = monitor.post(**batch(windows)).json()
        counts.append((len(trips), [alert["state"] for alert in receipt["items"][0]["alerts"]]))
    assert counts == [(2, []), (1, ["suspected"]), (1, ["confirmed"])]


def test_most_saves_leave_out_the_earlier_history(monitor, platform, monkeypatch):
    windows = list(home().windows(4800))
    monitor.post(**as_batch(*(("m", window) for window in windows[:-20])))
    trips = count_trips(platform, monkeypatch)
    post_all(monitor, windows[-20:])
    assert sorted(trips)[-2] < platform.redis.hstrlen(meter_state_key("m"), "ebike-rows") / 3 < max(trips)


def test_replicas_that_take_turns_stop_relying_on_what_they_hold(monitor, platform, make_platform, monkeypatch):
    trips = count_trips(platform, monkeypatch)
    counts = []
    quiet = [home().window(at_s, 0.2) for at_s in range(-660, 0, 60)]
    with admin_client(create_app(make_platform())) as replica:
        for client, window in zip([monitor, replica] * 3 + [monitor] * 5, quiet, strict=True):
            trips.clear()
            post_all(client, [window])
            counts += [len(trips)] * (client is monitor)
        for place, window in enumerate(CHARGE):
            post_all((monitor, replica)[place % 2], [window])
    assert counts == [2, 3, 2, 2, 2, 2, 2, 1]
    assert [alert["state"] for alert in listed(monitor)] == ["confirmed"]


def test_a_held_state_does_not_bring_an_erased_meter_back(monitor, platform):
    post_all(monitor, CHARGE[:8])
    erase_meter(platform, "m")
    assert monitor.post(**as_batch(("m", CHARGE[8]))).json()["items"][0]["error"]["status"] == 404
    assert not platform.redis.exists(meter_state_key("m"))


def has_reply(ask):
    with suppress(RedisError):
        return ask()


@pytest.fixture
def cluster(tmp_path):
    """Each node's port, client and process."""
    with ExitStack() as stack:
        nodes = []
        for number in range(3):
            port, bus_port = (stack.enter_context(reserved_port()) for _ in range(2))
            options = f"--bind 127.0.0.1 --port {port} --cluster-port {bus_port} --cluster-enabled yes"
            command = ["redis-server", *options.split(), "--cluster-config-file", f"{port}.conf", "--save", ""]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL))
            stack.callback(process.kill)
            redis = stack.enter_context(Redis("127.0.0.1", port))
            eventually(lambda redis=redis: has_reply(redis.ping))
            redis.execute_command("CLUSTER ADDSLOTSRANGE", SLOTS * number // 3, SLOTS * (number + 1) // 3 - 1)
            for _, other, _ in nodes:
                other.execute_command("CLUSTER MEET", "127.0.0.1", port, bus_port)
            nodes.append((port, redis, process))
        eventually(lambda: all(redis.cluster("info")["cluster_state"] == "ok" for _, redis, _ in nodes))
        yield nodes


def ports_sent_to(monkeypatch):
    """A list that grows by a server's port for each trip to it."""
    ports = []
    send = Connection.send_packed_command

    def counted(connection, *arguments, **options):
        ports.append(connection.port)
        send(connection, *arguments, **options)

    monkeypatch.setattr(Connection, "send_packed_command", counted)
    return ports


def test_the_state_lives_on_a_cluster_of_its_own(cluster, make_platform, monkeypatch):
    first, second = (make_platform(state_cluster_url=f"redis://127.0.0.1:{port}") for port, _, _ in cluster[:2])
    add_meters(first, *METERS)
    with admin_client(create_app(first)) as one, admin_client(create_app(second)) as other:
        one.post(**batch(CHARGE[:2])).raise_for_status()
        ports = ports_sent_to(monkeypatch)
        one.post(**batch(CHARGE[2:5])).raise_for_status()
        assert [ports.count(port) for port, _, _ in cluster] == [1, 1, 1]

        other.post(**batch(CHARGE[5:])).raise_for_status()
        assert [alert["state"] for meter_id in METERS for alert in listed(one, meter_id)] == ["confirmed"] * len(METERS)
        counts = [redis.dbsize() for _, redis, _ in cluster]
        assert (sum(counts), min(counts) > 0, first.redis.keys(meter_state_key("*"))) == (len(METERS), True, [])

        erase_meter(first, METERS[0])
        assert sum(redis.dbsize() for _, redis, _ in cluster) == len(METERS) - 1

        cluster[2][2].kill()
        assert_problem(one.post(**batch(CHARGE[-1:])), 503, "unavailable", "Redis")
