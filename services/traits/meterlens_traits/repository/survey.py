"""Survey answers, and the rules that turn them into traits."""

from collections import defaultdict
from collections.abc import Sequence

import orjson
from sqlalchemy import Connection, delete, select

from meterlens_shared.errors import NotFound
from meterlens_shared.ml.trait_rules import Answer
from meterlens_shared.schemas.traits import Rule
from meterlens_shared.store.database import upsert
from meterlens_shared.store.records.traits import IS_PROFILED_HOUSEHOLD
from meterlens_shared.store.tables.records import customers, labels
from meterlens_shared.store.tables.traits import trait_rules


def household_answers(connection: Connection, question: str | None = None) -> dict[str, dict[str, Answer]]:
    """Read all answers, or those to one question, by customer and question, leaving out businesses and opt-outs."""
    query = select(labels).join(customers).where(IS_PROFILED_HOUSEHOLD)
    if question is not None:
        query = query.where(labels.c.question == question)
    answers: dict[str, dict[str, Answer]] = defaultdict(dict)
    for row in connection.execute(query):
        answers[row.customer_id][row.question] = orjson.loads(row.answer)
    return dict(answers)


def surveyed_ids(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(labels.c.customer_id).distinct()).all()


def upsert_rule(connection: Connection, trait: str, rule: Rule) -> None:
    upsert(connection, trait_rules, [{"trait": trait, "rule": rule.model_dump()}])


def delete_rule(connection: Connection, trait: str) -> None:
    if not connection.execute(delete(trait_rules).where(trait_rules.c.trait == trait)).rowcount:
        raise NotFound(f"There is no rule for {trait!r}. GET /v1/traits/rules lists them.")
