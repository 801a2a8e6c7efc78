"""Small series for tests."""

from datetime import datetime

import numpy as np

from meterlens_shared.series.arrays import Intervals


def seconds(time):
    return int(datetime.fromisoformat(time).timestamp())


def intervals(start, kwh, step_s=1800, quality=0):
    starts = seconds(start) + step_s * np.arange(len(kwh))
    return Intervals(starts, starts + step_s, np.array(kwh, float), np.full(len(kwh), quality, np.uint8))
