"""Muon: momentum whose step is made orthogonal, so that a layer learns in all directions at one pace.

`torch.optim.Muon` is the same method, but refuses a convolution's four-dimensional weights.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # a quintic that drives singular values toward 1
_ITERATIONS = 5


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(_orthogonal(weight.grad.lerp(momentum, _MOMENTUM)), alpha=group["lr"])


def _orthogonal(step: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    matrix = step.flatten(1) / (step.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix.view(step.shape)
