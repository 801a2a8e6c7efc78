"""Trains the three networks, on homes that are composed as the training goes."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from numpy.random import Generator
from rich.progress import track
from torch import Tensor, nn
from torch.nn import functional

from meterlens_nilm.ml.equipment.inputs import charging_inputs, fortnight_inputs, solar_inputs
from meterlens_nilm.ml.equipment.net_load import FORTNIGHT_DAYS, WINDOW_DAYS
from meterlens_nilm.ml.equipment.panels import fit_panels
from meterlens_nilm.ml.training.equipment.composer import Composer, Shares
from meterlens_nilm.ml.training.equipment.loads import log_uniform
from meterlens_nilm.ml.training.equipment.muon import Muon
from meterlens_nilm.ml.training.equipment.networks import (
    CHARGER_UNITS_KW,
    EVIDENCE_CHANNELS,
    ChargingNetwork,
    PanelsNetwork,
    SolarNetwork,
    to_onnx,
)
from meterlens_nilm.ml.training.equipment.public_data import YEAR_DAYS, Corpus

Example = Sequence[np.ndarray]  # the inputs, and then what the loss takes; the last two axes are days × half-hours

PANEL_SHARES = Shares(ev=0.15, ebike=0, solar=0.4, new=0.12, plain=0.55, unusual=0.5, misleading=0.5, min_solar_kw=0.3)
_ADAM_RATE = 5e-3
_MUON_RATE = 0.02
_WEIGHT_DECAY = 0.02
_MIN_MUON_OUTPUTS = 32  # a network's last layer has fewer, and is left to Adam
_POOL_SIZE = 2000


def train_charging_network(corpus: Corpus, steps: int, seed: int) -> bytes:
    """Teach each half-hour's charging, and evidence whose mean over the days tells whether the home has a charger."""
    torch.manual_seed(seed)
    pooling = nn.Conv1d(2 * EVIDENCE_CHANNELS, 2, 1, groups=2)

    def loss(outputs: Tensor, true_kw: Tensor, is_read: Tensor) -> Tensor:
        true = true_kw / CHARGER_UNITS_KW
        error = (outputs[:, :, 0] / CHARGER_UNITS_KW - true) * is_read
        is_charging = (true > 0.05).float()
        state = functional.binary_cross_entropy_with_logits(outputs[:, :, 1], is_charging, is_read)
        evidence = (outputs[:, :, 2:] * is_read[:, None]).mean(-1).flatten(1)
        has_charger = (is_charging * is_read).amax(-1)
        home = functional.binary_cross_entropy_with_logits(
            pooling((evidence[..., None] + 1e-4).log() + 2)[..., 0], has_charger
        )
        total_error = error.mean(-1).abs().mean(0) @ torch.tensor([1.5, 0.25])  # an EV's energy is billed
        return state + 3 * error[:, 0].abs().mean() + error[:, 1].square().mean() + total_error + home / 20

    rng = np.random.default_rng(seed)
    examples = _charging_examples(Composer(corpus, rng, Shares(ev=0.4, solar=0.1, plain=0.55, hybrid=0.3)))
    batches = _batches(examples, rng, size=16, fresh=3, length=lambda: 14)
    return _train(ChargingNetwork(), [*pooling.parameters()], loss, batches, steps)


def train_solar_network(corpus: Corpus, steps: int, seed: int) -> bytes:
    """Teach the solar power used at home, with more weight on the sum over the days than on each half-hour."""
    torch.manual_seed(seed)

    def loss(outputs: Tensor, unit_kw: Tensor, used_kw: Tensor, made_kw: Tensor) -> Tensor:
        error = (outputs * unit_kw - used_kw) / (made_kw.mean(-1, keepdim=True) + 0.1 * unit_kw.mean(-1, keepdim=True))
        return error.abs().mean() / 2 + error.mean(-1).abs().mean()

    rng = np.random.default_rng(seed)
    examples = _solar_examples(Composer(corpus, rng, Shares(ev=0.15, ebike=0, solar=1, new=0.08, unusual=0.5)))
    return _train(SolarNetwork(), [], loss, _batches(examples, rng, size=16, fresh=3, length=lambda: 7), steps)


