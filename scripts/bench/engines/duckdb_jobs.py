"""The workloads in DuckDB's SQL. They order by time themselves, so they are the reference for every shape of ticks."""

import time
from pathlib import Path

import duckdb

from bench.workloads import Job

TICK_TYPES = "{ts: 'BIGINT', symbol: 'VARCHAR', price: 'DOUBLE', volume: 'INTEGER'}"

READERS = {
    ".csv": f"read_csv(getvariable('ticks'), header = true, delim = ',', sample_size = 100, types = {TICK_TYPES})",
    ".jsonl": f"read_json(getvariable('ticks'), format = 'newline_delimited', columns = {TICK_TYPES})",
    ".parquet": "read_parquet(getvariable('ticks'))",
}

# Knowing the lowest threshold ahead lets a batch engine drop most ticks in the scan.
PREPARATIONS = {
    "threshold": """
        CREATE TABLE changes AS FROM read_csv(getvariable('side'), columns = {ts: 'BIGINT', value: 'DOUBLE'},
            header = true, auto_detect = false);
        SET VARIABLE lowest = (SELECT min(value) FROM changes)""",
    "fanout": """
        CREATE TABLE rules AS FROM read_csv(getvariable('side'),
            columns = {rule: 'INTEGER', symbol: 'VARCHAR', cutoff: 'DOUBLE'}, header = true, auto_detect = false);
        SET VARIABLE lowest = (SELECT min(cutoff) FROM rules)""",
}

QUERIES = {
    "threshold": """
        WITH high AS MATERIALIZED (SELECT ts, symbol, price FROM {ticks} WHERE price > getvariable('lowest'))
        SELECT high.* FROM high ASOF JOIN changes ON high.ts >= changes.ts WHERE price > value""",
    "running": """
        SELECT ts, symbol, sum(volume) OVER (PARTITION BY symbol ORDER BY ts ROWS UNBOUNDED PRECEDING) AS total
        FROM {ticks} QUALIFY price > 990""",
    "window": """
        SELECT symbol, ts - ts % 60000 AS window_start, count(*) AS n, avg(price) AS avg_price
        FROM {ticks} GROUP BY symbol, window_start HAVING n >= 70""",
    "pattern": """
        WITH ends AS MATERIALIZED (SELECT ts, symbol, price FROM {ticks} WHERE price > 990 OR price < 10)
        SELECT a.symbol, a.ts AS a_ts, b.ts AS b_ts
        FROM (FROM ends WHERE price > 990) a
        ASOF JOIN (FROM ends WHERE price < 10) b ON a.symbol = b.symbol AND a.ts < b.ts
        WHERE b.ts - a.ts <= 60000""",
    "fanout": """
        SELECT rule AS rule_id, ts, price FROM {ticks} JOIN rules USING (symbol)
        WHERE price > getvariable('lowest') AND price > cutoff""",
}


def seconds_for(job: Job, output: Path, threads: int) -> float:
    """Runs a job in a new in-memory database, which may write rows in any order."""
    with duckdb.connect(config={"threads": threads, "preserve_insertion_order": False}) as database:
        database.execute("SET enable_progress_bar = false")
        # With no estimate of a JSON file's rows, DuckDB would take a nested loop for ASOF JOIN.
        database.execute("SET asof_loop_join_threshold = 0")
        database.execute("SET VARIABLE ticks = ?", [str(job.ticks)])
        database.execute("SET VARIABLE side = ?", [str(job.table)])
        start = time.perf_counter()
        if job.workload in PREPARATIONS:
            database.execute(PREPARATIONS[job.workload])
        query = QUERIES[job.workload].format(ticks=READERS[job.ticks.suffix])
        database.execute(f"COPY ({query}) TO ? (FORMAT csv, HEADER)", [str(output)])
        return time.perf_counter() - start
