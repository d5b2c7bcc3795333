"""What every section works with: the user's choices, the inputs, and a way to measure a job on each engine."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.compare import require_equal
from bench.data import Data
from bench.engines import batch, flink, weir
from bench.process import Command, Sample, best, whole_process
from bench.workloads import Job

NAMES = {"weir": "weir", "duckdb": "DuckDB", "polars": "Polars", "flink": "Flink"}
PEERS = tuple(NAMES)[1:]


@dataclass(frozen=True)
class Runner:
    """Measures jobs. Each engine's latest output stays in the scratch folder until its next run."""

    binary: Path
    data: Data
    scratch: Path
    workloads: Sequence[str]
    formats: Sequence[str]
    shapes: Sequence[str]
    queries: Sequence[str]
    peers: Sequence[str]
    workers: int
    repeats: int
    flink_repeats: int

    def chosen(self, workloads: Iterable[str]) -> list[str]:
        """Those of some workloads that the user selected."""
        return [workload for workload in workloads if workload in self.workloads]

    def output(self, engine: str) -> Path:
        """Where an engine's latest output is."""
        return self.scratch / (engine if engine == "flink" else f"{engine}.csv")

    def weir(self, job: Job, workers: int | None = None, launch: Callable[[Command], Sample] = whole_process) -> Sample:
        """The best of weir's runs of a job, each started by `launch`."""
        output = self.output("weir")

        def run() -> Sample:
            output.unlink(missing_ok=True)
            return launch(weir.command(self.binary, job, output, workers or self.workers))

        return best(run() for _ in range(self.repeats))

    def peer(self, peer: str, job: Job) -> Sample:
        """The best of a peer's runs of a job."""
        if peer == "flink":
            return flink.measure(job, self.output(peer), self.workers, self.flink_repeats)
        return batch.measure(peer, job, self.output(peer), self.workers, self.repeats)

    def reference(self, job: Job) -> Sample:
        """One run of a job on DuckDB, for its rows."""
        return batch.measure("duckdb", job, self.output("duckdb"), self.workers, repeats=1)

    def require_agreement(self, peer: str, job: Job) -> int:
        """Fails unless a peer's latest output has the rows of weir's, and returns their number."""
        return require_equal(job.workload, self.output(peer), self.output("weir"))

    def checked_weir(self, job: Job) -> Sample:
        """Measures weir, and fails unless its rows are DuckDB's."""
        sample = self.weir(job)
        self.reference(job)
        self.require_agreement("duckdb", job)
        return sample
