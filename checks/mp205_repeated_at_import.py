"""A step at import does harm when spawned workers repeat it.

## Why it fails
A spawned worker imports the script, and all that the script imports, again. The `__main__` guard protects only what
is under it. A `shutil.rmtree` above the guard deletes the checkpoints each time workers start, `open(..., "w")`
empties the log, and `os.mkdir` kills the worker. A name made from the clock or from chance differs in each worker,
which then writes where the parent does not look.

## Not reported
Steps that can be repeated: `exist_ok=True`, append mode, rewriting a file that nothing adds to, deleting what only
the import uses. Steps under a test of the process, the rank or the environment. A timestamp that no worker uses in a
path. Scripts with no guard, which are MP201.

## Fix
Puts the step under the `__main__` guard, with the statements that make the folder again; under a guard of its own if
code runs in between. Unsafe if another file imports the module, or the statement does more than touch the disk.
A name that differs is kept in an environment variable, which workers inherit; that is unsafe, as other programs
that the script starts inherit it too. Declined for a file that stays open.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.repeats import CREATES, DELETES, RENAMES, TRUNCATES, harmful_repeats

SEVERITY = "silent"

_UNDER_GUARD = "run it under the `__main__` guard"
_WORDING = {
    DELETES: ("deletes what the run has written", _UNDER_GUARD),
    TRUNCATES: ("empties the file", f"{_UNDER_GUARD}, or open the file in append mode"),
    CREATES: ("dies of `FileExistsError`", f"{_UNDER_GUARD}, or pass `exist_ok=True`"),
    RENAMES: (
        "gets another name than the parent",
        "make the name under the `__main__` guard, and pass it to the workers",
    ),
}


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for site, step, harm, crossing, settings, use in harmful_repeats(program):
        effect, advice = _WORDING[harm]
        notes = [(step, f"this runs {traces.quote(step)}"), traces.of_start(crossing)][step is site :]
        yield traces.finding(
            site,
            f"each worker of {traces.name(crossing)} runs {traces.quote(step)} again at import, and {effect} {{fails}}",
            advice=advice,
            crossing=crossing,
            fails=settings,
            notes=[*notes, *([(use, f"the worker runs {traces.quote(use)}")] if use else [])],
            harm=harm,
            is_direct=step is site,
            is_script=not program.is_imported(site.module),
            **({"severity": "crash"} if harm == CREATES else {}),
        )
