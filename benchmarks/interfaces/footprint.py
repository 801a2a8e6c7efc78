"""How long `meterlens serve` takes to be ready, and the memory that it holds."""

import tempfile
import time
from pathlib import Path

from meterlens_shared.settings import SERVICES
from tests.support.product import Product


def _tree_mib(pid: int) -> float:
    """Proportional set size, which counts a shared page once, of a process and its children."""
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()[1:])
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(fields["Pss"].split()[0]) / 1024 + sum(_tree_mib(int(child)) for child in children)


def memory_mib(product: Product) -> dict[str, float]:
    parts = {part: _tree_mib(product.pid_of(part)) for part in ("gateway", *SERVICES, "worker", "redis")}
    return parts | {"all": _tree_mib(product.process.pid)}


def report_footprint() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for start in ("first", "second"):
            began = time.perf_counter()
            with Product(Path(folder)) as product:
                ready_s, memory = time.perf_counter() - began, memory_mib(product)
            print(f"Ready {ready_s:.1f} s after the {start} start.")
    print("Idle MiB:", ", ".join(f"{part} {size:.0f}" for part, size in memory.items()), flush=True)


if __name__ == "__main__":
    report_footprint()
