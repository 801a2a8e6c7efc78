"""Each file is taken once, in order, and only when it is complete."""

import gzip
import os
from itertools import count

import pytest

from meterlens_gateway.sources import fetching
from meterlens_gateway.sources.tasks import tend_sources, tidy_sources
from tests.gateway.sources.conftest import PATH, day
from tests.support.faults import Killed, expire_leases, killed_before_commit
from tests.support.in_process import assert_problem, run_job, run_jobs


def test_a_file_is_taken_once_and_a_correction_replaces_it(each_steward):
    steward = each_steward
    steward.put()
    steward.deliver("a.csv", day(1))
    steward.wait()
    steward.deliver("a.csv", day(1))  # sent again
    steward.deliver("copy.csv", day(1))
    steward.wait(hours=1)
    assert (steward.files(), steward.kwh()) == ([("a.csv", "imported"), ("copy.csv", "duplicate")], [1, 1])
    for kwh in (2, 1):  # corrected, and corrected back
        steward.deliver("a.csv", day(1, kwh))
        steward.wait(hours=1)
        assert steward.kwh() == [kwh, kwh]
    imports = steward.get("/v1/imports")["items"]
    assert [(each["file_name"], each["key_id"]) for each in imports] == 3 * [("a.csv", "source:nightly")]
    assert [each["key_id"] for each in steward.get("/v1/audit")["items"]].count("source:nightly") == 3


def test_a_growing_file_waits_and_later_files_wait_behind_it(steward):
    steward.put(settle_s=120, order="name")
    steward.deliver("part-2.csv", day(1)[:40])
    steward.deliver("part-10.csv", day(1, 5))
    steward.wait()
    steward.deliver("part-2.csv", day(1))
    steward.wait(seconds=120)
    assert steward.files("status") == 2 * [("waiting",)]
    assert steward.files("reason")[1] == (fetching.BEHIND,)
    steward.wait(seconds=120)
    assert (steward.files(), steward.kwh()) == ([("part-2.csv", "imported"), ("part-10.csv", "imported")], [5, 5])


def test_a_file_whose_sender_stopped_halfway_is_never_stored(steward):
    steward.put()
    steward.deliver("a.csv", day(1, 0.125)[:-3])
    steward.deliver("b.csv.gz", gzip.compress(day(2).encode())[:-12])
    for _ in range(4):
        steward.wait(minutes=25)
    assert (steward.kwh(), steward.alarms()) == ([], ["incomplete", "refused"])
    assert "no line break" in steward.alarms("detail")[0]
    steward.deliver("a.csv", day(1, 0.125))
    steward.deliver("b.csv.gz", gzip.compress(day(2).encode()))
    steward.wait(hours=1)
    assert (steward.kwh(), steward.alarms()) == ([0.125, 0.125, 1, 1], [])


def test_a_sender_that_never_ends_its_last_line_can_be_believed(steward):
    steward.deliver("a.csv", day(1).rstrip())
    steward.put()
    assert steward.fetch()["waiting"] == 1
    steward.put(final_line_break=False)
    assert len(steward.fetch()["import_ids"]) == 1


@pytest.mark.parametrize(("marker", "name"), [("{name}.done", "a.csv.done"), ("{stem}.ok", "a.ok"), ("_SUCCESS",) * 2])
def test_a_marker_must_be_no_older_than_its_file(steward, marker, name):
    steward.put(marker=marker, pattern="*/*")
    for kwh, before in ((1, []), (2, [1, 1])):
        steward.deliver("thursday/a.csv", day(1, kwh))
        steward.wait(hours=1)
        assert steward.kwh() == before
        steward.deliver(f"thursday/{name}", "")
        steward.wait(minutes=1)
        assert steward.kwh() == [kwh, kwh]


def test_a_file_that_changes_while_it_is_read_is_left_for_later(steward, monkeypatch):
    steward.put()
    steward.deliver("a.csv", day(1))
    with monkeypatch.context() as patch:
        patch.setattr(fetching.RunningJob, "progress", lambda *_: steward.deliver("a.csv", day(1, 2)))
        assert steward.fetch()["waiting"] == 1
    steward.fetch()
    assert (steward.files(), steward.kwh()) == ([("a.csv", "imported")], [2, 2])


