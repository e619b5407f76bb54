"""What the program does with a function or class that could tell it from its replacement."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

import libcst as cst

from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.evidence import library
from mplint.fixes.evidence.code import View
from mplint.fixes.evidence.files import (
    Function,
    NotShownError,
    argument,
    call_of,
    evaluated,
    function_of,
    last_name,
    parent,
    place,
    scope_of,
)
from mplint.fixes.evidence.uses import Use, follow, instances, listing_of, type_of

_INSPECTS = "inspect.* typing.get_type_hints getattr hasattr setattr vars dir type functools.*wrap* dis.* fire.*"
_SHOWS_ATTRIBUTES = "dir inspect.getmembers pickle.dump* torch.save yaml.*dump jsonpickle.*"
_SHOWS_TEXT = "print repr str format pprint.* logging.*"
_COPIES = "copy.deepcopy"
_MAPS = ("map", "imap", "imap_unordered", "map_async", "process_map")
ANY_NUMBER = 255


class FunctionUses:
    """Of a `def` or lambda. If they cannot all be found, the draft becomes unsafe."""

    def __init__(self, job: Job, draft: Draft, node: cst.FunctionDef | cst.Lambda) -> None:
        self._job, self._draft = job, draft
        self._uses: list[Use] = []
        self._function: Function | None = None
        try:
            start = draft.statement.range(node, parentheses=False)[0]
            self._function = job.syntax_at(Function, start, draft.document.path)  # type: ignore[arg-type]
            self._uses = [use for use in follow(job.view, job.view.references(self._function)) if not use.depth]
        except NotShownError as error:
            draft.risk(f"its uses could not be followed: {error}")

    @functools.cached_property
    def _inspections(self) -> list[tuple[str, ast.AST]]:
        """Each attribute that is touched, or "" where any may be."""
        found: list[tuple[str, ast.AST]] = []
        for use in self._uses:
            call, user = use.library_call, use.user
            name = self._job.code.library_name(call.func) if call else ""
            if isinstance(user, ast.Attribute) and user.attr != "__call__":
                found.append((user.attr, user))
            elif call and _asks_if_function(name, call):
                found.append(("__class__", call))
            elif call and library.matches(name, _INSPECTS):
                named = call.args[1] if name.endswith("attr") and call.args[1:] else None
                found.append((str(named.value) if isinstance(named, ast.Constant) else "", call))
        return [(attribute, node) for attribute, node in found if attribute != "__call__"]

    def reading(self, *attributes: str) -> str:
        """Where one of the attributes may be read; "" if nowhere."""
        return next((place(node) for name, node in self._inspections if name in attributes or not name), "")

    @property
    def name_is_read(self) -> bool:
        return any(name == "__name__" for name, _ in self._inspections)

    def inspection(self, *harmless: str) -> str:
        """Where any other attribute may be read or set."""
        return next((place(node) for name, node in self._inspections if name not in harmless), "")

    @property
    def may_get_keywords(self) -> bool:
        for use in self._uses:
            if (call := call_of(use.node)) and call.keywords:
                return True
            if (call := use.library_call) and (
                argument(call, "kwargs")
                or argument(call, "kwds")
                or (last_name(call) in ("submit", "partial") and call.keywords)
            ):
                return True
        return self._function is None

    def positional_counts(self) -> list[int | None]:
        """How many positional arguments each caller gives; None for a library that is not known."""
        counts: list[int | None] = [] if self._function else [ANY_NUMBER]
        for use in self._uses:
            if call := call_of(use.node):
                counts.append(_count(call.args))
            elif call := use.library_call:
                counts.append(_given_by_library(call, getattr(use.user, "arg", None)))
        return counts

    def deep_copy(self) -> str:
        """Where something that holds it may be copied. A function is shared by the copy, but a `partial` is not."""
        view = self._job.view
        if self._function is None or not any(view.code.index.mentions(path, "deepcopy") for path in view.paths):
            return ""
        try:
            return passed_to(view, follow(view, view.references(self._function), holders=True), _COPIES)
        except NotShownError:
            return "a place that could not be found"

    def frame_reader(self) -> str:
        """Where the code around it looks at its own variables by name."""
        owner = function_of(self._function) if self._function else None
        for node in evaluated(*vars(owner)["body"]) if owner and not isinstance(owner, ast.Lambda) else ():
            name = self._job.code.library_name(node.func) if isinstance(node, ast.Call) else ""
            if (
                name in ("locals", "eval", "exec", "inspect.currentframe", "sys._getframe")
                or (name == "vars" and not vars(node)["args"])
                or (name == "globals" and isinstance(owner, ast.Module))
            ):
                return place(node)
        return ""


def passed_to(view: View, uses: list[Use], names: str) -> str:
    calls = (call for use in uses if (call := use.library_call))
    return next((place(call) for call in calls if library.matches(view.code.library_name(call.func), names)), "")


def class_risks(job: Job, draft: Draft, node: cst.ClassDef, *, gains_attributes: bool) -> Iterator[str]:
    """How the program could tell the class at module level from the local one."""
    name = node.name.value
    try:
        view, cls = job.view, job.syntax_at(ast.ClassDef, draft.statement.range(node)[0], draft.document.path)
        objects = list(follow(view, instances(view, cls)))
        own = [use for use in objects if not use.depth]
        types = [*view.references(cls), *filter(None, (type_of(view, use.node) for use in own))]
        types += (read for method in view.code.methods(cls) for read in _class_parameter(view, method))
        as_class = [use for use in follow(view, types) if not use.depth]
    except NotShownError as error:
        yield f"its uses could not be followed: {error}"
        return
    listings = filter(None, (listing_of(view, use.node) for use in own))
    if gains_attributes and (where := passed_to(view, own, _SHOWS_ATTRIBUTES) or next(map(place, listings), "")):
        yield f"its instances gain attributes, and {where} lists them"
    if gains_attributes and (where := passed_to(view, objects, _COPIES)):
        yield f"the copy at {where} will copy the captured values too"
    for use in as_class:
        if isinstance(use.user, ast.Attribute) and not isinstance(use.user.ctx, ast.Load):
            yield f"all calls will share the class attributes of `{name}`"
    is_named_in_repr = any(last_name(item) == "dataclass" for item in cls.decorator_list)
    is_named_in_repr &= not any(method.name == "__repr__" for method in view.code.methods(cls))
    shown = [*as_class, *(objects if is_named_in_repr else ())]
    named = (
        use.user for use in shown if isinstance(use.user, ast.FormattedValue) or last_name(use.user) == "__qualname__"
    )
    if not isinstance(scope_of(cls), ast.Module) and (
        where := passed_to(view, shown, _SHOWS_TEXT) or next(map(place, named), "")
    ):
        yield f"its qualified name changes, and {where} shows it"


def _class_parameter(view: View, method: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.Name]:
    if not any(last_name(item) == "classmethod" for item in method.decorator_list) or not method.args.args:
        return []
    return [node for node in ast.walk(method) if isinstance(node, ast.Name) and node.id == method.args.args[0].arg]


def _asks_if_function(name: str, call: ast.Call) -> bool:
    kinds = (last_name(part) for given in call.args[1:] for part in ast.walk(given))
    return name == "inspect.isfunction" or (
        name == "isinstance" and any(kind in ("FunctionType", "LambdaType", "partial") for kind in kinds)
    )


def _given_by_library(call: ast.Call, keyword: str | None) -> int | None:
    name = last_name(call)
    if keyword in ("collate_fn", "worker_init_fn", "transform", "target_transform"):
        return 1
    if keyword in ("target", "initializer") or name in ("apply", "apply_async", "Process", "spawn"):
        given = argument(call, "initargs") if keyword == "initializer" else argument(call, "args", 1)
        return (
            (_count(given.elts) if isinstance(given, ast.Tuple | ast.List) else ANY_NUMBER) + (name == "spawn")
            if given
            else int(name == "spawn")
        )
    if name in _MAPS or name == "submit":
        return max(_count(call.args) - 1, int(name != "submit"))
    is_called_on = (
        name in ("partial", "delayed")
        or name.startswith("starmap")
        or (isinstance(parent(call), ast.Call) and bool(call_of(call)))
    )
    return ANY_NUMBER if is_called_on else None


def _count(items: list[ast.expr]) -> int:
    return ANY_NUMBER if any(isinstance(item, ast.Starred) for item in items) else len(items)
