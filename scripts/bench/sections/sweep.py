"""Every feature, small and large, on every shape of input and through every interface; and every format and sink."""

import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import groupby

from bench.data import Data
from bench.engines.served import state
from bench.report import Report
from bench.runner import Runner
from bench.sweep import files, formats
from bench.sweep.features import FEATURES
from bench.sweep.files import Cost
from bench.sweep.grid import FAR_SLOWER, Grid
from bench.sweep.interfaces import Interfaces
from bench.sweep.programs import VARIABLES, Feature

SMALL = 1_000

Columns = Mapping[str, Callable[[Feature], Cost | None]]


def run(runner: Runner, report: Report) -> None:
    """One run for each cell."""
    large, medium, live = (runner.data.resized(runner.data.rows // share) for share in (20, 100, 200))
    report.text(
        "Nanoseconds for each event, from one run, with the peak megabytes in brackets. The programs are in "
        "[`features.py`](../scripts/bench/sweep/features.py). A bold cell is at least "
        f"{FAR_SLOWER} times the median of its column, or its row's `standard`; the reason is under its table."
    )
    legend = [
        ["standard, and the shapes", f"{medium.rows:,}", "`weir run`, the whole process"],
        ["large, million-keys", f"{large.rows:,}", "The same"],
        ["longer", f"{large.rows:,}", f"Windows and waits of ten times the usual {VARIABLES['span'] // 1000} s"],
        ["changes", f"{medium.rows:,}", "That length, or else a threshold, changes at every tenth tick"],
        ["small", f"{SMALL:,}", "Mostly the start of the process"],
        ["log, library, HTTP, Postgres", f"{live.rows:,}", "The rows must be the same through each"],
        ["Files and sinks", f"{live.rows:,}", "Whole ticks, without a clock"],
    ]
    report.table(["Column", "Ticks", "Run"], legend)
    interfaces, unexplained = Interfaces(runner, live), []
    tables = _shapes(runner, large, medium), _interfaces(runner, interfaces)
    for family, features in groupby(FEATURES, lambda feature: feature.family):
        unexplained += _family(report, family, features, tables)
    unexplained += _formats(runner, report, live) + _sinks(runner, report, interfaces)
    shutil.rmtree(state(runner), ignore_errors=True)
    report.at_most("Bold cells without a reason", len(unexplained), 0, "")


def _shapes(runner: Runner, large: Data, medium: Data) -> Columns:
    def on(data: Data, shape: str) -> Callable[[Feature], Cost]:
        return lambda feature: files.on_ticks(runner, feature, data, shape)

    return {
        "standard": on(medium, "standard"),
        "large": on(large, "standard"),
        "longer": partial(files.with_longer_span, runner, data=large),
        **{shape: on(large if shape == "million-keys" else medium, shape) for shape in runner.shapes},
        "changes": partial(files.with_changes, runner, data=medium),
    }


def _interfaces(runner: Runner, interfaces: Interfaces) -> Columns:
    return {
        "small": partial(files.on_ticks, runner, data=runner.data.resized(SMALL)),
        "log": interfaces.log,
        "library": interfaces.library,
        "HTTP": interfaces.http,
        "Postgres": interfaces.postgres,
    }


def _begin(report: Report, family: str) -> Grid:
    print(f"sweep: {family}", file=sys.stderr)
    report.text(f"## {family}")
    return Grid(family, report)


def _family(report: Report, family: str, features: Iterable[Feature], tables: Iterable[Columns]) -> list[str]:
    grid = _begin(report, family)
    for feature in features:
        for column, measure in (item for columns in tables for item in columns.items()):
            grid.measure(feature.name, column, partial(measure, feature))
    return [place for columns in tables for place in grid.write(list(columns))]


def _formats(runner: Runner, report: Report, data: Data) -> list[str]:
    writing, reading = Grid("Writing files", report), Grid("Reading files", report)
    shapes = [shape for shape in formats.SHAPES if shape in ("standard", *runner.shapes)]
    trips = {name: partial(formats.round_trip, runner, data, name) for name in formats.FORMATS}
    for name, trip in {**trips, "lines": partial(formats.lines, runner, data)}.items():
        for shape in shapes:
            with report.attempt(f"{name}, {shape}", announced=False):
                for grid, cost in zip((writing, reading), trip(shape), strict=True):
                    grid.put(name, shape, cost)
    reading.measure("pcap", "standard", partial(formats.packets, runner, data))
    report.text("## Writing files\n\nEvery field of every tick, from JSON Lines.")
    unexplained = writing.write(shapes)
    report.text("## Reading files\n\nThe files that were written, of which a filter keeps a few rows.")
    return unexplained + reading.write(shapes)


def _sinks(runner: Runner, report: Report, interfaces: Interfaces) -> list[str]:
    grid = _begin(report, "Sinks of the server")
    for kind in formats.SINKS:
        grid.measure(kind, "delivered", partial(formats.sink, runner, interfaces, kind))
    return grid.write(["delivered"])
