import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

from sqlalchemy import text

from meterlens_ebike.alerts.pubsub import relay_notifications
from meterlens_ebike.alerts.repository.alerts import get_alert
from meterlens_ebike.alerts.repository.events import EVENTS_PER_READ, events_after
from meterlens_ebike.alerts.service import stream
from meterlens_ebike.alerts.service.findings import record_findings
from meterlens_ebike.alerts.service.transaction import AlertTransaction
from meterlens_gateway.admin.repository import create_key, revoke_key
from meterlens_gateway.middleware.authentication import CONFIGURED_ADMIN
from meterlens_gateway.privacy.service import erase_meter
from meterlens_shared.schemas.admin.keys import Caller, KeyRequest
from meterlens_shared.web.app import running
from tests.services.ebike.alerts.desk import API, ONSET_S, add_home, desk_client, finding, report
from tests.services.ebike.alerts.receiver import eventually
from tests.support.in_process import as_caller, assert_problem


def read(client, after=None, **params):
    """The events, and the id that a browser would resume from."""
    headers = {} if after is None else {"Last-Event-ID": str(after)}
    reply = client.get(f"{API}/stream", params={"wait_s": 0, **params}, headers=headers)
    assert reply.headers["content-type"].startswith("text/event-stream")
    blocks = re.findall(r"event: (.+)\ndata: (.+)\nid: (\d+)\n\n", reply.text)
    events = [json.loads(data) for _, data, _ in blocks]
    assert [(event["type"], str(event["id"])) for event in events] == [block[::2] for block in blocks]
    return events, int(re.findall(r"^id: (\d+)$", reply.text, re.MULTILINE)[-1])


def test_a_stream_starts_now_and_resumes_where_it_was_cut_off(desk, client):
    report(desk, "ended", onset_s=ONSET_S - 60, confirmed_s=ONSET_S)
    events, last = read(client)
    assert events == []

    report(desk, "confirmed")
    assert [event["type"] for event in read(client, last, events="all")[0]] == ["alert.suspected", "alert.confirmed"]
    (event,), last = read(client, last)
    assert (event["type"], event["data"]["address"]) == ("alert.confirmed", "Home of c1")
    assert read(client, last) == ([], last) == read(client, 10**30)


def test_a_backlog_longer_than_one_read_comes_whole_and_text_stays_text(desk, client):
    add_home(desk, address="Flat 1\n\ndata: {}\r\nid: 999")
    count = EVENTS_PER_READ // 2 + 5
    record_findings(desk, "m1", [finding("confirmed", onset_s=ONSET_S + second) for second in range(count)])
    events, last = read(client, 0, events="all")
    assert [event["id"] for event in events] == list(range(1, last + 1)) == list(range(1, 2 * count + 1))


def test_the_ids_of_erased_events_are_not_used_again(desk, client):
    add_home(desk, "m2")
    report(desk, "confirmed", meter_id="m2")
    _, last = read(client)
    erase_meter(desk, "m2")
    report(desk, "confirmed")
    assert len(read(client, last, events="all")[0]) == 3  # with the one that closes the erased alert


def test_on_postgresql_no_event_becomes_visible_before_an_earlier_one(make_platform, postgres):
    platform = make_platform(database_url=postgres.new_database())
    add_home(platform)
    slow = report(platform, "suspected")
    with ThreadPoolExecutor() as pool, platform.records.read() as reader:
        _, last = events_after(reader, 0, "all")
        with platform.records.write() as connection:
            transaction = AlertTransaction(connection, shadow=False, key_id=None)
            transaction.close(get_alert(connection, slow, lock=True), "cleared")
            transaction.write_events()
            quick = pool.submit(report, platform, "suspected", onset_s=ONSET_S + 60)
            eventually(lambda: quick.done() or reader.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")))
            early, last = events_after(reader, last, "all")
        quick.result()
        late, _ = events_after(reader, last, "all")
    assert [event.type for event in early + late] == ["alert.cleared", "alert.suspected"]


def test_a_quiet_stream_gives_its_position_and_a_heartbeat(desk, client):
    report(desk, "confirmed")
    reply = client.get(f"{API}/stream?wait_s=0")
    assert reply.text == "id: 2\nretry: 2000\n\n: heartbeat\n\n"
    assert "no-store" in reply.headers["cache-control"]
    assert reply.headers["x-accel-buffering"] == "no"
    assert_problem(client.get(f"{API}/stream?wait_s=0", headers=as_caller("windows:write")), 403, "forbidden")


def test_an_open_stream_is_woken_by_another_replicas_event(platform, make_platform, monkeypatch):
    monkeypatch.setattr(stream, "POLL_EVERY_S", 600)
    add_home(platform)

    async def follow():
        async with (
            running(platform, [relay_notifications]),
            stream.open_stream(platform, CONFIGURED_ADMIN, None) as opened,
            aclosing(opened.follow("confirmed", None)) as reads,
            asyncio.timeout(60),
        ):
            assert [await anext(reads), await anext(reads)] == [[], []]  # the second is at the subscription to Redis
            await asyncio.to_thread(report, make_platform(), "confirmed")
            assert [event.type for event in await anext(reads)] == ["alert.confirmed"]

    asyncio.run(follow())


def test_a_quiet_stream_beats_until_its_key_is_revoked(platform, monkeypatch):
    monkeypatch.setattr(stream, "POLL_EVERY_S", 0.01)
    with platform.records.write() as connection:
        key = create_key(connection, KeyRequest(name="Desk", scopes=["alerts:read"]))

    async def follow():
        async with stream.open_stream(platform, Caller(key_id=key.id, scopes=key.scopes), None) as opened:
            reads = opened.follow("all", None)
            assert [await anext(reads) for _ in range(3)] == [[]] * 3
            with platform.records.write() as connection:
                revoke_key(connection, key.id)
            assert await anext(reads, "ended") == "ended"

    asyncio.run(follow())


def test_streams_leave_room_for_windows(make_platform):
    platform = make_platform(max_requests_in_flight=4)
    with desk_client(platform) as client:
        with client.portal.wrap_async_context_manager(stream.open_stream(platform, CONFIGURED_ADMIN, None)):
            assert_problem(client.get(f"{API}/stream?wait_s=0"), 503, "unavailable", "streams open")
        assert read(client) == read(client) == ([], 0)