def train_panels_network(corpus: Corpus, steps: int, seed: int) -> bytes:
    """Teach evidence whose sum is the log odds that panels made anything in four weeks to a year of readings."""
    torch.manual_seed(seed)

    def loss(outputs: Tensor, made_kw: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(outputs.sum(1).float(), (made_kw.sum(1) > 0).float())

    def fortnights() -> int:
        return min(int(log_uniform(rng, 2, 32)), YEAR_DAYS // FORTNIGHT_DAYS)

    rng = np.random.default_rng(seed)
    examples = _panels_examples(Composer(corpus, rng, PANEL_SHARES))
    return _train(PanelsNetwork(), [], loss, _batches(examples, rng, size=32, fresh=2, length=fortnights), steps)


def _charging_examples(composer: Composer) -> Iterator[Example]:
    while True:
        home = composer.compose(WINDOW_DAYS)
        true_kw = np.array([home.kw.get(name, np.zeros(home.use_kw.shape)) for name in ("ev", "ebike")])
        yield charging_inputs(home.load), true_kw, np.isfinite(home.load.kw)[None]


def _solar_examples(composer: Composer) -> Iterator[Example]:
    rng = composer.rng
    while True:
        home = composer.compose(int(rng.integers(WINDOW_DAYS, YEAR_DAYS) if rng.random() < 0.6 else WINDOW_DAYS))
        window = home.load[-WINDOW_DAYS:]
        inputs, unit_kw = solar_inputs(window, fit_panels(home.load))
        is_read = np.isfinite(window.kw)
        used_kw = np.nan_to_num(home.use_kw[-WINDOW_DAYS:] - np.maximum(window.kw, 0))
        if (~is_read).sum() < 4 * is_read.shape[1]:  # so that any week has readings to learn from
            yield inputs, unit_kw * is_read, used_kw, home.kw["solar"][-WINDOW_DAYS:]


def _panels_examples(composer: Composer) -> Iterator[Example]:
    while True:
        home = composer.compose(YEAR_DAYS)
        made_kw = home.kw.get("solar", 0) * np.isfinite(home.load.kw)
        yield fortnight_inputs(home.load), made_kw.reshape(YEAR_DAYS // FORTNIGHT_DAYS, -1).mean(axis=1, keepdims=True)


def _batches(
    examples: Iterator[Example], rng: Generator, size: int, fresh: int, length: Callable[[], int]
) -> Iterator[list[Tensor]]:
    """Cut `length()` days from each of `size` recent examples, of which `fresh` are replaced for each batch.

    A home costs as much to compose as to learn from, so each is used several times.
    """
    pool: deque[Example] = deque(maxlen=_POOL_SIZE)
    while True:
        pool.extend([part.astype(np.float32) for part in own] for own in islice(examples, fresh if pool else size))
        days = length()
        firsts = rng.integers(pool[0][0].shape[-2] - days + 1, size=size)
        cuts = [
            [part[..., first : first + days, :] for part in pool[index]]
            for index, first in zip(rng.integers(len(pool), size=size), firsts, strict=True)
        ]
        yield [torch.from_numpy(np.array(part)).flatten(-2) for part in zip(*cuts, strict=True)]


def _train(
    network: nn.Module,
    extra: list[nn.Parameter],
    loss: Callable[..., Tensor],
    batches: Iterator[list[Tensor]],
    steps: int,
) -> bytes:
    parameters = [*network.to(memory_format=torch.channels_last).parameters(), *extra]  # type: ignore[call-overload]
    hidden = [own for own in parameters if own.ndim > 1 and len(own) >= _MIN_MUON_OUTPUTS]
    others = [own for own in parameters if own.ndim == 1 or len(own) < _MIN_MUON_OUTPUTS]
    optimisers = (
        Muon(hidden, _MUON_RATE, _WEIGHT_DECAY),
        torch.optim.AdamW(others, _ADAM_RATE, weight_decay=_WEIGHT_DECAY, fused=True),
    )
    # The rates rise for a twentieth of the steps, and then fall to nothing.
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(own, lambda step: min(20 * (step + 1), steps - step) / steps)
        for own in optimisers
    ]
    for inputs, *targets in track(islice(batches, steps), type(network).__name__, steps):
        with torch.autocast("cpu", torch.bfloat16):
            outputs = network(inputs[:, :, None].contiguous(memory_format=torch.channels_last))
        loss(outputs, *targets).backward()
        nn.utils.clip_grad_norm_(parameters, 1)
        for schedule in schedules:
            schedule.optimizer.step()
            schedule.optimizer.zero_grad()
            schedule.step()
    return to_onnx(network)
