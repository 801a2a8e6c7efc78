"""Alarms for files that are missing or refused, and the messages that tell of them."""

import io
from datetime import timedelta

import pytest
from prometheus_client import REGISTRY
from standardwebhooks import Webhook

from meterlens_cli.backup.contents import restore_parts, snapshot
from meterlens_cli.backup.format import read_parts, write_parts
from meterlens_gateway.sources.alarms.sender import send_messages
from meterlens_gateway.sources.schedule import next_deadline
from meterlens_gateway.sources.tasks import measure_sources, tend_sources
from meterlens_shared.clock import to_time
from meterlens_shared.schemas.data.sources import SourceSchedule
from tests.gateway.sources.conftest import PATH, START, Clock, day
from tests.services.ebike.alerts.mailbox import MAIL_WARNINGS
from tests.services.ebike.alerts.receiver import Receiver

BY_SIX = {"due_by": "06:00", "every_minutes": 180}
NAMED = BY_SIX | {"name_due": "usage-{date-1:%d}.csv"}
CONTACT = "/v1/source-contacts/desk"


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


def told(steward, receiver):
    for _ in range(4):
        send_messages(steward.platform)
    return [(each.event["type"], each.event["data"]["kind"]) for each in receiver.received]


@pytest.mark.parametrize(
    ("days", "after", "due"),
    [
        (["mon"], "2026-01-15T01:00Z", "2026-01-19T06:00:00+00:00"),
        (["sun"], "2026-03-28T06:00Z", "2026-03-29T05:00:00+00:00"),
        (["thu", "fri"], "2026-01-15T06:00Z", "2026-01-16T06:00:00+00:00"),
    ],
)
def test_a_deadline_keeps_to_local_time_and_its_days(days, after, due):
    schedule = SourceSchedule(timezone="Europe/London", due_by="06:00", due_on=days)
    assert next_deadline(schedule, START.fromisoformat(after)).isoformat() == due


def test_a_missing_night_is_told_once_and_so_is_its_late_file(each_steward, receiver):
    steward = each_steward
    secret = steward.client.put(CONTACT, json={"url": receiver.url}).json()["secret"]
    steward.put(schedule=BY_SIX)
    steward.wait(hours=4)
    steward.deliver("a.csv", day(14))
    steward.wait(hours=1)  # the look at the deadline finds it
    steward.wait(hours=23)
    assert steward.alarms() == []
    steward.wait(hours=1)
    steward.wait(hours=3)
    assert steward.alarms("detail") == ["No new file had come by 06:00 GMT on 2026-01-16."]
    measure_sources(steward.platform)
    assert REGISTRY.get_sample_value("meterlens_source_alarms", {"source": "nightly", "kind": "missing"}) == 1
    steward.deliver("b.csv", day(15))
    steward.wait(hours=3)
    assert told(steward, receiver) == [("source.alarm_raised", "missing"), ("source.alarm_ended", "missing")]
    first = receiver.received[0]
    signature = Webhook(secret).sign(
        first.headers["webhook-id"], to_time(first.headers["webhook-timestamp"]), first.body
    )
    assert first.headers["webhook-signature"] == signature
    steward.deliver("c.csv", day(15))
    steward.wait(hours=18)  # the late file does not count for the next night too, and nor does a copy of it
    assert "the same bytes" in steward.alarms("detail")[0]


def test_after_an_outage_each_named_night_is_asked_after(steward):
    steward.put(schedule=NAMED)
    for number in (14, 16):
        steward.deliver(f"usage-{number}.csv", day(number))
    steward.wait(days=2, hours=6)
    for _ in range(3):
        steward.wait(seconds=5)
    assert steward.alarms("detail") == ["usage-15.csv had not come by 06:00 GMT on 2026-01-16."]
    steward.deliver("usage-17.csv", day(17))
    steward.wait(days=1)
    assert steward.alarms() == ["missing"]
    steward.client.delete(f"/v1/source-alarms/{steward.alarms('id')[0]}").raise_for_status()
    assert steward.get("/v1/source-alarms")["items"] == []


def test_other_files_that_keep_coming_do_not_put_off_a_named_ones_alarm(steward):
    steward.put(schedule=NAMED, settle_s=120)
    steward.deliver("other.csv", day(1))
    steward.wait(hours=5)
    assert (steward.files(), steward.alarms()) == ([("other.csv", "waiting")], ["missing"])


