"""Reads survey answers, their rules and inferred traits, which both the traits service and the recommender do."""

from collections.abc import Sequence

import orjson
from sqlalchemy import ColumnElement, Connection, Select, Text, bindparam, literal_column, select

from meterlens_shared.ml.trait_rules import Answer
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.schemas.traits import Rule
from meterlens_shared.store.database import batches
from meterlens_shared.store.tables.records import customers, labels
from meterlens_shared.store.tables.traits import trait_inferences, trait_rules

# As a parameter, the class makes PostgreSQL plan for no households at all, and then read every customer for each query.
_BUSINESS = literal_column("'business'", Text)
IS_PROFILED_HOUSEHOLD = ~customers.c.opted_out & customers.c.customer_class.is_distinct_from(_BUSINESS)
_ANSWERS = select(labels).where(labels.c.customer_id.in_(bindparam("ids")))


def is_inferred_by(model: ModelVersion) -> ColumnElement[bool]:
    """Match the stored inferences that this model made. The condition is never null, so it can be negated."""
    has_identity = trait_inferences.c.model.is_not_distinct_from(model.identity)
    if not model.predates_identities:
        return has_identity
    return has_identity | (trait_inferences.c.model.is_(None) & (trait_inferences.c.model_version == model.version))


def select_inferences(model: ModelVersion) -> Select[str, dict[str, float]]:
    """Select each profiled household's id and its probabilities by trait, as this model last inferred them."""
    columns = select(trait_inferences.c.customer_id, trait_inferences.c.probabilities)
    return columns.join(customers).where(IS_PROFILED_HOUSEHOLD, is_inferred_by(model))


def answers_of(connection: Connection, customer_ids: Sequence[str]) -> dict[str, dict[str, Answer]]:
    """Read survey answers by customer, then question, with an entry for each of these customers."""
    answers: dict[str, dict[str, Answer]] = {customer_id: {} for customer_id in customer_ids}
    for ids in batches(customer_ids):
        for customer_id, question, answer in connection.execute(_ANSWERS, {"ids": ids}).all():
            answers[customer_id][question] = orjson.loads(answer)
    return answers


def stated_rules(connection: Connection) -> dict[str, Rule]:
    """Read the rules that operators have stated, by trait."""
    rows = connection.execute(select(trait_rules).order_by(trait_rules.c.trait))
    return {row.trait: Rule.model_validate(row.rule) for row in rows}
