"""How long `meterlens serve` takes to be ready, and the memory that it holds."""

import tempfile
import time
from pathlib import Path

from benchmarks.processes import family, proportional_bytes
from meterlens_shared.settings import SERVICES
from tests.support.product import Product


def _family_mib(pid: int) -> float:
    return sum(map(proportional_bytes, family(pid))) / 2**20


def memory_mib(product: Product) -> dict[str, float]:
    parts = {part: _family_mib(product.pid_of(part)) for part in ("gateway", *SERVICES, "worker", "redis")}
    return parts | {"all": _family_mib(product.process.pid)}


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
