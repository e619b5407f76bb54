"""MP103: a class moves to module level, and its instances carry the values that its methods captured."""

from __future__ import annotations

import math
import re

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import (
    after_docstring,
    assignment,
    calls_in,
    dotted,
    is_constant,
    last_name,
    methods,
    only_small,
    receiver,
)
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.editing.scopes import Mention, Variable, parameters
from mplint.fixes.hoisting.hazards import check_notebook
from mplint.fixes.hoisting.observers import class_risks
from mplint.fixes.hoisting.relocate import Relocation
from mplint.fixes.hoisting.timing import Timing

# Their constructors call nothing that a subclass overrides.
_PLAIN_BASES = frozenset({"object", "Dataset", "IterableDataset", "Module", "ABC", "Process"})
# Pickle rebuilds these by calling the class with arguments of its own.
_REBUILT_BASES = re.compile(r"\w*(?:Error|Exception|Enum|Flag|[Tt]uple|[Dd]ict)|int|float|str|bytes|list|set|deque")


def fix(job: Job) -> Rewrite:
    check_notebook(job)
    draft, node = job.locate_expression()
    return move_class(job, draft, draft.statement.line_of(node))


def move_class(job: Job, draft: Draft, line: cst.CSTNode) -> Rewrite:
    statement = draft.statement
    pair = assignment(only_small(line))
    name = line.name if isinstance(line, cst.ClassDef) else pair[0] if pair else None
    if not isinstance(name, cst.Name) or statement.names.variable(name).scope.kind == "class":
        raise DeclinedError("the class is not defined directly in a function")
    variable = statement.names.variable(name)
    if len(variable.writes) > 1:
        raise DeclinedError(f"`{name.value}` is bound more than once")
    relocation = Relocation(job, draft, line, moves_constants=variable.is_global)
    captured = list(dict.fromkeys(mention.variable for mention in relocation.stuck))
    if captured and isinstance(line, cst.ClassDef) and not _can_carry(draft, line, relocation.stuck):
        relocation, captured = Relocation(job, draft, line, moves_constants=True), []
    elif captured and isinstance(line, cst.ClassDef):
        for unpicklable in set(job.hint("unpicklable_captures", ())) & {item.name for item in captured}:
            raise DeclinedError(f"it captures `{unpicklable}`, which cannot be pickled either")
        _carry_on_instances(draft, line, relocation.stuck)
    else:
        captured = []
    for moved in relocation.lines:
        if isinstance(moved, cst.ClassDef) and not variable.is_global:
            _check_class_state(job, draft, moved)
            for risk in class_risks(job, draft, moved, gains_attributes=bool(captured) and moved is line):
                draft.risk(risk)
    new_name = relocation.apply(captured)[name.value]
    return draft.finish(
        f"Move `{name.value}` to module level" + (f" as `{new_name}`" if new_name != name.value else "")
    )


def _check_class_state(job: Job, draft: Draft, node: cst.ClassDef) -> None:
    """Each call made a new class; now they all share one."""
    values = [pair[1] for member in node.body.body if (pair := assignment(only_small(member)))]
    has_state = any(
        not is_constant(value) and last_name(value) not in ("field", "auto", "property") for value in values
    )
    if has_state:
        draft.risk(f"all calls will share the class attributes of `{node.name.value}`")
    defaults = (item.default for method in methods(node).values() for item in parameters(method) if item.default)
    if not all(is_constant(default) or dotted(default) for default in defaults):
        draft.risk(f"all calls will share the default values in `{node.name.value}`")
    has_metaclass = any(last_name(item.value) != "ABCMeta" for item in node.keywords)
    if has_metaclass or any(
        method.name == "__init_subclass__" for method in job.code.methods(job.lineage(draft, node)[0][0])
    ):
        draft.risk(f"the code that runs when `{node.name.value}` is made will run once, at import")
    if any(last_name(item.decorator) not in ("dataclass", "total_ordering", "unique") for item in node.decorators):
        draft.risk(f"the decorators of `{node.name.value}` will run once, at import")


def _method_of(draft: Draft, node: cst.ClassDef, mention: Mention) -> cst.FunctionDef | None:
    """The instance method in whose body the mention stands, with its `self` in reach."""
    names = draft.statement.names
    for method in node.body.body:
        if isinstance(method, cst.FunctionDef) and draft.statement.contains(method.body, mention.node):
            self_name = receiver(method)
            is_usable = self_name and method.name.value not in ("__new__", "__getattr__", "__setattr__", "__setstate__")
            if self_name and is_usable and mention.scope.resolve(self_name.value) is names.variable(self_name):
                return method
    return None


def _can_carry(draft: Draft, node: cst.ClassDef, stuck: list[Mention]) -> bool:
    statement = draft.statement
    calls = [statement.parent(read.node) for read in statement.names.variable(node.name).reads]
    constructions = [call for call in calls if isinstance(call, cst.Call) and not statement.contains(node, call)]
    others = [
        call
        for call in calls
        if call not in constructions and last_name(statement.parent(call)) not in ("super", "isinstance")
    ]
    is_rebuilt = node.keywords or any(_REBUILT_BASES.fullmatch(last_name(base.value)) for base in node.bases)
    members = {mention.node.value for mention in statement.names.within(node) if mention.writes}
    remakes_itself = any(
        last_name(call) in ("__class__", "type", "cls") and not isinstance(statement.parent(call), cst.Attribute)
        for call in calls_in(node)
    )
    return (
        not is_rebuilt
        and isinstance(node.body, cst.IndentedBlock)
        and bool(constructions)
        and not (others or node.decorators or remakes_itself)
        and not members & {"__slots__", "__new__", "__getstate__", "__reduce__", "__reduce_ex__"}
        and all(mention.role == "read" and _method_of(draft, node, mention) for mention in stuck)
    )


