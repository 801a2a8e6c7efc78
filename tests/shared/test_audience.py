from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meterlens_shared.audiences.conditions import who_meets_all
from meterlens_shared.audiences.pages import Source
from meterlens_shared.audiences.ranking import Candidates
from meterlens_shared.cache import Cache
from meterlens_shared.errors import InvalidInput
from meterlens_shared.ml.lift import lift_curve
from meterlens_shared.schemas.audience import AudienceQuery, Condition
from meterlens_shared.schemas.common import ModelRef
from meterlens_shared.web.audience import audience_reply
from meterlens_shared.web.routing import encode_cursor


def ask(scores, **parameters):
    query = AudienceQuery(**parameters)
    candidates = Candidates("solar", ModelRef(method="blend", version=1), scores, [])
    another_process = SimpleNamespace(cache=Cache(10**6))
    return audience_reply(another_process, Source((), lambda: candidates, set), query)


def test_lift_of_a_perfect_ranking_of_no_ranking_and_of_too_few():
    outcomes = np.arange(100) < 20
    perfect = {point["top_share"]: point["lift"] for point in lift_curve(-np.arange(100), outcomes)}
    assert perfect == pytest.approx({0.1: 5, 0.2: 5, 0.3: 10 / 3, 0.5: 2, 0.75: 4 / 3, 1: 1})
    assert [point["lift"] for point in lift_curve(np.zeros(100), outcomes)] == pytest.approx([1] * 6)
    assert lift_curve(np.zeros(100), np.arange(100) < 4) == []


@given(
    st.dictionaries(st.text("aé,", min_size=1), st.sampled_from([0, 0.1, 1 / 3, -2e-9]), max_size=20), st.integers(1, 7)
)
def test_pages_hold_everyone_once_and_in_order(scores, limit):
    page = ask(scores, size=99, limit=limit)
    members = page.items
    while page.next_cursor:
        page = ask(scores, size=99, limit=limit, cursor=page.next_cursor)
        members += page.items
    assert sorted(member.customer_id for member in members) == sorted(scores)
    assert [scores[member.customer_id] for member in members] == sorted(scores.values(), reverse=True)
    assert [member.rank for member in members] == list(range(1, len(scores) + 1))


def test_a_page_skips_nobody_when_earlier_members_have_left():
    cursor = ask({"a": 3, "b": 2, "c": 1}, size=3, limit=1).next_cursor
    assert [member.customer_id for member in ask({"b": 2, "c": 1}, size=3, cursor=cursor).items] == ["b", "c"]
    with pytest.raises(InvalidInput, match="cursor"):
        ask({"a": 1}, cursor=encode_cursor("made up"))


def test_the_control_group_is_random_and_stable():
    def controls(**query):
        members = ask({str(n): n for n in range(4000)}, limit=4000, control_share=0.2, **query).items
        return {int(member.customer_id) for member in members if member.group == "control"}

    everyone = controls(size=4000)
    assert len(everyone) == pytest.approx(800, abs=75)
    assert np.mean(list(everyone)) == pytest.approx(2000, abs=120)
    assert controls(size=1000) == {n for n in everyone if n >= 3000}
    assert len(controls(size=4000, seed=1) & everyone) == pytest.approx(160, abs=40)


@pytest.mark.parametrize(
    ("rule", "values", "is_met"),
    [
        ({"attribute": "x", "at_least": 50, "at_most": 60}, [50], True),
        ({"attribute": "x", "at_least": 50, "at_most": 60}, [60.5], False),
        ({"attribute": "x", "at_least": 50, "not": True}, [49], True),
        ({"attribute": "x", "at_least": 50, "not": True}, [], True),
        ({"attribute": "x", "at_least": 0}, ["large"], False),
        ({"attribute": "x", "at_least": 0}, [True], False),
        ({"attribute": "x", "one_of": ["28"]}, [28.0], True),
        ({"attribute": "x", "none_of": ["flat"]}, ["Flat"], False),
        ({"attribute": "x", "none_of": ["flat"]}, [], False),
        ({"attribute": "x", "none_of": ["flat"], "if_missing": "eligible"}, [], True),
        ({"answer": "x"}, [1], True),
        ({"answer": "x"}, ["no"], False),
        ({"answer": "x"}, [], False),
        ({"answer": "x", "none_of": [True]}, [1], False),
        ({"answer": "x", "none_of": [True]}, [], True),
        ({"trait": "x"}, [0.5], False),
        ({"trait": "x", "at_least": 0.3, "not": True}, [0.4], False),
        ({"group": "x", "one_of": ["F4"]}, ["F1", "F4"], True),
        ({"group": "x", "none_of": ["F4"]}, ["F1", "F4"], False),
    ],
)
def test_conditions(rule, values, is_met):
    condition = Condition(**rule)
    assert who_meets_all([condition], {"c": {condition.fact: values}}) == ["c"] * is_met
