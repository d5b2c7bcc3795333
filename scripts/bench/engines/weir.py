"""Runs a job with `weir run`, timing the whole process."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from bench import ROOT
from bench.process import Command, Sample, whole_process
from bench.workloads import Job


def binary(given: Path | None) -> Path:
    """The binary that the user named, or else a release build of this checkout."""
    if given is not None:
        return given.resolve()
    subprocess.run(["cargo", "build", "--release", "--workspace", "--target-dir", "target"], cwd=ROOT, check=True)
    return ROOT / "target" / "release" / "weir"


def command(weir: Path, job: Job, output: Path, workers: int) -> Command:
    """The command line that runs a job."""
    source, sink = ("ticks", "alerts") if job.workload == "fanout" else ("Ticks", "Out")
    changes = ["--input", f"Changes={job.table}"] if job.workload == "threshold" else []
    files = ["--input", f"{source}={job.ticks}", *changes, "--output", f"{sink}={output}"]
    return [weir, "run", job.program, "--time", "ts", "--workers", str(workers), *files]


def run_cluster(each: Command, processes: int) -> Sample:
    """Runs a command as a cluster on loopback. The time is the slowest process's, and the memory is their sum."""
    hosts = ",".join(_free_addresses(processes))
    commands = [[*each, "--hosts", hosts, "--process", str(index)] for index in range(processes)]
    with ThreadPoolExecutor(processes) as pool:
        samples = list(pool.map(whole_process, commands))
    return Sample(max(sample.seconds for sample in samples), sum(sample.megabytes for sample in samples))


def _free_addresses(count: int) -> list[str]:
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]
