"""The `threshold` workload as a test of changes: whether they apply to the right ticks, and what many of them cost."""

from dataclasses import replace

from bench.compare import difference
from bench.data import TICKS_PER_CHANGE
from bench.process import Sample
from bench.report import Report, seconds
from bench.runner import Runner
from bench.workloads import OUTPUT_COLUMNS


def exactness(runner: Runner, report: Report) -> None:
    """Counts the rows in which weir, and two forms of the Flink job, differ from DuckDB's ASOF JOIN."""
    job = runner.data.job("threshold")
    runner.reference(job)

    def row(label: str, engine: str, sample: Sample) -> list[str]:
        found = difference(runner.output("duckdb"), runner.output(engine), OUTPUT_COLUMNS["threshold"])
        return [label, seconds(sample.seconds), f"{found.expected:,}", f"{found.missing:,}", f"{found.extra:,}"]

    textbook = replace(job, workload="threshold-broadcast")
    rows = [
        row("weir", "weir", runner.weir(job)),
        row("Flink, holding ticks for the changes' watermark", "flink", runner.peer("flink", job)),
        row("Flink, broadcast state", "flink", runner.peer("flink", textbook)),
    ]
    report.text(
        "`threshold`, against DuckDB's `ASOF JOIN`. Broadcast state applies a change when it arrives, whatever its "
        "time. From files the changes race ahead of the ticks, so this is the error of a replay, not of a live job."
    )
    report.table(["Engine", "Seconds", "Right rows", "Missing", "Extra"], rows)


def frequent(runner: Runner, report: Report) -> None:
    """Compares the usual rate of changes with one for every ten ticks."""
    job = runner.data.job("threshold")
    usual = runner.weir(job)
    dense = runner.checked_weir(replace(job, table=runner.data.changes(10)))
    report.table(
        ["Ticks for each change", "Seconds", "Peak MB"],
        [
            [f"{every:,}", seconds(sample.seconds), f"{sample.megabytes:.0f}"]
            for every, sample in ((TICKS_PER_CHANGE, usual), (10, dense))
        ],
    )
    report.at_least("threshold: share of its usual speed", usual.seconds / dense.seconds, 0.2)
