"""Trains the pooled model, from nothing or onward from another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from meterlens_forecast.ml.default.homes import is_like_homes
from meterlens_forecast.ml.default.layout import DAILY_LAYOUT, HOURLY_LAYOUT, Layout
from meterlens_forecast.ml.default.network import Examples, Layers, initial_layers, predict_kw
from meterlens_forecast.ml.default.pooled import FittedExperts, PooledModel
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.quantiles import central_interval, sum_intervals
from meterlens_forecast.ml.training.evaluation import LEVEL, SCORED_REPLAYS_PER_METER
from meterlens_forecast.ml.training.examples import draw_examples, draw_replays, join_examples
from meterlens_forecast.ml.training.optimiser import BATCH_ROWS, train_layers

Progress = Callable[[float], None]  # takes the share that is done


@dataclass(frozen=True)
class Recipe:
    """How an ensemble is trained. The values were chosen on the training meters, with whole sites left out."""

    layout: Layout
    networks: int
    hidden: tuple[int, ...]
    steps: int
    weight_decay: float


DAILY = Recipe(DAILY_LAYOUT, networks=4, hidden=(64, 64), steps=2500, weight_decay=2.0)
HOURLY = Recipe(HOURLY_LAYOUT, networks=4, hidden=(128, 64), steps=6000, weight_decay=0.5)
REPLAYS_PER_METER = 32
LEARNING_RATE = 3e-3
# Fine-tuning takes a few passes at a low rate, so that a small fleet adjusts the model and does not erase it.
FINE_TUNING_RATE = 5e-4
FINE_TUNING_PASSES = 3

# The correlation between days is fitted on 30-day totals, up to three months ahead.
MONTH_DAYS = 30
MONTHS_AHEAD = 3
MIN_MONTHS = 100
CORRELATIONS = [step / 50 for step in range(51)]
DEFAULT_CORRELATION = 0.5


def fine_tune(start: PooledModel, histories: Sequence[LoadHistory], seed: int, progress: Progress) -> PooledModel:
    """Train the general networks onward on all these histories, and those for homes on the homes among them.

    The networks for the day ahead and for peaks stay as they are.
    """
    homes = [history for history in histories if start.homes and is_like_homes(history)]
    share = len(homes) / (len(homes) + len(histories))
    for_homes = fit_pooled(homes, seed, start.homes, lambda done: progress(share * done)) if homes else start.homes
    general = fit_pooled(histories, seed, start, lambda done: progress(share + (1 - share) * done))
    return replace(general, homes=for_homes, day_ahead=start.day_ahead, peaks=start.peaks)


def fit_pooled(
    histories: Sequence[LoadHistory],
    seed: int,
    start: PooledModel | None,
    progress: Progress,
    *,
    replays: int = REPLAYS_PER_METER,
    rate: float = FINE_TUNING_RATE,
    passes: int = FINE_TUNING_PASSES,
) -> PooledModel:
    """Train one set of networks: onward from `start`, at this rate and for these passes, or from random weights."""
    rng = np.random.default_rng(seed)
    day_examples: list[Examples] = []
    hour_examples: list[Examples] = []
    for number, history in enumerate(histories):
        for replay in draw_replays(history, replays, rng):
            of_days, of_hours = draw_examples(replay, rng)
            day_examples.append(of_days)
            hour_examples += [of_hours] if of_hours else []
        progress(0.6 * number / len(histories))
    onward = (rate, passes)
    daily = _fit_ensemble(
        DAILY, day_examples, start.daily if start else [], onward, rng, lambda done: progress(0.6 + 0.1 * done)
    )
    hourly = _fit_ensemble(
        HOURLY, hour_examples, start.hourly if start else [], onward, rng, lambda done: progress(0.7 + 0.3 * done)
    )
    correlation = _fit_day_correlation(daily, histories, rng)
    if correlation is None:
        correlation = start.day_correlation if start else DEFAULT_CORRELATION
    return PooledModel(daily, hourly, correlation)


def _fit_ensemble(
    recipe: Recipe,
    parts: list[Examples],
    start: list[Layers],
    onward: tuple[float, int],
    rng: np.random.Generator,
    progress: Progress,
) -> list[Layers]:
    if start and not any(len(part.target) for part in parts):
        return start
    examples = join_examples(parts)
    rate, passes = onward if start else (LEARNING_RATE, 0)
    steps = min(recipe.steps, passes * len(examples.target) // BATCH_ROWS + 1) if start else recipe.steps
    count = len(start) or recipe.networks
    ensemble = []
    for number in range(count):
        layers = start[number] if start else initial_layers(recipe.layout, recipe.hidden, rng)
        ensemble.append(train_layers(layers, examples, rng, steps=steps, rate=rate, weight_decay=recipe.weight_decay))
        progress((number + 1) / count)
    return ensemble


def _fit_day_correlation(
    daily: list[Layers], histories: Sequence[LoadHistory], rng: np.random.Generator
) -> float | None:
    """Find the correlation at which 80% intervals hold 80% of 30-day totals, or None with too few whole months."""
    intervals = []
    totals = []
    for history in histories:
        for replay in draw_replays(history, SCORED_REPLAYS_PER_METER, rng):
            days = replay.origin + MONTH_DAYS * rng.integers(MONTHS_AHEAD) + np.arange(MONTH_DAYS)
            if days[-1] < len(replay.actual.kw) and np.isfinite(replay.actual.kw[days]).all():
                experts = FittedExperts(replay.history, days[-1])
                intervals.append(central_interval(predict_kw(daily, experts.daily(days)), LEVEL))
                totals.append((replay.actual.kw[days] - experts.yearly_kw[days]).sum())
    if len(totals) < MIN_MONTHS:
        return None
    month = np.repeat(np.arange(len(totals)), MONTH_DAYS)

    def coverage_gap(correlation: float) -> float:
        lower, _, upper = sum_intervals(np.concatenate(intervals), month, len(totals), correlation).T
        return abs(np.mean((lower <= totals) & (totals <= upper)) - LEVEL)

    return min(CORRELATIONS, key=coverage_gap)
