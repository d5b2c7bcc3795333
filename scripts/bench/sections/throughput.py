"""Every workload from every format, on weir and on each peer that reads the format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from bench.process import Sample
from bench.report import Report, ratio, seconds
from bench.runner import NAMES, Runner
from bench.workloads import FORMATS, MEMORY_LIMIT_MB


@dataclass(frozen=True)
class Cell:
    """One workload from one format: its rows out, and a sample for each engine. All of them gave the same rows."""

    workload: str
    extension: str
    rows: int
    samples: dict[str, Sample]

    @property
    def name(self) -> str:
        """The workload and the format."""
        return _name(self.workload, self.extension)

    def speedup(self, peer: str) -> float:
        """How many times faster weir is than a peer."""
        return self.samples[peer].seconds / self.samples["weir"].seconds

    def over_best(self) -> float:
        """How many times faster weir is than the fastest peer."""
        return min(self.speedup(engine) for engine in self.samples if engine != "weir")

    def by_engine(self, figure: Callable[[Sample], float]) -> dict[str, float]:
        """One figure of each engine's sample."""
        return {NAMES[engine]: figure(sample) for engine, sample in self.samples.items()}


def run(runner: Runner, report: Report) -> None:
    """Measures each cell, and reports times, memory and targets."""
    cells = []
    for extension in runner.formats:
        peers = [peer for peer in runner.peers if peer != "flink" or extension == "csv"]
        for workload in runner.workloads if peers else []:
            with report.attempt(_name(workload, extension)):
                cells.append(_measure(runner, workload, extension, peers))
    engines = ["weir", *runner.peers]
    _report_times(report, cells, engines, runner.data.rows)
    _report_memory(report, cells, engines)
    for cell in cells:
        _cell_targets(report, cell)
    _mean_targets(report, cells)


def _name(workload: str, extension: str) -> str:
    return f"{workload}, {FORMATS[extension]}"


def _measure(runner: Runner, workload: str, extension: str, peers: Sequence[str]) -> Cell:
    job = runner.data.job(workload, extension)
    samples = {"weir": runner.weir(job), **{peer: runner.peer(peer, job) for peer in peers}}
    rows = [runner.require_agreement(peer, job) for peer in peers]
    return Cell(workload, extension, rows[0], samples)


def _columns(cell: Cell, engines: Sequence[str], show: Callable[[Sample], str]) -> list[str]:
    return [show(cell.samples[engine]) if engine in cell.samples else "" for engine in engines]


def _report_times(report: Report, cells: Sequence[Cell], engines: Sequence[str], ticks: int) -> None:
    report.text("Seconds from file in to CSV file out: the whole process for weir, and without start-up for the peers.")
    rows = [
        [cell.name, f"{cell.rows:,}", *_columns(cell, engines, lambda s: seconds(s.seconds)), ratio(cell.over_best())]
        for cell in cells
    ]
    for extension, format_name in FORMATS.items():
        if speedups := [cell.over_best() for cell in cells if cell.extension == extension]:
            blanks = [""] * (len(engines) + 1)
            rows.append([f"**Geometric mean, {format_name}**", *blanks, ratio(geometric_mean(speedups))])
    report.table(["Workload", "Rows out", *(NAMES[engine] for engine in engines), "Speed over best peer"], rows)
    rates = {cell.name: cell.by_engine(lambda sample: ticks / sample.seconds / 1e6) for cell in cells}
    report.plot("rate", "Million events a second (more is better)", rates)


def _report_memory(report: Report, cells: Sequence[Cell], engines: Sequence[str]) -> None:
    report.text("## Peak memory")
    report.text("Resident MB of the whole process, which for the peers includes Python or the JVM.")
    rows = [[cell.name, *_columns(cell, engines, lambda sample: f"{sample.megabytes:,.0f}")] for cell in cells]
    report.table(["Workload", *(NAMES[engine] for engine in engines)], rows)
    peaks = {cell.name: cell.by_engine(lambda sample: sample.megabytes) for cell in cells}
    report.plot("memory", "Peak resident MB (less is better)", peaks)


def _cell_targets(report: Report, cell: Cell) -> None:
    if cell.extension != "parquet":
        from_csv = 1.25 if cell.workload == "threshold" else 1
        target = from_csv if cell.extension == "csv" else 2
        report.at_least(f"{cell.name}: speed over the best peer", cell.over_best(), target)
    elif "duckdb" in cell.samples:
        report.at_least(f"{cell.name}: speed over DuckDB", cell.speedup("duckdb"), 1)


def _mean_targets(report: Report, cells: Sequence[Cell]) -> None:
    if text := [cell.over_best() for cell in cells if cell.extension != "parquet"]:
        report.at_least(f"Mean speed over the best peer, {len(text)} text cells", geometric_mean(text), 2)
    if beside_flink := [cell for cell in cells if "flink" in cell.samples]:
        speed = geometric_mean(cell.speedup("flink") for cell in beside_flink)
        memory = geometric_mean(c.samples["flink"].megabytes / c.samples["weir"].megabytes for c in beside_flink)
        report.at_least(f"Mean speed over Flink, {len(beside_flink)} CSV cells", speed, 10)
        report.at_least("Mean of Flink's memory over weir's", memory, 10)
    if peaks := [cell.samples["weir"].megabytes for cell in cells if cell.workload != "fanout"]:
        report.at_most("weir's largest peak, fanout aside", max(peaks), MEMORY_LIMIT_MB, " MB")
