"""One worker against several, as threads and as processes. The output must be the same, byte for byte."""

from collections.abc import Callable
from functools import partial

from bench import Failure
from bench.engines.weir import run_cluster
from bench.process import Sample
from bench.report import Report, ratio, seconds
from bench.runner import Runner
from bench.workloads import KEYED, Job


def workers(runner: Runner, report: Report) -> None:
    """Several workers in one process."""
    speedups = _against_one_worker(runner, report, f"{runner.workers} workers", runner.weir)
    for workload, speedup in speedups.items():
        if workload in KEYED and runner.workers == 2:
            report.at_least(f"{workload}: speed of two workers over one", speedup, 1.6)


def processes(runner: Runner, report: Report) -> None:
    """As many processes as there would be workers, with one worker each, on loopback."""
    clustered = partial(runner.weir, workers=1, launch=partial(run_cluster, processes=runner.workers))
    speedups = _against_one_worker(runner, report, f"{runner.workers} processes", clustered)
    for workload, speedup in speedups.items():
        job = runner.data.job(workload)
        threads = runner.weir(job, workers=1).seconds / runner.weir(job).seconds
        report.at_least(f"{workload}: speed of processes over as many threads", speedup / threads, 0.75)


def _against_one_worker(
    runner: Runner, report: Report, label: str, measure: Callable[[Job], Sample]
) -> dict[str, float]:
    times = {}
    for workload in runner.workloads:
        with report.attempt(workload):
            job = runner.data.job(workload)
            one = runner.weir(job, workers=1)
            expected = runner.output("weir").read_bytes()
            several = measure(job)
            if runner.output("weir").read_bytes() != expected:
                raise Failure(f"the output of {label} differs from that of one worker")
            times[workload] = (one.seconds, several.seconds)
    report.text("Seconds for the whole run. Both arrangements wrote the same bytes.")
    report.table(
        ["Workload", "1 worker", label, "Speed-up"],
        [[name, seconds(alone), seconds(shared), ratio(alone / shared)] for name, (alone, shared) in times.items()],
    )
    millions = runner.data.rows / 1e6
    rates = {name: {"1 worker": millions / alone, label: millions / shared} for name, (alone, shared) in times.items()}
    report.plot("rate", "Million events a second (more is better)", rates)
    return {name: alone / shared for name, (alone, shared) in times.items()}
