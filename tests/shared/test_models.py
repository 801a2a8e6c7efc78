"""The registry and the training job, with a model that is one number: its own score."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict, CorruptModel, InvalidInput, NoModel, NotFound
from meterlens_shared.jobs.runner import run_next_job
from meterlens_shared.jobs.training import Trained, model_jobs
from meterlens_shared.ml.split import SPLIT_VERSION
from meterlens_shared.registry.archive import pack_model, unpack_model
from meterlens_shared.registry.live import Models
from meterlens_shared.schemas.admin.models import TrainRequest
from meterlens_shared.store.series.files import replace_file
from meterlens_shared.store.tables.models import model_versions
from meterlens_shared.store.tables.operations import jobs
from tests.support.faults import Killed
from tests.support.releases import empty_registry


class NumberRequest(TrainRequest):
    score: str
    method: str = "best"


def archive_of(score, method="best", service="traits"):
    return pack_model(service, method, {"score": str(score).encode()}, {"auc": score}, {})


def models_with(*shipped):
    return Models("traits", lambda _, files: float(files["score"]), "auc", True, shipped)


def run(platform, models, kind, params, file_id=None):
    def fit(_, request):
        return Trained(request.method, {"score": request.score.encode()}, lambda model: {"auc": model}, {})

    job = platform.jobs.submit("traits", kind, params, key_id=None, file_id=file_id)
    run_next_job(platform, lambda _, kind: model_jobs(models, NumberRequest, fit)[kind])
    return platform.jobs.get(job.id)


def enter(platform, score, method="best", promote=True):
    archive = archive_of(score, method)
    version = platform.registry.add(archive, unpack_model(archive).manifest, "trained", f"job-{score}").version
    if promote:
        platform.registry.promote("traits", version)
    return version


@pytest.fixture
def shipped(tmp_path):
    for name, score in {"best": 0.6, "paper": 0.55}.items():
        (tmp_path / name).write_bytes(archive_of(score, name))
    return models_with(tmp_path / "best", tmp_path / "paper")


@pytest.mark.parametrize(
    ("score", "promote", "live"),
    [
        ("0.8", "if_better", 0.8),
        ("0.6", "if_better", 0.7),
        ("nan", "if_better", 0.7),
        ("0.6", "always", 0.6),
        ("0.8", "never", 0.7),
    ],
)
def test_a_worse_version_goes_live_only_when_told_to(platform, score, promote, live):
    enter(platform, 0.7)
    outcome = run(platform, models_with(), "train", {"score": score, "promote": promote}).result
    assert (outcome["version"], outcome["promoted"]) == (2, live != 0.7)
    assert models_with().live(platform).model == live


def test_promotion_and_rollback_hold_from_the_next_request(platform):
    models = models_with()
    with pytest.raises(NoModel, match="/v1/traits/train"):
        models.live(platform)
    enter(platform, 0.1)
    enter(platform, 0.2, promote=False)
    enter(platform, 0.3)
    assert models.live(platform).model == 0.3
    assert platform.registry.roll_back("traits").version == 1
    assert models.live(platform).model == 0.1
    with pytest.raises(Conflict, match="no earlier"):
        platform.registry.roll_back("traits")


def test_shipped_models_are_entered_once_and_leave_a_trained_one_live(platform, shipped):
    assert (shipped.live(platform).model, shipped.live(platform, "paper").model) == (0.6, 0.55)
    enter(platform, 0.9)
    shipped.shipped[0].write_bytes(archive_of(0.65))
    shipped.enter_shipped(platform.registry)
    shipped.enter_shipped(platform.registry)
    assert [(v.origin, v.live) for v in platform.registry.versions("traits")] == [
        ("shipped", False),
        ("trained", True),
        ("shipped", False),
        ("shipped", False),
    ]


def test_a_new_release_replaces_the_model_that_the_last_one_shipped(platform, shipped):
    shipped.enter_shipped(platform.registry)
    shipped.shipped[0].write_bytes(archive_of(0.65))
    shipped.enter_shipped(platform.registry)
    assert shipped.live(platform).model == 0.65


def test_a_method_never_selects_a_version_that_was_kept_back(platform, shipped):
    shipped.enter_shipped(platform.registry)
    enter(platform, 0.1, "paper", promote=False)
    assert shipped.live(platform, "paper").model == 0.55


def test_a_corrupt_version_is_never_served(platform, shipped):
    shipped.enter_shipped(platform.registry)
    version = enter(platform, 0.9)
    with platform.records.write() as connection:
        damaged = update(model_versions).where(model_versions.c.version.in_((1, version)))
        connection.execute(damaged.values(archive=archive_of(0.99)))
    platform.redis.flushall()

    assert shipped.live(platform).model == 0.6
    assert platform.registry.get("traits", version).corrupt
    with pytest.raises(CorruptModel):
        platform.registry.promote("traits", version)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"not a zip", "not an intact"),
        (archive_of(0.5)[:-30], "not an intact"),
        (archive_of(0.5, service="nilm"), "model of 'nilm'"),
        (pack_model("traits", "best", {}, {}, {}), "cannot open"),
    ],
    ids=["text", "cut short", "another service", "no files"],
)
def test_a_bad_import_changes_nothing(platform, data, cause):
    replace_file(platform.series, "upload", data)
    job = run(platform, models_with(), "model-import", {"promote": True}, "upload")
    assert (job.status, job.error.status) == ("failed", 422)
    assert cause in job.error.detail
    assert platform.registry.versions("traits") == []


def test_an_export_from_a_newer_release_is_refused():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("manifest.json", '{"format": 99, "service": "a", "method": "b", "metrics": {}, "summary": {}}')
    with pytest.raises(InvalidInput, match="newer release"):
        unpack_model(buffer.getvalue())


@pytest.mark.parametrize("harm", ["emptied", "evicted", "damaged"])
def test_whatever_becomes_of_redis_no_model_is_lost(each_platform, harm):
    redis = each_platform.redis
    enter(each_platform, 0.1)
    enter(each_platform, 0.2)
    if harm == "emptied":
        redis.flushall()
    for key in redis.keys("models:traits:archive:*"):
        redis.delete(key) if harm == "evicted" else redis.set(key, "damaged")
    assert models_with().live(each_platform).model == 0.2
    each_platform.registry.roll_back("traits")
    assert models_with().live(each_platform).model == 0.1
    assert all(redis.ttl(key) > 0 for key in redis.keys("models:*"))  # so a replica that lagged catches up


def test_versions_that_are_added_at_once_get_a_number_each(each_platform):
    with ThreadPoolExecutor(4) as pool:
        numbers = list(pool.map(lambda score: enter(each_platform, score), range(8)))
    assert sorted(numbers) == sorted(each_platform.registry.history("traits")) == list(range(1, 9))
    assert each_platform.registry.live("traits").version == each_platform.registry.history("traits")[-1]


def test_a_deleted_version_is_gone_and_passed_over(platform):
    first, second, third = (enter(platform, score) for score in (0.6, 0.7, 0.8))
    platform.registry.delete("traits", second)
    assert [each.version for each in platform.registry.versions("traits")] == [third, first]
    assert len(platform.redis.keys("models:traits:archive:*")) == 2
    assert platform.registry.roll_back("traits").version == first
    assert enter(platform, 0.9) == third + 1


def test_the_live_the_newest_and_the_shipped_versions_stay(platform, shipped):
    shipped.enter_shipped(platform.registry)
    kept = {"shipped": 2, "live": enter(platform, 0.7), "newest": enter(platform, 0.8, promote=False)}
    for why, version in kept.items():
        with pytest.raises(Conflict, match=why):
            platform.registry.delete("traits", version)


def test_a_rollback_changes_the_version_after_the_one_between_was_deleted(platform):
    first, second, third = (enter(platform, score) for score in (0.6, 0.7, 0.8))
    enter(platform, 0.9, promote=False)
    platform.registry.promote("traits", second)
    platform.registry.delete("traits", third)
    assert platform.registry.roll_back("traits").version == first
    assert platform.registry.history("traits") == [first]


def test_a_version_that_is_deleted_while_it_is_read_stays_deleted(platform):
    old = enter(platform, 0.6)
    live = enter(platform, 0.7)
    record = platform.registry.get("traits", old)
    platform.registry.delete("traits", old)
    with pytest.raises(NotFound):
        platform.registry.archive(record)
    assert [each.version for each in platform.registry.versions("traits")] == [live]


def test_a_training_that_is_redone_after_it_stored_its_version_stores_no_other(platform, monkeypatch):
    add = platform.registry.add

    def add_and_die(*arguments):
        add(*arguments)
        raise Killed

    scores = iter([b"0.8", b"0.9"])  # newer data would give the second attempt another model

    def fit(*_):
        return Trained("best", {"score": next(scores)}, lambda model: {"auc": model}, {})

    enter(platform, 0.7)
    handlers = model_jobs(models_with(), NumberRequest, fit)
    job = platform.jobs.submit("traits", "train", {"score": ""}, key_id=None)
    with monkeypatch.context() as patch:
        patch.setattr(platform.registry, "add", add_and_die)
        with pytest.raises(Killed):
            run_next_job(platform, lambda _, kind: handlers[kind])
    with platform.records.write() as connection:
        connection.execute(update(jobs).values(leased_until=now()))
    run_next_job(platform, lambda _, kind: handlers[kind])

    outcome = platform.jobs.get(job.id).result
    assert (outcome["version"], outcome["promoted"], outcome["compared_with"]) == (2, True, 1)
    assert (platform.registry.history("traits"), models_with().live(platform).model) == ([1, 2], 0.8)


def test_an_idle_process_serves_the_new_version_1_of_an_emptied_registry(platform, make_platform):
    enter(platform, 0.017)
    assert models_with().live(platform).model == 0.017
    elsewhere = make_platform()
    empty_registry(elsewhere)
    assert enter(elsewhere, 0.983) == 1
    assert models_with().live(platform).model == 0.983


@pytest.mark.parametrize(("summary", "promoted"), [({}, True), ({"validation_split": SPLIT_VERSION}, False)])
def test_a_version_from_another_split_is_judged_by_its_own_validation(platform, summary, promoted):
    archive = pack_model("traits", "best", {"score": b"0.99"}, {"auc": 0.7}, summary)
    platform.registry.promote(
        "traits", platform.registry.add(archive, unpack_model(archive).manifest, "trained").version
    )
    assert run(platform, models_with(), "train", {"score": "0.8"}).result["promoted"] == promoted
