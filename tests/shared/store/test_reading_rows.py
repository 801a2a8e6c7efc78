"""Readings come back as they were written, whether their days are read one by one or joined by the database."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from meterlens_shared.series.arrays import DAY_S, Intervals
from meterlens_shared.store.series.readings import erase_readings, read_many_meters, read_readings, write_readings

START_S = 20_000 * DAY_S
RUNS = st.tuples(
    st.sampled_from([0, 0, 900, 1800, DAY_S]),  # the gap before it
    st.sampled_from([900, 1800, 3600, 7 * 3600, DAY_S, 25 * 3600, 31 * DAY_S]),
    st.integers(1, 100),
    st.sampled_from([0, 0, 0, 1, 3]),
)


@given(runs=st.lists(RUNS, min_size=1, max_size=4))
@example(runs=[(1800, 3600, 72, 0)])  # hours that run past midnight UTC, as in India
def test_both_ways_of_reading_give_what_was_written(each_platform, runs):
    gaps, steps, counts, flags = np.array(runs).T
    lengths = steps.repeat(counts)
    end = START_S + lengths.cumsum() + gaps.cumsum().repeat(counts)
    kwh = np.arange(len(end)) % 3 / 7  # with zeros, whose bytes would end a text
    written = Intervals(end - lengths, end, kwh, flags.repeat(counts).astype(np.uint8))
    with each_platform.series.write() as connection:
        erase_readings(connection, "m")
        write_readings(connection, "m", "import", written)
        many = read_many_meters(connection, ["unread", "m"], "import", START_S, int(end[-1]))
        for found in (many["m"], read_readings(connection, "m")):
            np.testing.assert_equal(vars(found), vars(written))
    assert not len(many["unread"])
