"""Compiles the DataStream jobs in scripts/flink, and runs one on a local mini cluster. They read CSV only."""

import shutil
import tempfile
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from bench import ROOT
from bench.process import Sample, output_of, self_timed
from bench.workloads import Job

CLASSES = ROOT / "target" / "flink"
JVM_OPTIONS = ("-Xmx1g", "-XX:+UseParallelGC")


def measure(job: Job, output: Path, parallelism: int, repeats: int) -> Sample:
    """Runs a job into a folder of parts. The time is Flink's own for the job, without the JVM's or cluster's start."""
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        java = ["java", *JVM_OPTIONS, f"-Djava.io.tmpdir={temporary}", "-cp", _class_path(), "Benchmark"]
        return self_timed(lambda runs: [*java, str(runs), job.workload, str(parallelism), output, *job.inputs], repeats)


@cache
def _class_path() -> str:
    jars = f"{distribution('apache-flink-libraries').locate_file('pyflink/lib')}/*"
    output_of(["javac", "-proc:none", "-cp", jars, "-d", CLASSES, *(ROOT / "scripts" / "flink").glob("*.java")])
    return f"{CLASSES}:{jars}"
