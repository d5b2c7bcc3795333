"""Runs weir and its peers on the same files, checks that they agree, and reports what each one took."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Failure(Exception):
    """A run failed or gave wrong rows, so it has no figure."""
