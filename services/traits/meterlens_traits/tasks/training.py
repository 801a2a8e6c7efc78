"""Trains a model on the households that answered the survey."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from meterlens_shared.errors import NotEnoughData, RateLimited, TooLarge
from meterlens_shared.jobs.isolation import skip_failures
from meterlens_shared.jobs.runner import Handler, RunningJob, Shards
from meterlens_shared.jobs.training import Trained, require_train_extra
from meterlens_shared.ml.split import sample
from meterlens_shared.schemas.traits import Rule, Solver, TraitsTrainRequest
from meterlens_shared.store.database import batches
from meterlens_shared.store.records.traits import stated_rules
from meterlens_traits.ml.features.encoding import Home
from meterlens_traits.ml.features.feature_set import FeatureSet
from meterlens_traits.ml.model import FEATURE_SETS, TraitModel, save_model
from meterlens_traits.ml.paper import dismtrl
from meterlens_traits.ml.training.fitting import Solve, fit_model
from meterlens_traits.ml.training.survey import Survey, label_matrix, resolve_rules
from meterlens_traits.ml.training.validation import validate
from meterlens_traits.models import MODELS
from meterlens_traits.repository.features import History
from meterlens_traits.repository.households import find_households, sample_household_ids
from meterlens_traits.repository.survey import household_answers
from meterlens_traits.service.catalogue import MAX_TRAITS
from meterlens_traits.service.catch_up import catch_up
from meterlens_traits.service.histories import HOUSEHOLDS_PER_BATCH, load_histories

# These two bound a training's memory.
MAX_LABELLED = 20_000
MAX_UNLABELLED = 5000
MAX_INFERRED_BY_JOB = 10_000


def train(job: RunningJob, request: TraitsTrainRequest) -> Trained[TraitModel]:
    solve = _solver(request.solver)
    with job.platform.records.read() as connection:
        answers = household_answers(connection)
        rules, questions_without_rule = resolve_rules(stated_rules(connection), answers.values())
    _require_traits(rules)
    labelled_ids = sample(answers, MAX_LABELLED)

    def read_survey(feature_set: FeatureSet, progress: tuple[float, float]) -> Survey:
        homes = _usable_homes(job, feature_set, labelled_ids, progress)
        return Survey(list(homes), list(homes.values()), rules, label_matrix(rules, [answers[id_] for id_ in homes]))

    feature_set = FEATURE_SETS[request.method]
    survey = read_survey(feature_set, (0, 0.3))
    peer_ids = sorted(set(sample_household_ids(job.platform, MAX_UNLABELLED)) - set(labelled_ids))
    peers = list(_usable_homes(job, feature_set, peer_ids, (0.3, 0.7)).values())
    model = fit_model(request.method, survey, peers, request.gamma, solve, lambda: job.progress(0.75, "Fitting"))

    def evaluate(candidate: TraitModel) -> dict[str, float]:
        own_features = candidate.encoder.feature_set
        return validate(candidate, survey if own_features is feature_set else read_survey(own_features, (0.9, 0.95)))

    summary = {
        "customers": len(survey.homes),
        "customers_left_out": len(answers) - len(survey.homes),
        "unlabelled_peers": len(peers),
        "features": len(model.encoder.meanings),
        "seasons": len(model.encoder.seasons.last_day),
        "gamma": model.gamma,
        "solver": request.solver,
        "traits": [trait.model_dump(include={"name", "status", "labels", "auc"}) for trait in model.traits],
        "questions_without_rule": questions_without_rule,
    }
    return Trained(request.method, save_model(model), evaluate, summary)


def then_catch_up(handler: Handler) -> Handler:
    """Extend a training or an import, so that the stored inferences follow its model if that goes live."""

    def run(job: RunningJob) -> BaseModel | Mapping[str, Any] | Shards:
        outcome = handler(job)
        model = job.platform.registry.live(MODELS.service)
        if model and model.job_id == job.id:
            # With the queue full the model is live all the same, and the service asks for the run later.
            with suppress(RateLimited):
                catch_up(job.platform, MODELS.live(job.platform), MAX_INFERRED_BY_JOB, job.row["key_id"])
        return outcome

    return run


def _require_traits(rules: Mapping[str, Rule]) -> None:
    if not rules:
        raise NotEnoughData(
            "No household has a yes/no survey answer. Import `labels`, and for answers that are numbers or categories "
            "state a rule with PUT /v1/traits/rules/{trait}."
        )
    if len(rules) > MAX_TRAITS:
        raise TooLarge(f"There are {len(rules)} traits, and {MAX_TRAITS} can be learnt. Delete some answers or rules.")


def _solver(name: Solver) -> Solve:
    if name == "proximal":
        return dismtrl.solve
    require_train_extra("cvxpy")
    from meterlens_traits.ml.paper import dismtrl_reference

    return dismtrl_reference.solve


def _usable_homes(
    job: RunningJob, feature_set: FeatureSet, customer_ids: list[str], progress: tuple[float, float]
) -> dict[str, Home]:
    """Load the features of those with usable readings, while the job's progress runs over the range given."""

    def load(ids: list[str]) -> dict[str, History]:
        return load_histories(job.platform, feature_set, find_households(job.platform, ids))

    first, last = progress
    histories: dict[str, History] = {}
    for ids in batches(customer_ids, HOUSEHOLDS_PER_BATCH):
        job.progress(first + (last - first) * len(histories) / len(customer_ids), "Reading")
        histories |= skip_failures(load, ids)
    return {id_: histories[id_].home for id_ in customer_ids if id_ in histories and histories[id_].is_usable}
