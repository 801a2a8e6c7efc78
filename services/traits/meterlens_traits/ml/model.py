"""A trained model, and its files."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import orjson

from meterlens_shared.errors import InvalidInput
from meterlens_shared.ml.arrays import pack_arrays, unpack_arrays
from meterlens_shared.ml.lift import LiftPoint
from meterlens_shared.schemas.traits import Trait, TraitReason
from meterlens_traits.ml.calibration import Calibration
from meterlens_traits.ml.default.features import PROFILE
from meterlens_traits.ml.domain import Domain
from meterlens_traits.ml.features.encoding import Encoded, Encoder
from meterlens_traits.ml.features.seasons import Seasons
from meterlens_traits.ml.paper.dismtrl import Linear
from meterlens_traits.ml.paper.features import PAPER
from meterlens_traits.ml.reasons import Explainer

FORMAT = 1
MIN_PROBABILITY = 1e-4  # only a declared answer is ever 0 or 1
FEATURE_SETS = {"profile": PROFILE, "dismtrl": PAPER}


@dataclass(frozen=True)
class TraitModel:
    """A trained model. Its arrays have a column for each trait that had enough labels, in the order of `traits`."""

    traits: list[Trait]
    encoder: Encoder
    linear: Linear
    calibration: Calibration
    # Each was fitted without one fold of customers. They let a later training score this model fairly.
    folds: list[Linear]
    lift_curves: dict[str, list[LiftPoint]]
    gamma: float
    domain: Domain | None = None  # release 0.1 kept none

    @cached_property
    def predictable(self) -> dict[str, int]:
        """The column of each trait that is inferred."""
        fitted = (trait for trait in self.traits if trait.status != "too_few_labels")
        return {trait.name: column for column, trait in enumerate(fitted) if trait.status == "predictable"}

    def probabilities(self, home: Encoded) -> np.ndarray:
        """Compute a home's probability for every column, predictable or not."""
        return self.calibration.probabilities(self.linear.scores(home.row), len(home.blocks))

    def infer(self, home: Encoded, trust: float = 1) -> dict[str, float]:
        """Compute a home's probability for each predictable trait, as it is shown and stored.

        Only the share `trust` of its distance from the base rate is kept.
        """
        leant = self._base_rates + trust * (self.probabilities(home) - self._base_rates)
        bounded = leant.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY).tolist()
        return {name: round(bounded[column], 5) for name, column in self.predictable.items()}

    def explain(self, home: Encoded, probabilities: dict[str, float]) -> dict[str, list[TraitReason]]:
        """Give the reasons for the probabilities that `infer` found."""
        raised = np.array([probabilities[t.name] > t.base_rate for t in self.traits if t.status == "predictable"])
        row = home.row.copy()
        if not home.has_january_and_july:  # the model extrapolates to them, and a reason must not
            row[home.blocks.shape[1] :] = 0
        return dict(zip(self.predictable, self._explainer.explain(row, raised), strict=True))

    @cached_property
    def _base_rates(self) -> np.ndarray:
        return np.array([trait.base_rate for trait in self.traits if trait.status != "too_few_labels"])

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.encoder.meanings, self.linear.weights[:, list(self.predictable.values())])


def save_model(model: TraitModel) -> dict[str, bytes]:
    header = {
        "format": FORMAT,
        "feature_set": model.encoder.feature_set.name,
        "gamma": model.gamma,
        "lift_curves": model.lift_curves,
        "usual_noise": model.calibration.usual_noise,
        "traits": [trait.model_dump() for trait in model.traits],
    }
    fits = [model.linear, *model.folds]
    arrays = {
        "season_last_day": model.encoder.seasons.last_day,
        "season_knots": model.encoder.seasons.knots,
        "scale": model.encoder.scale,
        "weights": np.stack([fit.weights for fit in fits]),
        "bias": np.stack([fit.bias for fit in fits]),
        "curves": np.stack([model.calibration.whole, model.calibration.single]),
    }
    if domain := model.domain:
        header["max_distance"] = domain.max_distance
        arrays |= {
            "survey_last_day": domain.seasons.last_day,
            "survey_knots": domain.seasons.knots,
            "survey_sizes": domain.season_sizes,
            "survey_mean": domain.mean,
            "survey_spread": domain.spread,
        }
    return {"model.json": orjson.dumps(header), "arrays.npz": pack_arrays(arrays)}


def load_model(method: str, files: dict[str, bytes]) -> TraitModel:
    header = orjson.loads(files["model.json"])
    arrays = unpack_arrays(files["arrays.npz"])
    feature_set = FEATURE_SETS[method]
    if (header["format"], header["feature_set"]) != (FORMAT, feature_set.name):
        raise InvalidInput("This traits model comes from a newer release of Meterlens. Upgrade, or train a new one.")
    linear, *folds = map(Linear, arrays["weights"], arrays["bias"])
    return TraitModel(
        traits=[Trait.model_validate(trait) for trait in header["traits"]],
        encoder=Encoder(feature_set, Seasons(arrays["season_last_day"], arrays["season_knots"]), arrays["scale"]),
        linear=linear,
        calibration=Calibration(arrays["curves"][0], arrays["curves"][1], header["usual_noise"]),
        folds=folds,
        lift_curves=header["lift_curves"],
        gamma=header["gamma"],
        domain=_load_domain(arrays, header["max_distance"]) if "max_distance" in header else None,
    )


def _load_domain(arrays: dict[str, np.ndarray], max_distance: float) -> Domain:
    seasons = Seasons(arrays["survey_last_day"], arrays["survey_knots"])
    return Domain(seasons, arrays["survey_sizes"], arrays["survey_mean"], arrays["survey_spread"], max_distance)
