"""Load forecasts, peaks, backtests and closure days."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from meterlens_shared.schemas.admin.models import TrainRequest
from meterlens_shared.schemas.common import ModelRef, Page, Schema, SkippedMeter, Summary, Time, example

ForecastStep = Literal["15min", "30min", "hour", "day", "month"]
ForecastMethod = Literal["pooled", "gbdt", "seasonal-naive"]
WeatherUse = Literal["stored", "known", "normal", "none"]
ForecastChannel = Literal["net", "import", "export"]
TemperatureSource = Literal["observed", "forecast", "normal", "none"]

_MODEL = {"method": "pooled", "version": 1}
_START = "2026-01-15T00:00:00+01:00"
_END = "2026-01-16T00:00:00+01:00"
_ROW = {
    "start": _START,
    "end": _END,
    "expected_kwh": 11.6,
    "kwh": 11.2,
    "lower_kwh": 8.9,
    "upper_kwh": 14.1,
    "temperature_kwh": 2.4,
    "calendar_kwh": 0.0,
    "temp_c": 3.5,
    "temperature_source": "forecast",
    "actual_kwh": None,
    "reporting_share": None,
    "estimated_kwh": None,
}
_TOTAL = dict(list(_ROW.items())[:8])
_FORECAST = {
    "items": [_ROW],
    "model": _MODEL,
    "step": "day",
    "level": 80,
    "timezone": "Europe/Berlin",
    "total": _TOTAL,
    "peak": _ROW,
    "data_until": _START,
    "stale": False,
    "history_days": 412,
    "from_peers": False,
    "meters": 1,
    "reporting_share": 1.0,
    "skipped_meters": [],
    "temperature_sources": ["forecast"],
    "holidays": "DE-BY",
    "fallbacks": [],
}
_MEASURES = {
    "monthly_absolute_error_kwh": 14.2,
    "monthly_relative_error_pct": 4.1,
    "mape_pct": 12.5,
    "rmse_kwh": 1.7,
    "wape_pct": 11.9,
    "coverage_pct": 81.1,
    "interval_score_pct": 55.0,
}
_MONTH = {"month": "2026-01", "rows": 17, "kwh": 360.5, "actual_kwh": 346.3, "estimated_kwh": 0, "measures": _MEASURES}


class BacktestQuery(Schema):
    # Dashboards add parameters of their own to a URL.
    model_config = ConfigDict(extra="ignore", frozen=True)

    start: Time | None = Field(None, alias="from")
    """Included. Readings from then on are not used."""
    to: Time | None = None
    """Excluded."""
    step: ForecastStep = "day"
    """`15min` and `30min` need readings that are at least as fine."""
    method: ForecastMethod = "pooled"
    """`gbdt` is the paper's method."""
    level: float = Field(80, ge=1, le=99.9)
    """The percentage of actual values that the interval should hold."""
    channel: ForecastChannel = "net"
    """`net` is import less export."""
    weather: WeatherUse | None = None
    """`stored`: all there is, later observations included. `known`: what had been observed or forecast at the time.
    `normal`: the seasonal normal from then on. `none`: no temperature.
    The default is `known` in a backtest or with `as_of`, and otherwise `stored`."""


class ForecastQuery(BacktestQuery):
    as_of: Time | None = None
    """Forecast as it could have been done then. Earlier rows give what was read, with any gap estimated: only a row
    that was read in full has no interval."""
    temp_offset_c: float = Field(0, ge=-20, le=20)
    """A scenario: every day ahead is this much warmer."""
    actuals: bool = False
    """Fills in `actual_kwh`, `estimated_kwh` and `reporting_share`."""
    format: Literal["json", "csv", "parquet"] = "json"


class ForecastTotal(Schema):
    start: datetime
    end: datetime
    expected_kwh: float
    """The mean. Use it for sums: it adds up over time and over meters."""
    kwh: float
    """The median. For a home it is below the mean."""
    lower_kwh: float
    upper_kwh: float
    temperature_kwh: float | None
    """The part that is heating and cooling. Null without weather, or where the history cannot tell."""
    calendar_kwh: float
    """The part due to weekends, holidays and yearly habits, against an ordinary working day."""


