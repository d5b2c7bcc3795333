"""The queries of Nexmark: their programs for weir and Flink, and DuckDB as the judge of their rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench import ROOT, Failure
from bench.data import PROGRAMS
from bench.process import Command

FOLDER = PROGRAMS / "nexmark"
QUERIES = sorted((path.stem for path in FOLDER.glob("q*.sql")), key=lambda name: int(name[1:]))

# The columns of each input. Those that are not TEXTS are integers.
COLUMNS = {
    "person": "id name email credit_card city state ts extra",
    "auction": "id item description initial_bid reserve ts expires seller category extra",
    "bid": "auction bidder price channel url ts extra",
    "side": "id label ts",
}
TEXTS = {"name", "email", "credit_card", "city", "state", "extra", "item", "description", "channel", "url", "label"}


def title(query: str) -> str:
    """What a query is called in the first line of its program."""
    return (FOLDER / f"{query}.sql").read_text().removeprefix("-- ").partition(":")[0]


def weir_command(weir: Path, query: str, events: Path, output: Path, workers: int) -> Command:
    """The command line that runs a query. Its program names the files that it reads, from the folder of events."""
    program = FOLDER / f"{query}.sql"
    side = ["--input", "side=side/0.csv", "--time", "ts"] if "TABLE side" in program.read_text() else []
    files: Command = [FOLDER / "streams.sql", program, *side, "--output", f"result={output}"]
    return ["env", f"--chdir={events}", weir, "run", *files, "--workers", str(workers)]


def flink_script(query: str, events: Path) -> str | None:
    """The script that runs a query on Flink, if it has one."""
    text = (ROOT / "scripts" / "flink" / "nexmark.sql").read_text().replace("${folder}", str(events))
    tables, *parts = re.split(r"(?m)^-- (q[0-9]+)$", text)
    script = dict(zip(parts[::2], parts[1::2], strict=True)).get(query)
    return script and tables + script


@dataclass(frozen=True)
class Expected:
    """The types of a query's columns, its number of rows, and the sum of their hashes."""

    types: Sequence[str]
    rows: int
    digest: int


class Judge:
    """Works out each query on DuckDB, and compares outputs with that, as rows in any order."""

    def __init__(self, events: Path) -> None:
        self._database = duckdb.connect()
        self._database.execute("SET enable_progress_bar = false; SET integer_division = true")
        for table, names in COLUMNS.items():
            columns = {name: "VARCHAR" if name in TEXTS else "BIGINT" for name in names.split()}
            self._read(sorted((events / table).iterdir()), columns, header=table == "side").create(table)
        self._database.execute((FOLDER / "reference.sql").read_text())

    def expected(self, query: str) -> Expected:
        """What a query must give."""
        return _summary(self._database.view(query))

    def require(self, engine: str, output: Path, expected: Expected) -> None:
        """Fails unless an output has the expected rows. It is a file with a header, or a folder of parts without."""
        parts = sorted(output.iterdir()) if output.is_dir() else [output]
        columns = {f"c{index}": kind for index, kind in enumerate(expected.types)}
        try:
            found = _summary(self._read(parts, columns, header=output.is_file()))
        except duckdb.Error as error:
            raise Failure(f"the output of {engine} does not have the expected columns\n{error}") from error
        if found != expected:
            raise Failure(f"the {found.rows:,} rows of {engine} differ from the {expected.rows:,} of DuckDB")

    def _read(self, files: Sequence[Path], columns: dict[str, str], header: bool) -> duckdb.DuckDBPyRelation:
        return self._database.read_csv(list(map(str, files)), columns=columns, header=header, auto_detect=False)


def _summary(rows: duckdb.DuckDBPyRelation) -> Expected:
    [(count, digest)] = rows.aggregate("count(*), sum(hash(*COLUMNS(*)))").fetchall()
    return Expected(list(map(str, rows.types)), count, digest)
