"""Runs weir and its peers on the same files, checks that they agree, and reports what each one took."""

import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Failure(Exception):
    """A run failed or gave wrong rows, so it has no figure."""


def exit_after(main: Callable[[], bool]) -> None:
    """Runs a command's body, and exits with status 1 unless it says that all went well."""
    try:
        sys.exit(0 if main() else 1)
    except Failure as failure:
        sys.exit(str(failure))