class ForecastRow(ForecastTotal):
    temp_c: float | None
    temperature_source: TemperatureSource
    """For a month, the least certain of its days'."""
    actual_kwh: float | None
    """The sum of the readings, and nothing else. Null where too little was read."""
    reporting_share: float | None
    """The share of this row's meters and time that has readings."""
    estimated_kwh: float | None
    """What the gaps in the readings probably held. It is not part of `actual_kwh`."""


class ForecastFallback(Schema):
    code: str
    detail: str


class LoadForecast(Page[ForecastRow]):
    model_config = example(**_FORECAST)

    model: ModelRef
    step: ForecastStep
    level: float
    timezone: str
    total: ForecastTotal
    """All the rows together, with an interval of its own."""
    peak: ForecastRow
    """The row with the highest median. The highest value that occurs is usually above it: see `/peaks`."""
    data_until: datetime
    stale: bool
    """Whether the readings that it rests on ended over a week ago."""
    history_days: int
    from_peers: bool
    """Whether this is similar meters' pattern, because there is under a week of readings."""
    meters: int
    reporting_share: float
    """The share of the meters and time that has readings, in the last week of data."""
    skipped_meters: list[SkippedMeter]
    temperature_sources: list[TemperatureSource]
    holidays: str | None
    """The region whose holidays were used."""
    fallbacks: list[ForecastFallback]


class PeakQuery(Schema):
    model_config = BacktestQuery.model_config

    start: Time | None = Field(None, alias="from")
    """Its day is the first. Readings from then on are not used. By default, the day on which the readings end."""
    to: Time | None = None
    """Excluded. By default, 14 days later."""
    limit_kw: float | None = Field(None, ge=0, le=1e12)
    """The limit for `exceed_probability`."""
    level: float = Field(80, ge=1, le=99.9)
    """The percentage of actual peaks that the interval should hold."""
    channel: ForecastChannel = "net"
    """`net` is import less export."""
    weather: WeatherUse | None = None
    """As for a forecast. The default is `stored`."""
    temp_offset_c: float = Field(0, ge=-20, le=20)
    """A scenario: every day ahead is this much warmer."""
    format: Literal["json", "csv", "parquet"] = "json"
    """A file has the rows alone."""


class DailyPeak(Schema):
    """Power is the mean over one step of the readings. The `export_` fields are null where nothing is exported."""

    start: datetime
    end: datetime
    peak_kw: float
    """The median of the day's highest power."""
    lower_kw: float
    upper_kw: float
    peak_time: datetime
    """The start of the step in which such days have lately been highest."""
    exceed_probability: float | None
    """The chance that the peak passes `limit_kw`. Null without one."""
    export_peak_kw: float | None
    """The median of the day's highest net export, as a positive number."""
    export_lower_kw: float | None
    export_upper_kw: float | None
    export_peak_time: datetime | None
    export_exceed_probability: float | None


class PeakReply(Page[DailyPeak]):
    model_config = example(
        items=[
            dict.fromkeys(DailyPeak.model_fields)
            | {"start": _START, "end": _END, "peak_kw": 84.2, "lower_kw": 73.0, "upper_kw": 98.5}
            | {"peak_time": "2026-01-15T18:30:00+01:00", "exceed_probability": 0.08}
        ],
        limit_kw=100,
        step_minutes=30,
        **{
            name: _FORECAST[name]
            for name in ("model", "level", "timezone", "data_until", "stale", "history_days", "meters")
        },
        skipped_meters=[],
        fallbacks=[],
    )

    model: ModelRef
    level: float
    limit_kw: float | None
    step_minutes: int
    """Of most of the readings: 15, 30 or 60. Finer ones are summed to 15."""
    timezone: str
    data_until: datetime
    stale: bool
    """Whether the readings that it rests on ended over a week ago."""
    history_days: int
    meters: int
    skipped_meters: list[SkippedMeter]
    fallbacks: list[ForecastFallback]


class ForecastMeasures(Schema):
    """A percentage of an actual value of zero is null."""

    monthly_absolute_error_kwh: float
    monthly_relative_error_pct: float | None
    mape_pct: float | None
    rmse_kwh: float
    wape_pct: float | None
    coverage_pct: float
    interval_score_pct: float | None


