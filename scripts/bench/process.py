"""Runs a command and measures it."""

import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench import Failure

Command = Sequence[str | Path]

TIME_LIMIT_SECONDS = 120


@dataclass(frozen=True)
class Sample:
    """What a run cost: elapsed time, and peak resident memory in millions of bytes."""

    seconds: float
    megabytes: float


def best(samples: Iterable[Sample]) -> Sample:
    """The shortest time and the largest memory."""
    taken = list(samples)
    return Sample(min(sample.seconds for sample in taken), max(sample.megabytes for sample in taken))


def output_of(command: Command) -> str:
    """Runs a command that must succeed, and returns its standard output."""
    line = shlex.join(map(str, command))
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except OSError as error:
        raise Failure(f"could not start: {error.strerror}\n{line}") from error
    if done.returncode != 0:
        raise Failure(f"exit status {done.returncode}\n{line}\n{done.stderr[-2000:]}")
    return done.stdout


def whole_process(command: Command) -> Sample:
    """Times a command from its start to its exit."""
    return measure(command)[0]


def self_timed(command: Callable[[int], Command], repeats: int) -> Sample:
    """Measures a peer, whose command runs a job so many times and prints the seconds of each run.

    The memory is that of one run in a new process. The further runs share a process, so that it can warm up.
    """
    sample, printed = measure(command(1))
    if repeats > 1:
        printed += measure(command(repeats - 1))[1]
    return replace(sample, seconds=min(map(float, printed.split())))


def measure(command: Command) -> tuple[Sample, str]:
    """Times a command, and also returns its standard output."""
    # A child's peak memory starts at its parent's, so the small GNU time stands between Python and the command.
    with tempfile.NamedTemporaryFile("r") as usage:
        meter = ["time", "--format=%M", f"--output={usage.name}"]
        limit = ["timeout", "--foreground", "--verbose", str(TIME_LIMIT_SECONDS)]
        start = time.perf_counter()
        output = output_of([*meter, *limit, *command])
        seconds = time.perf_counter() - start
        return Sample(seconds, int(usage.read()) * 1024 / 1e6), output