def _carry_on_instances(draft: Draft, node: cst.ClassDef, stuck: list[Mention]) -> None:
    statement, initializer = draft.statement, methods(node).get("__init__")
    captured = list(dict.fromkeys(mention.variable for mention in stuck))
    names = {variable: _parameter_name(draft, node, variable) for variable in captured}
    stored: dict[Variable, None] = {}
    for mention in stuck:
        method = _method_of(draft, node, mention)
        assert method
        if method is initializer:
            draft.replace(mention.node, names[mention.variable])
        else:
            draft.replace(mention.node, f"{dotted(receiver(method))}._{names[mention.variable]}")
            stored[mention.variable] = None
    if stored and (not _has_plain_bases(node) or any(last_name(base.value) == "Module" for base in node.bases)):
        draft.risk("its base class may treat the new attributes specially, as `nn.Module` does submodules")
    self_name = dotted(receiver(initializer)) if initializer else "self"
    stores = [f"{self_name}._{names[variable]} = {names[variable]}" for variable in stored]
    if initializer:
        _extend_initializer(draft, node, initializer, list(names.values()), stores)
    else:
        unit, first = draft.document.indent_unit, next(iter(methods(node).values()))
        calls = (statement.parent(read.node) for read in statement.names.variable(node.name).reads)
        passed = ["*args", "**kwargs"] if any(isinstance(call, cst.Call) and call.args for call in calls) else []
        base_call = [f"super().__init__({', '.join(passed)})"] if node.bases else []
        body = [*base_call, *stores] if _has_plain_bases(node) else [*stores, *base_call]
        lines = "\n".join(
            [f"def __init__(self, {', '.join([*names.values(), *passed])}):", *(unit + line for line in body), "\n"]
        )
        draft.insert(statement.rows(first)[0], layout.reindent(lines, "", statement.indent(first)))
    _pass_at_construction(draft, node, captured)


def _has_plain_bases(node: cst.ClassDef) -> bool:
    """Any other base's constructor may call a method that needs the captured values, so they are stored first."""
    return all(last_name(base.value) in _PLAIN_BASES for base in node.bases)


def _parameter_name(draft: Draft, node: cst.ClassDef, variable: Variable) -> str:
    taken = {item.node.value for item in draft.statement.names.within(node) if item.variable is not variable}
    # `Process` and `nn.Module` have private attributes of these names.
    taken |= {"args", "kwargs", "name", "target", "config", "identity", "modules", "parameters", "buffers"}
    name = variable.name.lstrip("_") if variable.name != "self" else "owner"
    while name in taken or f"._{name}" in draft.statement.code(node):
        name = f"outer_{name}"
    return name


def _extend_initializer(
    draft: Draft, node: cst.ClassDef, initializer: cst.FunctionDef, names: list[str], stores: list[str]
) -> None:
    signature = initializer.params
    following = [*signature.posonly_params, *signature.params][1:]
    rest = [item for item in (signature.star_arg, signature.star_kwarg) if isinstance(item, cst.CSTNode)]
    draft.prepend_parameters(initializer, next(iter([*following, *rest]), None), names)
    if not stores:
        return
    if signature.star_kwarg:
        draft.risk("a keyword for `**kwargs` could collide with a new parameter")
    first = next(iter(after_docstring(initializer.body.body)), None)
    calls_base = first is not None and any(last_name(call) == "__init__" for call in calls_in(first))
    if first and calls_base and _has_plain_bases(node) and isinstance(first, cst.SimpleStatementLine):
        # `nn.Module` refuses attributes before its own constructor has run.
        indent = draft.statement.indent(first)
        draft.insert(draft.statement.rows(first)[1] - 1, "".join(f"\n{indent}{store}" for store in stores))
    else:
        draft.start_body_with(initializer, stores)


def _pass_at_construction(draft: Draft, node: cst.ClassDef, captured: list[Variable]) -> None:
    statement, timing = draft.statement, Timing(draft.statement)
    for read in statement.names.variable(node.name).reads:
        call = statement.parent(read.node)
        if not isinstance(call, cst.Call):
            continue
        for variable in captured:
            is_bound = read.scope.resolve(variable.name) is variable and timing.is_bound(variable, call)
            if not is_bound or not timing.keeps_value(variable, call, math.inf):
                raise DeclinedError(f"`{variable.name}` may change after an instance is made")
        if any(isinstance(item.value, cst.GeneratorExp) and not item.value.lpar for item in call.args):
            start, end = statement.range(call.args[0].value)
            draft.replace_range(start, end, f"({draft.render(start, end)})")
        start = statement.range(call.args[0])[0] if call.args else statement.range(call, parentheses=False)[1] - 1
        draft.insert(start, ", ".join(variable.name for variable in captured) + (", " if call.args else ""))
