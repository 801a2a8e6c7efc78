"""However an attempt at training is cut off, the next goes on from its checkpoint."""

from contextlib import suppress

import pytest
from sqlalchemy import update

from meterlens_nilm.ml.model import shipped_path
from meterlens_nilm.ml.training import loop
from meterlens_nilm.tasks import JOBS, training
from meterlens_shared.clock import now
from meterlens_shared.errors import Unavailable
from meterlens_shared.jobs.runner import run_next_job
from meterlens_shared.ml.arrays import unpack_arrays
from meterlens_shared.registry.archive import pack_model, unpack_model
from meterlens_shared.store.series.files import read_chunks
from meterlens_shared.store.tables.operations import jobs
from tests.services.nilm.household import add_submetered_home, change_customer
from tests.support.faults import Killed
from tests.support.releases import empty_registry

pytestmark = pytest.mark.usefixtures("small_training")


class Training:
    """A job of four steps, which notes each step that it takes and can be interrupted after the third."""

    def __init__(self, platform, client, monkeypatch):
        self.platform = platform
        self.steps = []
        self.interruption = None
        self.id = client.post("/v1/nilm/train", json={"steps": 4, "promote": "never"}).json()["id"]
        train = loop.train

        def noting(*arguments):
            for step in train(*arguments):
                self.steps.append(step)
                if step == 3 and (interrupt := self.interruption):
                    self.interruption = None
                    interrupt()
                yield step

        monkeypatch.setattr(loop, "train", noting)

    def attempt(self, interruption=None):
        """Let any lease or wait run out, make one attempt, and return the job's status."""
        self.interruption = interruption
        with self.platform.records.write() as connection:
            connection.execute(update(jobs).values(leased_until=now()))
        with suppress(Killed):
            assert run_next_job(self.platform, lambda _, kind: JOBS[kind])
        return self.platform.jobs.get(self.id).status

    def saved_step(self):
        checkpoint = b"".join(read_chunks(self.platform.series, f"checkpoint_{self.id}"))
        return int(unpack_arrays(checkpoint)["done"]) if checkpoint else None


def raising(error):
    def interrupt(*_):
        raise error

    return interrupt


@pytest.fixture
def job(platform, client, monkeypatch):
    add_submetered_home(platform)
    monkeypatch.setattr(training, "CHECKPOINT_EVERY_S", 0)
    return Training(platform, client, monkeypatch)


@pytest.mark.parametrize(("error", "status"), [(Killed(), "running"), (Unavailable("An outage."), "queued")], ids=repr)
def test_a_kill_or_an_outage_loses_only_the_step_in_hand(job, error, status):
    assert job.attempt(raising(error)) == status
    assert job.attempt() == "succeeded"
    assert job.steps == [1, 2, 3, 3, 4]
    assert job.saved_step() is None


def test_a_kill_during_scoring_loses_no_step(job, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_EVERY_S", 3600)
    with monkeypatch.context() as patch:
        patch.setattr(training, "score_homes", raising(Killed()))
        assert job.attempt() == "running"
    assert job.attempt() == "succeeded"
    assert job.steps == [1, 2, 3, 4]


def test_an_attempt_that_lost_its_lease_leaves_its_successors_checkpoint_alone(job, monkeypatch):
    monkeypatch.setattr("meterlens_shared.jobs.runner.PROGRESS_EVERY_S", 3600)

    def overtake():
        with monkeypatch.context() as patch:
            patch.setattr(training, "score_homes", raising(Killed()))
            job.attempt()

    assert job.attempt(overtake) == "running"
    assert job.saved_step() == 4
    assert job.attempt() == "succeeded"
    assert job.steps == [1, 2, 3, 3, 4]


def test_a_cancelled_training_leaves_no_checkpoint(platform, job):
    assert job.attempt(lambda: platform.jobs.cancel(job.id)) == "cancelled"
    assert job.saved_step() is None


def test_it_starts_again_from_another_model_with_the_same_version_number(platform, job):
    job.attempt(raising(Killed()))
    empty_registry(platform)
    other = pack_model("nilm", "gated-unet", unpack_model(shipped_path("gated-unet").read_bytes()).files, {}, {})
    added = platform.registry.add(other, unpack_model(other).manifest, "imported")
    platform.registry.promote("nilm", added.version)
    assert (added.version, job.attempt()) == (1, "succeeded")
    assert job.steps == [1, 2, 3, 1, 2, 3, 4]


def test_it_starts_again_without_a_customer_who_has_opted_out(platform, job):
    add_submetered_home(platform, "other", "leaver")
    job.attempt(raising(Killed()))
    change_customer(platform, "leaver", opted_out=True)
    assert job.attempt() == "succeeded"
    assert job.steps == [1, 2, 3, 1, 2, 3, 4]
