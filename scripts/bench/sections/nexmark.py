"""Nexmark on weir and on Flink SQL, each checked against DuckDB."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from bench import nexmark
from bench.engines import flink
from bench.process import Sample, best, whole_process
from bench.report import Report, ratio, seconds
from bench.runner import Runner

EVENTS_PER_TICK = 0.2
WARM_UP_SHARE = 0.1
MEAN_TARGET, LEAST_TARGET = 5, 2

NOT_RUN = """\
## Not run

| Query | On | Why |
| --- | --- | --- |
| q6 | Flink | The suite marks it as unsupported there: `OVER` cannot follow a result that revises its rows |
| q12 | Both | Its windows are in processing time, which weir has only in a server. Its rows could not be checked |\
"""


@dataclass(frozen=True)
class Result:
    """One query: its rows out, weir's cost, and Flink's seconds if it was run there."""

    query: str
    rows: int
    weir: Sample
    flink: float | None

    def speedup(self) -> float | None:
        """How many times faster weir is."""
        return self.flink and self.flink / self.weir.seconds

    def cells(self) -> list[str]:
        """Its row of the table."""
        speedup = self.speedup()
        beside = [seconds(self.flink), ratio(speedup)] if self.flink and speedup else ["", ""]
        name = f"{self.query} {nexmark.title(self.query)}"
        return [name, f"{self.rows:,}", f"{self.weir.megabytes:,.0f}", seconds(self.weir.seconds), *beside]


class Bench:
    """Measures queries on one set of events."""

    def __init__(self, runner: Runner, count: int, session: flink.SqlSession | None) -> None:
        self._runner, self._session = runner, session
        self._events = runner.data.nexmark(count, runner.workers)
        self._warm_up = runner.data.nexmark(int(count * WARM_UP_SHARE), runner.workers)
        self._judge = nexmark.Judge(self._events)

    def measure(self, query: str) -> Result:
        """Runs a query on both engines, and fails unless both give DuckDB's rows."""
        expected, output = self._judge.expected(query), self._runner.output("weir")
        sample = best(self._weir(query, output) for _ in range(self._runner.repeats))
        self._judge.require("weir", output, expected)
        output.unlink()
        return Result(query, expected.rows, sample, self._flink(query, expected))

    def _weir(self, query: str, output: Path) -> Sample:
        output.unlink(missing_ok=True)
        return whole_process(
            nexmark.weir_command(self._runner.binary, query, self._events, output, self._runner.workers)
        )

    def _flink(self, query: str, expected: nexmark.Expected) -> float | None:
        warm_up, timed = (nexmark.flink_script(query, events) for events in (self._warm_up, self._events))
        if not (self._session and warm_up and timed):
            return None
        output = self._runner.output("flink")
        self._session.run(warm_up, output)
        taken = self._session.run(timed, output)
        self._judge.require("Flink", output, expected)
        return taken


def run(runner: Runner, report: Report) -> None:
    """Measures each query, and reports times and targets."""
    count, results = int(runner.data.rows * EVENTS_PER_TICK), []
    with ExitStack() as stack:
        session = stack.enter_context(flink.sql_session(runner.workers)) if "flink" in runner.peers else None
        bench = Bench(runner, count, session)
        for query in runner.queries:
            with report.attempt(query):
                results.append(bench.measure(query))
    report.text(
        f"Seconds for {count:,} events, from CSV files to CSV files. weir's time is its whole process. Flink's is that "
        "of one job without its planning and start-up, in a JVM that has just run the query on a tenth of the events. "
        "Both gave DuckDB's rows. [The method](../docs/benchmarks.md#nexmark) says how each query is written."
    )
    header = ["Query", "Rows out", "weir's peak MB", "weir", "Flink", "Speed over Flink"]
    report.table(header, [result.cells() for result in results])
    speedups = {result.query: speedup for result in results if (speedup := result.speedup())}
    report.plot("speed", "Times the speed of Flink", {query: {"weir": value} for query, value in speedups.items()})
    report.text(NOT_RUN)
    if speedups:
        slowest = min(speedups, key=speedups.__getitem__)
        mean = geometric_mean(speedups.values())
        report.at_least(f"Geometric mean of the speed over Flink, {len(speedups)} queries", mean, MEAN_TARGET)
        report.at_least(f"Least speed over Flink, that of {slowest}", speedups[slowest], LEAST_TARGET)
