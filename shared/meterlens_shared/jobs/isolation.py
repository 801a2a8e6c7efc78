"""Keeps one customer's error from failing the others in a batch."""

from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import TypeVar

from meterlens_shared.errors import NoModel
from meterlens_shared.failures import as_problem, status_of

Answer = TypeVar("Answer")


def raise_if_shared(error: Exception) -> None:
    """Raise an outage or a missing model, which is no customer's own error."""
    if status_of(error) == HTTPStatus.SERVICE_UNAVAILABLE or isinstance(error, NoModel):
        raise error


def isolate_errors(
    compute: Callable[[list[str]], Mapping[str, Answer]], ids: Sequence[str]
) -> dict[str, Answer | Exception]:
    """Compute a batch's answers by id. A batch that raises is halved until the error is one customer's outcome."""
    try:
        return dict(compute(list(ids))) if ids else {}
    except Exception as error:
        raise_if_shared(error)
        if len(ids) == 1:
            return {ids[0]: error}
    middle = len(ids) // 2
    return isolate_errors(compute, ids[:middle]) | isolate_errors(compute, ids[middle:])


def skip_failures(compute: Callable[[list[str]], Mapping[str, Answer]], ids: Sequence[str]) -> dict[str, Answer]:
    """Compute a batch's answers by id, leaving out the customers who fail and logging their errors."""
    answers = {}
    for id_, outcome in isolate_errors(compute, ids).items():
        if isinstance(outcome, Exception):
            as_problem(outcome)  # logs it
        else:
            answers[id_] = outcome
    return answers
