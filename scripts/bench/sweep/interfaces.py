"""Gives a feature the same ticks through a log, the library, HTTP and Postgres, and checks that the rows are the same.

A live stream has no end, so its windows stay open. The rows are therefore compared with those of a log without an end,
which must in turn be the first rows of a run on the file.
"""

import csv
import json
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from bench import Failure
from bench.data import Data
from bench.engines.served import BATCH, Server, serving
from bench.process import Sample, measure, output_of
from bench.runner import Runner
from bench.sweep import files
from bench.sweep.files import Cost
from bench.sweep.programs import SQL_COLUMNS, Feature

Rows = list[tuple[object, ...]]

ROWS_AN_INSERT = 1_000
KEEP_ROWS = f"""CREATE TABLE kept {SQL_COLUMNS};
CREATE PUMP keep STARTED AS INSERT INTO kept SELECT STREAM * FROM "Out";"""


def rows_of(events: Iterable[dict[str, Any]]) -> Rows:
    """The fields that every feature writes."""
    return [(event.get("ts"), event.get("symbol"), event.get("r")) for event in events]


def call(server: Server, method: str, path: str, body: bytes | None = None) -> bytes:
    """Makes a request that must succeed."""
    with closing(HTTPConnection(server.address)) as connection:
        connection.request(method, path, body)
        reply = connection.getresponse()
        text = reply.read()
    if reply.status != 200:
        raise Failure(f"{method} {path} gave {reply.status}: {text[:200]!r}")
    return text


def _groups(items: list[str], size: int) -> Iterator[list[str]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class Interfaces:
    """Some ticks in the form that each interface takes. Each method gives a cost, or nothing if it does not apply."""

    def __init__(self, runner: Runner, data: Data) -> None:
        self._runner, self._data, self.rows = runner, data, data.rows
        lines = data.ticks("jsonl").read_text().splitlines()
        ticks = [json.loads(line) for line in lines]
        self._bodies = ["\n".join(group).encode() for group in _groups(lines, BATCH)]
        events = ({"stream": "Ticks", "event": tick} for tick in ticks)
        self._log = files.write_lines(runner.scratch / "ticks-log.jsonl", events)
        values = ["({ts}, '{symbol}', {price}, {volume})".format(**tick) for tick in ticks]
        self._inserts = runner.scratch / "inserts.sql"
        self._inserts.write_text(
            "".join(f"INSERT INTO Ticks VALUES {', '.join(group)};\n" for group in _groups(values, ROWS_AN_INSERT))
        )
        self._expected: dict[Feature, Rows] = {}

    def log(self, feature: Feature) -> Cost:
        """`weir run --log`, whose rows the other interfaces must give."""
        files.on_ticks(self._runner, feature, self._data)
        whole = self._written(files.output(self._runner))
        sample = files.run(self._runner, feature, f"--log={self._log}")
        rows = self._written(files.output(self._runner))
        if not rows or rows != whole[: len(rows)]:
            raise Failure(f"the log's {len(rows):,} rows are not the first of the file's {len(whole):,}")
        self._expected = {feature: rows}
        return Cost.of(sample, self.rows)

    def library(self, feature: Feature) -> Cost | None:
        """A `send` for each tick."""
        if feature.extension == "sql":
            return None
        driver, program = self._runner.binary.with_name("embedded"), files.program(self._runner, feature)
        sample, printed = measure([driver, program, self._data.ticks("jsonl"), str(self._runner.workers)])
        seconds, *lines = printed.splitlines()
        return self._checked(feature, Sample(float(seconds), sample.megabytes), rows_of(map(json.loads, lines)))

    def http(self, feature: Feature) -> Cost | None:
        """Posts the ticks in batches, and gets the rows."""
        if feature.is_view:
            return None
        with serving(self._runner, files.program(self._runner, feature)) as server:
            start = time.perf_counter()
            self.post(server)
            lines = call(server, "GET", "/v1/streams/Out").splitlines()
            sample = Sample(time.perf_counter() - start, server.megabytes())
        return self._checked(feature, sample, rows_of(json.loads(line)["event"] for line in lines))

    def postgres(self, feature: Feature) -> Cost | None:
        """Inserts the ticks with psql, and selects the rows: from the view, or from a table that a pump fills."""
        if feature.extension != "sql":
            return None
        with serving(self._runner, files.program(self._runner, feature)) as server:
            psql = ["psql", f"postgresql://sweep@{server.postgres}", "--no-psqlrc", "--quiet", "--csv", "-t"]
            source = '"Out"' if feature.is_view else "kept"
            if not feature.is_view:
                output_of([*psql, "--command", KEEP_ROWS])
            start = time.perf_counter()
            printed = output_of([*psql, "--file", self._inserts, "--command", f"SELECT * FROM {source}"])
            sample = Sample(time.perf_counter() - start, server.megabytes())
        rows: Rows = [(int(ts), symbol, float(r) if r else None) for ts, symbol, r in csv.reader(printed.splitlines())]
        return self._checked(feature, sample, rows)

    def post(self, server: Server) -> None:
        """Sends the ticks to a server."""
        for body in self._bodies:
            call(server, "POST", "/v1/streams/Ticks", body)

    def _checked(self, feature: Feature, sample: Sample, rows: Rows) -> Cost:
        expected = self._expected.get(feature, [])
        if rows != expected:
            raise Failure(f"its {len(rows):,} rows are not the log's {len(expected):,}")
        return Cost.of(sample, self.rows)

    @staticmethod
    def _written(path: Path) -> Rows:
        return rows_of(map(json.loads, path.read_text().splitlines()))
