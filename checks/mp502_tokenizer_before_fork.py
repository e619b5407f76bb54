"""A fast tokenizer is used before a fork, in a setting that warns or deadlocks.

## Why it fails
A fast tokenizer encodes batches on a thread pool, and threads do not survive a fork. With
`TOKENIZERS_PARALLELISM` set to `true`, a forked worker deadlocks on its first batch. With it unset, tokenizers up to
0.22.1 print "The current process just got forked" in every worker; that finding is only advice.

## Not reported
The variable set to `false`; the variable unset with a current tokenizers; loading a tokenizer, or a single `encode`;
`Dataset.map`, which sets the variable itself; spawned workers.

## Fix
Sets `TOKENIZERS_PARALLELISM` to `false` after the imports. Unsafe when it overrides the program's own `true`,
or in a module that is not a script.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.tokenizing import batch_encodes, parallelism_settings, parent_encodes
from mplint.execution.worlds import FORK, under
from mplint.ir.facts import Op


def check(program: Program) -> Iterator[Finding]:
    traces, pins = program.traces, program.targets.pins_below
    code = program.code
    if not program.crossings or not code.index.containing(code.project.code_files, "Tokenizer"):
        return
    settings = parallelism_settings(program)
    turned_on = next((node for node, is_on in settings if is_on), None)
    warns = not settings and (pins("tokenizers", "0.22.2") or pins("transformers", "4.56"))
    for crossing in program.crossings if turned_on or warns else ():
        if (
            crossing.is_presumed
            or not crossing.boundary.runs
            or crossing.boundary.quiets_tokenizers
            or not (first := parent_encodes(program, crossing))
        ):
            continue
        forks = under(crossing.settings, FORK)
        in_worker = next(batch_encodes(program, program.worker_code(crossing).nodes(Op.CALL)), None)
        if forks and (warns or in_worker):
            effect = "print a warning" if warns else "deadlock, as `TOKENIZERS_PARALLELISM` is true,"
            yield traces.finding(
                first,
                f"the parent uses a fast tokenizer before {traces.name(crossing)} forks, "
                f"so the workers {effect} {{fails}}",
                advice="set `TOKENIZERS_PARALLELISM` to `false` before the first use",
                crossing=crossing,
                fails=forks,
                severity="advice" if warns else "crash",
                notes=[traces.of_start(crossing), *([(in_worker, "the worker encodes")] if in_worker else [])],
                setting=turned_on and [str(turned_on.module.path), turned_on.range[0]],
            )
