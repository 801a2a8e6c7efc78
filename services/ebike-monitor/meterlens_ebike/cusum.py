"""The sliding two-sided CUSUM of Shi et al. (2021)."""

import numpy as np


def find_changes(
    power_w: np.ndarray, mean_cycles: int = 6, detect_cycles: int = 4, noise_w: float = 10, threshold_w: float = 120
) -> list[tuple[int, int]]:
    """The cycle at which each change in per-cycle power began to show, and its sign.

    The defaults are the paper's Nm, Nd, β and h. Reconstructed: Δ is the mean of the next Nd cycles less that of the
    previous Nm, g± = max(0, g± ± Δ − β), and a change is a g above h. A ramp counts once, however long it lasts.
    """
    running = np.concatenate(([0.0], power_w.cumsum()))
    at = np.arange(mean_cycles, len(power_w) - detect_cycles + 1)
    delta = (running[at + detect_cycles] - running[at]) / detect_cycles
    delta -= (running[at] - running[at - mean_cycles]) / mean_cycles
    changes = []
    for sign in (1, -1):
        excess = sign * delta - noise_w
        active = (excess > 0).nonzero()[0]
        if not len(active):
            continue
        total, began, fired = 0.0, 0, False
        for cycle, gain in enumerate(excess[active[0] : active[-1] + 1].tolist(), int(active[0]) + mean_cycles):
            if fired:
                fired = gain > 0
                continue
            if total == 0:
                began = cycle
            total = max(0.0, total + gain)
            if total > threshold_w:
                changes.append((began, sign))
                total, fired = 0.0, True
    return sorted(changes)
