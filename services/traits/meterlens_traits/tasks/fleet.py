"""The traits service's part in fleet runs."""

from meterlens_shared.jobs.fleet import Fleet, Rows
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.traits import TraitsSummary
from meterlens_traits.ml.model import TraitModel
from meterlens_traits.models import MODELS
from meterlens_traits.service.summaries import HouseholdFacts, get_summaries, read_facts


def _rows(platform: Platform, live: Live[TraitModel], facts: dict[str, HouseholdFacts]) -> dict[str, Rows | Exception]:
    summaries = get_summaries(platform, live, facts)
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


FLEET = Fleet(MODELS, read_facts, _rows)
