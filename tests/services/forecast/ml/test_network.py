import numpy as np
import pytest

from meterlens_forecast.ml.default.experts import NetworkInputs
from meterlens_forecast.ml.default.layout import Layout
from meterlens_forecast.ml.default.network import LOSS_WEIGHT, Examples, gradients, initial_layers, predict_kw
from meterlens_forecast.ml.quantiles import QUANTILES, central_interval
from meterlens_forecast.ml.training.optimiser import train_layers

TOY_LAYOUT = Layout(experts=("first", "second"), context=("sign",))


def toy_examples(rng, count):
    """The first expert is right where the context is positive, and the second elsewhere."""
    base_forecasts = rng.normal(size=(count, 2))
    context = rng.choice([-1.0, 1.0], (count, 1))
    target = np.where(context[:, 0] > 0, *base_forecasts.T) + 0.1 * rng.normal(size=count)
    return Examples(base_forecasts, context, target, rng.uniform(0.5, 1.5, count))


def predict(layers, examples):
    ones = np.ones(len(examples.target))
    return predict_kw([layers], NetworkInputs(examples.base_forecasts, examples.context, 0 * ones, ones, 1))


def pinball_loss(layers, examples):
    residual = examples.target[:, None] - predict(layers, examples)
    return np.mean(examples.weight * (np.maximum(QUANTILES * residual, (QUANTILES - 1) * residual) @ LOSS_WEIGHT))


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    examples = toy_examples(rng, 50)
    layers = [rng.normal(0, 0.3, layer.shape) for layer in initial_layers(TOY_LAYOUT, (5, 4), rng)]
    for depth, gradient in enumerate(gradients(layers, examples)):
        step = [1e-7 * rng.normal(size=layer.shape) * (number == depth) for number, layer in enumerate(layers)]
        change = pinball_loss([a + b for a, b in zip(layers, step, strict=True)], examples) - pinball_loss(
            layers, examples
        )
        assert change == pytest.approx((gradient * step[depth]).sum(), rel=1e-3)


def test_the_network_learns_whom_to_trust_and_how_far():
    rng = np.random.default_rng(0)
    seen = toy_examples(rng, 5000)
    new = toy_examples(rng, 2000)
    layers = train_layers(initial_layers(TOY_LAYOUT, (16,), rng), seen, rng, steps=600, rate=0.02, weight_decay=0)
    lower, median, upper = central_interval(predict(layers, new), 0.8).T
    assert np.abs(median - new.target).mean() < 0.1
    assert np.mean((lower < new.target) & (new.target < upper)) == pytest.approx(0.8, abs=0.04)
