"""Rules for survey answers, and inferred traits."""

from collections import defaultdict
from collections.abc import Sequence

import orjson
from sqlalchemy import Connection, delete, select

from meterlens_shared.errors import NotFound, TooLarge
from meterlens_shared.schemas.traits import Rule
from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.labels import Answer
from meterlens_shared.store.tables.records import customers, labels
from meterlens_shared.store.tables.traits import trait_inferences, trait_rules

MAX_TRAITS = 200

IS_PROFILED_HOUSEHOLD = ~customers.c.opted_out & customers.c.customer_class.is_distinct_from("business")
INFERENCES = select(trait_inferences).join(customers).where(IS_PROFILED_HOUSEHOLD)


def inferred_traits(connection: Connection, customer_ids: Sequence[str]) -> dict[str, dict[str, float]]:
    """Probabilities by customer, then trait, as last computed. Weak traits, and customers with none, are absent."""
    queries = (INFERENCES.where(trait_inferences.c.customer_id.in_(ids)) for ids in batches(customer_ids))
    rows = (row for query in queries for row in connection.execute(query))
    return {row.customer_id: row.probabilities for row in rows if row.probabilities}


def household_answers(connection: Connection, question: str | None = None) -> dict[str, dict[str, Answer]]:
    """Survey answers by customer, then question, without businesses and those who opted out."""
    query = select(labels).join(customers).where(IS_PROFILED_HOUSEHOLD)
    answers: dict[str, dict[str, Answer]] = defaultdict(dict)
    for row in connection.execute(query if question is None else query.where(labels.c.question == question)):
        answers[row.customer_id][row.question] = orjson.loads(row.answer)
    return dict(answers)


def stated_rules(connection: Connection) -> dict[str, Rule]:
    rows = connection.execute(select(trait_rules).order_by(trait_rules.c.trait))
    return {row.trait: Rule.model_validate(row.rule) for row in rows}


def put_rule(connection: Connection, trait: str, rule: Rule) -> None:
    if len(stated_rules(connection).keys() | {trait}) > MAX_TRAITS:
        raise TooLarge(f"There are {MAX_TRAITS} rules already. Delete one first.")
    upsert(connection, trait_rules, [{"trait": trait, "rule": rule.model_dump()}])


def delete_rule(connection: Connection, trait: str) -> None:
    if not connection.execute(delete(trait_rules).where(trait_rules.c.trait == trait)).rowcount:
        raise NotFound(f"There is no rule for {trait!r}. GET /v1/traits/rules lists them.")
