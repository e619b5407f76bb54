"""A shuffling `DistributedSampler` is never told the epoch.

## Why it fails
The ranks must agree on one order, so the sampler shuffles from its seed and its epoch. The epoch stays 0 until
`set_epoch` is called. Every epoch then has the same batches in the same order, and each rank sees the same part of
the data for the whole run.

## Not reported
`shuffle=False`; a single pass; passes that do not backpropagate, such as validation; a loader made anew each round;
subclasses with their own `__iter__`; loaders that Lightning, Fabric or accelerate run, as they call `set_epoch`;
projects with a `set_epoch` call that may be on this sampler.

## Fix
Calls `set_epoch` at the top of the loop over the epochs. Unsafe, as training then gives other numbers. Declined if the
loop has no counter, or no name for the loader.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.samplers import spelling_in_loop, untold_samplers

SEVERITY = "silent"


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for found in untold_samplers(program):
        sampler, is_mixed = spelling_in_loop(program, found) or ("", False)
        yield traces.finding(
            found.loop,
            f"`set_epoch` is never called on the `DistributedSampler` ({traces.place(found.made)}), "
            "so each round of this loop has the same order",
            advice="call `sampler.set_epoch(epoch)` before each pass over the loader",
            crossing=found.loader,
            fails="on every platform",
            notes=[
                *traces.of_trail(found.trail),
                (found.loader.site, f"`{found.loader.title}` takes its order from it"),
                (found.start, "a pass starts here"),
            ],
            sampler=sampler,
            is_mixed=is_mixed,
        )
