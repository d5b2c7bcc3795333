"""How time and memory follow the length of the input, from ten rows to ten times the usual number."""

from dataclasses import replace

from bench.report import Report, ratio, seconds
from bench.runner import Runner
from bench.workloads import MEMORY_LIMIT_MB

# A target of "no more than" is met within this factor, since neither time nor memory repeats exactly.
NOISE = 1.1


def startup(runner: Runner, report: Report) -> None:
    """`threshold` on ten rows."""
    sample = replace(runner, repeats=20).checked_weir(runner.data.resized(10).job("threshold"))
    report.text("The whole process, best of 20 runs, with the start of the two programs that measure it.")
    report.at_most("threshold on ten rows", sample.seconds * 1000, 20, " ms")


def growth(runner: Runner, report: Report) -> None:
    """Each workload, and a pattern that never completes, on a tenth of the ticks and on all of them."""
    sizes = (runner.data.resized(runner.data.rows // 10), runner.data)
    rows = []
    for workload in [*runner.workloads, *(["unanswered"] if "pattern" in runner.workloads else [])]:
        with report.attempt(workload):
            short, long = (runner.weir(data.job(workload)).seconds for data in sizes)
            rows.append([workload, seconds(short), seconds(long), ratio(long / short)])
            report.at_most(f"{workload}: time on ten times the events", long / short, 10 * NOISE)
    report.text("Seconds. `unanswered` is a pattern with no time limit whose second step never comes.")
    report.table(["Workload", *(f"{data.rows:,} ticks" for data in sizes), "Ratio"], rows)


def memory(runner: Runner, report: Report) -> None:
    """`threshold` on the usual ticks and on ten times as many."""
    sizes = (runner.data, runner.data.resized(runner.data.rows * 10))
    usual, long = samples = [runner.weir(data.job("threshold")) for data in sizes]
    report.table(
        ["Ticks", "Seconds", "Peak MB"],
        [
            [f"{data.rows:,}", seconds(sample.seconds), f"{sample.megabytes:.1f}"]
            for data, sample in zip(sizes, samples, strict=True)
        ],
    )
    report.at_most("threshold: peak on the longer input", long.megabytes, MEMORY_LIMIT_MB, " MB")
    report.at_most("threshold: that peak over the usual one", long.megabytes / usual.megabytes, NOISE)
