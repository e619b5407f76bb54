"""Lifts what stays outside the guard above the work before it, where the two are shown to commute."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Collection, Sequence

from mplint.fixes.editing.imports import is_standard
from mplint.fixes.evidence.files import Variable, bindings, last_name
from mplint.fixes.evidence.library import INHERITED, Kind
from mplint.fixes.guarding.script import Script, Step

_INERT_DECORATORS = frozenset({"dataclass", "cache", "lru_cache", "no_grad", "contextmanager", "total_ordering"})


def in_order(script: Script, region: Sequence[Step], outside: Collection[Step]) -> list[Step]:
    """The steps, with as few runs of guarded work as can be shown to do the same."""
    result: list[Step] = []
    work: list[Step] = []
    for step in region:
        if step not in outside:
            work.append(step)
        elif all(commutes(script, step, other) for other in work):
            result.append(step)
        else:
            result += [*work, step]
            work = []
    return result + work


def commutes(script: Script, step: Step, work: Step) -> bool:
    """Whether `step` does the same when it runs before `work`, and leaves `work` as it is."""
    effects = step.effects
    if not _is_inert(script, step, work):
        return False
    if any(script.touches(work, place, fields) for place, fields in effects.reads.items()):
        return False
    for place, fields in work.effects.reads.items():
        if script.touches(step, place, fields) and not _is_first_value(script, step, place):
            return False
    return not any(script.touches(work, place) for place in effects.writes)


def _is_inert(script: Script, step: Step, work: Step) -> bool:
    """Whether it only computes values, and cannot fail in a run that `work` would have ended."""
    effects = step.effects
    aliases = [node for node in step.parts if isinstance(node, ast.alias)]
    if aliases:
        modules = [getattr(node, "module", None) or alias.name for node in step.nodes for alias in aliases]
        is_known = all(is_standard(module) or _is_loaded(script, step, module) for module in modules)
        return step.is_import and is_known and all(alias.name != "*" for alias in aliases)
    decorators = (item for node in step.nodes for item in getattr(node, "decorator_list", ()))
    if not all(last_name(item) in _INERT_DECORATORS or script.code.definitions(item) for item in decorators):
        return False
    if any(kind not in (Kind.PURE, Kind.GIVES_SETTINGS) for kind, _ in effects.calls):
        return False
    if any(not isinstance(place, Variable) for place in effects.writes):
        return False
    # A call that is not known may set the environment, or an attribute of its library.
    unknown = {script.library_of(call) for call in work.effects.of_kind(Kind.UNKNOWN)}
    packages = set() if step.statement.keyword else unknown
    if unknown and any(place in INHERITED or place in packages for place in effects.reads):
        return False
    may_fail = not step.statement.keyword and step.has(ast.Call, ast.Subscript, ast.Attribute)
    may_end = [node for node in work.effects.of_kind(Kind.EXITS) if last_name(node) != "parse_args"]
    return not (may_fail and may_end)


def _is_loaded(script: Script, step: Step, module: str) -> bool:
    """Whether an import above has already run the module."""
    above = (node for other in script.steps[: step.index] if other.is_import for node in other.nodes)
    names = (getattr(node, "module", None) or alias.name for node in above for alias in vars(node)["names"])
    return any(f"{name}.".startswith(f"{module}.") for name in names)


def _is_first_value(script: Script, step: Step, place: object) -> bool:
    """Code that read the name before this step would have failed, so none did."""
    if not isinstance(place, Variable) or hasattr(builtins, place.name) or "*" in script.file.binders:
        return False
    is_caught = "NameError" in script.file.names
    return not is_caught and all(step.runs(binder) for binder in bindings(place)) and place in step.effects.writes
