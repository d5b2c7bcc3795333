"""The folder of generated inputs. A file is made when it is first asked for, and kept."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from bench import ROOT
from bench.workloads import Job

PROGRAMS = ROOT / "workloads" / "programs"
RUN = ("cargo", "run", "--quiet", "--release", "-p", "weir-workloads", "--no-default-features")
GENERATE = (*RUN, "--bin", "generate", "--")
GENERATE_NEXMARK = (*RUN, "--features", "nexmark", "--bin", "nexmark", "--")
RULES = 10_000
TICKS_PER_CHANGE = 10_000


@dataclass(frozen=True)
class Data:
    """The inputs with a given number of ticks."""

    folder: Path
    rows: int

    def resized(self, rows: int) -> "Data":
        """The same inputs with another number of ticks."""
        return replace(self, rows=max(rows, 1))

    def job(self, workload: str, extension: str = "csv", shape: str = "standard") -> Job:
        """A workload on ticks of some format and shape."""
        if workload == "fanout":
            return self.fanout(RULES, self.ticks(extension, shape))
        changes = self.changes(TICKS_PER_CHANGE) if workload == "threshold" else None
        return Job(workload, PROGRAMS / f"{workload}.wisdomql", self.ticks(extension, shape), changes)

    def fanout(self, rules: int, ticks: Path) -> Job:
        """The `fanout` workload with any number of rules."""
        script = self._generated(f"fanout-{rules}.sql", "pumps", rules)
        return Job("fanout", script, ticks, self._generated(f"rules-{rules}.csv", "rules", rules))

    def changes(self, every: int) -> Path:
        """A threshold change for every so many ticks."""
        return self._generated(f"{self.rows}/changes-{every}.csv", "changes", self.rows, every)

    def ticks(self, extension: str = "csv", shape: str = "standard") -> Path:
        """The ticks. Parquet is written from the CSV with DuckDB's defaults."""
        suffix = "" if shape == "standard" else f"-{shape}"
        name = f"{self.rows}/ticks{suffix}.{extension}"
        if extension == "parquet":
            return self._kept(name, lambda path: duckdb.read_csv(self.ticks("csv", shape)).write_parquet(str(path)))
        return self._generated(name, "ticks", self.rows, extension, shape)

    def nexmark(self, events: int, parts: int) -> Path:
        """A folder with the events of Nexmark, each kind in so many files."""

        def generate(path: Path) -> None:
            subprocess.run([*GENERATE_NEXMARK, str(events), str(parts), path], cwd=ROOT, check=True)

        return self._kept(f"nexmark-{events}-{parts}", generate)

    def _generated(self, name: str, *arguments: str | int) -> Path:
        def generate(path: Path) -> None:
            with path.open("wb") as file:
                subprocess.run([*GENERATE, *map(str, arguments)], cwd=ROOT, stdout=file, check=True)

        return self._kept(name, generate)

    def _kept(self, name: str, write: Callable[[Path], None]) -> Path:
        path = self.folder / name
        if not path.exists():
            print(f"generating {path}", file=sys.stderr)
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_name(f"{path.name}.{os.getpid()}.part")
            write(unfinished)
            os.sync()  # Otherwise the kernel would write it out during a timed run.
            unfinished.rename(path)
        return path
