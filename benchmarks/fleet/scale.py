"""Fleet runs on PostgreSQL with synthetic meters. It needs root, for its network namespaces.

python -m benchmarks.fleet.scale [--sizes 10000 100000] [--only workers]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.fleet.cluster import Cluster
from benchmarks.fleet.synthetic import copy_id, grow, touch_every_meter
from benchmarks.processes import cpu_s, machine_cpu_s, peak_bytes, resident_bytes
from benchmarks.tables import print_table
from meterlens_cli.demo.filling import HOMES, fill
from meterlens_shared.clock import now
from meterlens_shared.schemas.admin.runs import FLEET_SERVICES
from tests.deploy.hosts import Host, isolate, wait_until

VIEWS = 200
STEPS = ("costs", "growth", "views", "workers", "kill")


@dataclass
class Run:
    counts: dict[str, int]
    seconds: float
    worker_s: float  # of CPU, like the next two
    postgres_s: float
    foreign_s: float  # that went to programs outside this installation


def host_cpu_s(host: Host) -> float:
    return cpu_s(host.pids(), with_ended_children=True)


def timed_run(cluster: Cluster, service: str, each_second: Callable[[dict], object] = lambda job: None) -> Run:
    def used() -> np.ndarray:
        by_host = [host_cpu_s(host) for host in cluster.hosts]
        return np.array([sum(by_host[-2:]), by_host[0], machine_cpu_s() - sum(by_host)])

    before = used()
    job = cluster.client.call("POST", f"/v1/runs/{service}")
    while not job["ended_at"]:
        time.sleep(1)
        each_second(job := cluster.client.call("GET", f"/v1/jobs/{job['id']}"))
    ended = cluster.platform.jobs.get(job["id"])
    assert ended.status == "succeeded", ended
    assert "failed" not in ended.result, ended
    return Run(ended.result, (ended.ended_at - ended.created_at).total_seconds(), *(used() - before))


def measure_costs(cluster: Cluster) -> None:
    rows = []
    for service in FLEET_SERVICES:
        timed_run(cluster, service)  # the worker imports the service
        touch_every_meter(cluster)
        changed = timed_run(cluster, service)
        unchanged = timed_run(cluster, service)
        done = changed.counts["ok"]
        result_bytes = "avg(pg_column_size(fleet_results.rows))"
        ((size,),) = cluster.sql(
            f"SELECT {result_bytes} FROM fleet_results WHERE service = '{service}' AND status = 'ok'"
        )
        costs = 1000 * changed.worker_s / done, 1000 * changed.postgres_s / done, 1000 * unchanged.worker_s / HOMES
        rows.append([service, done, *costs, f"{size:,.0f}"])
    header = ["Service", "Results", "Worker, ms", "PostgreSQL, ms", "Worker if unchanged, ms", "Stored, bytes"]
    print_table(header, rows, "CPU time per customer, on the demo's homes with 400 days of readings", digits=1)


def measure_growth(cluster: Cluster, size: int, service: str) -> list[object]:
    touch_every_meter(cluster)
    memory: list[float] = []
    run = timed_run(
        cluster, service, lambda _: memory.append(sum(map(resident_bytes, cluster.workers[0].pids())) / 1e6)
    )
    assert run.counts["ok"] == size, run
    costs = 1000 * run.worker_s / size, 1000 * run.postgres_s / size
    sizes_mb = f"{memory[len(memory) // 10]:.0f}, {memory[-1]:.0f}, {max(memory):.0f}"
    stored = cluster.sql("SELECT pg_total_relation_size('readings') / (SELECT count(*) FROM readings)")[0][0]
    return [f"{size:,}", f"{run.seconds:.0f}", *costs, sizes_mb, stored, run.foreign_s / run.seconds]


def measure_export(cluster: Cluster, size: int, service: str) -> list[object]:
    cells = []
    for file_format in ("csv", "parquet"):
        before = host_cpu_s(cluster.front)
        sent = 0
        with cluster.client.http.stream("GET", f"/v1/runs/{service}/results", params={"format": file_format}) as reply:
            sent = sum(map(len, reply.raise_for_status().iter_bytes()))
        cells.append(f"{sent / 1e6:.1f} MB in {host_cpu_s(cluster.front) - before:.1f} s")
    return [f"{size:,}", *cells, f"{peak_bytes(cluster.gateway) / 1e6:.0f}"]


def measure_views(clusters: dict[int, Cluster]) -> None:
    """Time each customer's view twice. The fleets take turns, so that both meet the same load."""
    rng = np.random.default_rng(0)
    seconds = {(size, again): [] for size in clusters for again in (False, True)}
    chosen = {size: rng.choice(range(HOMES, size), VIEWS, replace=False) for size in clusters}
    for turn in range(VIEWS):
        for (size, _), taken in seconds.items():
            began = time.perf_counter()
            view = clusters[size].client.call("GET", f"/v1/customers/{copy_id(chosen[size][turn])}/view")
            taken.append(time.perf_counter() - began)
            assert {view[name]["status"] for name in ("traits", "offers", "forecast")} == {"ok"}, view
    medians = {key: 1000 * statistics.median(taken) for key, taken in seconds.items()}
    cells = {
        (size, again): f"{ms:.1f} ({ms / medians[min(clusters), again]:.2f}×)" for (size, again), ms in medians.items()
    }
    rows = [[f"{size:,}", cells[size, False], cells[size, True]] for size in clusters]
    print_table(["Meters", "First, ms", "Again, ms"], rows, f"One customer's view, median of {VIEWS}")


