"""Survey answers, as they were given: yes or no, a number or a category."""

from collections import defaultdict
from collections.abc import Iterable

import orjson
from sqlalchemy import Connection, bindparam, select

from meterlens_shared.store.database import upsert
from meterlens_shared.store.tables.records import labels

Answer = bool | int | float | str

_OF_CUSTOMER = select(labels.c.question, labels.c.answer).where(labels.c.customer_id == bindparam("id"))


def upsert_answers(connection: Connection, answers: Iterable[tuple[str, str, Answer]]) -> None:
    """Takes (customer id, question, answer). The customers must exist."""
    latest = {(customer_id, question): answer for customer_id, question, answer in answers}
    rows = [{"customer_id": c, "question": q, "answer": orjson.dumps(a).decode()} for (c, q), a in latest.items()]
    upsert(connection, labels, rows)


def customer_answers(connection: Connection, customer_id: str) -> dict[str, Answer]:
    return {
        question: orjson.loads(answer) for question, answer in connection.execute(_OF_CUSTOMER, {"id": customer_id})
    }


def all_answers(connection: Connection) -> dict[str, dict[str, Answer]]:
    """By customer, then question."""
    answers: dict[str, dict[str, Answer]] = defaultdict(dict)
    for row in connection.execute(select(labels).order_by(labels.c.customer_id, labels.c.question)):
        answers[row.customer_id][row.question] = orjson.loads(row.answer)
    return dict(answers)
