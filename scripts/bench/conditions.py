"""Describes a run well enough to repeat it: the command, the hardware and the versions."""

import os
import platform
import shlex
from argparse import Namespace
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from bench.process import output_of

PACKAGES = {"DuckDB": "duckdb", "Polars": "polars", "Flink": "apache-flink-libraries"}


def command_line(section: str, options: Namespace, defaults: Mapping[str, object]) -> str:
    """The command for one section, with the options that bear on its figures and differ from their defaults."""
    words = ["scripts/benchmark", "--sections", section]
    for name, default in defaults.items():
        value = getattr(options, name)
        if value != default:
            words += [f"--{name.replace('_', '-')}", *map(str, value if isinstance(value, list) else [value])]
    return shlex.join(words)


def describe(command: str, weir: Path, options: Namespace) -> str:
    """A Markdown list of the conditions at this moment."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    system = f"{platform.system()} {platform.machine()}"
    peers = ", ".join(f"{name} {version(package)}" for name, package in PACKAGES.items())
    runs = f"best of {options.repeats} runs ({options.flink_repeats} for Flink)"
    return "\n".join(
        [
            f"- Command: `{command}`, on {datetime.now(UTC):%Y-%m-%d}",
            f"- Hardware: {_processor()}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, {system}",
            f"- Load average at the start: {os.getloadavg()[0]:.1f}",
            f"- Versions: {output_of([weir, '--version']).strip()}, {peers}",
            f"- Unless the page says otherwise: {options.rows:,} ticks from CSV, {options.workers} workers, {runs}",
        ]
    )


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "unnamed CPU")
