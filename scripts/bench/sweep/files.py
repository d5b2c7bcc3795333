"""Runs a feature with `weir run`, on ticks of some shape or with changes to its variable."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.data import Data
from bench.process import Sample, whole_process
from bench.runner import Runner
from bench.sweep.programs import VARIABLES, Feature

FIRST_TIME = 1_700_000_040_000


@dataclass(frozen=True)
class Cost:
    """What a run cost for each event, and its peak memory."""

    nanoseconds: float
    megabytes: float

    @staticmethod
    def of(sample: Sample, events: int) -> "Cost":
        """The cost of a run on so many events."""
        return Cost(sample.seconds * 1e9 / events, sample.megabytes)


def program(runner: Runner, feature: Feature) -> Path:
    """The feature's program, as a file."""
    path = runner.scratch / f"sweep.{feature.extension}"
    path.write_text(feature.text)
    return path


def output(runner: Runner) -> Path:
    """Where `run` writes, as JSON Lines."""
    return runner.scratch / "sweep.jsonl"


def run(runner: Runner, feature: Feature, *flags: str) -> Sample:
    """One run, with flags that name its input."""
    common = [f"--workers={runner.workers}", f"--output=Out={output(runner)}"]
    return whole_process([runner.binary, "run", program(runner, feature), *common, *flags])


def on_ticks(runner: Runner, feature: Feature, data: Data, shape: str = "standard", *flags: str) -> Cost:
    """One run on ticks from CSV, unless only JSON Lines can have their shape."""
    ticks = data.ticks("jsonl" if shape in ("nested", "shuffled-keys") else "csv", shape)
    return Cost.of(run(runner, feature, f"--input=Ticks={ticks}", *flags), data.rows)


def with_changes(runner: Runner, feature: Feature, data: Data) -> Cost:
    """One run in which the feature's variable goes up or down by 1 at every tenth tick."""
    changes = _changes(runner.scratch, feature.variable, data.rows)
    return on_ticks(runner, feature, data, "standard", f"--changes={changes}")


def with_longer_span(runner: Runner, feature: Feature, data: Data) -> Cost | None:
    """One run with windows and waits of ten times the length, if the feature has any."""
    longer = f"--set=span={VARIABLES['span'] * 10}"
    return on_ticks(runner, feature, data, "standard", longer) if feature.variable == "span" else None


def write_lines(path: Path, lines: Iterable[object]) -> Path:
    """Writes JSON Lines."""
    path.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    return path


@cache
def _changes(folder: Path, variable: str, rows: int) -> Path:
    lines = (
        {"time": FIRST_TIME + tick, "set": {variable: VARIABLES[variable] + tick // 10 % 2}}
        for tick in range(0, rows, 10)
    )
    return write_lines(folder / f"changes-{variable}.jsonl", lines)
