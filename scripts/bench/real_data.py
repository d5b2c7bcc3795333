"""Compares weir with DuckDB's ASOF JOIN on two public data sets that have disorder, ties and empty cells.

The threshold changes at seeded times, most of them times that rows have too. weir gets the changes once as a stream
that updates a variable and once as a log, and no flag about order but --time.
"""

import argparse
import csv
import json
import random
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb

from bench import exit_after
from bench.compare import difference
from bench.engines import weir
from bench.process import output_of

CHANGES = 500

PROGRAM = """
def stream Rows;
def stream Out;
def variable threshold = 1000000000000;

from Rows
    filter `{value}` > $threshold
insert into Out;
"""

UPDATE = """
def stream Changes;

from Changes
update threshold;
"""

ASOF_JOIN = """
COPY (
    SELECT r.* FROM read_csv($rows, all_varchar = true) r
    ASOF JOIN read_csv($changes, all_varchar = true) c ON r."{time}"::TIMESTAMP >= c."{time}"::TIMESTAMP
    WHERE r."{value}"::DOUBLE > c.threshold::DOUBLE
) TO $output (FORMAT csv, HEADER)
"""


@dataclass(frozen=True)
class DataSet:
    """A CSV file, its time column, the column that the threshold tests, and its other columns."""

    file: str
    time: str
    value: str
    others: tuple[str, ...] = ()


DATA_SETS = (
    DataSet("machine_temperature.csv", "timestamp", "value"),
    DataSet("apache_access.csv", "time", "bytes", ("client", "method", "path", "status", "referrer", "agent")),
)


def _changes(rows_file: Path, data: DataSet) -> list[tuple[datetime, float]]:
    """Thresholds drawn from the file's own values, at the times of some rows or a second after them."""
    with rows_file.open(newline="") as file:
        rows = list(csv.DictReader(file))
    rng = random.Random(1)
    values = [float(row[data.value]) for row in rows if row[data.value]]
    times = {
        datetime.fromisoformat(row[data.time]).replace(tzinfo=UTC) + timedelta(seconds=rng.choice((0, 0, 1)))
        for row in rng.choices(rows, k=CHANGES)
    }
    return [(time, rng.choice(values)) for time in sorted(times)]


def _write_changes(changes: list[tuple[datetime, float]], time_column: str, table: Path, log: Path) -> None:
    rows = (f"{time:%Y-%m-%d %H:%M:%S},{value}\n" for time, value in changes)
    table.write_text(f"{time_column},threshold\n{''.join(rows)}")
    lines = ({"time": int(time.timestamp()) * 1000, "set": {"threshold": value}} for time, value in changes)
    log.write_text("".join(json.dumps(line) + "\n" for line in lines))


def _check(binary: Path, folder: Path, data: DataSet, scratch: Path) -> bool:
    rows, table, log = folder / data.file, scratch / "changes.csv", scratch / "changes.jsonl"
    program, expected, actual = scratch / "threshold.wisdomql", scratch / "duckdb.csv", scratch / "weir.csv"
    _write_changes(_changes(rows, data), data.time, table, log)
    files = {"rows": str(rows), "changes": str(table), "output": str(expected)}
    duckdb.execute(ASOF_JOIN.format(time=data.time, value=data.value), files)

    columns = {data.time: "TIMESTAMP", data.value: "DOUBLE", **dict.fromkeys(data.others, "VARCHAR")}
    forms = {"a stream": (UPDATE, ["--input", f"Changes={table}"]), "a log": ("", ["--changes", str(log)])}
    equal = True
    for form, (update, flags) in forms.items():
        program.write_text(PROGRAM.format(value=data.value) + update)
        streams = ["--input", f"Rows={rows}", *flags, "--output", f"Out={actual}"]
        output_of([binary, "run", program, "--time", data.time, *streams])
        found = difference(expected, actual, columns)
        print(f"{data.file}, changes as {form}: {found or f'all {found.expected:,} rows equal'}")
        equal = equal and not found
    return equal


def _main() -> bool:
    parser = argparse.ArgumentParser("scripts/check-real-data", description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds {' and '.join(data.file for data in DATA_SETS)}")
    parser.add_argument("--weir", type=Path, help="a binary to check (default: a release build of this checkout)")
    options = parser.parse_args()
    for data in DATA_SETS:
        if not (options.folder / data.file).is_file():
            parser.error(f"{options.folder} has no {data.file}")
    binary = weir.binary(options.weir)
    with tempfile.TemporaryDirectory() as scratch:
        equal = [_check(binary, options.folder, data, Path(scratch)) for data in DATA_SETS]
    return all(equal)


if __name__ == "__main__":
    exit_after(_main)
