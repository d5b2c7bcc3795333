"""`fanout` with its usual pumps and with ten times as many, at about the same number of matches."""

import json
from pathlib import Path

from bench import Failure
from bench.data import RULES
from bench.process import whole_process
from bench.report import Report, seconds
from bench.runner import Runner

MANY = 10 * RULES
ALTERATIONS = 10_000


def run(runner: Runner, report: Report) -> None:
    """Measures loading, running and altering. Loading is a whole run on ten ticks."""
    ten_ticks = runner.data.resized(10).ticks()
    load, running, rows = {}, {}, []
    for pumps in (RULES, MANY):
        load[pumps] = runner.weir(runner.data.fanout(pumps, ten_ticks)).seconds
        job = runner.data.fanout(pumps, runner.data.ticks())
        whole = runner.weir(job)
        runner.reference(job)
        matches = runner.require_agreement("duckdb", job)
        running[pumps] = whole.seconds - load[pumps]
        times = map(seconds, (load[pumps], running[pumps], whole.seconds))
        rows.append([f"{pumps:,}", f"{matches:,}", *times, f"{whole.megabytes:.0f}"])
    report.text("Seconds. Loading is a whole run on ten ticks; running is what the full input adds to that.")
    report.table(["Pumps", "Matches", "Loading", "Running", "Whole", "Peak MB"], rows)
    report.at_most(f"Loading {MANY:,} pumps", load[MANY], 1, " s")
    if min(running.values()) <= 0:
        raise Failure("too few ticks to tell running from loading")
    report.at_most(f"Running {MANY:,} pumps over running {RULES:,}", running[MANY] / running[RULES], 2)

    changes = _write_alterations(runner.scratch / "alterations.jsonl", ten_ticks)
    job = runner.data.fanout(MANY, ten_ticks)
    altered = runner.weir(job, launch=lambda command: whole_process([*command, "--changes", changes]))
    each = (altered.seconds - load[MANY]) / ALTERATIONS
    report.at_most(f"Altering one of {MANY:,} pumps, mean of {ALTERATIONS:,}", each * 1000, 1, " ms")


def _write_alterations(path: Path, ticks: Path) -> Path:
    """Writes a log that alters one pump after another, just before the last tick."""
    time = int(ticks.read_text().splitlines()[-1].partition(",")[0])
    statements = (f"ALTER PUMP rule_{index} SET cutoff = '999.5'" for index in range(0, MANY, MANY // ALTERATIONS))
    path.write_text("".join(json.dumps({"time": time, "sql": statement}) + "\n" for statement in statements))
    return path
