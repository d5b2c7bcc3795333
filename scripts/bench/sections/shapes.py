"""Every workload on ticks of every shape, beside the standard ticks and beside DuckDB."""

from dataclasses import dataclass

from bench.process import Sample
from bench.report import Report, ratio, seconds
from bench.runner import Runner
from bench.workloads import FORMATS, Job

TEXT = ("csv", "jsonl")

# Each shape that the generator knows, and the formats in which it differs from the standard one.
SHAPES = {
    "wide": TEXT,
    "nested": TEXT,
    "shuffled-keys": ("jsonl",),
    "long-strings": TEXT,
    "mixed-types": TEXT,
    "million-keys": TEXT,
    "hot-key": TEXT,
    "disorder": TEXT,
    "passing": TEXT,
}

HEADER = ("Ticks", "Input MB", "Rows out", "weir", "Peak MB", "DuckDB", "Speed over DuckDB", "Slowdown a byte")


@dataclass(frozen=True)
class Result:
    """One job on weir and on DuckDB, which gave the same rows."""

    megabytes: float
    rows: int
    weir: Sample
    duckdb: Sample

    def slowdown(self, standard: "Result") -> float:
        """weir's time for a byte of these ticks, over its time for a byte of the standard ones."""
        return (self.weir.seconds / self.megabytes) / (standard.weir.seconds / standard.megabytes)


def run(runner: Runner, report: Report) -> None:
    """Sweeps the shapes on a fifth of the usual ticks, since some are ten times as long a row."""
    data = runner.data.resized(runner.data.rows // 5)
    report.text(f"Seconds for {data.rows:,} ticks. DuckDB ran once for each row of a table, and gave weir's rows.")
    for workload in runner.workloads:
        results = {}
        for extension in (extension for extension in runner.formats if extension in TEXT):
            for shape in ["standard", *(shape for shape in runner.shapes if extension in SHAPES[shape])]:
                with report.attempt(f"{workload}, {shape}, {FORMATS[extension]}"):
                    results[shape, extension] = _measure(runner, data.job(workload, extension, shape))
        _report(report, workload, results)


def _measure(runner: Runner, job: Job) -> Result:
    weir, duckdb = runner.weir(job), runner.reference(job)
    return Result(job.ticks.stat().st_size / 1e6, runner.require_agreement("duckdb", job), weir, duckdb)


def _report(report: Report, workload: str, results: dict[tuple[str, str], Result]) -> None:
    rows, slowdowns = [], {}
    for (shape, extension), result in results.items():
        name = f"{shape}, {FORMATS[extension]}"
        if standard := results.get(("standard", extension)):
            slowdowns[name] = result.slowdown(standard)
        weir, duckdb = result.weir, result.duckdb
        sizes = [f"{result.megabytes:,.0f}", f"{result.rows:,}"]
        costs = [seconds(weir.seconds), f"{weir.megabytes:.0f}", seconds(duckdb.seconds)]
        ratios = [ratio(duckdb.seconds / weir.seconds), ratio(slowdowns[name]) if standard else ""]
        rows.append([name, *sizes, *costs, *ratios])
    report.text(f"## {workload}")
    report.table(HEADER, rows)
    if slowdowns:
        worst = max(slowdowns, key=lambda name: slowdowns[name])
        report.at_most(f"{workload}: worst slowdown a byte ({worst})", slowdowns[worst], 10)
