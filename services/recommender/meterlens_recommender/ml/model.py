"""A fitted recommender: what it estimates, and its files. Ratings run from 0 to 1 in here."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypedDict

import numpy as np

from meterlens_recommender.ml.correction import correct
from meterlens_recommender.ml.default import blend
from meterlens_recommender.ml.default.effects import Effects
from meterlens_recommender.ml.features.encoding import TRAIT, Column, Profile, as_text, encode, is_number
from meterlens_recommender.ml.features.feedback import FeedbackMatrix, Scale, with_own_feedback
from meterlens_recommender.ml.paper import spectral_forest
from meterlens_recommender.ml.trees import Trees, chunks
from meterlens_shared.errors import InvalidInput
from meterlens_shared.ml.arrays import pack_arrays, unpack_arrays
from meterlens_shared.ml.lift import LiftPoint
from meterlens_shared.schemas.recommender.offers import Source

FORMAT = 1
BLEND = "blend"
SPECTRAL_FOREST = "spectral-forest"


@dataclass(frozen=True)
class Model:
    method: str
    offers: list[str]
    scale: Scale
    columns: list[Column]
    effects: Effects
    covariance: np.ndarray  # of the residuals, between offers
    # "correction" always. With any input, "membership" (of the clusters) and "forest" (one for each cluster in the
    # paper's method), and for the blend "boosters" (one for each offer).
    trees: dict[str, Trees]

    @property
    def sources(self) -> set[Source]:
        return {column.source for column in self.columns}

    def visible_sources(self, with_traits: bool) -> set[Source]:
        """List the sources to read. A key that may not see traits gets scores without, since those give them away."""
        return self.sources if with_traits else self.sources - {TRAIT}

    def membership(self, codes: np.ndarray) -> np.ndarray:
        """Estimate customers × clusters, summing to 1 for each customer."""
        return spectral_forest.cluster_membership(self.trees["membership"], codes, self.effects.categories)

    def segments(self, codes: np.ndarray) -> list[int | None]:
        """Find each customer's likeliest cluster, from 1, or None where nothing but their traits is known."""
        not_traits = [column.source != TRAIT for column in self.columns]
        segments = np.zeros(len(codes), int)
        for rows in chunks(~np.isnan(codes[:, not_traits]).all(axis=1)):
            segments[rows] = self.membership(codes[rows]).argmax(axis=1) + 1
        return [segment or None for segment in segments.tolist()]

    def estimate(self, codes: np.ndarray) -> np.ndarray:
        """Estimate customers × offers from their encoded inputs alone. A customer with none gets each offer's mean."""
        estimates = np.tile(self.effects.base.astype(float), (len(codes), 1))
        for rows in chunks(~np.isnan(codes).all(axis=1)):
            estimates[rows] = self._estimate_by_method(codes[rows])
        return estimates

    def corrected(self, estimates: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Correct the estimates by each customer's ratings, which are NaN where there is none."""
        result = estimates.copy()
        trees = self.trees["correction"]
        for rows in chunks(~np.isnan(known).all(axis=1)):
            result[rows] = correct(trees, self.covariance, self.effects.base, estimates[rows], known[rows])
        return result

    def score(self, profiles: Sequence[Profile], feedback: FeedbackMatrix) -> "Scores":
        """Score the offers for each customer. `feedback` has a row for each, and its first offers are the model's."""
        feedback = feedback.first_offers(len(self.offers))
        codes = encode(self.columns, profiles)
        from_profile = self.estimate(codes)
        corrected = self.corrected(from_profile, feedback.values)
        return Scores(codes, feedback.values, from_profile, corrected, with_own_feedback(corrected, feedback))

    def _estimate_by_method(self, codes: np.ndarray) -> np.ndarray:
        trees = self.trees
        if self.method == SPECTRAL_FOREST:
            return spectral_forest.estimate(trees["membership"], trees["forest"], codes, self.effects.categories)
        return blend.estimate(self.effects, trees["boosters"], trees["forest"], codes)


class Scores(NamedTuple):
    """Some customers' estimates for a model's offers, from 0 to 1, at each step. Each array has a row for each."""

    codes: np.ndarray  # their encoded inputs
    answers: np.ndarray  # NaN where they have given none
    from_profile: np.ndarray
    corrected: np.ndarray  # by their answers on other offers
    final: np.ndarray  # and by their feedback on the offer itself


class StoredFeature(TypedDict):
    kind: Source
    text: str
    share: float
    overall_share: float


class StoredFavourite(TypedDict):
    offer_id: str
    score: float
    overall_score: float


class StoredSegment(TypedDict):
    """A segment as a model's file has it. These keys, and those of its parts, are part of the format."""

    id: int
    customers: int
    share: float
    features: list[StoredFeature]
    favourites: list[StoredFavourite]


class AskedLimits(TypedDict):
    """Where the customers who were asked about an offer end, by the input's name. The keys are part of the format."""

    ranges: dict[str, list[float]]  # the lowest and the highest of a number
    unasked: dict[str, list[str]]  # categories


@dataclass(frozen=True)
class Version:
    """What the registry holds."""

    served: Model  # fitted on everyone
    validated: Model  # fitted without the validation customers, so that later versions can be compared with this one
    segments: list[StoredSegment]
    lift: dict[str, list[LiftPoint]]  # by offer
    # For each offer that was learnt among those who were asked, and not among everyone.
    asked: dict[str, AskedLimits] = field(default_factory=dict)

    def is_among_asked(self, offer_id: str) -> bool:
        return self.served.scale.graded or offer_id in self.asked

    def unlike_asked(self, profile: Profile) -> set[str]:
        """Find the offers for which one of a customer's inputs lies outside those of the customers who were asked."""
        return {offer_id for offer_id, limits in self._limited.items() if _is_outside(limits, profile)}

    @cached_property
    def _limited(self) -> dict[str, AskedLimits]:
        return {offer_id: limits for offer_id, limits in self.asked.items() if limits["ranges"] or limits["unasked"]}


def _is_outside(limits: AskedLimits, profile: Profile) -> bool:
    for name, (low, high) in limits["ranges"].items():
        if is_number(value := profile.get(name)) and not low <= value <= high:
            return True
    return any(name in profile and as_text(profile[name]) in unasked for name, unasked in limits["unasked"].items())


def save_version(version: Version) -> dict[str, bytes]:
    """Write a version's files. Their keys are spelt out, so that renaming a field never changes the format."""
    header = {"format": FORMAT, "segments": version.segments, "lift": version.lift, "asked": version.asked}
    models = _save_model(version.served, "served") | _save_model(version.validated, "validated")
    return models | {"version.json": json.dumps(header).encode()}


def load_version(files: Mapping[str, bytes]) -> Version:
    header = json.loads(files["version.json"])
    if header["format"] > FORMAT:
        raise InvalidInput(f"A newer release made this model (format {header['format']}). Upgrade Meterlens.")
    served, validated = (_load_model(files, folder) for folder in ("served", "validated"))
    return Version(served, validated, header["segments"], header["lift"], header.get("asked", {}))


def _save_model(model: Model, folder: str) -> dict[str, bytes]:
    header = {
        "method": model.method,
        "offers": model.offers,
        "scale": {"low": model.scale.low, "high": model.scale.high, "graded": model.scale.graded},
        "columns": [
            {"name": column.name, "knots": column.knots, "ranks": column.ranks, "categories": column.categories}
            for column in model.columns
        ],
        "trees": list(model.trees),
    }
    arrays = {
        "effects": model.effects.to_arrays(),
        "residuals": {"covariance": model.covariance},
        **{name: trees.to_arrays() for name, trees in model.trees.items()},
    }
    files = {f"{folder}/{name}.npz": pack_arrays(part) for name, part in arrays.items()}
    return files | {f"{folder}/model.json": json.dumps(header).encode()}


def _load_model(files: Mapping[str, bytes], folder: str) -> Model:
    def arrays(name: str) -> dict[str, np.ndarray]:
        return unpack_arrays(files[f"{folder}/{name}.npz"])

    header = json.loads(files[f"{folder}/model.json"])
    scale = header["scale"]
    model = Model(
        method=header["method"],
        offers=header["offers"],
        scale=Scale(scale["low"], scale["high"], scale["graded"]),
        columns=[Column(one["name"], one["knots"], one["ranks"], one["categories"]) for one in header["columns"]],
        effects=Effects.from_arrays(arrays("effects")),
        covariance=arrays("residuals")["covariance"],
        trees={name: Trees.from_arrays(arrays(name)) for name in header["trees"]},
    )
    _require_consistent(model)
    return model


def _require_consistent(model: Model) -> None:
    """Score a made-up customer, so that parts which do not fit together fail on loading and not in a request."""
    estimates = model.estimate(np.zeros((1, len(model.columns)), np.float32))
    if not np.isfinite(model.corrected(estimates, np.zeros((1, len(model.offers))))).all():
        raise ValueError("the model's estimates are not numbers")
