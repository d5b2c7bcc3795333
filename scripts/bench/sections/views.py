"""A materialized view that groups the ticks above a cutoff, beside DuckDB running its query again in memory."""

import json
import time
from pathlib import Path

import duckdb

from bench import ROOT, Failure
from bench.compare import difference
from bench.process import Sample, best, whole_process
from bench.report import Report, seconds
from bench.runner import Runner

PROGRAM = ROOT / "workloads" / "programs" / "view.sql"
# Prices are uniform up to 1,000, so each cutoff is 0.1% of the ticks above the last. The first is the program's.
CUTOFFS = range(400, 601)
QUERY = """
    SELECT symbol, count(*) AS n, sum(volume) AS total, avg(price) AS avg_price
    FROM ticks WHERE price > {} GROUP BY symbol"""
COLUMNS = {"symbol": "VARCHAR", "n": "BIGINT", "total": "BIGINT", "avg_price": "DOUBLE"}
AFTER_ALL_TICKS = 4 * 10**12


def run(runner: Runner, report: Report) -> None:
    """Measures loading, and what a series of moves adds to it. The whole view is read after each move."""
    ticks, rows, moves = runner.data.ticks(), runner.data.rows, len(CUTOFFS) - 1
    empty = _weir(runner, runner.data.resized(10).ticks(), 0)
    loaded = _weir(runner, ticks, 0)
    each = (_weir(runner, ticks, moves).seconds - loaded.seconds) / moves
    again = _duckdb(runner, ticks)
    wrong = difference(runner.output("duckdb"), runner.output("weir"), COLUMNS)
    if wrong:
        raise Failure(f"weir differs from duckdb: {wrong}")
    if each <= 0:
        raise Failure("too few ticks to tell moving from loading")
    report.text(
        f"The view retains {rows:,} ticks. weir's time for a move is the mean of {moves}, each an `ALTER VIEW` and a "
        "`SELECT` of the whole result. DuckDB's is its best run of the query at those cutoffs, on a table in memory."
    )
    figures = [
        ["Loading from CSV, seconds", seconds(loaded.seconds)],
        ["Loading, million rows a second", f"{rows / loaded.seconds / 1e6:.1f}"],
        ["Peak bytes for each retained row", f"{(loaded.megabytes - empty.megabytes) * 1e6 / rows:.1f}"],
        ["A move in weir, ms", f"{each * 1000:.2f}"],
        ["The query in DuckDB, ms", f"{again * 1000:.2f}"],
    ]
    report.table(["What", "Measured"], figures)
    report.at_least("DuckDB's query over a move across 0.1% of the rows", again / each, 2)


def _weir(runner: Runner, ticks: Path, moves: int) -> Sample:
    changes = runner.scratch / "moves.jsonl"
    statements = (f"ALTER VIEW dear SET cutoff = '{cutoff}'; SELECT * FROM dear" for cutoff in CUTOFFS[: moves + 1])
    changes.write_text("".join(json.dumps({"time": AFTER_ALL_TICKS, "sql": sql}) + "\n" for sql in statements))
    files = [f"--input=ticks={ticks}", f"--changes={changes}", f"--output=dear={runner.output('weir')}"]
    command = [str(runner.binary), "run", str(PROGRAM), "--time=ts", f"--workers={runner.workers}", *files]
    return best(whole_process(command) for _ in range(runner.repeats))


def _duckdb(runner: Runner, ticks: Path) -> float:
    """The seconds of the fastest query. The result at the last cutoff is written out."""
    times = []
    with duckdb.connect(config={"threads": runner.workers}) as database:
        database.execute("SET enable_progress_bar = false")
        database.execute(
            "CREATE TABLE ticks AS SELECT symbol, price, volume::INT AS volume FROM read_csv(?)", [str(ticks)]
        )
        for cutoff in CUTOFFS[::10]:
            start = time.perf_counter()
            database.execute(QUERY.format(cutoff)).fetchall()
            times.append(time.perf_counter() - start)
        database.sql(QUERY.format(CUTOFFS[-1])).write_csv(str(runner.output("duckdb")))
    return min(times)
