"""Fits the second stage's weights on practice homes: python -m benchmarks.ebike.fit_second_stage DATA

The detector plays the homes with confirmation switched off, and each review's evidence is kept. One good review
confirms a load, so a logistic regression is fitted on each load's best: first the weights of a load's own terms, and
then, with those fixed, the weights of the home's past. `--write` saves the result in the shipped model.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.ebike.homes import Session, Town
from benchmarks.ebike.household_days import PROMPT_S, play_home
from benchmarks.ebike.practice_town import practice_town
from benchmarks.tables import print_table
from meterlens_ebike.ml.detector.past_loads import PastLoads, Precedents
from meterlens_ebike.ml.detector.second_stage import Evidence, Judgement, SecondStage, own_terms, past_terms
from meterlens_ebike.ml.detector.steadiness import Steadiness
from meterlens_ebike.ml.model import SHIPPED, Model, load_shipped, save_shipped
from meterlens_shared.registry.archive import unpack_model

FIRST_SEED = 1_000_000
DAYS = 4  # of each home, with a charge on every one
FOLDS = 4
LATE_COST = 0.5  # of a charge that is not confirmed promptly, besides 1 if it is never confirmed
RIDGE = 0.3
SHARPNESS = 2  # of the soft maximum over a load's reviews
# What a term means fixes the sign of these, which keeps simulated homes from teaching anything odd.
FOR_A_CHARGER = ("start_log_odds", "rising", "falling", "plain_rests", "known_log_odds", "kin_log_odds", "had_tapered")
AGAINST = (
    "fluctuation",
    "scatter",
    "jump_share",
    "own_changes",
    "misfit",
    "low_power",
    "_watch",
    "age",
    "was_",
    "other_start",
    "heater",
)
# No practice charger is ever plugged in for just a moment, but real ones are, and must be confirmed afterwards.
# Real chargers may also be further from the ideal shapes than simulated ones are.
FLOORS = {"was_brief": -1.5, "started_shape_misfit": -12}


@dataclass
class Recorder:
    """Stands in for a `SecondStage`. It keeps the evidence of each review, and confirms nothing."""

    shipped: SecondStage  # decides which running loads are followed, and which load a taper is credited to
    reviews: list[Evidence] = field(default_factory=list)

    def judge(self, seen: Evidence, precedents: Precedents) -> Judgement:
        self.reviews.append(seen)
        return self.shipped.judge(seen, precedents)._replace(is_confirmed=False)


@dataclass(frozen=True)
class Recording:
    """One home's charges, reviews and followed loads."""

    sessions: list[Session]
    reviews: list[Evidence]
    past: PastLoads


class Reviews:
    """Many homes' reviews as arrays, in order of the load that each is of."""

    def __init__(self, homes: Sequence[Recording]) -> None:
        self.homes = homes
        loads = [(place, *load) for place, home in enumerate(homes) for load in _group_by_load(home)]
        self.reviews = [seen for _, _, reviews in loads for seen in reviews]
        self.load = np.repeat(np.arange(len(loads)), [len(reviews) for _, _, reviews in loads])
        self.home = np.array([place for place, _, _ in loads])[self.load]
        self.is_charger = np.array([session is not None for _, session, _ in loads])
        *columns, steadiness = zip(*self.reviews, strict=True)
        self.evidence = Evidence(*map(np.array, columns), Steadiness(*map(np.array, zip(*steadiness, strict=True))))
        seen = self.evidence
        self.is_prompt = self.is_charger[self.load] & seen.plug_in_seen & (seen.reviewed_s - seen.onset_s <= PROMPT_S)
        tapered_s = [set(home.past.uses["onset_s"][home.past.uses["has_tapered"]]) for home in homes]
        self.will_taper = np.array(
            [at_s in tapered_s[home] for home, at_s in zip(self.home, seen.onset_s, strict=True)]
        )

    def precedents(self, own_log_odds: np.ndarray) -> Precedents:
        """Work out each review's precedents, had the earlier uses been given these log odds."""
        found = {}
        for place, home in enumerate(self.homes):
            uses = home.past.uses.copy()
            is_own = self.home == place
            is_its = uses["onset_s"][:, None] == self.evidence.onset_s[is_own]
            best = np.where(is_its, own_log_odds[is_own], -np.inf).max(axis=1, initial=-np.inf)
            uses["best_log_odds"] = np.where(np.isfinite(best), best, np.nan)
            for seen in {seen.onset_s: seen for seen in home.reviews}.values():
                found[place, seen.onset_s] = PastLoads(uses).precedents(seen.template, seen.delay_s, seen.onset_s)
        rows = (found[key] for key in zip(self.home.tolist(), self.evidence.onset_s.tolist(), strict=True))
        return Precedents(*map(np.array, zip(*rows, strict=True)))

    def log_odds(self, second_stage: SecondStage) -> tuple[np.ndarray, np.ndarray]:
        """Compute each review's log odds, without the home's past and with it."""
        own = second_stage.own_log_odds(self.evidence)
        return own, second_stage.log_odds(own, self.precedents(own), self.evidence.plug_in_seen)

    def outcome(self, log_odds: np.ndarray) -> tuple[float, float]:
        """Compute the recall, and the false confirmations per 1,000 days. A taper confirms a load too."""
        is_confirmed = np.bincount(self.load[(log_odds > 0) | self.will_taper], minlength=len(self.is_charger)) > 0
        return is_confirmed[self.is_charger].mean(), 1000 * is_confirmed[~self.is_charger].sum() / DAYS / len(
            self.homes
        )


