"""Reads survey answers, their rules and inferred traits, which both the traits service and the recommender do."""

from collections.abc import Sequence

import orjson
from sqlalchemy import Connection, Text, bindparam, literal_column, select

from meterlens_shared.ml.trait_rules import Answer
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.schemas.traits import Rule
from meterlens_shared.store.database import batches
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.tables.records import customers, labels
from meterlens_shared.store.tables.traits import trait_inferences, trait_rules

# As a parameter, the class makes PostgreSQL plan for no households at all, and then read every customer for each query.
_BUSINESS = literal_column("'business'", Text)
IS_PROFILED_HOUSEHOLD = ~customers.c.opted_out & customers.c.customer_class.is_distinct_from(_BUSINESS)
_ANSWERS = select(labels).where(labels.c.customer_id.in_(bindparam("ids")))
_RULES = select(trait_rules.c.trait, trait_rules.c.rule).order_by(trait_rules.c.trait)
# Takes `model_parameters`. It is never null, so it can be negated.
IS_INFERRED_BY_MODEL = trait_inferences.c.model.is_not_distinct_from(bindparam("identity")) | (
    trait_inferences.c.model.is_(None) & trait_inferences.c.model_version.is_not_distinct_from(bindparam("number"))
)
# Each profiled household's id and its probabilities by trait, as that model last inferred them.
INFERENCES = (
    select(trait_inferences.c.customer_id, trait_inferences.c.probabilities)
    .join(customers)
    .where(IS_PROFILED_HOUSEHOLD, IS_INFERRED_BY_MODEL)
)


def model_parameters(model: ModelVersion) -> dict[str, str | int | None]:
    """Name a model in a query of inferences. Release 0.1 stored them with the version's number alone."""
    return {"identity": model.identity, "number": model.version if model.predates_identities else None}


def answers_of(connection: Connection, customer_ids: Sequence[str]) -> dict[str, dict[str, Answer]]:
    """Read survey answers by customer, then question, with an entry for each of these customers."""
    answers: dict[str, dict[str, Answer]] = {customer_id: {} for customer_id in customer_ids}
    for ids in batches(customer_ids):
        for customer_id, question, answer in fetch(connection, _ANSWERS, ids=ids):
            answers[customer_id][question] = orjson.loads(answer)
    return answers


def stated_rules(connection: Connection) -> dict[str, Rule]:
    """Read the rules that operators have stated, by trait."""
    return {trait: Rule.model_validate(rule) for trait, rule in fetch(connection, _RULES)}