class BacktestMonth(Schema):
    month: str
    rows: int
    kwh: float
    actual_kwh: float
    """The sum of the scored rows' readings."""
    estimated_kwh: float
    """What their gaps probably held. It is taken off `kwh` before scoring."""
    measures: ForecastMeasures


class Backtest(Schema):
    model_config = example(
        model=_MODEL,
        start=_START,
        end="2026-02-01T00:00:00+01:00",
        step="day",
        rows=17,
        history_days=412,
        temperature_sources=["normal"],
        fallbacks=[],
        measures=_MEASURES,
        seasonal_naive=_MEASURES | {"wape_pct": 15.3},
        months=[_MONTH],
    )

    model: ModelRef
    start: datetime
    end: datetime
    step: ForecastStep
    rows: int
    """Those that are scored: the ones whose gaps are estimated at no more than 5% of their readings."""
    history_days: int
    temperature_sources: list[TemperatureSource]
    fallbacks: list[ForecastFallback]
    measures: ForecastMeasures
    seasonal_naive: ForecastMeasures
    months: list[BacktestMonth]


class ConsumptionPeriod(Schema):
    start: datetime
    end: datetime
    kwh: float
    """Import less export, as the customer's meters read it, and nothing else."""
    estimated_kwh: float
    """What the gaps in the readings probably held. It is not part of `kwh`."""
    days_read: int
    """Of 30: those on which a meter was read for at least three quarters of the time."""
    mean_temp_c: float | None


class ConsumptionChange(Schema):
    """The last 30 days against an earlier 30."""

    earlier: ConsumptionPeriod
    change_kwh: float
    """The change in the readings."""
    change_pct: float | None
    """Null where `missing_readings_kwh` is over 2% of the earlier period, since it would then mislead."""
    missing_readings_kwh: float
    """The part of the change that is only due to gaps in the readings. It is an estimate."""
    weather_kwh: float | None
    """The part of the change that temperature explains. Null without weather for both periods."""
    weather_share: float | None
    """`weather_kwh` over `change_kwh`. It is negative where the weather pulled the other way, and null where
    missing readings make `change_pct` null."""
    calendar_kwh: float
    """The part that more or fewer days off explain."""


class ForecastSummary(Summary):
    model_config = example(
        data_until=_START,
        stale=False,
        model=_MODEL,
        forecast=_FORECAST,
        last_30_days=None,
        against_previous_30_days=None,
        against_last_year=None,
        skipped_meters=[],
    )

    model: ModelRef
    forecast: LoadForecast
    """The 30 days from where the readings end."""
    last_30_days: ConsumptionPeriod | None
    """A period needs readings on 24 of its days, and a key with `records:read`."""
    against_previous_30_days: ConsumptionChange | None
    against_last_year: ConsumptionChange | None
    skipped_meters: list[SkippedMeter]


class ClosureDays(Schema):
    model_config = example(days=["2026-08-03", "2026-08-04"])

    days: list[Annotated[date, Field(ge=date(1971, 1, 1), lt=date(2200, 1, 1))]] = Field(max_length=5000)
    """Local dates, past and future, on which the site is closed though the calendar says otherwise."""


class IssuedAccuracy(Schema):
    """The accuracy of fleet runs' forecasts, over each one's first 14 days."""

    window: Literal["recent", "baseline"]
    """Issued in the last 14 days, or in the 56 before those."""
    forecasts: int
    days_scored: int
    wape_pct: float | None
    coverage_pct: float | None


class FleetAccuracy(Schema):
    model_config = example(
        items=[{"window": "recent", "forecasts": 1400, "days_scored": 9100, "wape_pct": 16.2, "coverage_pct": 79.4}]
    )

    items: list[IssuedAccuracy]


class ForecastTrainRequest(TrainRequest):
    model_config = example(promote="if_better")

    method: Literal["pooled"] = "pooled"
    """The paper's `gbdt` is fitted afresh for each request, so it is never trained here."""
    max_meters: int = Field(400, ge=4, le=2000)
    """A larger fleet is sampled."""
    seed: int = Field(0, ge=0, lt=2**32)
