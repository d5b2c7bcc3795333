"""Runs `weir serve` on loopback."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import Failure
from bench.data import PROGRAMS
from bench.process import output_of
from bench.runner import Runner

SERVED = PROGRAMS / "served.wisdomql"
BATCH, SYMBOLS = 10_000, 1_000


@dataclass(frozen=True)
class Server:
    """A running server, and how long it took to start listening."""

    process: subprocess.Popen[str]
    address: str
    postgres: str
    seconds: float
    driver: Path

    def load(self, command: str, *amounts: int) -> str:
        """Runs the driver against it."""
        return output_of([self.driver, command, self.address, *map(str, amounts)])

    def flood(self, events: int, batch: int = BATCH, connections: int = 4, keys: int = SYMBOLS) -> float:
        """Sends events as fast as they are acknowledged, and returns how many that was a second."""
        return float(self.load("flood", events, min(batch, events), connections, keys))

    def megabytes(self) -> float:
        """Its peak resident memory so far."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def state(runner: Runner) -> Path:
    """The state folder. It is not in the scratch folder, which may be in memory, where a sync costs nothing."""
    return runner.data.folder / "server-state"


@contextmanager
def serving(runner: Runner, program: Path = SERVED, *, fresh: bool = True) -> Iterator[Server]:
    """Runs a server, and ends it with kill -9."""
    if fresh:
        shutil.rmtree(state(runner), ignore_errors=True)
    flags = ["--listen=127.0.0.1:0", "--pg-listen=127.0.0.1:0", f"--workers={runner.workers}"]
    command = [str(runner.binary), "serve", str(program), f"--state={state(runner)}", *flags]
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next((line for line in process.stderr or [] if '"listening"' in line), None)
            if line is None:
                raise Failure(f"the server did not start\n{' '.join(command)}")
            listening = json.loads(line)
            addresses = listening["url"].removeprefix("http://"), listening["postgres"]
            yield Server(process, *addresses, time.perf_counter() - start, runner.binary.with_name("load"))
        finally:
            process.kill()
