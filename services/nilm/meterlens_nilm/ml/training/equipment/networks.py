"""The networks: a U-Net for EV and e-bike charging, one for the solar power used at home, and one that finds panels."""

import io
import warnings
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from meterlens_nilm.ml.equipment.inputs import CHANNELS
from meterlens_nilm.ml.equipment.net_load import SLOTS

EVIDENCE_CHANNELS = 4
CHARGER_UNITS_KW = torch.tensor([[4.0], [0.2]])  # an EV's and an e-bike's


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    # Two-dimensional with a height of 1, since both torch and ONNX Runtime have faster kernels for those.
    padding = (0, (dilation * (kernel - 1) + 1 - stride) // 2)
    conv = nn.Conv2d(inputs, outputs, (1, kernel), (1, stride), padding, (1, dilation), bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Habits(nn.Module):
    """Pools all the days into one vector, which can hold what recurs in the home, such as its charger's power."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.Conv2d(width, 2, 1)
        self.mix = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, hidden: Tensor) -> Tensor:
        by_time = hidden[:, :, 0].transpose(1, 2)
        attended = self.attention(hidden)[:, :, 0].softmax(-1) @ by_time
        return self.mix(torch.cat([attended.flatten(1), by_time.mean(1)], dim=1))[:, :, None, None]


class UNet(nn.Module):
    """Maps batch × channels × 1 × half-hours to batch × `outputs` × half-hours.

    It sees about a day to either side in detail, and the habits of all the days that it is given.
    """

    def __init__(self, widths: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        pairs = list(pairwise(widths))
        self.stem = nn.Sequential(_conv(CHANNELS, widths[0]), _conv(widths[0], widths[0]))
        self.down = nn.ModuleList(nn.Sequential(_conv(a, b, kernel=4, stride=2), _conv(b, b)) for a, b in pairs)
        self.habits = Habits(widths[-1])
        self.bottom = _conv(widths[-1], widths[-1], dilation=3)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in reversed(pairs))
        self.up = nn.ModuleList(_conv(a, a) for a, _ in reversed(pairs))
        self.head = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        skips = [self.stem(inputs)]
        for down in self.down:
            skips.append(down(skips[-1]))
        hidden = skips.pop()
        hidden = hidden + self.habits(hidden)
        hidden = hidden + self.bottom(hidden)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            hidden = up(skips.pop() + functional.interpolate(narrow(hidden), scale_factor=(1, 2)))
        # In full precision, since bfloat16 would round a charger's power by up to 30 W.
        with torch.autocast("cpu", enabled=False):
            return self.head(hidden.float())[:, :, 0].contiguous()


class ChargingNetwork(nn.Module):
    """Gives batch × (EV, e-bike) × (kW, the logit that it is charging, evidence that the home has one...) × time."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet((32, 32, 48, 48), 2 * (2 + EVIDENCE_CHANNELS))
        nn.init.constant_(self.unet.head.bias, -1)  # type: ignore[arg-type]

    def forward(self, inputs: Tensor) -> Tensor:
        raw = self.unet(inputs).reshape(inputs.shape[0], 2, 2 + EVIDENCE_CHANNELS, -1)
        kw = CHARGER_UNITS_KW * torch.sigmoid(raw[:, :, 1]) * functional.softplus(raw[:, :, 0] + 1)
        return torch.cat([kw[:, :, None], raw[:, :, 1:2], torch.sigmoid(raw[:, :, 2:])], dim=2)


class SolarNetwork(nn.Module):
    """Gives batch × time: the solar power that never reached the meter, in the unit that comes with its inputs."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet((32, 32, 32, 32), 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.softplus(self.unet(inputs)[:, 0]) / 4


class PanelsNetwork(nn.Module):
    """Gives batch × evidence of panels, from the shape of each fortnight's days and how it changes with the seasons."""

    def __init__(self) -> None:
        super().__init__()
        self.shape = nn.Sequential(
            _conv(CHANNELS, 32, kernel=4, stride=2),
            _conv(32, 32, kernel=4, stride=2),
            _conv(32, 32),
            _conv(32, 32, kernel=4, stride=2),
            nn.Conv2d(32, 32, (1, SLOTS // 8)),
            nn.ReLU(),
        )
        self.head = nn.Sequential(nn.Linear(4 * 32, 32), nn.ReLU(), nn.Linear(32, EVIDENCE_CHANNELS))

    def forward(self, inputs: Tensor) -> Tensor:
        fortnights = self.shape(inputs.reshape(inputs.shape[0], CHANNELS, -1, SLOTS))[..., 0]
        pooled = fortnights.mean(-1), fortnights.amax(-1), (fortnights.sum(-1) + 1).log(), fortnights[..., -1]
        return self.head(torch.cat(pooled, dim=1))


def to_onnx(network: nn.Module) -> bytes:
    """Export a network that takes any whole number of days."""
    buffer = io.BytesIO()
    network.eval()
    example = torch.zeros(1, CHANNELS, 1, 96)
    time_axis = {} if isinstance(network, PanelsNetwork) else {network(example).ndim - 1: "slots"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the older exporter, which alone takes any length, says that it is old
        torch.onnx.export(
            network,
            (example,),
            buffer,  # type: ignore[arg-type]
            input_names=["inputs"],
            output_names=["outputs"],
            dynamic_axes={"inputs": {3: "slots"}, "outputs": time_axis},
            opset_version=17,
            dynamo=False,
        )
    return buffer.getvalue()
