"""The traits service's part in fleet runs."""

from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.jobs.fleet import Fleet, Rows
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.traits import TraitsSummary
from meterlens_shared.store.records.traits import answers_of
from meterlens_traits.ml.model import TraitModel
from meterlens_traits.models import MODELS
from meterlens_traits.repository.households import households_or_errors
from meterlens_traits.service.summaries import get_summaries


def _fingerprints(platform: Platform, customer_ids: list[str]) -> dict[str, str | Exception]:
    with platform.records.read() as connection:
        answers = answers_of(connection, customer_ids)
    return {
        id_: household if isinstance(household, Exception) else fingerprint(household.data_version, answers[id_])
        for id_, household in households_or_errors(platform, customer_ids).items()
    }


def _rows(platform: Platform, live: Live[TraitModel], customer_ids: list[str]) -> dict[str, Rows | Exception]:
    summaries = get_summaries(platform, live, customer_ids)
    return {id_: summary if isinstance(summary, Exception) else _flatten(summary) for id_, summary in summaries.items()}


def _flatten(summary: TraitsSummary) -> Rows:
    return [
        {
            "trait": trait.name,
            "probability": trait.probability,
            "source": trait.source,
            "days_used": summary.days_used,
            "data_until": summary.data_until,
            "model_version": summary.model.version,
            "unlike_survey": summary.unlike_survey,
        }
        for trait in summary.traits
    ]


FLEET = Fleet(MODELS, _fingerprints, _rows)
