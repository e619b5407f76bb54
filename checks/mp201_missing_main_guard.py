"""Processes start at import, with no `__main__` guard.

## Why it fails
Under spawn and forkserver each worker imports the script again. If importing it starts processes, the worker
tries to as well, and dies: `An attempt has been made to start a new process before the current process has finished its
bootstrapping phase`. A `Pool` replaces dead workers for ever. The script need not mention processes: a loop over a
DataLoader, or a call into a library, is enough.

## Not reported
Notebooks, test modules and a package's `__main__.py`, which are not imported again; joblib and ray; an explicit
fork context; loaders with no workers, or that are built at import but iterated under the guard.

## Fix
Puts the work under `if __name__ == "__main__":`. Imports, definitions and each step that may change what workers read
stay outside. Unsafe when such a step is not shown to give each worker the same result, or when the module is imported.
Declined when the step is sure to print or write files, or workers need a value that the guarded work produces.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.importing import ImportStart, names_for_workers, names_imported_from, starts_at_import
from mplint.ir.facts import Module


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    by_module: dict[Module, list[ImportStart]] = {}
    for start in starts_at_import(program):
        by_module.setdefault(start.site.module, []).append(start)
    for module, starts in by_module.items():
        site, crossing, chain, settings = starts[0]
        notes = [(call, f"`{call.scope.qualified_name}` runs {traces.quote(call)}") for call in chain[1:]]
        starter = "" if site is crossing.site else f" of {traces.name(crossing)}"
        yield traces.finding(
            site,
            f"{traces.quote(site)} starts the workers{starter} at import, with no `__main__` guard; "
            "each of them runs it again {fails}",
            advice='put the work under `if __name__ == "__main__":`',
            crossing=crossing,
            fails=settings,
            notes=[*notes, traces.of_start(crossing)],
            starts=[start.site.range[0] for start in starts],
            imported=program.is_imported(module),
            imported_names=names_imported_from(program, module),
            child_functions=names_for_workers(program, module),
        )
