"""Compares two CSV outputs as multisets of rows. An output is a file, or a folder of parts."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench import Failure
from bench.workloads import OUTPUT_COLUMNS, TOLERANCES


@dataclass(frozen=True)
class Difference:
    """How many rows were expected, how many of those are absent, and how many others are present."""

    expected: int
    missing: int
    extra: int

    def __bool__(self) -> bool:
        return self.missing + self.extra > 0

    def __str__(self) -> str:
        return f"{self.missing:,} of {self.expected:,} rows missing, {self.extra:,} extra"


def difference(expected: Path, actual: Path, columns: Mapping[str, str]) -> Difference:
    """Compares the named columns, read as the given SQL types."""
    exact = ", ".join(f'"{name}"' for name in columns if name not in TOLERANCES)
    with duckdb.connect() as database:

        def count(rows: str) -> int:
            return int(database.sql(f"SELECT count(*) FROM ({rows})").fetchall()[0][0])

        def only_in(one: str, other: str) -> int:
            return count(f"SELECT {exact} FROM {one} EXCEPT ALL SELECT {exact} FROM {other}")

        _load(database, "expected", expected, columns)
        _load(database, "actual", actual, columns)
        too_far = sum(
            count(
                f"FROM expected e JOIN actual a USING ({exact}) "
                f"WHERE abs(e.{name} - a.{name}) > {tolerance} OR (e.{name} IS NULL) <> (a.{name} IS NULL)"
            )
            for name, tolerance in TOLERANCES.items()
            if name in columns
        )
        missing, extra = only_in("expected", "actual"), only_in("actual", "expected")
        return Difference(count("FROM expected"), missing + too_far, extra + too_far)


def require_equal(workload: str, expected: Path, actual: Path) -> int:
    """Fails unless two outputs of a workload have the same rows, and returns their number."""
    found = difference(expected, actual, OUTPUT_COLUMNS[workload])
    if found:
        raise Failure(f"{actual.stem} differs from {expected.stem}: {found}")
    return found.expected


def _load(database: duckdb.DuckDBPyConnection, table: str, output: Path, columns: Mapping[str, str]) -> None:
    definitions = ", ".join(f'"{name}" {kind}' for name, kind in columns.items())
    names = ", ".join(f'"{name}"' for name in columns)
    database.execute("SET enable_progress_bar = false")
    database.execute(f"CREATE TABLE {table} ({definitions})")
    for part in output.iterdir() if output.is_dir() else [output]:
        if part.stat().st_size == 0:
            continue
        rows = "read_csv(?, header = true, delim = ',', all_varchar = true)"
        try:
            database.execute(f"INSERT INTO {table} SELECT {names} FROM {rows}", [str(part)])
        except duckdb.Error as error:
            raise Failure(f"{part.name} does not have the expected columns\n{error}") from error
