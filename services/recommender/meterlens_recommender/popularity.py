"""How each offer has done with customers at large, straight from the store: for what no model covers yet."""

import time
from collections import Counter
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from meterlens_recommender.feedback import Scale
from meterlens_shared.platform import Platform
from meterlens_shared.store import offers as store

# Counting this many customers' feedback takes too long for every request, and a minute's news would hardly show in it.
MANY_CUSTOMERS, KEPT_S = 1000, 60


@dataclass(frozen=True)
class Popularity:
    scale: Scale
    answers: Counter[str]  # by offer
    means: dict[str, float]  # from 0 to 1, for the offers that have answers
    overall: float  # stands in for those that have none


_kept: WeakKeyDictionary[Platform, tuple[float, Popularity]] = WeakKeyDictionary()


def count_popularity(platform: Platform) -> Popularity:
    with platform.records.read() as connection:
        accepted, declined = (Counter(store.verdict_tallies(connection, kind)) for kind in ("accepted", "declined"))
        scale = Scale.of(*store.rating_range(connection), accepted.total())
        tallies = store.rating_tallies(connection, scale.taken_from)
        customers = store.count_profiled(connection)
    answers = accepted + declined + Counter({tally.offer_id: tally.ratings for tally in tallies})
    totals = {offer_id: float(accepted[offer_id]) for offer_id in answers}
    for tally in tallies:
        totals[tally.offer_id] += (
            tally.ratings * float(scale.to_unit(np.array(tally.mean))) if scale.graded else tally.liked
        )
    counts = {offer_id: count if scale.graded else max(customers, count) for offer_id, count in answers.items()}
    overall = sum(totals.values()) / max(sum(counts.values()), 1)
    # One more answer at the overall mean keeps a single delighted customer from putting an offer on top.
    means = {offer_id: (totals[offer_id] + overall) / (count + 1) for offer_id, count in counts.items()}
    popularity = Popularity(scale, answers, means, overall)
    if customers > MANY_CUSTOMERS and answers.total() > MANY_CUSTOMERS:
        _kept[platform] = time.monotonic() + KEPT_S, popularity
    return popularity


def recent_popularity(platform: Platform) -> Popularity:
    kept = _kept.get(platform)
    return kept[1] if kept and time.monotonic() < kept[0] else count_popularity(platform)