def test_too_few_files_are_missing_ones(steward):
    steward.put(schedule=BY_SIX | {"files_due": 2})
    steward.deliver("a.csv", day(1))
    steward.wait(hours=5)
    assert steward.alarms("detail") == ["Only 1 of 2 files had come by 06:00 GMT on 2026-01-15."]


def test_a_file_that_is_settling_at_the_deadline_or_after_an_outage_raises_nothing(steward):
    steward.put(schedule=BY_SIX, settle_s=120)
    steward.deliver("a.csv", day(1)[:30])
    steward.wait()
    steward.deliver("a.csv", day(1))
    steward.wait(hours=5)
    assert (steward.alarms(), steward.kwh()) == ([], [])
    steward.wait(seconds=120)
    assert (steward.alarms(), steward.kwh()) == ([], [1, 1])


def test_the_gateway_raises_the_alarm_when_no_worker_runs(steward):
    steward.put(schedule=BY_SIX)
    for minutes in (300, 31):
        Clock.time += timedelta(minutes=minutes)
        tend_sources(steward.platform)
    assert "No worker has looked" in steward.alarms("detail")[0]


def test_a_place_that_fails_three_times_raises_an_alarm_until_it_is_back(steward):
    steward.put()
    steward.folder.rmdir()
    for alarms in ([], [], ["unreachable"]):
        steward.wait(minutes=5)
        assert steward.alarms() == alarms
    assert steward.get()["error"] == "The worker cannot read the folder: No such file or directory."
    steward.folder.mkdir()
    steward.wait(hours=1)
    assert (steward.alarms(), steward.get()["error"]) == ([], None)


@pytest.mark.filterwarnings(*MAIL_WARNINGS)
def test_a_message_is_retried_and_never_names_or_quotes_a_file(steward, receiver):
    contact = steward.client.put(CONTACT, json={"apprise_url": f"mmost://127.0.0.1:{receiver.server_port}/token"})
    assert (contact.json()["destination"], contact.json()["secret"]) == ("mmost://", None)
    receiver.replies = [(500, {}), (200, {})]
    steward.put()
    for name in ("Smith.csv", "Jones.csv"):
        steward.deliver(name, f"name,phone\n{name},07700\n")
    steward.wait()
    for seconds, attempts in ((0, 1), (5, 1), (15, 2), (900, 2)):
        steward.wait(seconds=seconds)
        send_messages(steward.platform)
        assert len(receiver.received) == attempts
    body = receiver.received[-1].body
    assert (b"refused" in body, b"Smith" in body, steward.alarms()) == (True, False, 2 * ["refused"])
    assert steward.get("/v1/source-contacts")["items"][0]["pending"] == 0


def test_a_restored_copy_fetches_and_sends_nothing_until_it_is_resumed(steward, make_steward, web, receiver, tmp_path):
    steward.client.put(CONTACT, json={"url": receiver.url}).raise_for_status()
    steward.put(schedule=BY_SIX, **web.source("/a.csv"))
    steward.deliver("a.csv", "wrong\n")
    steward.wait()  # a message is unsent
    steward.deliver("a.csv", "wrong again\n")
    steward.fetch()  # a refusal is yet to be reviewed
    for action in ("fetch", "test"):
        steward.client.post(f"{PATH}/{action}").raise_for_status()
    with snapshot(steward.platform) as (manifest, parts):
        write_parts(backup := io.BytesIO(), manifest, parts)
    (tmp_path / "copy").mkdir()
    backup.seek(0)
    copy = make_steward(data_dir=tmp_path / "copy", before_start=lambda new: restore_parts(new, *read_parts(backup)))
    web.requests.clear()
    copy.wait(days=3)
    assert (told(copy, receiver), web.requests, copy.alarms()) == ([], [], ["refused", "restored"])
    copy.deliver("a.csv", day(1))
    copy.client.post(f"{PATH}/resume").raise_for_status()
    copy.wait()
    assert (told(copy, receiver), copy.kwh(), copy.alarms()) == ([("source.alarm_ended", "refused")], [1, 1], [])
