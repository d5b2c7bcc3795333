"""Runs `weir tune` on two labelled data sets, by search and by exhaustive grid, and writes results/tune.md."""

import argparse
import json
from pathlib import Path
from typing import Any

from bench import ROOT, exit_after
from bench.engines import weir
from bench.process import output_of
from bench.report import Report

WINDOWS = "nab_anomaly_windows.csv"
PROGRAMS = {"machine_temperature.csv": "machine.wisdomql", "ec2_cpu_fleet.csv": "fleet.wisdomql"}
WAYS = {**{f"Search, seed {seed}": ["--seed", str(seed)] for seed in (1, 2, 3)}, "Grid": ["--grid"]}

INTRODUCTION = (
    "The values are chosen on the first 70% of each file's rows, and then tested on the last 30%. Precision is the "
    "share of alerts that are inside a labelled window, and recall the share of windows that have an alert. The data "
    "and its labels are from the [Numenta Anomaly Benchmark](https://github.com/numenta/NAB). The files have four and "
    "nine windows, so one window more or less moves recall a long way."
)


def _scores(scores: dict[str, Any]) -> list[str]:
    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    def cells(part: dict[str, Any]) -> list[str]:
        return [share(part["precision"]), f"{part['found']} of {part['targets']}", share(part["f1"])]

    return cells(scores["tuning"]) + cells(scores["held_out"])


def _tune(binary: Path, folder: Path, file: str, report: Report) -> None:
    program = Path("examples", "tune", PROGRAMS[file])
    data = ["--input", f"Readings={folder / file}", "--time", "timestamp", "--windows", str(folder / WINDOWS)]
    results = {
        way: json.loads(output_of([binary, "tune", ROOT / program, *data, "--json", *flags]))
        for way, flags in WAYS.items()
    }
    scores = [f"{part} {score}" for part in ("Tuning", "Held-out") for score in ("precision", "recall", "F1")]
    rows = [[way, f"{result['candidates']:,}", *_scores(result["tuned"])] for way, result in results.items()]
    report.text(f"## {file}")
    report.text(f"The program is [`{program}`](../{program}).")
    report.table(["Values", "Candidates", *scores], [["As declared", "-", *_scores(results["Grid"]["present"])], *rows])
    names = list(results["Grid"]["values"])
    chosen = [[way, *(str(result["values"][name]) for name in names)] for way, result in results.items()]
    report.table(["Values", *(f"`{name}`" for name in names)], chosen)


def _main() -> bool:
    parser = argparse.ArgumentParser("scripts/tune-real-data", description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds {', '.join(PROGRAMS)} and {WINDOWS}")
    parser.add_argument("--results", type=Path, default=ROOT / "results", help="where the page goes (default: results)")
    parser.add_argument("--weir", type=Path, help="a binary to run (default: a release build of this checkout)")
    options = parser.parse_args()
    binary = weir.binary(options.weir)
    options.results.mkdir(parents=True, exist_ok=True)
    report = Report(options.results, "tune", "Tuning beside an exhaustive grid")
    report.text(INTRODUCTION)
    for file in PROGRAMS:
        _tune(binary, options.folder, file, report)
    version = output_of([binary, "--version"]).strip()
    print(report.write(f"- Command: `scripts/tune-real-data FOLDER`\n- Version: {version}"))
    return True


if __name__ == "__main__":
    exit_after(_main)
