"""Compiles the jobs in scripts/flink, and runs them on a local mini cluster. They read CSV only."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from bench import ROOT, Failure
from bench.process import TIME_LIMIT_SECONDS, Sample, output_of, self_timed
from bench.workloads import Job

CLASSES = ROOT / "target" / "flink"
JVM_OPTIONS = ("-Xmx1g", "-XX:+UseParallelGC")
# Some queries of Nexmark keep every bid.
SQL_JVM_OPTIONS = ("-Xms6g", "-Xmx6g", "-XX:+UseParallelGC", "-XX:+AlwaysPreTouch")


@contextmanager
def java(main: str, *options: str) -> Iterator[list[str]]:
    """The command that starts a class, with a folder for temporary files that lasts as long as the context."""
    with tempfile.TemporaryDirectory() as temporary:
        yield ["java", *options, f"-Djava.io.tmpdir={temporary}", "-cp", _class_path(), main]


def measure(job: Job, output: Path, parallelism: int, repeats: int) -> Sample:
    """Runs a job into a folder of parts. The time is Flink's own for the job, without the JVM's or cluster's start."""
    _make_empty(output)
    with java("Benchmark", *JVM_OPTIONS) as main:
        return self_timed(lambda runs: [*main, str(runs), job.workload, str(parallelism), output, *job.inputs], repeats)


@dataclass(frozen=True)
class SqlSession:
    """A JVM that runs scripts of Flink SQL, one at a time."""

    process: subprocess.Popen[str]

    def run(self, script: str, output: Path) -> float:
        """Runs a script into a folder of parts, and returns Flink's own time for the job."""
        requests, answers = self.process.stdin, self.process.stdout
        if not (requests and answers) or self.process.poll() is not None:
            raise Failure("Flink has stopped")
        _make_empty(output)
        file = output.with_suffix(".sql")
        file.write_text(script)
        print(file, output, sep="\t", file=requests, flush=True)
        answer = answers.readline().strip()
        try:
            return float(answer)
        except ValueError:
            raise Failure(f"Flink failed: {answer or 'its JVM ended'}") from None


@contextmanager
def sql_session(parallelism: int) -> Iterator[SqlSession]:
    """Starts a JVM, which ends with the context."""
    with java("Nexmark", *SQL_JVM_OPTIONS) as main:
        command = [*main, str(parallelism), str(TIME_LIMIT_SECONDS)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            yield SqlSession(process)


def _make_empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


@cache
def _class_path() -> str:
    jars = f"{distribution('apache-flink-libraries').locate_file('pyflink/lib')}/*"
    output_of(["javac", "-proc:none", "-cp", jars, "-d", CLASSES, *(ROOT / "scripts" / "flink").glob("*.java")])
    return f"{CLASSES}:{jars}"
