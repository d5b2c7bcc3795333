"""The workloads on Polars's streaming engine. They rely on the ticks being in time order, and so never sort."""

import time
from pathlib import Path

import polars as pl

from bench.workloads import Job

TICK_TYPES = {"ts": pl.Int64, "symbol": pl.String, "price": pl.Float64, "volume": pl.Int32, "venue": pl.String}
price = pl.col("price")


def _scan(ticks: Path, symbol: type = pl.String) -> pl.LazyFrame:
    if ticks.suffix == ".parquet":
        return pl.scan_parquet(ticks).cast({"symbol": symbol})
    scan = pl.scan_csv if ticks.suffix == ".csv" else pl.scan_ndjson
    return scan(ticks, schema={**TICK_TYPES, "symbol": symbol})


def _threshold(job: Job) -> pl.LazyFrame:
    changes = pl.read_csv(str(job.table))
    high = _scan(job.ticks).filter(price > changes["value"].min()).set_sorted("ts")
    joined = high.join_asof(changes.lazy().set_sorted("ts"), on="ts")
    return joined.filter(price > pl.col("value")).select("ts", "symbol", "price")


def _running(job: Job) -> pl.LazyFrame:
    total = pl.col("volume").cast(pl.Int64).cum_sum().over("symbol")
    ticks = _scan(job.ticks, symbol=pl.Categorical)  # Only here does encoding the symbols repay its cost.
    return ticks.with_columns(total=total).filter(price > 990).select("ts", "symbol", "total")


def _window(job: Job) -> pl.LazyFrame:
    groups = _scan(job.ticks).group_by("symbol", window_start=pl.col("ts") // 60_000 * 60_000)
    return groups.agg(n=pl.len(), avg_price=price.mean()).filter(pl.col("n") >= 70)


def _pattern(job: Job) -> pl.LazyFrame:
    ends = _scan(job.ticks).filter((price > 990) | (price < 10))
    next_low = pl.when(price < 10).then(pl.col("ts")).backward_fill().over("symbol")
    paired = ends.with_columns(a_ts=pl.col("ts"), b_ts=next_low)
    return paired.filter(price > 990, pl.col("b_ts") - pl.col("a_ts") <= 60_000).select("symbol", "a_ts", "b_ts")


def _fanout(job: Job) -> pl.LazyFrame:
    rules = pl.read_csv(str(job.table))
    joined = _scan(job.ticks).filter(price > rules["cutoff"].min()).join(rules.lazy(), on="symbol")
    return joined.filter(price > pl.col("cutoff")).select(pl.col("rule").alias("rule_id"), "ts", "price")


PLANS = {"threshold": _threshold, "running": _running, "window": _window, "pattern": _pattern, "fanout": _fanout}


def seconds_for(job: Job, output: Path, threads: int) -> float:
    """Runs a job. Polars takes its number of threads from the environment when it is imported."""
    if pl.thread_pool_size() != threads:
        raise RuntimeError(f"set POLARS_MAX_THREADS={threads}")
    start = time.perf_counter()
    PLANS[job.workload](job).sink_csv(output, maintain_order=False, engine="streaming")
    return time.perf_counter() - start
