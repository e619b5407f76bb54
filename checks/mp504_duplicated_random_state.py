"""Every worker gets a copy of the same random state.

## Why it fails
Every worker gets a copy of a generator object (`default_rng()`, `RandomState`, `random.Random`), seeded or not, and
so draws the same numbers; a DataLoader's workers draw them again each epoch. Forked pool workers also copy numpy's
global state, as a DataLoader's did before torch 1.9. Nothing is raised: augmentations and samples just repeat.

## Not reported
Workers that seed anything or ask which worker they are; generators made in the worker, or one for each task;
a single worker; the global state in a DataLoader from torch 1.9 on; the `random` module, which is reseeded;
functions that numba compiles; a model's initial weights, and what it draws only in training mode; the global state of
distributed ranks.

## Fix
None: how the seed should follow from the worker is the author's choice.
"""

import itertools
from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program, mentions
from mplint.domains.sequence import branches
from mplint.domains.shared import may_hold, notes_for, reaches_a_new_interpreter, reseeds, shared_uses
from mplint.execution.running import Running
from mplint.execution.worlds import FORK
from mplint.flow.values import Frame
from mplint.ir.facts import Node, Op

SEVERITY = "silent"
_ADVICE = "make the generator in the worker, from `torch.initial_seed()` or a seed that differs for each worker"


def check(program: Program) -> Iterator[Finding]:
    has_hook = any(program.code.index.files(word) for word in ("worker_init_fn", "get_worker_info"))
    for crossing in program.crossings:
        # A stream that is sharded later has to shuffle alike in every worker.
        is_stream = any(program.objects.has(dataset, "iterable dataset") for dataset in crossing.datasets)
        if (crossing.is_presumed and (has_hook or is_stream)) or not may_hold(program, crossing, "random"):
            continue
        if not any(map(reseeds, program.with_initializer(crossing))) and crossing.is_resolved("worker_init_fn"):
            yield from _generators(program, crossing)
            yield from _global_state(program, crossing)


def _generators(program: Program, crossing: Crossing) -> Iterator[Finding]:
    traces = program.traces
    for use in shared_uses(program, crossing, program.worker_code(crossing), "random", program.names("draws")):
        made = use.value.call
        is_per_task = not crossing.boundary.datasets and program.order.repeats(made.site, made.frame)
        settings = [
            s for s in program.where_run(crossing, use.site, use.frame) if crossing.has_several_workers(s.world)
        ]
        is_seeded_afresh = not made.site.scope.is_function and not program.objects.is_given(use.value)
        if settings and (is_seeded_afresh or not reaches_a_new_interpreter(program, crossing, use.value)):
            settings = [setting for setting in settings if setting.method == FORK]
        if settings and not (use.is_replaced or is_per_task):
            yield traces.finding(
                made.site,
                f"every worker of {traces.name(crossing)} gets a copy of this generator "
                "and draws the same numbers {fails}",
                advice=_ADVICE,
                crossing=crossing,
                fails=settings,
                notes=notes_for(program, crossing, use, f"each worker runs {traces.quote(use.site)}"),
            )


def _global_state(program: Program, crossing: Crossing) -> Iterator[Finding]:
    traces, code = program.traces, program.worker_code(crossing)
    if crossing.is_presumed or (crossing.boundary.datasets and not program.targets.pins_below("torch", "1.9")):
        return
    if any(code.method_calls(*program.models.registry.words("process-group"))):
        return  # ranks commonly share a seed, and differ by their data
    lists = {"numpy": "global-draws"} | ({} if crossing.boundary.datasets else {"torch": "torch-draws"})
    for (call, frame), (library, key) in itertools.product(code.nodes(Op.CALL), lists.items()):
        is_draw = call.callee.text in program.models.registry.words(key) and not call.keyword("generator")
        is_draw &= not call.users or any(user.op is not Op.BIND or _is_read(user) for user in call.users)
        is_draw = is_draw and not any(mentions(guard.test, {"training"}, 2) for guard in branches(call))
        is_draw = is_draw and program.names("has-own-generator").isdisjoint(frame.scope.decorator_names)
        if is_draw and program.is_call_of(call, frame, *program.names(key)) and not _builds_model(program, code, frame):
            forks = program.where_run(crossing, call, frame, FORK)
            if settings := [setting for setting in forks if crossing.has_several_workers(setting.world)]:
                yield traces.finding(
                    call,
                    f"every forked worker of {traces.name(crossing)} inherits {library}'s global random state "
                    "and draws the same numbers here {fails}",
                    advice=f"seed {library} in each worker, or give each task a generator of its own",
                    crossing=crossing,
                    fails=settings,
                    notes=[traces.of_start(crossing), *traces.of_calls(code.way_to(frame))],
                )
                return


def _builds_model(program: Program, code: Running, frame: Frame) -> bool:
    """Replicas are meant to start from the same weights."""
    frames = (frame, *(outer for _, outer in code.way_to(frame)))
    return any(f.scope.name == "__init__" and f.receiver and program.objects.has(f.receiver, "module") for f in frames)


def _is_read(binding: Node) -> bool:
    return bool(binding.users or binding.value) or any(child.is_function for child in binding.scope.children)
