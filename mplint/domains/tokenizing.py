"""Fast tokenizers: where they encode batches, and how their thread pool is configured."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.domains.parent_code import calls_before
from mplint.flow.values import Constant, Frame
from mplint.ir.facts import Node, Op
from mplint.map.summary import Mark

_VARIABLE = "TOKENIZERS_PARALLELISM"
_OFF = ("", "0", "false", "f", "off", "no", "n")


def parallelism_settings(program: Program) -> list[tuple[Node, bool]]:
    """Each statement that sets the variable, and whether it is seen to turn parallelism on."""
    found = []
    for module in program.code.each(program.code.map.where(_VARIABLE, Mark.TEXT)):
        for name in module.named(_VARIABLE, Op.CONST):
            for user in name.users:
                if user.op is Op.SET_ITEM or (user.op is Op.CALL and user.callee.text in ("setdefault", "putenv")):
                    value = user.assigned.value
                    found.append((user, isinstance(value, str) and value.lower() not in _OFF))
    return found


def batch_encodes(program: Program, calls: Iterable[tuple[Node, Frame]]) -> Iterator[Node]:
    flow, objects = program.flow, program.objects
    for call, frame in calls:
        callee = call.callee
        is_method = callee.op is Op.ATTR and callee.text in program.names("batch-encodes")
        with flow.solver.glancing():
            values = flow.values(callee.base if is_method else callee, frame)
        for value in values:
            if objects.has(value, "tokenizer" if is_method else "encodes when called") and not any(
                isinstance(flag, Constant) and not flag.value for flag in objects.argument(value, "use_fast")
            ):
                yield call


def parent_encodes(program: Program, crossing: Crossing) -> Node | None:
    calls = list(calls_before(program, crossing))
    paths = dict.fromkeys(call.module.path for call, _ in calls)
    encodes = batch_encodes(program, calls if program.code.index.containing(paths, "Tokenizer") else ())
    return next((call for call in encodes if not program.order.follows_fork(call, crossing)), None)
