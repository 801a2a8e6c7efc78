from datetime import UTC, datetime
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.errors import Conflict
from meterlens_shared.store.changes import create_missing
from meterlens_shared.store.handovers import handed_over
from meterlens_shared.store.meters import meter_tenures, upsert_meters
from meterlens_shared.store.tables.records import customers

MARCH, JUNE = (datetime(2025, month, 1, tzinfo=UTC) for month in (3, 6))


@pytest.mark.parametrize(
    ("history", "change", "expected"),
    [
        ([], ("a", 50), [(0, "a")]),
        ([(0, "a")], ("b", 50), [(0, "a"), (50, "b")]),
        ([(0, "a")], (None, 50), [(0, "a"), (50, None)]),
        ([(0, "a"), (50, "b")], ("b", None), [(0, "a"), (50, "b")]),
        ([(0, "a"), (50, "b")], ("b", 40), [(0, "a"), (40, "b")]),
        ([(0, "a"), (50, "b")], ("c", 50), [(0, "a"), (50, "c")]),
        ([(0, "a"), (50, "b")], ("a", 50), [(0, "a")]),
        ([(0, None)], ("b", 50), [(0, None), (50, "b")]),
    ],
    ids=["first owns all", "move", "vacancy", "resent", "date corrected", "name corrected", "undone", "after erasure"],
)
def test_handing_over(history, change, expected):
    assert handed_over("m", history, *change) == expected


def test_a_move_cannot_predate_the_last_one():
    with pytest.raises(Conflict, match="last changed customer"):
        handed_over("m", [(0, "a"), (50, "b")], "c", 40)


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "c", None]), st.integers(1, 6)), max_size=12))
def test_any_run_of_changes_leaves_each_time_one_owner(changes):
    history = [(BEGINNING_S, "a")]
    for change in changes:
        try:
            history = handed_over("m", history, *change)
        except Conflict:
            continue
        assert history[-1][1] == change[0]
    assert history[0] == (BEGINNING_S, "a")
    assert all(before[0] < after[0] and before[1] != after[1] for before, after in pairwise(history))


def test_a_file_of_past_customers_can_be_sent_again(each_platform):
    rows = [
        {"id": "m", "customer_id": "a"},
        {"id": "m", "customer_id": "b", "customer_since": MARCH},
        {"id": "m", "customer_id": "a", "customer_since": JUNE},
    ]
    for _ in range(2):
        with each_platform.records.write() as connection:
            create_missing(connection, customers, "ab")
            upsert_meters(connection, rows)
            found = [(t.meter.customer_id, t.since_s, t.until_s) for t in meter_tenures(connection, "m")]
        march, june = MARCH.timestamp(), JUNE.timestamp()
        assert found == [("a", BEGINNING_S, march), ("b", march, june), ("a", june, FOREVER_S)]
