"""weir beside timely programs that were written by hand for one job, on the same decoder."""

from collections.abc import Callable
from functools import partial

from bench import Failure
from bench.engines.weir import run_cluster
from bench.process import Command, Sample, best, whole_process
from bench.report import Report, ratio, seconds
from bench.runner import Runner


def run(runner: Runner, report: Report) -> None:
    """Both workloads, on threads and on processes. Each baseline must write weir's bytes."""
    arrangements: dict[str, tuple[int, Callable[[Command], Sample]]] = {
        f"1 x {runner.workers}": (runner.workers, whole_process),
        f"{runner.workers} x 1": (1, partial(run_cluster, processes=runner.workers)),
    }
    rows = []
    for workload in runner.chosen(["threshold", "running"]):
        for label, (workers, launch) in arrangements.items():
            with report.attempt(f"{workload} on {label}"):
                job, output = runner.data.job(workload), runner.output("baseline")
                weir = runner.weir(job, workers, launch).seconds
                program = runner.binary.with_name("baseline")
                floor = best(
                    launch([program, workload, output, *job.inputs, f"--workers={workers}"])
                    for _ in range(runner.repeats)
                ).seconds
                if output.read_bytes() != runner.output("weir").read_bytes():
                    raise Failure("the baseline's output differs from weir's")
                rows.append([workload, label, seconds(weir), seconds(floor), ratio(weir / floor)])
                report.at_most(f"{workload} on {label}: time over the baseline's", weir / floor, 1.3)
    report.text("Seconds for the whole run from CSV. The baselines assume clean input in time order.")
    report.table(["Workload", "Processes x workers", "weir", "By hand", "weir over it"], rows)
