"""Times weir beside DuckDB, Polars and Flink, and writes a page of results for each section.

The exit status is 1 if a run failed or gave wrong rows. A missed target is only reported.
"""

import argparse
import tempfile
from pathlib import Path

from bench import ROOT, conditions, exit_after
from bench.data import Data
from bench.engines import weir
from bench.nexmark import QUERIES
from bench.report import Report
from bench.runner import PEERS, Runner
from bench.sections import SECTIONS
from bench.sections.shapes import SHAPES
from bench.workloads import FORMATS, WORKLOADS

SELECTIONS = {
    "workloads": list(WORKLOADS),
    "formats": list(FORMATS),
    "shapes": list(SHAPES),
    "queries": QUERIES,
    "peers": list(PEERS),
}
AMOUNTS = {"rows": 10_000_000, "workers": 2, "repeats": 3, "flink_repeats": 3}


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    for name, choices in {"sections": list(SECTIONS), **SELECTIONS}.items():
        among = f"any of {', '.join(choices)} (default: all)"
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices, metavar="NAME", help=among)
    for name, amount in AMOUNTS.items():
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, type=_positive, default=amount, metavar="N", help=f"default: {amount}")
    parser.add_argument("--data", type=Path, default=ROOT / "bench-data", help="inputs (default: bench-data)")
    parser.add_argument("--results", type=Path, default=ROOT / "results", help="pages and plots (default: results)")
    parser.add_argument("--weir", type=Path, help="a binary to measure (default: a release build of this checkout)")
    return parser.parse_args()


def _run_section(name: str, runner: Runner, options: argparse.Namespace) -> bool:
    title, section = SECTIONS[name]
    command = conditions.command_line(name, options, {**SELECTIONS, **AMOUNTS})
    described = conditions.describe(command, runner.binary, options)
    report = Report(options.results, name, title)
    with report.attempt(title):
        section(runner, report)
    print(report.write(described), flush=True)
    return not report.failures


def _main() -> bool:
    options = _options()
    options.results.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="weir-benchmark-") as scratch:
        runner = Runner(
            binary=weir.binary(options.weir),
            data=Data(options.data.resolve(), options.rows),
            scratch=Path(scratch),
            workloads=options.workloads,
            formats=options.formats,
            shapes=options.shapes,
            queries=options.queries,
            peers=options.peers,
            workers=options.workers,
            repeats=options.repeats,
            flink_repeats=options.flink_repeats,
        )
        passed = [_run_section(name, runner, options) for name in options.sections]
    return all(passed)


if __name__ == "__main__":
    exit_after(_main)
