"""Any sequence of imports and undos leaves what the surviving imports alone would have."""

import itertools

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from meterlens_gateway.imports.undo.series.operations import Merge, Rezone, Withdraw
from meterlens_gateway.imports.undo.series.steps import Step, entangled, replay_without
from meterlens_shared.clock import to_time
from meterlens_shared.series.arrays import HOUR_S, Intervals
from meterlens_shared.series.edits import SeriesKey
from meterlens_shared.store.series.extents import get_extent
from meterlens_shared.store.series.readings import read_readings
from meterlens_shared.store.series.samples import read_observed_weather
from meterlens_shared.store.series.stretches import get_stretches

START = 1736935200  # 2025-01-15 10:00 UTC
KEY = SeriesKey("readings", "m", "import")


def sequences(imports, max_size):
    """A number stands for undoing one of the imports that are still in force."""
    return st.lists(st.one_of(imports, imports, st.integers(0, 5)), min_size=3, max_size=max_size)


def intervals(pieces):
    gap, hours, kwh = np.array(pieces).T
    end = START + HOUR_S * np.cumsum(gap + hours)
    return Intervals(end - HOUR_S * hours, end, kwh.astype(float), np.zeros(len(end), np.uint8))


def columns(series):
    return [column.tolist() for column in vars(series).values()]


pieces = st.lists(
    st.tuples(st.sampled_from([0, 0, 0, 1, 7]), st.sampled_from([1, 1, 1, 2, 3, 24]), st.integers(1, 2)),
    min_size=1,
    max_size=5,
)
files = st.tuples(st.builds(Merge, replace_finer=st.booleans()), pieces.map(intervals))
others = st.sampled_from(
    [
        Rezone(read_as="UTC", timezone="Europe/Paris", since_s=START + 2 * HOUR_S, until_s=START + 9 * HOUR_S),
        Withdraw(spans=((START, START + HOUR_S),)),
    ]
).map(lambda operation: (operation, Intervals.empty()))


@settings(max_examples=150)
@given(sequences(st.one_of(files, files, files, others), max_size=12))
def test_on_one_series(actions):
    state = Intervals.empty()
    steps = {}
    surviving = {}
    for number, action in enumerate(actions):
        if not isinstance(action, int):
            operation, given = surviving[number] = action
            edit = operation.apply(state, given)
            steps[number] = Step.of(number, number, KEY, operation, edit)
            state = edit.after
        elif surviving:
            undone = list(surviving)[action % len(surviving)]
            state, retaken = replay_without(state, entangled(list(steps.values()), undone), undone)
            steps |= {step.position: step for step in retaken}
            del steps[undone], surviving[undone]
        expected = Intervals.empty()
        for operation, given in surviving.values():
            expected = operation.apply(expected, given).after
        assert columns(state) == columns(expected)


def readings_file(pieces, replace_finer=False):
    start, end, kwh, _ = columns(intervals(pieces))
    rows = [
        f"@m,{to_time(a).isoformat()},{to_time(b).isoformat()},{c}" for a, b, c in zip(start, end, kwh, strict=True)
    ]
    return "readings", "\n".join(["meter_id,start,end,kwh", *rows]), {"replace_finer": replace_finer}


def records_file(kind, header, *choices):
    rows = st.tuples(*map(st.sampled_from, choices))
    return rows.map(lambda row: (kind, f"{header}\n{','.join(row)}", {}))


def handover(customer_id, day):
    return "meters", f"meter_id,customer_id,customer_since\n@m,{customer_id},2025-01-{day:02}T00:00Z", {}


def name(value):
    return "customers", f"customer_id,name\n@a,{value}", {}


CUSTOMERS = ["@a", "@b"]
imports = st.one_of(
    st.builds(readings_file, pieces, st.booleans()),
    records_file("weather", "site_id,timestamp,temp_c", ["@s"], [str(START), str(START + 86400)], ["1", "2"]),
    records_file(
        "customers", "customer_id,name,opted_out,rooms", CUSTOMERS, ["", "X", "Y"], ["", "yes", "no"], ["2", "3"]
    ),
    records_file("meters", "meter_id,timezone,site_id", ["@m"], ["UTC", "Asia/Tokyo"], ["", "@s"]),
    records_file("labels", "customer_id,adults", CUSTOMERS, ["2", "3"]),
    records_file("ratings", "customer_id,offer_id,rating", CUSTOMERS, ["o"], ["2", "5"]),
    st.sampled_from([handover("@a", 1), handover("@b", 5), handover("@c", 9), handover("@c", 12)]),
)


def stored(gateway, prefix):
    """Read all that is stored under the ids with this prefix, without the prefix."""
    with gateway.platform.series.read() as connection:
        extents = [get_extent(connection, *key) for key in (("readings", f"{prefix}m"), ("weather", f"{prefix}s"))]
        found = [
            columns(read_readings(connection, f"{prefix}m")),
            columns(read_observed_weather(connection, f"{prefix}s")),
            list(get_stretches(connection, [f"{prefix}m"]).values()),
            [extent and extent[1:] for extent in extents],
        ]
    with gateway.platform.records.read() as connection:
        for table in ("customers", "meters", "tenures", "labels", "ratings"):
            rows = connection.exec_driver_sql(f"SELECT * FROM {table} ORDER BY 1, 2")
            found.append([tuple(row) for row in rows if row[0].startswith(prefix)])
    return repr(found).replace(prefix, "")


def test_through_the_api(each_gateway):
    gateway = each_gateway
    gateway.send("offers", "offer_id,name,category\no,Offer,tariff")
    prefixes = (f"n{number:04}" for number in itertools.count())

    def send(prefix, kind, content, options):
        return gateway.job(kind, content.replace("@", prefix), **options)

    @settings(max_examples=4)
    @given(sequences(imports, max_size=9))
    @example([name("X"), name("Y"), name("Y"), name("Y"), 1, 1, 1])  # a change passes from one repeat to the next
    @example([readings_file([(0, 1, 1), (0, 1, 2)]), readings_file([(0, 24, 9)]), 0])  # a withheld day comes in
    @example([handover("@a", 1), handover("@b", 5), handover("@a", 9), 1, 0])
    def check(actions):
        prefix = next(prefixes)
        surviving = []
        for action in actions:
            if not isinstance(action, int):
                if (job := send(prefix, *action)).status == "succeeded":
                    surviving.append((job, action))
            elif surviving:
                gateway.undo(surviving.pop(action % len(surviving))[0])
        alone = next(prefixes)
        for _, action in surviving:
            send(alone, *action)
        assert stored(gateway, prefix) == stored(gateway, alone)
        for job, _ in surviving:
            gateway.undo(job)
        assert stored(gateway, prefix) == stored(gateway, "nothing")

    check()
