"""Calls that only work where there is fork."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from mplint.crossings.program import Program
from mplint.execution.climbing import Climb, Rung, open_calls_into
from mplint.execution.conditions import Assumptions
from mplint.execution.worlds import FORK, FORKSERVER, WINDOWS
from mplint.flow.classes import self_parameter
from mplint.flow.values import Class, Constant, Frame, Values
from mplint.ir.facts import Node, Op, Scope

_PLATFORM_WORD = re.compile(r"(?i)platform|posix|linux|unix|darwin|windows|win32|(?:^|_)(?:win|nt|mac|osx)(?:$|_)|fork")
_UNIX_MODULES = ("fcntl", "pwd", "grp", "pty", "termios", "resource")
#: The truth of the condition at which each mark of pytest and unittest skips.
_SKIPS_WHEN = {"skipif": True, "skipIf": True, "skipUnless": False}
_MAX_CALLERS_DEPTH = 6
_MAX_MARK_DEPTH = 6


def fork_only_calls(program: Program) -> Iterator[tuple[Node, str]]:
    """Each with the start method that it needs."""
    flow, references = program.flow, program.references
    fork_only = program.names("fork-only")
    yield from ((call, FORK) for call in references.calls(fork_only) if program.is_call_of(call, None, *fork_only))
    if not any(flow.code.index.files(method) for method in (FORK, FORKSERVER)):
        return
    choosers = {"multiprocessing.get_context", *program.names("sets-start-method")}
    for call in references.calls(choosers):
        methods = flow.arguments.find(flow.frames.call(call, flow.frames.open(call.scope)), 0, "method")
        yield from ((call, method) for method in _missing_on_windows(program, methods, call))
    for crossing in program.crossings:
        if crossing.boundary.context:
            yield from (
                (crossing.site, m)
                for m in _missing_on_windows(program, crossing.at(crossing.boundary.context), crossing.site)
            )


def _missing_on_windows(program: Program, methods: Values, call: Node) -> list[str]:
    """Only if Windows can get nothing else: a default that the caller can change is the caller's choice."""
    possible = [v for v, trail in methods.items() if program.conditions.allows_trail(trail, Assumptions(WINDOWS))]
    names = [v.value if isinstance(v, Constant) and call.scope.is_within(v.site.scope) else None for v in possible]
    return [str(names[0])] if names and all(name in (FORK, FORKSERVER) for name in names) else []


def is_reached_on_windows(program: Program, site: Node) -> bool:
    frame = program.flow.frames.open(site.scope)
    imports = site.module.top.nodes(Op.IMPORT)
    if any(node.text in _UNIX_MODULES and node.guard is None for node in imports):
        return False  # the whole module is plainly for Unix
    climb = Climb(
        lambda step: open_calls_into(program.flow, step), partial(_is_untested, program), most_height=_MAX_CALLERS_DEPTH
    )
    return climb.reaches_top(site, frame) and program.conditions.is_reachable(site, frame, Assumptions(WINDOWS))


def _is_untested(program: Program, step: Rung) -> bool:
    """Whether the place has no `try` and nothing that looks like a test of the platform."""
    site, frame = step.site, step.frame
    if any(_refuses_windows(program, function) for function in _run_before(program, site, frame)):
        return False
    for guard in site.guards():
        undecided = (
            guard.op in (Op.WHEN, Op.UNLESS)
            and program.conditions.holds(guard.test, frame, Assumptions(WINDOWS)) is None
        )
        is_with_call = guard.op is Op.WITH and guard.operand.op is Op.CALL
        is_caught = guard.op is Op.TRY or (is_with_call and guard.operand.callee.imported_as == "suppress")
        if (is_caught and step.height < 2) or (undecided and _looks_at_platform(guard, 5)):
            return False
    return not _is_skipped(program, site.scope) or bool(open_calls_into(program.flow, step))


def _run_before(program: Program, site: Node, frame: Frame) -> Iterator[Scope]:
    """The constructor of the method's object, and the functions that its own code has called by then."""
    flow, scope = program.flow, site.scope
    if scope.owner and self_parameter(scope) and scope.name != "__init__":
        yield from filter(None, [flow.classes.method(Class(scope.owner, None), "__init__")])
    around = {None, *site.guards()}
    for call in scope.nodes(Op.CALL):
        if call.order < site.order and call.guard in around and not call.users:
            with flow.solver.glancing():
                entered = list(flow.calls.callees(call, frame))
            yield from (each.scope for each in entered)


def _refuses_windows(program: Program, function: Scope) -> bool:
    frame, given = program.flow.frames.open(function), Assumptions(WINDOWS)
    raised = (error for error in function.nodes(Op.RAISE) if error.guard and _looks_at_platform(error.guard, 5))
    return any(program.conditions.allows(error, frame, given) for error in raised)


def _is_skipped(program: Program, function: Scope) -> bool:
    """Whether a mark on the test, its class or its module keeps it from running on Windows."""
    marks: list[Node] = []
    scope = function if function.is_function else None
    while scope:
        marks += [applied.callee for applied in scope.decorators]
        marks += filter(None, [scope.names.get("pytestmark")])
        scope = scope.parent
    return any(_skips_windows(program, mark, _MAX_MARK_DEPTH) for mark in marks)


def _skips_windows(program: Program, mark: Node, depth: int) -> bool:
    name = (mark.callee if mark.op is Op.CALL else mark).text
    if mark.op is Op.CALL and name in _SKIPS_WHEN and mark.arguments:
        test = mark.keyword("condition") or mark.arguments[0]
        truth = program.conditions.holds(test, program.flow.frames.open(test.scope), Assumptions(WINDOWS))
        is_source_text = test.op is Op.CONST and isinstance(test.value, str)  # pytest evaluates it
        return _looks_at_platform(test, 5) if truth is None or is_source_text else truth == _SKIPS_WHEN[name]
    if any(_PLATFORM_WORD.search(word) for word in (name, *mark.keywords)):
        return True  # a project's own mark, such as `@posix_only`
    if depth == 0 or mark.op not in (Op.NAME, Op.BIND, Op.DISPLAY):
        return False
    held = mark.module.global_bindings(name) if mark.op is Op.NAME and not mark.parts else mark.parts
    return any(_skips_windows(program, part, depth - 1) for part in held)


def _looks_at_platform(node: Node, depth: int) -> bool:
    text = node.value if node.op is Op.CONST and isinstance(node.value, str) else node.text
    parts = node.module.global_bindings(text) if node.op is Op.NAME and not node.parts else node.parts
    return (
        bool(_PLATFORM_WORD.search(text))
        or _probes_a_capability(node)
        or (depth > 0 and any(_looks_at_platform(part, depth - 1) for part in parts))
    )


def _probes_a_capability(node: Node) -> bool:
    """`hasattr` on a module, or a name that a failed import sets."""
    if node.op is Op.BIND:
        return not node.scope.is_function and any(guard.op is Op.HANDLER for guard in node.guards())
    if node.op is not Op.CALL or node.callee.text not in ("hasattr", "getattr") or len(node.parts) < 3:
        return False
    owner = node.arguments[0]
    bindings = owner.parts or owner.module.global_bindings(owner.text) if owner.op is Op.NAME else []
    return any(part.op is Op.IMPORT for binding in bindings for part in binding.parts)
