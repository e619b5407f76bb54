"""A DataLoader gets options that torch refuses together.

## Why it fails
`persistent_workers`, `prefetch_factor`, `timeout` and `multiprocessing_context` need workers. `shuffle` cannot go with
a sampler or an `IterableDataset`, and a `batch_sampler` takes the place of `batch_size`, `shuffle`, `sampler` and
`drop_last`. The error often waits for another machine: a branch sets the count to 0 on Windows, or makes a sampler
only when there are several GPUs.

## Not reported
Options that follow each other, as in `shuffle=sampler is None`; two options that both vary; counts that only the
user can set to 0; `prefetch_factor=2` where the project pins torch below 2.0.

## Fix
Makes the option follow the other one: `persistent_workers=workers > 0`, `shuffle=sampler is None`. It changes only
runs that raised, so it is safe. Where the two always conflict it removes the option, which is unsafe for `shuffle`:
the order is then the sampler's. Declined for a `batch_sampler`, and for options that are not written in the call.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.loader_options import is_written_out, refusals
from mplint.flow.values import Hop, Trail

#: By cause: what the loader has, and what to do.
_WORDING = {
    "num_workers": ("no workers", "give `{}` only when the count is above 0"),
    "sampler": ("a sampler", "write `shuffle=sampler is None`, and let the sampler shuffle"),
    "batch_sampler": ("a `batch_sampler`", "leave `{}` to the batch sampler"),
    "dataset": ("an `IterableDataset`", "shuffle inside the dataset"),
}


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for loader, conflict, option, cause, trails, settings, is_certain in refusals(program):
        has, advice = _WORDING[conflict.cause]
        yield traces.finding(
            option or loader.site,
            f"`{loader.title}` refuses `{conflict.option}` with {has}, which it {'has' if is_certain else 'can have'} "
            "here {fails}",
            advice=advice.format(conflict.option),
            crossing=loader,
            fails=settings,
            notes=[(hop.node, f"{traces.quote(hop.node)} is set here") for hop in map(_origin, trails) if hop],
            option=conflict.option if option else "",
            cause=conflict.cause,
            is_constant=is_certain and is_written_out(program, loader, cause),
        )


def _origin(trail: Trail | None) -> Trail | None:
    return next((hop for hop in trail.hops() if hop.hop is Hop.MADE), None) if trail else None
