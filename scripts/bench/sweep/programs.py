"""Turns a line of the table into a program that reads `Ticks`, and writes `ts`, `symbol` and `r` to `Out`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

# The first value of each variable. `span` is the length of a window or a wait, and `keep` thins the output.
VARIABLES = {"span": 20_000, "keep": 10}

WISDOM = f"""@config(time='ts', idle='never') def stream Ticks;
def stream Out;
def variable span = {VARIABLES["span"]};
def variable keep = {VARIABLES["keep"]};
def block smooth {{
    input value;
    state level = 0;
    level = level * 0.9 + value if value != null;
    output level;
}}
"""
SQL = """CREATE STREAM Ticks (ts BIGINT, symbol VARCHAR(8), price DOUBLE, volume INT) OPTIONS (time 'ts', idle 'never');
CREATE TABLE bands (volume INT, band INT);
INSERT INTO bands VALUES {};
""".format(", ".join(f"({volume}, {volume // 100})" for volume in range(1, 1001)))
SQL_OPTIONS = ", ".join(f"{name} '{value}'" for name, value in VARIABLES.items())
SQL_COLUMNS = '("ts" BIGINT, "symbol" VARCHAR(8), "r" DOUBLE)'


@dataclass(frozen=True)
class Feature:
    """One feature, as a whole program."""

    family: str
    name: str
    text: str
    extension: str

    @property
    def is_view(self) -> bool:
        """Whether `Out` is a materialized view, and not a stream."""
        return "MATERIALIZED" in self.text

    @property
    def variable(self) -> str:
        """The variable whose change costs most."""
        return "span" if "$span" in self.text or "$(span" in self.text else "keep"


def clauses(family: str, form: str, lines: Mapping[str, str]) -> Iterator[Feature]:
    """Wisdom queries that have each line in the place of `{}` in `form`. One result in a hundred is written."""
    for name, line in lines.items():
        query = f"from {form.format(line)} filter volume <= $keep select ts, symbol, r insert into Out;\n"
        yield Feature(family, name, WISDOM + query, "wisdomql")


def calls(family: str, form: str, *lines: str) -> Iterator[Feature]:
    """Like `clauses`, for calls that are named after their functions."""
    return clauses(family, form, {line.partition("(")[0]: line for line in lines})


def pumps(family: str, queries: Mapping[str, str]) -> Iterator[Feature]:
    """Pumps whose queries give `ts`, `symbol`, `volume` and `r`. One result in a hundred is written."""
    for name, query in queries.items():
        pump = f"""CREATE STREAM "Out" {SQL_COLUMNS};
CREATE PUMP sweep STARTED OPTIONS ({SQL_OPTIONS}) AS INSERT INTO "Out"
SELECT STREAM ts, symbol, r FROM (SELECT STREAM {query}) WHERE volume <= $(keep AS INT);
"""
        yield Feature(family, name, SQL + pump, "sql")


def views(family: str, queries: Mapping[str, str]) -> Iterator[Feature]:
    """Materialized views of queries that give `ts`, `symbol` and `r`."""
    for name, query in queries.items():
        view = f'CREATE MATERIALIZED VIEW "Out" ("ts", "symbol", "r") OPTIONS ({SQL_OPTIONS}) AS SELECT {query};\n'
        yield Feature(family, name, SQL + view, "sql")
