"""The workloads, the columns that each one writes, and a workload bound to its input files."""

from dataclasses import dataclass
from pathlib import Path

WORKLOADS = ("threshold", "running", "window", "pattern", "fanout")
KEYED = ("running", "window", "pattern")
FORMATS = {"csv": "CSV", "jsonl": "JSON Lines", "parquet": "Parquet"}

# What weir may use for a workload with few keys, however long the input is.
MEMORY_LIMIT_MB = 100

OUTPUT_COLUMNS = {
    "threshold": {"ts": "BIGINT", "symbol": "VARCHAR", "price": "DOUBLE"},
    "running": {"ts": "BIGINT", "symbol": "VARCHAR", "total": "DOUBLE"},
    "window": {"symbol": "VARCHAR", "window_start": "BIGINT", "n": "BIGINT", "avg_price": "DOUBLE"},
    "pattern": {"symbol": "VARCHAR", "a_ts": "BIGINT", "b_ts": "BIGINT"},
    "fanout": {"rule_id": "BIGINT", "ts": "BIGINT", "price": "DOUBLE"},
}

# weir rounds a mean to four decimals, and the peers do not.
TOLERANCES = {"avg_price": 1e-4}


@dataclass(frozen=True)
class Job:
    """A workload with its files: weir's program, the ticks, and the changes or rules if it has any."""

    workload: str
    program: Path
    ticks: Path
    table: Path | None = None

    @property
    def inputs(self) -> list[Path]:
        """The files that a peer reads."""
        return [self.ticks] if self.table is None else [self.ticks, self.table]
