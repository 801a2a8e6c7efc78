"""The stored inferences, which audiences and the recommender read, follow the live model."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from meterlens_shared.jobs.fleet import RUN, submit_run
from meterlens_shared.store.series.files import replace_file
from meterlens_shared.store.tables.series import readings
from meterlens_shared.store.tables.traits import trait_features, trait_inferences
from meterlens_traits.service import audiences, catch_up, summaries
from meterlens_traits.service.catch_up import LiveModelWatcher
from tests.services.traits.calls import AUDIENCE, get, on_both_databases, seen_by_recommender, train, traits
from tests.services.traits.homes import JULY, half_hours, put_home, put_readings
from tests.support.in_process import assert_problem, run_jobs
from tests.support.releases import as_stored_by_first_release, empty_registry


@pytest.fixture
def other_version(client, platform, trained):
    """A second model, which is not live."""
    return train(client, platform, method="dismtrl", gamma=1, promote="never")["version"]


def inferred(client, name):
    return {name: one["probability"] for name, one in traits(client, name).items() if one["source"] == "inferred"}


def stored_models(platform):
    with platform.records.read() as connection:
        return set(connection.scalars(select(trait_inferences.c.model)))


def runs(platform):
    return [job for _, job in platform.jobs.latest(None, 9, kind=RUN)]


@on_both_databases
def test_an_answer_is_stored_even_when_it_comes_from_the_cache(client, platform, other_version):
    first = inferred(client, "h54")
    platform.registry.promote("traits", other_version)
    assert seen_by_recommender(platform, "h54") is None
    assert inferred(client, "h54") == seen_by_recommender(platform, "h54") != first

    platform.registry.roll_back("traits")
    assert seen_by_recommender(platform, "h54") is None
    assert inferred(client, "h54") == seen_by_recommender(platform, "h54") == first


@on_both_databases
def test_the_watcher_follows_a_promotion_and_a_rollback(client, platform, other_version):
    watcher = LiveModelWatcher()
    watcher.check(platform)
    for change in (
        lambda: platform.registry.promote("traits", other_version),
        lambda: platform.registry.roll_back("traits"),
    ):
        live = change()
        watcher.check(platform)
        assert stored_models(platform) == {live.identity}
    assert runs(platform) == []


def test_the_watcher_finds_what_a_model_left_that_was_live_between_two_checks(
    client, platform, other_version, monkeypatch
):
    monkeypatch.setattr(catch_up, "RECHECK_EVERY_S", 0)
    watcher = LiveModelWatcher()
    watcher.check(platform)
    platform.registry.promote("traits", other_version)
    get(client, "h54").raise_for_status()
    live = platform.registry.roll_back("traits")

    watcher.check(platform)

    assert stored_models(platform) == {live.identity}


def test_the_watcher_leaves_a_large_fleet_to_one_run(client, platform, other_version, monkeypatch):
    monkeypatch.setattr(catch_up, "MAX_INFERRED_BY_SERVICE", 5)
    live = platform.registry.promote("traits", other_version)

    for _replica in range(2):
        LiveModelWatcher().check(platform)
    run_jobs(platform)

    assert [job.status for job in runs(platform)] == ["succeeded"]
    assert stored_models(platform) == {live.identity}


def test_an_import_brings_the_inferences_up_to_its_model(client, platform, other_version):
    archive = platform.registry.archive(platform.registry.get("traits", other_version))
    replace_file(platform.series, "upload", archive)
    platform.jobs.submit("traits", "model-import", {"promote": True}, key_id=None, file_id="upload")

    run_jobs(platform)

    live = platform.registry.live("traits")
    assert (live.origin, stored_models(platform)) == ("imported", {live.identity})


def test_a_reused_version_number_is_another_model(client, platform, trained, monkeypatch):
    monkeypatch.setattr(catch_up, "MAX_CHECKED_FOR_READINGS", 10)
    first = inferred(client, "h54")
    empty_registry(platform)
    assert seen_by_recommender(platform, "h54") is None

    assert train(client, platform, method="dismtrl", gamma=1)["version"] == 1

    assert seen_by_recommender(platform, "h54") == inferred(client, "h54") != first


@on_both_databases
@pytest.mark.parametrize("is_large", [False, True], ids=["checked for readings", "too large for that"])
def test_a_fleet_that_release_0_1_inferred_goes_on(client, platform, trained, monkeypatch, is_large):
    monkeypatch.setattr(catch_up, "MAX_CHECKED_FOR_READINGS", 10 if is_large else 1000)
    expected = client.get(AUDIENCE).json()
    before = seen_by_recommender(platform, "h54")
    monkeypatch.setattr(audiences, "MAX_INFERRED_BY_SERVICE", 5)
    as_stored_by_first_release(platform, "traits")
    with platform.records.write() as connection:
        connection.execute(update(trait_inferences).values(model=None, data_version="the digest of a repr"))
        connection.execute(update(trait_features).values(data_version="the digest of a repr"))

    LiveModelWatcher().check(platform)
    assert (seen_by_recommender(platform, "h54"), runs(platform)) == (before, [])
    if not is_large:
        assert_problem(client.get(AUDIENCE), 409, "conflict")
        run_jobs(platform)
    assert client.get(AUDIENCE).json() == expected
    assert inferred(client, "h54") == before


def test_one_households_damaged_readings_fail_nobody_else(client, platform, neighbourhood, monkeypatch, caplog):
    with platform.series.write() as connection:
        connection.execute(update(readings).where(readings.c.meter_id.in_(["h0", "h60"])).values(kwh=b"?"))

    summary = train(client, platform, gamma=1)["summary"]
    assert (summary["customers"], summary["unlabelled_peers"]) == (47, 19)
    assert "Unexpected error" in caplog.text

    monkeypatch.setattr(audiences, "MAX_INFERRED_BY_SERVICE", 0)  # nothing may be left waiting for the two
    assert client.get(AUDIENCE).json()["candidates"] == 24 + 19
    run = submit_run(platform, "traits", None)
    run_jobs(platform)
    assert platform.jobs.get(run.id).result.items() >= {"ok": 66, "failed": 2}.items()

    put_readings(platform, "h60", half_hours(60, JULY + 400), JULY + 400)
    assert get(client, "h60").status_code == 200


def test_a_damaged_peer_does_not_stop_a_season_from_being_measured(client, platform, trained):
    for number in range(100, 122):
        put_home(platform, f"h{number}", half_hours(number, JULY), JULY)
    with platform.series.write() as connection:
        connection.execute(update(readings).filter_by(meter_id="h121").values(kwh=b"?"))

    assert get(client, "h100").json()["season_matched"] is True


def test_one_slow_request_holds_up_no_other(client, trained, monkeypatch):
    has_begun = threading.Event()
    may_end = threading.Event()
    infer = summaries.infer_household

    def infer_slowly(platform, live, household):
        if household.id == "h50":
            has_begun.set()
            may_end.wait(60)
        return infer(platform, live, household)

    monkeypatch.setattr(summaries, "infer_household", infer_slowly)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(get, client, "h50")
        has_begun.wait(60)
        assert (get(client, "h51").status_code, slow.done()) == (200, False)
        may_end.set()
    assert slow.result().status_code == 200
