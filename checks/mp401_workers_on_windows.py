"""Code that targets Windows asks for DataLoader workers.

## Why it fails
Windows has no fork. Every worker starts a new interpreter, imports the script and is sent the pickled dataset, again
each epoch. That is slow, and it turns on every fault of the MP1 and MP2 rules. This rule is advice, so it needs a
count above 0 in Python, YAML, JSON or TOML, and evidence that the code is meant for Windows, which the message names:
the `platforms` setting, Windows as the only declared system, a branch for Windows that sets the count, a `.bat` or
`.ps1` launcher with no shell twin, or drive-letter paths.

## Not reported
Counts that a platform test turns off. Launchers and paths do not count for code that pins spawn, calls
`freeze_support` or passes `persistent_workers`, nor against an explicit `platforms`.

## Fix
Writes `0 if sys.platform == "win32" else N`, and turns off there the options that are errors without workers. Unsafe
when the program uses `worker_init_fn` or `get_worker_info()`, or reads the count elsewhere. In a config file the
count becomes 0 on every platform, so that is unsafe too. Declined when such an option is set where the fix cannot
change it, and in a config file when the project's code needs workers.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding, Step
from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.domains.counts import WrittenCount, counts_on_windows, is_read_elsewhere, reads_worker_info
from mplint.domains.epochs import changes_between_passes
from mplint.domains.loader_options import worker_options
from mplint.ir.facts import Node

SEVERITY = "advice"

_COST = "each starts a new interpreter and is sent the pickled dataset every epoch"


def check(program: Program) -> Iterator[Finding]:
    targets = program.targets
    if "windows" not in targets.platforms:
        return
    yield from _in_code(program)
    for setting in program.code.project.worker_settings:
        if setting.count > 0 and (evidence := targets.windows_evidence(setting.span.path)):
            yield Finding(
                code="",
                message=f"`{setting.key}` asks for DataLoader workers on Windows ({evidence.text}); {_COST}",
                span=setting.span,
                trace=(Step(evidence.span, evidence.text),) if evidence.span else (),
                fails="on Windows",
                advice=_advice(program, "use 0 on Windows", program.real_crossings),
            )


def _in_code(program: Program) -> Iterator[Finding]:
    traces = program.traces
    by_number: dict[Node, list[tuple[WrittenCount, Crossing]]] = {}
    for loader in program.crossings:
        for count in counts_on_windows(program, loader) if loader.boundary.datasets else ():
            by_number.setdefault(count.site, []).append((count, loader))
    for site, uses in by_number.items():
        (count, loader), loaders = uses[0], [loader for _, loader in uses]
        evidence = next(
            filter(None, (program.targets.windows_evidence(n.module.path) for n in (site, loader.site))), None
        )
        reason = evidence.text if evidence else "a branch for Windows sets this count" if count.is_for_windows else ""
        if reason:
            spans = dict.fromkeys(program.code.span(each.site) for each in loaders)
            yield traces.finding(
                site,
                f"{traces.quote(site)} gives {traces.name(loader)} workers on Windows ({reason}); {_COST}",
                advice=_advice(program, 'use `0 if sys.platform == "win32" else N`', loaders),
                crossing=loader,
                fails="on Windows",
                notes=[*traces.of_trail(count.trail), traces.of_start(loader)],
                direct=site in loader.site.parts,
                loaders=[[str(span.path), span.start.row, span.start.column, span.cell] for span in spans],
                reads_worker_info=reads_worker_info(program, loader),
                count_read_elsewhere=is_read_elsewhere(program, count, loaders),
            )


def _advice(program: Program, no_workers: str, crossings: list[Crossing]) -> str:
    """Neither way out may cause MP508 or MP207."""
    loaders = [crossing for crossing in crossings if crossing.boundary.datasets and crossing.may_have_workers]
    options = dict.fromkeys(f"`{name}`" for loader in loaders for name in worker_options(loader))
    advice = f"{no_workers} and turn off {' and '.join(options)} there" if options else no_workers
    if any(any(changes_between_passes(program, loader)) for loader in loaders):
        return f"{advice}; persistent workers are no cure, as the dataset changes between epochs"
    return f"{advice}, or `persistent_workers=True` once everything pickles"
