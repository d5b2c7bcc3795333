"""Latency against the offered load: the library's, from the open-loop driver in `workloads`, and Flink's beside it."""

from collections.abc import Sequence

from bench.engines import flink
from bench.process import output_of
from bench.report import Report
from bench.runner import Runner

RATES = (10_000, 100_000, 1_000_000, 2_000_000)
SECONDS = 3
TARGET_RATE, TARGET_MICROSECONDS = 1_000_000, 1000
WHAT = {"event": "event to output", "change": "change to effect"}
QUANTILES = ("p50", "p90", "p99", "p99.9")
P99 = QUANTILES.index("p99")

# Milliseconds that Flink may hold a record back to fill a buffer. Its default is 100.
BUFFER_TIMEOUTS = (0, 1)
# A young generation that a trial does not fill, so that no collection pauses it.
JVM_OPTIONS = ("-Xms4g", "-Xmx4g", "-Xmn3g", "-XX:+UseParallelGC", "-XX:+AlwaysPreTouch")

# A number of workers and a rate; and for each kind of latency, its quantiles in microseconds.
Load = tuple[int, int]
Latencies = dict[str, list[int]]


def run(runner: Runner, report: Report) -> None:
    """One run for each rate and number of workers."""
    loads = [(workers, rate) for workers in sorted({1, runner.workers}) for rate in RATES]
    measured: dict[Load, Latencies] = {}
    for workers, rate in loads:
        with report.attempt(f"{rate:,} events a second on {workers}"):
            measured[workers, rate] = _driver(runner, workers, rate, SECONDS)
            for kind, quantiles in measured[workers, rate].items() if rate == TARGET_RATE else []:
                what = f"p99 from {WHAT[kind]} at {rate:,} a second, {workers} workers"
                report.at_most(what, quantiles[P99], TARGET_MICROSECONDS, " µs")
    report.text(
        f"Microseconds, over {SECONDS} s of single `send` calls with a change every millisecond. Each is timed from "
        "the moment at which it was due, so a stall counts for all that it delays."
    )
    rows = [row for load, latencies in measured.items() for row in _rows(load, latencies)]
    report.table(["From", "Workers", "Events a second", *QUANTILES], rows)
    if "flink" in runner.peers:
        with report.attempt("Flink"):
            _report_flink(runner, report, loads)


def _driver(runner: Runner, *arguments: object) -> Latencies:
    printed = output_of([runner.binary.with_name("latency"), *map(str, arguments)])
    return {kind: list(map(int, quantiles)) for kind, *quantiles in map(str.split, printed.splitlines())}


def _rows(load: Load, latencies: Latencies) -> list[list[str]]:
    workers, rate = load
    return [[WHAT[kind], str(workers), f"{rate:,}", *map(str, quantiles)] for kind, quantiles in latencies.items()]


def _report_flink(runner: Runner, report: Report, loads: Sequence[Load]) -> None:
    trials = {(load, timeout): f"{load[0]}-{load[1]}-{timeout}" for load in loads for timeout in BUFFER_TIMEOUTS}
    warm_up = [trials[(runner.workers, TARGET_RATE), timeout] for timeout in BUFFER_TIMEOUTS]
    with flink.java("Latency", *JVM_OPTIONS) as main:
        output_of([*main, str(SECONDS), runner.scratch, *warm_up, *trials.values()])
    files = {trial: runner.scratch / name for trial, name in trials.items()}
    kept_up = {trial: _driver(runner, file) for trial, file in files.items() if file.exists()}
    rows = []
    for load in loads:
        found = {timeout: kept_up[load, timeout] for timeout in BUFFER_TIMEOUTS if (load, timeout) in kept_up}
        if found:
            timeout, latencies = min(found.items(), key=lambda trial: trial[1]["event"][P99])
            rows += [[*row, f"{timeout} ms"] for row in _rows(load, latencies)]
        else:
            rows.append(["fell a second behind", str(load[0]), f"{load[1]:,}", *[""] * (len(QUANTILES) + 1)])
    report.text("## Flink")
    report.text(
        "The same loads on a warm JVM, with the variable in broadcast state, which does not order a change among the "
        "events. Each was run with buffer timeouts of 0 and 1 ms, and shows the one with the lower p99 for events. "
        "A change is timed only until it reaches the operator."
    )
    report.table(["From", "Parallelism", "Events a second", *QUANTILES, "Buffer timeout"], rows)
