import pytest
from hypothesis import given
from hypothesis import strategies as st

from meterlens_shared.errors import Conflict
from meterlens_shared.store.records.meter_history import NEW_HISTORY, Change, Holder, changed_history, stays

NOW = 100


def change(text):
    """Read `a`, `a@50` or `a@50!`: a customer or `-` for nobody, a date, and whether it corrects."""
    name, _, since = text.rstrip("!").partition("@")
    return Change(Holder(None if name == "-" else name), int(since) if since else None, text.endswith("!"))


def history_after(requests):
    """Apply requests that are separated by spaces. Commas join the rows of one file."""
    history = NEW_HISTORY
    for request in requests.split():
        history = changed_history("m", history, [change(row) for row in request.split(",")], NOW)
    return history


def shown(history):
    return " ".join(f"{stay[0].holder.customer_id or '-'}@{stay[0].since_s}" for stay in stays(history))


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        pytest.param("a", "a@0", id="first"),
        pytest.param("a@50", "-@0 a@50", id="first, with a date"),
        pytest.param("a b", "a@0 b@100", id="now"),
        pytest.param("a b c", "a@0 c@100", id="twice in a second"),
        pytest.param("a -@50 b@50", "a@0 b@50", id="vacancy filled"),
        pytest.param("a b@50 b", "a@0 b@50", id="sent again"),
        pytest.param("a b@50 b@90", "a@0 b@50", id="renewal"),
        pytest.param("c@90 a@10 b@50", "-@0 a@10 b@50 c@90", id="earlier tenants"),
        pytest.param("a@10 a@90 b@50", "-@0 a@10 b@50 a@90", id="a renewal that was a return"),
        pytest.param("b@90 a@10,b@50,b@90", "-@0 a@10 b@50", id="the whole history after its last row"),
        pytest.param("b@50 a,b@50", "a@0 b@50", id="an undated row opens a history"),
        pytest.param("a b@50 b@40!", "a@0 b@40", id="date moved back"),
        pytest.param("a b@50 b@60!", "a@0 b@60", id="date moved on"),
        pytest.param("a b@50 b@60 b@60!", "a@0 b@60", id="a renewal that was meant as a correction"),
        pytest.param("a a@60!", "-@0 a@60", id="a first customer given a date"),
        pytest.param("a b@50 c@50!", "a@0 c@50", id="customer corrected"),
        pytest.param("a b@50 b@70 c!", "a@0 c@50", id="customer corrected without a date"),
        pytest.param("a c!", "c@0", id="first customer corrected"),
        pytest.param("a b@50 a@50! a@50!", "a@0", id="taken back, and sent again"),
        pytest.param("a b@200 a", "a@0 b@200", id="a sync keeps a booking"),
        pytest.param("a b@200 b", "a@0 b@200", id="a sync does not bring a booking forward"),
        pytest.param("a b@200 a@200", "a@0", id="booking cancelled"),
        pytest.param("a b@200 c", "a@0 c@100 b@200", id="before a booking"),
    ],
)
def test_handing_over(requests, expected):
    assert shown(history_after(requests)) == expected


@pytest.mark.parametrize(
    "requests",
    [
        pytest.param("a b@50 c@50", id="a fetched record with only the customer changed"),
        pytest.param("a b@50 b@40", id="an earlier date"),
        pytest.param("a b@50 c@60!", id="a correction of nothing that is stored"),
        pytest.param("a b@30 c@50 c@20!", id="a date moved past another tenant"),
    ],
)
def test_what_would_give_away_someones_time_is_refused(requests):
    with pytest.raises(Conflict, match="customer_since"):
        history_after(requests)


ROWS = st.builds(Change, st.sampled_from("abc").map(Holder), st.none() | st.integers(1, 6), st.booleans())


@given(st.lists(ROWS, max_size=10))
def test_any_request_can_be_sent_twice(rows):
    history = NEW_HISTORY
    for row in rows:
        try:
            history = changed_history("m", history, [row], NOW)
        except Conflict:
            continue
        assert changed_history("m", history, [row], NOW) == history
        times = [handover.since_s for handover in history]
        assert times == sorted({0, *times})


@given(st.dictionaries(st.integers(1, 30), st.sampled_from("abc-")), st.randoms())
def test_contracts_give_the_same_tenures_in_any_order(contracts, random):
    rows = [f"{name}@{since}" for since, name in sorted(contracts.items())]
    in_order = shown(history_after(" ".join(rows)))
    random.shuffle(rows)
    assert shown(history_after(",".join(rows))) == in_order
