"""The sections of the benchmark. Each measures one thing, and fills one page of results."""

from collections.abc import Callable

from bench.report import Report
from bench.runner import Runner
from bench.sections import (
    apps,
    baselines,
    ceilings,
    changes,
    keys,
    latency,
    nexmark,
    pumps,
    scaling,
    server,
    shapes,
    size,
    sweep,
    throughput,
    views,
    whatif,
)

SECTIONS: dict[str, tuple[str, Callable[[Runner, Report], None]]] = {
    "throughput": ("Throughput and memory beside the peers", throughput.run),
    "nexmark": ("Nexmark beside Flink SQL", nexmark.run),
    "exactness": ("Wrong rows across changes", changes.exactness),
    "changes": ("A change every ten events", changes.frequent),
    "workers": ("Scaling over workers", scaling.workers),
    "processes": ("Scaling over processes", scaling.processes),
    "ceilings": ("Where scaling stops", ceilings.run),
    "baselines": ("Beside hand-written timely programs", baselines.run),
    "latency": ("Latency in the library, beside Flink", latency.run),
    "server": ("The server over HTTP", server.run),
    "startup": ("A ten-row run", size.startup),
    "growth": ("Time on ten times the events", size.growth),
    "memory": ("Memory on ten times the events", size.memory),
    "keys": ("A million keys, and one hot key", keys.run),
    "pumps": ("Ten times the pumps", pumps.run),
    "views": ("Moving the cutoff of a materialized view", views.run),
    "imports": ("Ten thousand filtered imports", apps.imports),
    "deployments": ("Deploying and removing an app", apps.deployments),
    "whatif": ("A hundred candidates beside one run", whatif.run),
    "shapes": ("Other shapes of input", shapes.run),
    "sweep": ("Every feature, on every shape and interface", sweep.run),
}
