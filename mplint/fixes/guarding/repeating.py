"""Whether a step gives the same result, and does no harm, when each spawned worker runs it again."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mplint.fixes.evidence import library
from mplint.fixes.evidence.effects import Effects, settings_of
from mplint.fixes.evidence.files import (
    Variable,
    ancestors,
    assigned_value,
    bindings,
    call_of,
    dotted,
    function_of,
    last_name,
    parent,
    place,
    variable_of,
)
from mplint.fixes.evidence.library import Kind
from mplint.fixes.guarding.script import Script, Step

_ENVIRONMENT, _PATH = map(settings_of, ("os.environ", "sys.path"))


class Flaw(NamedTuple):
    #: Completes "each worker would run the code for X again, and ...".
    text: str
    is_certain: bool = False


def shown(node: ast.AST) -> str:
    name = (
        f"`{dotted(node.func) or last_name(node)}()`" if isinstance(node, ast.Call) and last_name(node) else "the code"
    )
    return f"{name} at {place(node)}"


def outward_flaws(effects: Effects) -> Iterator[Flaw]:
    """What others would notice."""
    for call in effects.of_kind(Kind.WRITES_FILES):
        yield Flaw(f"{shown(call)} writes files", _is_unconditional(call))
    for call in effects.of_kind(Kind.PRINTS):
        yield Flaw(f"{shown(call)} prints or writes", last_name(call) == "print" and _is_unconditional(call))


def value_flaws(script: Script, effects: Effects, later: Sequence[Step]) -> Iterator[Flaw]:
    """Why a worker, which runs the code once the parent has also run `later`, may get another value."""
    for call in effects.of_kind(Kind.SHARES):
        yield Flaw(f"get its own object from {shown(call)}; pass that to the workers as an argument", is_certain=True)
    for call in effects.of_kind(Kind.VARIES):
        yield Flaw(f"may get another value from {shown(call)}")
    for node in script.reach.ordered_sets(_sets_behind(script, effects)):
        if function_of(node) in effects.functions or any(outer in effects.roots for outer in ancestors(node)):
            yield Flaw(f"may get another value from the order of a set at {place(node)}")
    writes = [call for step in later for call in step.effects.of_kind(Kind.WRITES_FILES, Kind.MAKES_FOLDER)]
    for call in effects.of_kind(Kind.LOOKS) if writes else ():
        yield Flaw(f"may get another value from {shown(call)}, since {shown(writes[0])} changes the disk")
    for call in effects.of_kind(Kind.READS_FILE):
        for write in (write for write in writes if _may_name_the_same(call, write)):
            yield Flaw(f"may get another value from {shown(call)}, since {shown(write)} may change the file")
    for setting in (each for each in effects.reads if isinstance(each, str) and each in library.INHERITED):
        for write in (write for step in later for write in step.effects.writes.get(setting, ())):
            if setting != _PATH and (setting != _ENVIRONMENT or _may_share_key(effects, write)):
                yield Flaw(f"may get another value, since {place(write)} changes {setting}")


def flaws(script: Script, step: Step, last_start: int) -> list[Flaw]:
    """The certain ones first."""
    effects, later = step.effects, script.steps[step.index : last_start + 1]
    found = [*outward_flaws(effects), *value_flaws(script, effects, later)]
    for write in effects.writes.get(_ENVIRONMENT, ()):
        others = (other for each in later[1:] for other in each.effects.writes.get(_ENVIRONMENT, ()))
        found += [Flaw(f"undo {place(other)}") for other in others if _texts(parent(write)) & _texts(other)]
    found += [Flaw(f"{shown(call)} is not known to be repeatable") for call in effects.of_kind(Kind.UNKNOWN)]
    return sorted(found, key=lambda flaw: not flaw.is_certain)


def _is_unconditional(node: ast.AST) -> bool:
    return not any(isinstance(outer, ast.If | ast.IfExp | ast.ExceptHandler) for outer in ancestors(node))


def _sets_behind(script: Script, effects: Effects) -> list[ast.AST]:
    """The sets that it makes, and if it reads globals, those that the rest of the program makes."""
    return [
        *effects.sets,
        *(script.everything.sets if any(isinstance(each, Variable) for each in effects.reads) else ()),
    ]


def _texts(*nodes: ast.AST) -> set[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    return {part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)}


def _may_share_key(effects: Effects, write: ast.AST) -> bool:
    roots = [*effects.roots, *effects.functions]
    if any(outer in roots for outer in ancestors(write)):  # its own write: harmless unless it builds on the old value
        statement = next(outer for outer in ancestors(write) if isinstance(outer, ast.stmt))
        uses = [part for part in ast.walk(statement) if last_name(part) in ("environ", "getenv")]
        return isinstance(statement, ast.AugAssign) or sum(not isinstance(part, ast.Call) for part in uses) > 1
    key = write.slice if isinstance(write, ast.Subscript) else next(iter(getattr(write, "args", ())), None)
    return not isinstance(key, ast.Constant) or key.value in _texts(*roots) or not _texts(*roots)


def _may_name_the_same(read: ast.AST, write: ast.AST) -> bool:
    """False only if both paths are spelled out far enough to tell them apart."""
    if last_name(write) in ("makedirs", "mkdir") or last_name(read) in ("read", "readline", "readlines"):
        return False
    sources = list(_sources(_path_of(read)))
    if any(isinstance(node, ast.Call) and last_name(node) == "open" for node in sources):
        return False  # judged where the file is opened
    names, others = _words(sources), _words(_sources(_path_of(write)))
    return bool(names & others) or not names or not others


def _path_of(call: ast.AST) -> list[ast.expr]:
    assert isinstance(call, ast.Call)
    if isinstance(call.func, ast.Attribute) and (not call.args or call.func.attr.endswith(("_text", "_bytes"))):
        return [call.func.value]
    return call.args[: 1 if last_name(call) == "open" else 2]


def _sources(parts: Iterable[ast.AST], depth: int = 3) -> Iterator[ast.AST]:
    """The nodes of the expressions, and of what their plain names are bound to."""
    for node in (node for part in parts for node in ast.walk(part)):
        yield node
        if isinstance(node, ast.Name) and depth and not isinstance(parent(node), ast.Attribute):
            binders = bindings(variable_of(node, node.id))
            values = (assigned_value(each) or getattr(parent(each), "context_expr", None) for each in binders)
            yield from _sources(filter(None, values), depth - 1)


def _words(nodes: Iterable[ast.AST]) -> set[str]:
    """The literals and options that a path is made of."""
    words = set()
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) > 1:
            words.add(node.value)
        elif isinstance(node, ast.Attribute) and not call_of(node) and not isinstance(parent(node), ast.Attribute):
            words.add(node.attr)
    return words
