"""Keyed state at its extremes: a million live keys, and nearly every tick on one key."""

from pathlib import Path

import duckdb

from bench.report import Report, seconds
from bench.runner import Runner
from bench.workloads import KEYED


def run(runner: Runner, report: Report) -> None:
    """Measures both extremes."""
    with report.attempt("running, a million keys"):
        _million_keys(runner, report)
    _hot_key(runner, report)


def _million_keys(runner: Runner, report: Report) -> None:
    few_job, many_job = runner.data.job("running"), runner.data.job("running", shape="million-keys")
    few, many = runner.weir(few_job), runner.checked_weir(many_job)
    few_keys, many_keys = _symbols(few_job.ticks), _symbols(many_job.ticks)
    report.text("`running` keeps a sum for every symbol that it has seen.")
    report.table(
        ["Live keys", "Seconds", "Peak MB"],
        [
            [f"{keys:,}", seconds(sample.seconds), f"{sample.megabytes:.0f}"]
            for keys, sample in ((few_keys, few), (many_keys, many))
        ],
    )
    each = (many.megabytes - few.megabytes) * 1e6 / max(many_keys - few_keys, 1)
    report.at_most("Peak memory for each further key", each, 200, " bytes")
    report.at_least("Share of the usual speed", few.seconds / many.seconds, 1 / 3)


def _hot_key(runner: Runner, report: Report) -> None:
    rows = []
    for workload in runner.chosen(KEYED):
        with report.attempt(f"{workload}, one hot key"):
            job = runner.data.job(workload, shape="hot-key")
            one, several = runner.weir(job, workers=1).seconds, runner.weir(job).seconds
            rows.append([workload, seconds(one), seconds(several)])
            report.at_most(f"{workload}: time with a hot key over one worker's", several / one, 1)
    report.text("Seconds when one symbol has nine ticks in ten.")
    report.table(["Workload", "1 worker", f"{runner.workers} workers"], rows)


def _symbols(ticks: Path) -> int:
    return int(duckdb.read_csv(ticks).aggregate("count(DISTINCT symbol)").fetchall()[0][0])
