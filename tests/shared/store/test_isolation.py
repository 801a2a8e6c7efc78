import pytest
from hypothesis import given
from hypothesis import strategies as st

from meterlens_shared.errors import NoModel, Unavailable
from meterlens_shared.jobs.isolation import isolate_errors, skip_failures


def reciprocals(ids):
    return {id_: 1 / int(id_.split("/")[1]) for id_ in ids}


@given(st.lists(st.sampled_from([0, 1, 2]), max_size=20))
def test_only_those_who_raise_lose_their_answer(numbers):
    ids = [f"{place}/{number}" for place, number in enumerate(numbers)]
    sound = [id_ for id_, number in zip(ids, numbers, strict=True) if number]

    outcomes = isolate_errors(reciprocals, ids)

    assert [isinstance(outcomes[id_], ZeroDivisionError) for id_ in ids] == [number == 0 for number in numbers]
    assert list(skip_failures(reciprocals, ids).items()) == list(reciprocals(sound).items())


@pytest.mark.parametrize("error", [Unavailable, NoModel])
def test_an_error_that_is_the_same_for_all_is_raised(error):
    def fail(ids):
        raise error("not the customer's doing")

    with pytest.raises(error):
        skip_failures(fail, ["a", "b"])
