import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from meterlens_forecast.ml.forecasting import forecast_energy
from meterlens_forecast.ml.model import shipped_model
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.series.arrays import DAY_S, Intervals
from tests.services.forecast.buildings import WORKDAY_KWH, ZONE, Office, history_of, seconds

MODEL = shipped_model()


@st.composite
def odd_readings(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    step_s = draw(st.sampled_from([1800, 3600, 3600, DAY_S]))
    count = draw(st.integers(2 * 24, 60 * 24)) * 3600 // step_s
    start = seconds("2024-02-20") + draw(st.integers(0, 300 * 24)) * 3600 + step_s * np.arange(count)
    kwh = rng.lognormal(0, draw(st.sampled_from([0, 0.1, 2])), count) * (
        rng.random(count) < draw(st.sampled_from([1, 1, 0.3, 0.005]))
    )
    kwh = (kwh - draw(st.sampled_from([0, 0, 1]))) * draw(st.sampled_from([1e-6, 1, 1e9]))
    kept = rng.random(count) < draw(st.sampled_from([1, 0.85]))
    gap = draw(st.integers(1, count))
    kept[gap : gap + draw(st.integers(0, count // 2))] = False
    kept[0] = True
    return Intervals(start, start + step_s, kwh, np.zeros(count, np.uint8))[kept]


@given(
    odd_readings(),
    st.sampled_from([ZONE, "Asia/Kathmandu", "Australia/Lord_Howe", "America/Santiago"]),
    st.sampled_from(["pooled", "pooled", "gbdt", "seasonal-naive"]),
    st.sampled_from(["hour", "day", "month"]),
)
def test_any_readings_give_an_ordered_finite_forecast_or_a_refusal(readings, zone, method, step):
    end_s = int(readings.end[-1])
    history, series = history_of(readings, zone)
    assume(len(history.load.known_days))
    try:
        made = forecast_energy(
            history,
            series,
            MODEL,
            method=method,
            step=step,
            start_s=end_s - DAY_S,
            end_s=end_s + 9 * DAY_S,
            level=0.9,
        )
    except NotEnoughData:
        assert step == "hour"
        return
    kwh = np.vstack([made.rows.kwh, made.total.kwh])
    assert np.isfinite(kwh).all()
    assert np.isfinite(made.rows.parts[:, 1]).all()
    assert made.total.expected_kwh == pytest.approx(made.rows.expected_kwh.sum(), abs=1e-9 * np.abs(kwh).max())
    assert (np.diff(kwh, axis=1) >= -1e-9 * np.abs(kwh).max()).all()
    assert readings.kwh.min() < 0 or kwh.min() >= 0


@pytest.mark.parametrize("method", ["pooled", "gbdt", "seasonal-naive"])
@pytest.mark.parametrize("end", ["2024-06-04", "2024-06-05", "2024-06-06"])
def test_every_method_can_work_from_the_few_days_that_gaps_may_leave(method, end):
    history, series = history_of(Office("2024-06-03", end).readings())
    period = {"start_s": seconds(end), "end_s": seconds("2024-06-08")}
    made = forecast_energy(history, series, MODEL, method=method, step="day", level=0.8, **period)
    assert made.rows.kwh[:, 1] == pytest.approx(WORKDAY_KWH, rel=0.1)
