"""The library's latency against the offered load, from the open-loop driver in `workloads`."""

from bench.process import output_of
from bench.report import Report
from bench.runner import Runner

RATES = (10_000, 100_000, 1_000_000, 2_000_000)
SECONDS = 3
TARGET_RATE, TARGET_MICROSECONDS = 1_000_000, 1000
WHAT = {"event": "event to output", "change": "change to effect"}


def run(runner: Runner, report: Report) -> None:
    """One run for each rate and number of workers."""
    rows = []
    for workers in sorted({1, runner.workers}):
        for rate in RATES:
            with report.attempt(f"{rate:,} events a second on {workers}"):
                printed = output_of([runner.binary.with_name("latency"), *map(str, (workers, rate, SECONDS))])
                for kind, *quantiles in map(str.split, printed.splitlines()):
                    rows.append([WHAT[kind], str(workers), f"{rate:,}", *quantiles])
                    if rate == TARGET_RATE:
                        what = f"p99 from {WHAT[kind]} at {rate:,} a second, {workers} workers"
                        report.at_most(what, float(quantiles[2]), TARGET_MICROSECONDS, " µs")
    report.text(
        f"Microseconds, over {SECONDS} s of single `send` calls with a change every millisecond. Each is timed from "
        "the moment at which it was due, so a stall counts for all that it delays."
    )
    report.table(["From", "Workers", "Events a second", "p50", "p90", "p99", "p99.9"], rows)
