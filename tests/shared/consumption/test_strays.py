import pytest

from meterlens_shared.consumption.spans import Span, Tenure
from meterlens_shared.schemas.common import example_of
from meterlens_shared.schemas.data.records import Meter
from meterlens_shared.series.arrays import DAY_S, HOUR_S
from meterlens_shared.series.stretches import Stretch

FIRST_DAY = 20_000
TENURE = Tenure(Meter(**example_of(Meter)))


def span(*runs):
    """Each run is a first day and its hours."""
    starts = [((FIRST_DAY + day) * DAY_S, hours) for day, hours in runs]
    return Span.of(
        TENURE, "", {"import": [Stretch(start_s, start_s + hours * HOUR_S, HOUR_S) for start_s, hours in starts]}
    )


@pytest.mark.parametrize(
    ("runs", "days"),
    [
        pytest.param([(0, 960), (60, 1)], (0, 40), id="a late row"),
        pytest.param([(-3650, 1), (-400, 2), (0, 960), (100, 1), (300, 12)], (0, 40), id="several at both ends"),
        pytest.param([(0, 960), (17_000, 2400)], (0, 40), id="months in the future"),
        pytest.param([(0, 960), (42, 6)], (0, 42.25), id="the first hours after a short outage"),
        pytest.param([(0, 960), (60, 24)], (0, 61), id="a day after three weeks"),
        pytest.param([(0, 960), (300, 48)], (0, 302), id="back for good"),
        pytest.param([(0, 24), (90, 24)], (0, 91), id="nothing but scraps"),
    ],
)
def test_stray_rows_move_neither_end(runs, days):
    found = span(*runs)
    assert (found.first_s / DAY_S - FIRST_DAY, found.last_s / DAY_S - FIRST_DAY) == days


def test_a_stray_row_does_not_hide_a_replacement():
    assert span((-900, 1), (40, 960)).replaces(span((0, 960), (200, 1)))
