"""A collective is reached on some ranks only.

## Why it fails
`barrier`, `all_reduce` and their kin return once every rank has called them. Under a test of the rank, the ranks
that enter wait for those that do not: the job hangs until its timeout, or the call pairs with a later one and mixes
up their data. The collective is often out of sight, in a helper that averages a metric, or in a framework's
`save_checkpoint`, `gather` or `log(..., sync_dist=True)`.

## Not reported
Calls that the other ranks make in a branch of their own, as in "rank 0 goes first"; calls on a subgroup; helpers
whose arguments or `eval()` turn the collective off; tests whose value cannot be traced to the rank.

## Fix
None: which part of the branch every rank should run is the author's choice.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.collectives import unmatched_collectives


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for way, gate, side in unmatched_collectives(program):
        name = traces.quote(way[-1].callee)
        where = f"{name} ({traces.place(way[-1])})" if way[1:] else f"this {name}"
        yield traces.finding(
            way[0],
            f"{'rank 0 never gets' if side else 'only rank 0 gets'} to {where}, which waits for every rank",
            advice="make the call on every rank, and keep only the printing or saving under the test",
            fails="with two or more ranks",
            notes=[
                (gate.test, f"{traces.quote(gate.test)} depends on the rank"),
                *((site, f"`{site.scope.qualified_name}` runs {traces.quote(site)}") for site in way[1:]),
            ],
        )
