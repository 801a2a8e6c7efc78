"""Trains the shipped equipment model: `python -m meterlens_nilm.ml.training.equipment.ship DATA_FOLDER`."""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.progress import track

from meterlens_nilm.ml.equipment.logistic import fit_classifier, with_base_rate
from meterlens_nilm.ml.equipment.model import SHIPPED_PATH, EquipmentModel
from meterlens_nilm.ml.equipment.net_load import SLOT_H, WINDOW_DAYS
from meterlens_nilm.ml.equipment.profile import CHARGERS, Profile
from meterlens_nilm.ml.training.equipment import fitting, loads
from meterlens_nilm.ml.training.equipment.composer import ComposedHome, Composer, Shares
from meterlens_nilm.ml.training.equipment.public_data import CREDITS, YEAR_DAYS, Corpus, read_corpus
from meterlens_shared.ml.split import is_held_out
from meterlens_shared.registry.archive import Files, pack_model

# Each network's file, its training, and its steps.
NETWORKS = {
    "panels.onnx": (fitting.train_panels_network, 8_000),
    "charging.onnx": (fitting.train_charging_network, 70_000),
    "solar.onnx": (fitting.train_solar_network, 5_000),
}
CLASSIFIER_HOMES = 80_000  # with a fifth of these, the weights vary much from draw to draw
HELD_OUT_SHARE = 0.2
# Assumed shares of homes. A utility's own records replace them.
BASE_RATES = {"ev": 0.15, "solar": 0.1, "electric_heating": 0.25, "air_conditioning": 0.25, "ebike": 0.1}
_THERMAL = ("electric_heating", "air_conditioning")
_MIN_KWH = {"ev": 15, "ebike": 1, "solar": 5, "electric_heating": 20, "air_conditioning": 20}  # or it never showed
_MAX_WINTER_RATIO = 1.7  # a real home that uses more than this times its summer's may heat with electricity
_MAX_DIP_SHARE = 0.4
_RIDGE = 3.0
_SHARES = Shares(ev=0.25, ebike=0.4, solar=0.2, new=0.12, plain=0.7, unusual=0.5, hybrid=0.3, outbuilding=0.05)

Examples = dict[str, tuple[np.ndarray, np.ndarray]]  # by equipment: homes × features, and whether each has it


def without_electric_heating(corpus: Corpus) -> Corpus:
    """Keep the homes that can be taken to have no electric heating of their own."""
    ratios = {id_: np.nanmean(kw[:60]) / max(np.nanmean(kw[160:250]), 1e-3) for id_, kw in corpus.homes.items()}
    return replace(corpus, homes={id_: kw for id_, kw in corpus.homes.items() if ratios[id_] < _MAX_WINTER_RATIO})


def without_panels(corpus: Corpus) -> Corpus:
    """Leave out the few real homes that read nothing on most summer middays, and so have panels of their own."""
    summers = {id_: np.nan_to_num(kw[120:240], nan=1) for id_, kw in corpus.homes.items()}
    dips = {id_: (kw[:, 20:32].min(axis=1) < 0.05 * kw[:, :8].min(axis=1)).mean() for id_, kw in summers.items()}
    return replace(corpus, homes={id_: kw for id_, kw in corpus.homes.items() if dips[id_] < _MAX_DIP_SHARE})


def has_equipment(home: ComposedHome, name: str) -> bool | None:
    """Tell whether a composed home has the equipment, or return None if it has but hardly used it."""
    if name not in home.kw:
        return False
    return True if home.kw[name].sum() * SLOT_H >= _MIN_KWH[name] else None


def compose_examples(corpus: Corpus, model: EquipmentModel, count: int, seed: int) -> Examples:
    """Compose homes with four weeks to a year of readings, and describe each as the service would."""
    rng = np.random.default_rng(seed)
    rows: dict[str, list[np.ndarray]] = {name: [] for name in BASE_RATES}

    def homes(source: Corpus, shares: Shares, number: int) -> Iterator[ComposedHome]:
        composer = Composer(source, rng, shares)
        for _ in track(range(number), "Composing"):
            yield composer.compose(max(WINDOW_DAYS, min(YEAR_DAYS, round(loads.log_uniform(rng, 24, 420)))))

    for source, shares, names, number in (
        (corpus, _SHARES, CHARGERS, count),
        (corpus, fitting.PANEL_SHARES, ("solar",), count // 3),
        (without_electric_heating(corpus), _SHARES, _THERMAL, count // 4),
    ):
        for home in homes(source, shares, number):
            profile = Profile(home.as_read(), model, {})
            for name in names:
                features = profile.features(name, profile.last_month)
                label = has_equipment(home, name)
                if features is not None and (label is not None or name in _THERMAL):
                    rows[name].append(np.append(features, bool(label)))
    return {name: (np.array(own)[:, :-1], np.array(own)[:, -1]) for name, own in rows.items()}


def pack(networks: Files, examples: Examples, seed: int) -> bytes:
    """Fit the classifiers, and return the whole model's archive."""
    classifiers = {
        name: with_base_rate(fit_classifier(*examples[name], _RIDGE), rate) for name, rate in BASE_RATES.items()
    }
    model = replace(EquipmentModel.from_networks(networks), classifiers=classifiers)
    return pack_model(
        "nilm", "equipment", {**networks, **model.classifier_files()}, {}, {"seed": seed, "data": CREDITS}
    )


def split(corpus: Corpus, *, held_out: bool) -> Corpus:
    """Keep the homes and drivers that the networks learn from, or else the fifth that they never see."""
    homes = {id_: kw for id_, kw in corpus.homes.items() if is_held_out(id_, HELD_OUT_SHARE) == held_out}
    every = round(1 / HELD_OUT_SHARE)
    drivers = [own for number, own in enumerate(corpus.drivers, 1) if (number % every == 0) == held_out]
    return replace(corpus, homes=homes, drivers=drivers)


def ship(data: Path, folder: Path, effort: float, seed: int) -> bytes:
    """Train the networks that `folder` lacks and keep them there, and then the classifiers, on all the homes."""
    corpus = without_panels(read_corpus(data))
    folder.mkdir(parents=True, exist_ok=True)
    for name, (train, steps) in NETWORKS.items():
        if not (folder / name).exists():
            (folder / name).write_bytes(train(split(corpus, held_out=False), round(effort * steps), seed))
    networks = {name: (folder / name).read_bytes() for name in NETWORKS}
    model = EquipmentModel.from_networks(networks)
    return pack(networks, compose_examples(corpus, model, round(effort * CLASSIFIER_HOMES), seed), seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=SHIPPED_PATH, help="default: the package's own file")
    parser.add_argument("--networks", type=Path, help="a folder to keep them in; those already there are not trained")
    parser.add_argument("--effort", type=float, default=1, help="scales the steps and the number of homes")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.out.write_bytes(ship(options.data, options.networks or Path(folder), options.effort, options.seed))


if __name__ == "__main__":
    main()
