import time

import numpy as np

from meterlens_gateway.privacy.tasks import PowerRetention
from meterlens_shared.series.arrays import DAY_S, Samples
from meterlens_shared.store.series.extents import get_extent
from meterlens_shared.store.series.readings import read_readings
from meterlens_shared.store.series.samples import read_power, write_power
from tests.support.data import intervals
from tests.support.stored import store_readings


def test_power_goes_after_its_retention_and_by_default_never(each_platform):
    today_s = int(time.time()) // DAY_S * DAY_S
    hours = np.arange(today_s - 10 * DAY_S, today_s, 3600)
    with each_platform.series.write() as connection:
        for meter_id, appliance, times in (("a", "", hours), ("b", "kettle", hours), ("c", "", hours[:24])):
            write_power(connection, meter_id, Samples(times, np.ones(len(times))), appliance)
        version = get_extent(connection, "power", "a").version
    store_readings(each_platform, "a", intervals("2020-01-01T00:00:00Z", [1, 2]))

    def kept():
        PowerRetention()(each_platform)
        with each_platform.series.read() as connection:
            series = (("a", ""), ("b", "kettle"), ("c", ""))
            return [len(read_power(connection, meter_id, appliance=name)) for meter_id, name in series]

    assert kept() == [240, 240, 24]
    each_platform.settings.power_retention_days = 3
    assert kept() == [72, 72, 0]
    with each_platform.series.read() as connection:
        extent = get_extent(connection, "power", "a")
        assert (extent.first_s, extent.version != version) == (today_s - 3 * DAY_S, True)
        assert get_extent(connection, "power", "c") is None
        assert len(read_readings(connection, "a")) == 2
