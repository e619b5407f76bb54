"""The parent changes the dataset between epochs, and persistent workers never see it.

## Why it fails
A worker gets its copy of the dataset when it starts. With `persistent_workers=True` it starts once, so a new epoch
number, transform or size that the parent sets later never arrives. Training goes on with the first epoch's data.

## Not reported
Changes before the first pass; attributes that no worker reads; samplers, which stay in the parent; shared memory;
the same constant set before each pass; loaders that are made again after the change, also by Lightning's
`reload_dataloaders_every_n_epochs`.

## Fix
None: fresh workers cost time, and shared memory changes the dataset's code.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.epochs import changes_between_passes, keeps_workers

SEVERITY = "silent"


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for loader in program.crossings:
        for site, write, name, read in (
            changes_between_passes(program, loader) if keeps_workers(program, loader) else ()
        ):
            notes = [(write, f"the parent changes `{name}`")] if write is not site else []
            notes.append((loader.site, f"`{loader.title}` keeps its workers from one epoch to the next"))
            yield traces.finding(
                site,
                f"the persistent workers of {traces.name(loader)} keep their first copy, and never see this change "
                f"of `{name}`",
                advice="drop `persistent_workers`, or keep the value in a `multiprocessing.Value`",
                crossing=loader,
                fails=loader.settings,
                notes=[*notes, *([(read, f"the worker reads {traces.quote(read)}")] if read else [])],
            )
