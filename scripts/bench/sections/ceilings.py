"""Measures the costs that more workers do not share, and works out from them where scaling stops."""

import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench import Failure
from bench.data import TICKS_PER_CHANGE
from bench.engines import weir
from bench.report import Report
from bench.runner import Runner
from bench.workloads import Job

WORKERS = (16, 256)
WORKERS_A_HOST = 16
LINK_BYTES_A_SECOND = 1.25e9
LOOPBACK_BYTES = Path("/sys/class/net/lo/statistics/tx_bytes")


@dataclass(frozen=True)
class Costs:
    """What one event costs: seconds on the workers and in the sequencer, rows of output, and bytes on the wire."""

    work: float
    sequencer: float
    output: float
    wire: float


def run(runner: Runner, report: Report) -> None:
    """A table of measured costs, and a table of the rates that they allow."""
    costs = {workload: _costs(runner, runner.data.job(workload)) for workload in runner.workloads}
    job, rows = runner.data.job("threshold"), runner.data.rows
    usual = costs.get("threshold") or _costs(runner, job)
    passing = _costs(runner, runner.data.resized(rows // 5).job("threshold", shape="passing"))
    merge = (passing.work - usual.work) / (passing.output - usual.output)
    change = (_costs(runner, replace(job, table=runner.data.changes(10))).work - usual.work) * 10

    report.text("## Measured")
    report.text(
        "CPU time for each event on one worker, and loopback bytes between two processes. The sequencer is the "
        f"busiest thread that is not a worker. A row of output costs {merge * 1e9:.0f} ns to pick, merge and encode, "
        f"and a change {change * 1e9:.0f} ns to decode and apply."
    )
    report.table(
        ["Workload", "Worker ns", "Sequencer ns", "Output rows", "Wire bytes"],
        [
            [name, f"{cost.work * 1e9:.1f}", f"{cost.sequencer * 1e9:.1f}", f"{cost.output:.4f}", f"{cost.wire:.1f}"]
            for name, cost in costs.items()
        ],
    )
    report.text("## Modelled")
    report.text(
        "The million events a second that each cost allows, by [the model](../docs/cluster.md#where-scaling-stops). "
        "None of these was measured."
    )
    lines = []
    for name, cost in costs.items():
        for workers in WORKERS:
            hosts = workers // WORKERS_A_HOST
            rates = {
                "workers": workers / cost.work,
                "sequencer": 1 / cost.sequencer,
                "merge": 1 / (merge * cost.output),
                "broadcast": TICKS_PER_CHANGE / change,
            }
            if hosts > 1:
                rates["network"] = hosts * LINK_BYTES_A_SECOND / (2 * cost.wire * (1 - 1 / hosts))
            cells = [f"{rate / 1e6:,.0f}" for rate in rates.values()] + ["-"] * (hosts == 1)
            lines.append([name, str(workers), *cells, min(rates, key=rates.__getitem__)])
    report.table(["Workload", "N", "Workers", "Sequencer", "Merge", "Broadcast", "Network", "Stops at"], lines)


def _costs(runner: Runner, job: Job) -> Costs:
    before = int(LOOPBACK_BYTES.read_text())
    runner.weir(job, workers=1, launch=partial(weir.run_cluster, processes=2))
    wire = (int(LOOPBACK_BYTES.read_text()) - before) / runner.repeats
    threads = _thread_seconds(runner, job)
    work = threads.pop("worker-0")
    events, output = _rows(job.ticks), _rows(runner.output("weir"))
    return Costs(work / events, max(threads.values()) / events, output / events, wire / events)


def _thread_seconds(runner: Runner, job: Job) -> dict[str, float]:
    """The CPU time of a run's threads, by name, as last seen before they ended."""
    seen = {}
    with subprocess.Popen(weir.command(runner.binary, job, runner.output("weir"), 1)) as process:
        while process.poll() is None:
            for task in Path(f"/proc/{process.pid}/task").glob("*"):
                with suppress(OSError):
                    seen[task] = (task / "comm").read_text().strip(), int((task / "schedstat").read_text().split()[0])
            time.sleep(0.002)
    if process.returncode != 0:
        raise Failure(f"exit status {process.returncode}")
    return {name: nanoseconds / 1e9 for name, nanoseconds in sorted(seen.values())}


def _rows(path: Path) -> int:
    with path.open("rb") as file:
        return sum(1 for _ in file) - 1
