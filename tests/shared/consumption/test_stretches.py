import numpy as np
from alembic import command
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import text

from meterlens_shared.series.arrays import DAY_S, Intervals
from meterlens_shared.series.stretches import stretches_of
from meterlens_shared.store.migrate import alembic_config
from meterlens_shared.store.series.readings import erase_readings, read_readings, write_readings
from meterlens_shared.store.series.stretches import get_stretches

START_S = 20_000 * DAY_S
FILES = st.tuples(
    st.integers(0, 400),  # the first quarter-hour
    st.sampled_from([900, 3600, 7200, DAY_S, 3 * DAY_S]),
    st.lists(st.sampled_from([0, 0, 0, 1, 3, None]), min_size=1, max_size=60),  # each reading's quality, or a gap
)


def readings_of(first, step_s, qualities):
    start = np.array([START_S + 900 * first + step_s * n for n, quality in enumerate(qualities) if quality is not None])
    quality = np.array([quality for quality in qualities if quality is not None], np.uint8)
    return Intervals(start.astype(np.int64), start.astype(np.int64) + step_s, np.ones(len(start)), quality)


@given(files=st.lists(FILES, min_size=1, max_size=5), erased_from=st.none() | st.integers(0, 400))
def test_stored_stretches_are_those_of_the_readings_and_the_migration_agrees(each_platform, files, erased_from):
    with each_platform.series.write() as connection:
        erase_readings(connection, "m")
        for number, file in enumerate(files):
            write_readings(connection, "m", "import", readings_of(*file))
            if number == 1 and erased_from is not None:
                erase_readings(connection, "m", START_S + 900 * erased_from, START_S + 900 * erased_from + DAY_S)
        expected = stretches_of(read_readings(connection, "m"))
        assert get_stretches(connection, ["m"]).get(("m", "import"), []) == expected

        connection.execute(text("DROP TABLE reading_stretches"))
        command.stamp(alembic_config("series", connection), "0001")
        command.upgrade(alembic_config("series", connection), "0002")
        assert get_stretches(connection, ["m"]).get(("m", "import"), []) == expected