def measure_workers(cluster: Cluster, service: str) -> None:
    runs = []
    for workers in (1, 2):
        if workers == 2:
            cluster.start_worker(cluster.workers[1])
        wait_until(lambda count=workers: cluster.platform.redis.zcard("workers") == count, "the workers")
        timed_run(cluster, service)  # each worker imports the service
        touch_every_meter(cluster)
        runs.append(timed_run(cluster, service))
    rows = [
        [
            count,
            run.seconds,
            f"{runs[0].seconds / run.seconds:.2f}×",
            run.worker_s,
            run.postgres_s,
            f"{run.foreign_s / run.seconds:.2f}",
        ]
        for count, run in enumerate(runs, 1)
    ]
    header = ["Workers", "Seconds", "Speed", "Workers' CPU, s", "PostgreSQL's CPU, s", "Cores used by other programs"]
    print_table(header, rows, f"One worker process against two, {runs[0].counts['customers']:,} meters", digits=1)


def measure_kill(cluster: Cluster, size: int, service: str) -> None:
    if not cluster.workers[1].pids():
        cluster.start_worker(cluster.workers[1])
    touch_every_meter(cluster)
    began = now().replace(tzinfo=None)
    killed_at = []

    def kill_once(job: dict) -> None:
        busy = cluster.sql(f"SELECT count(*) FROM jobs WHERE parent_id = '{job['id']}' AND status = 'running'")[0][0]
        if not killed_at and job["progress"] > 0.1 and busy == 2:
            cluster.kill_worker(cluster.workers[1])
            killed_at.append(now().replace(tzinfo=None))

    run = timed_run(cluster, service, kill_once)
    ((redone_at,),) = cluster.sql("SELECT ended_at FROM jobs WHERE attempts > 1")
    ((stored,),) = cluster.sql(
        f"SELECT count(*) FROM fleet_results WHERE service = '{service}' AND computed_at > '{began}'"
    )
    row = [
        f"{(redone_at - killed_at[0]) / timedelta(seconds=1):.0f}",
        f"{size:,}",
        f"{run.counts['ok']:,}",
        f"{stored:,}",
    ]
    print_table(
        ["Its shard is redone after, s", "Customers", "Counted", "Stored"], [row], "One of two workers is killed"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--service", choices=["traits", "recommender", "load-forecast"], default="traits")
    parser.add_argument("--only", choices=STEPS, nargs="+", default=STEPS)
    options = parser.parse_args()
    isolate()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(0o711)
        smallest = min(options.sizes)
        sizes = sorted(options.sizes) if {"growth", "views"} & set(options.only) else [smallest]
        clusters = {size: Cluster(Path(folder), number) for number, size in enumerate(sizes, 1)}
        for size, cluster in clusters.items():
            list(fill(cluster.client))
            if "costs" in options.only and size == smallest:
                measure_costs(cluster)
            grow(cluster, size)
            cluster.kill_worker(cluster.workers[0])  # a new one has no memory left over from importing and training
            cluster.start_worker(cluster.workers[0])
        if "views" in options.only:
            measure_views(clusters)
        if "growth" in options.only:
            header = [
                "Meters",
                "Seconds",
                "Worker, CPU ms a meter",
                "PostgreSQL, CPU ms a meter",
                "Worker's MB at a tenth, at the end, at most",
                "Bytes a meter-day",
                "Cores used by other programs",
            ]
            rows = (measure_growth(cluster, size, options.service) for size, cluster in clusters.items())
            print_table(header, rows, f"A {options.service} run with one worker process, every meter changed", digits=2)
            rows = (measure_export(cluster, size, options.service) for size, cluster in clusters.items())
            print_table(["Meters", "CSV", "Parquet", "Gateway's peak, MB"], rows, "Its export, in CPU time")
        if "workers" in options.only:
            measure_workers(clusters[smallest], options.service)
        if "kill" in options.only:
            measure_kill(clusters[smallest], smallest, options.service)


if __name__ == "__main__":
    main()
