"""Decision trees as plain arrays, all walked at once, so that serving needs only numpy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

# Forests hold values from 0 to 1 in one byte each.
BYTE = 255
# Dropping the walks that have ended costs more than a step, so it is done only after this many.
STEPS_PER_ROUND = 3
CHUNK = 32  # customers at a time, so that the walks through the trees stay in the processor's cache


@dataclass(frozen=True)
class Trees:
    """Groups of trees. Nodes 0 to len(values) - 1 are the leaves, which are their own children and are shared."""

    roots: np.ndarray  # groups × trees
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  # nodes × 2: at or below the threshold, and above it
    values: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(arrays["roots"], arrays["feature"], arrays["threshold"], arrays["children"], arrays["values"])

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "roots": self.roots,
            "feature": self.feature,
            "threshold": self.threshold,
            "children": self.children,
            "values": self.values,
        }

    def _leaves(self, inputs: np.ndarray) -> np.ndarray:
        """Walk each row down each tree, giving the leaves as rows × groups × trees."""
        nodes = np.tile(self.roots.ravel().astype(np.intp), len(inputs))
        starts = np.repeat(np.arange(len(inputs)) * inputs.shape[1], self.roots.size)
        cells = inputs.ravel()
        children = self.children.ravel()
        walking = np.arange(len(nodes))
        at = nodes
        while len(walking):
            for _ in range(STEPS_PER_ROUND):
                above = cells.take(starts + self.feature.take(at)) > self.threshold.take(at)
                at = children.take(2 * at + above).astype(np.intp)
            nodes[walking] = at
            inner = np.flatnonzero(at >= len(self.values))
            walking = walking[inner]
            at = at[inner]
            starts = starts[inner]
        return nodes.reshape(len(inputs), *self.roots.shape)

    def means(self, inputs: np.ndarray) -> np.ndarray:
        """Average each group as a forest, giving rows × forests × outputs from 0 to 1."""
        return self.values.take(self._leaves(inputs), axis=0).sum(axis=2) / (BYTE * self.roots.shape[1])

    def sums(self, inputs: np.ndarray) -> np.ndarray:
        """Add up each group as a booster, giving rows × boosters."""
        return self.values.take(self._leaves(inputs)).sum(axis=2)

    def __post_init__(self) -> None:
        nodes = np.arange(len(self.children))[:, None]
        leaves = len(self.values)
        goes_down = (self.children > nodes) | ((self.children >= 0) & (self.children < leaves))
        if self.roots.min() < 0 or not np.where(nodes < leaves, self.children == nodes, goes_down).all():
            raise ValueError("a tree has a loop")


def chunks(chosen: np.ndarray) -> list[np.ndarray]:
    """Split the rows that a mask marks into chunks."""
    rows = np.flatnonzero(chosen)
    return [rows[start : start + CHUNK] for start in range(0, len(rows), CHUNK)]


def logit(share: np.ndarray) -> np.ndarray:
    share = share.clip(1e-4, 1 - 1e-4)
    return np.log(share / (1 - share))


def sigmoid(score: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-score))
