"""Opens and saves a pooled model. The paper's method and the baseline store nothing."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import orjson

from meterlens_forecast.ml.day_ahead.inputs import VERSION as DAY_AHEAD_VERSION
from meterlens_forecast.ml.day_ahead.network import Weights, weight_shapes
from meterlens_forecast.ml.default.layout import DAILY_LAYOUT, HOURLY_LAYOUT, Layout
from meterlens_forecast.ml.default.network import Layers, layer_sizes
from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.ml.peak_experts import PEAK_LAYOUT
from meterlens_shared.errors import InvalidInput
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.ml.arrays import pack_arrays, unpack_arrays
from meterlens_shared.registry.archive import Files, unpack_model

METHOD = "pooled"
FORMAT = 1
HOMES = "homes_"  # the prefix of the files of the networks for homes
DAY_AHEAD = "day_ahead.npz"
PEAKS = "peaks.npz"
SHIPPED = Path(__file__).parent / "shipped" / "pooled.zip"

INPUT_NAMES = {"daily": DAILY_LAYOUT._asdict(), "hourly": HOURLY_LAYOUT._asdict()}
# Release 0.1 saved no names. This is the fingerprint of the inputs that its models were trained on.
UNNAMED_INPUTS = "420862411f34da582bcb6e029d0eded4"

OTHER_INPUTS = "This forecast model was trained on other inputs than this release has. Train it again."
UNSOUND = "This forecast model holds impossible numbers or shapes. Export it again."


def save_model(model: PooledModel) -> Files:
    """Write a model's files, with the names of its inputs."""
    settings = {"format": FORMAT, "day_correlation": model.day_correlation, "inputs": INPUT_NAMES}
    files = {"daily.npz": _pack(model.daily), "hourly.npz": _pack(model.hourly)}
    if model.peaks:
        settings["peak_inputs"] = PEAK_LAYOUT._asdict()
        files[PEAKS] = _pack(model.peaks)
    if model.day_ahead:
        halves = {name: weights.astype(np.float16) for name, weights in model.day_ahead.items()}
        files[DAY_AHEAD] = pack_arrays(halves | {"inputs_version": np.array(DAY_AHEAD_VERSION)})
    files["pooled.json"] = orjson.dumps(settings)
    return files | {HOMES + name: data for name, data in (save_model(model.homes) if model.homes else {}).items()}


def open_model(method: str, files: Files) -> PooledModel:
    """Open a model's files, and refuse one that was trained on other inputs than this code computes."""
    if method != METHOD:
        raise InvalidInput(f"load-forecast has no stored method {method!r}. Send a model that it exported.")
    return replace(
        _open_networks(files, ""),
        homes=_open_networks(files, HOMES) if f"{HOMES}pooled.json" in files else None,
        day_ahead=_open_day_ahead(files[DAY_AHEAD]) if DAY_AHEAD in files else None,
        peaks=_open_peaks(files) if PEAKS in files else None,
    )


def _open_peaks(files: Files) -> list[Layers]:
    if fingerprint(orjson.loads(files["pooled.json"]).get("peak_inputs")) != fingerprint(PEAK_LAYOUT._asdict()):
        raise InvalidInput(OTHER_INPUTS)
    if not _is_sound(ensemble := _unpack(files[PEAKS]), PEAK_LAYOUT):
        raise InvalidInput(UNSOUND)
    return ensemble


def _open_day_ahead(data: bytes) -> Weights:
    arrays = unpack_arrays(data)
    if not np.array_equal(arrays.pop("inputs_version", 0), DAY_AHEAD_VERSION):
        raise InvalidInput(OTHER_INPUTS)
    is_finite = all(np.isfinite(array).all() for array in arrays.values())
    if not is_finite or {name: array.shape for name, array in arrays.items()} != weight_shapes():
        raise InvalidInput(UNSOUND)
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _open_networks(files: Files, prefix: str) -> PooledModel:
    settings = orjson.loads(files[f"{prefix}pooled.json"])
    if settings["format"] != FORMAT:
        raise InvalidInput(f"This forecast model has format {settings['format']}. Upgrade Meterlens to open it.")
    trained_on = fingerprint(settings["inputs"]) if "inputs" in settings else UNNAMED_INPUTS
    if trained_on != fingerprint(INPUT_NAMES):
        raise InvalidInput(OTHER_INPUTS)
    daily, hourly = (_unpack(files[f"{prefix}{name}.npz"]) for name in ("daily", "hourly"))
    model = PooledModel(daily, hourly, float(settings["day_correlation"]))
    is_sound = _is_sound(model.daily, DAILY_LAYOUT) and _is_sound(model.hourly, HOURLY_LAYOUT)
    if not is_sound or not 0 <= model.day_correlation <= 1:
        raise InvalidInput(UNSOUND)
    return model


def shipped_model() -> PooledModel:
    return open_model(METHOD, unpack_model(SHIPPED.read_bytes()).files)


def _is_sound(ensemble: list[Layers], layout: Layout) -> bool:
    """Tell whether there are networks, with finite weights in shapes that fit the layout."""
    if not ensemble:
        return False
    hidden = tuple(bias.size for bias in ensemble[0][1:-2:2])
    shapes = [shape for size in pairwise(layer_sizes(layout, hidden)) for shape in (size, size[1:])]
    is_finite = all(np.isfinite(layer).all() for layers in ensemble for layer in layers)
    return is_finite and [layer.shape for layer in ensemble[0]] == shapes


def _pack(ensemble: list[Layers]) -> bytes:
    return pack_arrays({f"layer_{depth}": np.stack(layers) for depth, layers in enumerate(zip(*ensemble, strict=True))})


def _unpack(data: bytes) -> list[Layers]:
    arrays = unpack_arrays(data)
    return [list(layers) for layers in zip(*(arrays[f"layer_{depth}"] for depth in range(len(arrays))), strict=True)]
