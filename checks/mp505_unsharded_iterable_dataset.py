"""An `IterableDataset` is read whole by every worker.

## Why it fails
Each DataLoader worker gets its own copy of an `IterableDataset` and runs all of `__iter__`. With N workers every
sample comes out N times an epoch. Nothing is raised. A package's public dataset that reads its own files is
reported even if the package builds no loader.

## Not reported
One worker; datasets or `worker_init_fn` that call `get_worker_info()`; streams of random samples; datasets that
read from a queue, or from another dataset that may shard itself, as Hugging Face's do.

## Fix
None: how to split the stream depends on the data.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.crossings.runs import share_a_run
from mplint.domains.offered_faults import is_offered_stream
from mplint.domains.streams import is_sharded_or_random
from mplint.flow.values import Instance

SEVERITY = "silent"


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for loader in program.crossings:
        for dataset, trail in loader.datasets.items():
            if not isinstance(dataset, Instance) or not program.objects.has(dataset, "iterable dataset"):
                continue
            if loader.is_presumed and not is_offered_stream(program, loader, dataset):
                continue
            method = program.flow.classes.method(dataset.cls, "__iter__")
            allows = program.conditions.allows_trail
            settings = [
                s
                for s in loader.settings
                if loader.has_several_workers(s.world) and allows(trail, loader.assumptions(s.world))
            ]
            if (
                method
                and settings
                and share_a_run(program, loader, [trail])
                and not is_sharded_or_random(program, loader, dataset)
            ):
                yield traces.finding(
                    method.definition,
                    f"every worker of {traces.name(loader)} runs all of `{method.qualified_name}`, "
                    "so each sample comes out once for each worker",
                    advice="take this worker's share, by `torch.utils.data.get_worker_info()`",
                    crossing=loader,
                    fails=settings,
                    notes=[*traces.of_trail(trail), traces.of_start(loader)],
                )