def test_a_test_says_what_would_be_taken_and_takes_nothing(steward, tmp_path):
    steward.deliver("old.csv", day(1))
    steward.wait(hours=1)
    for name in ("a.csv", "b.csv.part", ".c.csv", "notes.pdf"):
        steward.deliver(name, day(2))
    steward.deliver("cut.csv", day(3)[:30])
    (tmp_path / "private.csv").write_text(day(3))
    (steward.folder / "link.csv").symlink_to(tmp_path / "private.csv")
    os.mkfifo(steward.folder / "pipe.csv")
    steward.put(pattern="*.csv*", since="2026-01-15T01:30Z", paused=True)
    trial = steward.job("test").result
    assert (trial["found"], trial["matching"], trial["files"][1]["name"]) == (8, 2, "a.csv")
    assert "no line break" in trial["files"][0]["verdict"]
    assert steward.get(f"/v1/imports/{trial['dry_run_id']}")["receipt"]["intervals"] == 2
    steward.wait(days=1)
    assert (steward.files(), steward.kwh()) == ([], [])
    steward.fetch()
    assert steward.files() == [("a.csv", "imported"), ("cut.csv", "waiting")]


def test_a_file_with_other_columns_is_refused_until_the_profile_is_saved_again(steward):
    def save_profile(content):
        job = run_job(steward.platform, steward.client.post("/v1/imports?kind=readings&dry_run=true", content=content))
        steward.client.put("/v1/import-profiles/usual", json={"import_id": job.id}).raise_for_status()

    save_profile(day(1))
    steward.put(profile="usual")
    steward.deliver("a.csv", changed := day(1).replace("time", "timestamp"))
    steward.wait()
    steward.wait(hours=1)
    ((file_id, reason),) = steward.files("id", "reason")
    assert ("it has 'timestamp'" in reason, steward.alarms(), steward.kwh()) == (True, ["refused"], [])
    save_profile(changed)
    steward.job(f"files/{file_id}/retry")
    steward.wait()
    assert (steward.alarms(), steward.kwh()) == ([], [1, 1])
    assert_problem(steward.client.post(f"{PATH}/files/{file_id}/retry"), 409, "conflict", "latest version")


def test_an_undone_file_stays_undone(steward):
    steward.put()
    steward.deliver("a.csv", day(1))
    run_job(steward.platform, steward.client.post(f"/v1/imports/{steward.fetch()['import_ids'][0]}/undo"))
    steward.deliver("a.csv", day(1))
    steward.deliver("b.csv", day(1))
    steward.fetch()
    assert (steward.files(), steward.kwh()) == ([("a.csv", "undone"), ("b.csv", "duplicate")], [])


def test_a_backlog_leaves_room_for_other_jobs_and_a_large_file_is_refused(make_steward):
    steward = make_steward(max_queued_jobs=10)
    steward.put(max_bytes=100)
    for number in range(1, 4):
        steward.deliver(f"{number}.csv", day(number))
    steward.deliver("large.csv", 2 * day(4))
    assert (len(steward.fetch()["import_ids"]), len(steward.kwh())) == (2, 4)
    steward.wait(minutes=1)
    assert (len(steward.kwh()), steward.alarms("file_name")) == (6, ["large.csv"])


def test_a_name_is_forgotten_at_an_erasure_or_in_time_and_its_file_is_not_taken_again(steward):
    steward.client.put("/v1/customers/c-1234", json={}).raise_for_status()
    steward.put()
    steward.deliver("c-1234.csv", day(1))
    steward.deliver(os.fsdecode(b"\xff.csv"), day(2))
    steward.fetch()
    steward.client.delete("/v1/customers/c-1234").raise_for_status()
    assert steward.files("name") == [(None,), ("?.csv",)]
    steward.wait(days=31)
    tidy_sources(steward.platform)
    assert (steward.fetch()["import_ids"], steward.files()) == ([], 2 * [(None, "imported")])
    assert len(steward.get("/v1/jobs?kind=fetch")["items"]) == 2  # the first has been deleted


def test_whatever_is_killed_before_a_commit_each_file_is_taken_and_each_alarm_queued_once(each_steward):
    steward, platform = each_steward, each_steward.platform
    steward.client.put("/v1/source-contacts/desk", json={"url": "http://127.0.0.1/never-called"}).raise_for_status()
    for commits in count():
        steward.put()
        steward.deliver("a.csv", day(1, commits + 0.5))
        steward.deliver("b.csv", day(1, commits + 1))
        steward.deliver("wrong.csv", "not,a\nfile,of readings\n")
        try:
            with killed_before_commit(platform, commits):
                tend_sources(platform)
                run_jobs(platform)
                tend_sources(platform)
            was_killed = False
        except Killed:
            was_killed = True
        expire_leases(platform)
        steward.wait()
        assert steward.files() == [("a.csv", "imported"), ("b.csv", "imported"), ("wrong.csv", "refused")], commits
        assert (steward.kwh(), steward.alarms()) == (2 * [commits + 1], ["refused"]), commits
        assert len(steward.get("/v1/imports?limit=1000")["items"]) == 3 * (commits + 1)
        assert steward.get("/v1/source-contacts")["items"][0]["pending"] == commits + 1
        if not was_killed:
            break
        steward.client.delete(PATH).raise_for_status()
    assert commits > 15
