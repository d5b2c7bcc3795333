"""The server over HTTP with fsync on: throughput, latency, recovery, and memory and disk over a long stream."""

import shutil
import subprocess

from bench.engines.served import BATCH, serving, state
from bench.process import output_of
from bench.report import Report, seconds
from bench.runner import Runner
from bench.sections.latency import WHAT

MANY_KEYS = 1_000_000
SINGLE_REQUESTS, SINGLE_CONNECTIONS = 200_000, 64
RATES, TARGET_RATE, LATENCY_SECONDS = (10_000, 100_000, 500_000), 100_000, 10
ROUNDS = 10
# The journal is trimmed a segment at a time, and the allocator keeps what a burst took.
FLAT = 1.2


def _throughput(runner: Runner, report: Report) -> None:
    with serving(runner) as server:
        singles = server.flood(min(SINGLE_REQUESTS, runner.data.rows), 1, SINGLE_CONNECTIONS)
        batches = server.flood(runner.data.rows)
    report.text("## Throughput\n\nTicks as JSON Lines into a running sum for each symbol. The client shares the cores.")
    rows = [[f"{BATCH:,}", "4", f"{batches:,.0f}"], ["1", str(SINGLE_CONNECTIONS), f"{singles:,.0f}"]]
    report.table(["Events a request", "Connections", "Events a second"], rows)
    report.at_least("events a second in batches", batches / 1e6, 1, " M")
    report.at_least("single-event requests a second", singles / 1e3, 20, " k")


def _latency(runner: Runner, report: Report) -> None:
    with serving(runner) as server:
        _, *disk = output_of([server.driver, "fsync", state(runner)]).split()
        rows = [["the disk's own fsync", "", *disk]]
        for rate in RATES:
            for kind, *quantiles in map(str.split, server.load("latency", rate, LATENCY_SECONDS).splitlines()):
                rows.append([WHAT[kind], f"{rate:,}", *quantiles])
                if rate == TARGET_RATE:
                    limit = 2 * int(disk[2]) / 1000 + 2
                    report.at_most(
                        f"p99 from {WHAT[kind]} at {rate:,} a second", int(quantiles[2]) / 1000, limit, " ms"
                    )
    report.text(
        f"## Latency\n\nMicroseconds until a follower has the row, over {LATENCY_SECONDS} s of a batch every "
        "millisecond and a change every ten. Each is timed from the moment at which it was due."
    )
    report.table(["From", "Events a second", "p50", "p90", "p99", "p99.9"], rows)


def _recovery(runner: Runner, report: Report) -> None:
    with serving(runner) as server:
        server.flood(2 * MANY_KEYS, keys=MANY_KEYS)
    with serving(runner, fresh=False) as server:
        report.text(f"## Recovery\n\nAfter kill -9 with {MANY_KEYS:,} keys, it listens in {seconds(server.seconds)} s.")
        report.at_most("recovery of a million keys", server.seconds, 2, " s")


def _growth(runner: Runner, report: Report) -> None:
    samples = []
    with serving(runner) as server:
        for _ in range(ROUNDS):
            server.flood(runner.data.rows)
            used = subprocess.run(["du", "-sb", state(runner)], capture_output=True, text=True, check=False).stdout
            samples.append((server.megabytes(), int(used.split()[0]) / 1e6))
    report.text("## A long stream\n\nThe default retention keeps 1 GB of journal and 1 GB of output.")
    rows = [[f"{runner.data.rows * done:,}", *(f"{mb:,.0f}" for mb in row)] for done, row in enumerate(samples, 1)]
    report.table(["Events", "Peak memory, MB", "State folder, MB"], rows)
    for what, early, last in zip(("memory", "disk"), samples[2], samples[-1], strict=True):
        report.at_most(f"{what} at the end, over that after three tenths", last / early, FLAT)


def run(runner: Runner, report: Report) -> None:
    """Each measurement, on a server of its own."""
    for name, measure in {
        "throughput": _throughput,
        "latency": _latency,
        "recovery": _recovery,
        "growth": _growth,
    }.items():
        with report.attempt(name):
            measure(runner, report)
    shutil.rmtree(state(runner), ignore_errors=True)