def record_home(town: Town, model: Model, seed: int) -> Recording:
    recorder = Recorder(model.second_stage)
    days = list(town.home(seed, DAYS, charge_every=1))
    past = PastLoads.empty()
    for track in [track for raised in play_home(replace(model, second_stage=recorder), days) for track in raised]:
        past = past.with_track(track)
    return Recording([day.session for day in days], recorder.reviews, past)


def _group_by_load(home: Recording) -> list[tuple[Session | None, list[Evidence]]]:
    """Group reviews by charge or other load. A charge may have none, and a step that may be part of one is left out."""
    charges = [(session, []) for session in home.sessions]
    others = {}
    for seen in home.reviews:
        during = [each for each in charges if each[0].on_s - 120 < seen.reviewed_s and seen.onset_s < each[0].off_s]
        for session, reviews in during:
            is_later = (not seen.plug_in_seen or not seen.delay_s) and seen.onset_s > session.on_s - 120
            if abs(seen.onset_s - session.on_s) < 5 or (is_later and session.is_like(seen.template)):
                reviews.append(seen)
                break
        else:
            if seen.plug_in_seen or not during:
                others.setdefault(seen.onset_s // 3600 if seen.was_on_before else seen.onset_s, []).append(seen)
    return [*charges, *((None, reviews) for reviews in others.values())]


def fit(reviews: Reviews, false_alert_cost: float, is_used: np.ndarray | bool = True) -> SecondStage:
    """Fit all the weights, on the reviews that `is_used` picks."""
    is_used = np.broadcast_to(is_used, reviews.load.shape)
    weights = _fit_terms(reviews, own_terms(reviews.evidence), np.zeros(len(is_used)), is_used, false_alert_cost)
    own = SecondStage(weights).own_log_odds(reviews.evidence)
    terms = past_terms(reviews.precedents(own), reviews.evidence.plug_in_seen)
    return SecondStage(weights | _fit_terms(reviews, terms, own, is_used, false_alert_cost))


def _fit_terms(
    reviews: Reviews, terms: dict[str, np.ndarray], offsets: np.ndarray, is_used: np.ndarray, false_alert_cost: float
) -> dict[str, float]:
    values = np.column_stack(list(terms.values()))
    scales = values.std(axis=0) + 0.01
    parts = []
    for rows, miss_cost in ((is_used, 1), (is_used & reviews.is_prompt, LATE_COST)):
        loads, firsts, places = np.unique(reviews.load[rows], return_index=True, return_inverse=True)
        parts.append((values[rows] / scales, offsets[rows], reviews.is_charger[loads], firsts, places, miss_cost))

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss = RIDGE * weights @ weights / 2
        gradient = RIDGE * weights
        for scaled, offset, is_charger, firsts, places, miss_cost in parts:
            log_odds = scaled @ weights + offset
            shares = np.exp(SHARPNESS * (log_odds - np.maximum.reduceat(log_odds, firsts)[places]))
            shares /= np.add.reduceat(shares, firsts)[places]
            best = np.add.reduceat(shares * log_odds, firsts)
            costs = np.where(is_charger, miss_cost, false_alert_cost)
            loss += costs @ np.logaddexp(0, np.where(is_charger, -best, best))
            slopes = shares * (1 + SHARPNESS * (log_odds - best[places]))
            gradient = gradient + ((costs * (expit(best) - is_charger))[places] * slopes) @ scaled
        return loss, gradient

    bounds = [
        (0 if name.startswith(FOR_A_CHARGER) else None, 0 if any(part in name for part in AGAINST) else None)
        for name in terms
    ]
    bounds = [
        (FLOORS[name] * scale, 0) if name in FLOORS else own
        for name, scale, own in zip(terms, scales, bounds, strict=True)
    ]
    found = minimize(loss_and_gradient, np.zeros(len(terms)), jac=True, method="L-BFGS-B", bounds=bounds)
    return dict(zip(terms, (found.x / scales).round(3).tolist(), strict=True))


def report(reviews: Reviews, false_alert_cost: float) -> SecondStage:
    """Fit on all homes, and print the weights and how such a fit does on homes that it has not seen."""
    fitted = fit(reviews, false_alert_cost)
    print_table(("Term", "Weight"), [(f"`{name}`", weight) for name, weight in fitted.weights.items()], digits=2)
    held_out = np.zeros((2, len(reviews.load)))
    for fold in range(FOLDS):
        is_held_out = reviews.home * FOLDS // len(reviews.homes) == fold
        held_out += np.array(reviews.log_odds(fit(reviews, false_alert_cost, ~is_held_out))) * is_held_out
    rows = [(name, *reviews.outcome(each)) for name, each in zip(("Without", "With"), held_out, strict=True)]
    print_table(
        ("The home's past, on held-out practice homes", "Recall", "False confirmed per 1,000 days"), rows, digits=3
    )
    return fitted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--homes", type=int, default=132)
    parser.add_argument("--false-alert-cost", type=float, default=2.5, help="against 1 for a missed charge")
    parser.add_argument("--write", action="store_true", help="save the result in the shipped model")
    options = parser.parse_args()
    town = practice_town(options.data)
    shipped = load_shipped()
    seeds = range(FIRST_SEED, FIRST_SEED + options.homes)
    homes = Parallel(n_jobs=-1, batch_size=12)(delayed(record_home)(town, shipped, seed) for seed in seeds)
    fitted = report(Reviews(homes), options.false_alert_cost)
    if options.write:
        manifest = unpack_model(SHIPPED.read_bytes()).manifest
        save_shipped(replace(shipped, second_stage=fitted), manifest.metrics, manifest.summary)


if __name__ == "__main__":
    main()
