"""Runs a job on DuckDB or Polars, in a process that loads only that engine. This module is also that process."""

import importlib
import sys
from pathlib import Path

from bench.process import Command, Sample, self_timed
from bench.workloads import Job


def measure(peer: str, job: Job, output: Path, threads: int, repeats: int) -> Sample:
    """Runs a job. The time leaves out Python's start and the engine's import."""

    def command(runs: int) -> Command:
        python = ["env", f"POLARS_MAX_THREADS={threads}", sys.executable, "-m", __name__]
        return [*python, peer, job.workload, str(threads), str(runs), output, job.program, *job.inputs]

    return self_timed(command, repeats)


def _main(peer: str, workload: str, threads: str, runs: str, output: str, *files: str) -> None:
    engine = importlib.import_module(f"bench.engines.{peer}_jobs")
    job = Job(workload, *map(Path, files))
    for _ in range(int(runs)):
        Path(output).unlink(missing_ok=True)
        print(engine.seconds_for(job, Path(output), int(threads)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
