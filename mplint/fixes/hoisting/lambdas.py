"""MP102: a lambda becomes something that pickle can find by name."""

from __future__ import annotations

import ast

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import assignment, dotted, is_constant, last_name, only_small
from mplint.fixes.editing.rewrite import Rewrite
from mplint.fixes.editing.scopes import parameters
from mplint.fixes.evidence import files
from mplint.fixes.hoisting import signatures
from mplint.fixes.hoisting.closures import Group
from mplint.fixes.hoisting.hazards import check_captures, check_notebook, check_partial_can_stand_in
from mplint.fixes.hoisting.hoist import hoist, timing_for
from mplint.fixes.hoisting.observers import FunctionUses

_EMPTY = {
    "0": "int",
    "0.0": "float",
    "False": "bool",
    "[]": "list",
    "{}": "dict",
    "()": "tuple",
    '""': "str",
    "''": "str",
}
_EMPTY |= {f"{name}()": name for name in ("list", "dict", "set")}
_MODULES_OF_FUNCTIONS = ("torch", "numpy", "math", "json", "os.path", "PIL.Image")


def fix(job: Job) -> Rewrite:
    draft, node = job.locate(cst.Lambda)
    statement = draft.statement
    uses = FunctionUses(job, draft, node)
    # A library's function has other attributes, and other names for its parameters.
    is_plain = not uses.inspection() and not uses.may_get_keywords
    if is_plain and (expression := _library_equivalent(job, draft, node, uses)):
        draft.replace(node, expression)
        return draft.finish(f"Replace the lambda with `{expression}`")
    check_notebook(job)
    pair, scope = assignment(only_small(statement.line_of(node))), statement.names.scope_of[node]
    is_importable = not statement.is_guard and all(outer.kind != "function" for outer in scope.chain())
    is_simple = isinstance(only_small(statement.line_of(node)), cst.Assign)
    if pair and pair[1] is node and isinstance(pair[0], cst.Name) and is_importable and is_simple:
        if where := uses.reading("__name__", "__qualname__"):
            draft.risk(f"the function gets a name, and {where} reads that")
        return _define_in_place(draft, node, pair[0].value)
    return hoist(job, draft, node)


def _define_in_place(draft: Draft, node: cst.Lambda, name: str) -> Rewrite:
    statement, text = draft.statement, draft.document.text
    start, end = statement.rows(node)
    indent = statement.indent(node)
    definition = signatures.comments_of(draft, node) + signatures.from_lambda(draft, node, name, (), ())
    gap = 1 if indent else 2
    above = gap - layout.blank_rows_before(text, start) if text[:start].strip()[-1:] not in ("", ":") else 0
    following = layout.after_blank_rows(text, end)
    below = gap - text.count("\n", end, following) if following < len(text) else 0
    draft.replace_range(start, end, "\n" * above + layout.reindent(definition, "", indent) + "\n" * below)
    draft.claim(max(start - 1, 0), end + 1)
    return draft.finish(f"Define `{name}` with `def`")


def _library_equivalent(job: Job, draft: Draft, node: cst.Lambda, uses: FunctionUses) -> str:
    statement, body = draft.statement, node.body
    names = [parameter.name.value for parameter in parameters(node)]
    is_simple = len(names) == len(node.params.params) and not any(item.default for item in node.params.params)
    if not is_simple or statement.names.scope_of[node].kind == "class" or "#" in statement.code(node):
        return ""
    if not names and (builtin := _EMPTY.get(statement.code(body))):
        variable = statement.names.scope_of[node].resolve(builtin)
        is_factory = last_name(statement.parent(statement.parent(node))) == "defaultdict"
        return builtin if is_factory and variable.is_global and not draft.document.binders(builtin) else ""
    if isinstance(body, cst.Subscript) and names == [dotted(body.value)] and len(body.slice) == 1:
        index = body.slice[0].slice
        is_passed = isinstance(statement.parent(node), cst.Arg) and not isinstance(body.slice[0].comma, cst.Comma)
        if isinstance(index, cst.Index) and is_constant(index.value) and is_passed and names != ["self"]:
            return f"{draft.spell('operator', 'itemgetter')}({statement.code(index.value)})"
    if isinstance(body, cst.Call) and names and _only_passes_on(job, draft, body, names):
        return draft.code(body.func)
    return _as_partial(job, draft, node, names, uses) if isinstance(body, cst.Call) else ""


def _only_passes_on(job: Job, draft: Draft, call: cst.Call, names: list[str]) -> bool:
    """`lambda x: torch.flatten(x)` is that function. Deeper names, such as `numpy.random.rand`, may be methods."""
    statement = draft.statement
    if [dotted(item.value) for item in call.args if not item.keyword and not item.star] != names:
        return False
    if len(call.args) > len(names) or not isinstance(statement.parent(statement.parent(call)), cst.Arg | cst.Element):
        return False
    syntax = job.syntax_at(ast.Call, statement.range(call, parentheses=False)[0])
    module, _, name = job.code.library_name(syntax.func).rpartition(".")
    is_function = module in _MODULES_OF_FUNCTIONS and name.islower()
    return is_function and statement.names.within(call.func)[0].variable.is_global


def _as_partial(job: Job, draft: Draft, node: cst.Lambda, names: list[str], uses: FunctionUses) -> str:
    """`lambda x: f(a, x, b, k=c)` is `partial(f, a, y=b, k=c)` if `f` and those values do not change."""
    statement, document, call = draft.statement, draft.document, node.body
    assert isinstance(call, cst.Call)
    positional = [item for item in call.args if not item.keyword]
    given = [dotted(item.value) for item in positional]
    first = given.index(names[0]) if names and names[0] in given else len(given)
    last = first + len(names)
    if any(item.star for item in call.args) or given[first:last] != names:
        return ""
    function = _plain_function(job, draft, call)
    keywords = [each.arg for each in function.args.args] if function and not function.args.posonlyargs else []
    if len(keywords) < len(given) and last < len(given):
        return ""
    #: Each value that is bound, with its keyword.
    bound = [
        *(("", item.value) for item in positional[:first]),
        *((name, item.value) for name, item in zip(keywords[last:], positional[last:], strict=False)),
        *((item.keyword.value, item.value) for item in call.args if item.keyword),
    ]
    group, timing = Group(draft, node), timing_for(job, draft)
    if len(group.members) > 1 or group.root.imports or not bound or not group.is_movable(call.func):
        return ""
    is_importable = function or _is_importable(draft, call.func)
    if not is_importable or not isinstance(statement.parent(node), cst.Arg):
        return ""
    for value in (value for _, value in bound if not is_constant(value)):
        if not isinstance(value, cst.Name):
            return ""
        variable = statement.names.variable(value)
        if variable in group.root.captures:
            is_bound = timing.is_bound(variable, node) and variable.scope is statement.names.scope_of[node]
            if not is_bound or not timing.keeps_value(variable, node, timing.last_needed(node)):
                return ""
        elif not variable.is_global or value.value not in ("int", "float", "list", "set", "dict", "str"):
            return ""
    check_captures(job, draft, group)
    check_partial_can_stand_in(job, draft, group, uses)
    arguments = [f"{name}={draft.code(value)}".lstrip("=") for name, value in bound]
    if not document.is_notebook or last_name(call) == "defaultdict":
        return f"{draft.spell('functools', 'partial')}({', '.join([draft.code(call.func), *arguments])})"
    return ""


def _plain_function(job: Job, draft: Draft, call: cst.Call) -> ast.FunctionDef | None:
    """The callee, if it is an undecorated top-level function of the project whose name nothing rebinds."""
    callee = job.syntax_at(ast.Call, draft.statement.range(call, parentheses=False)[0]).func
    meaning = job.code.meaning(callee)
    match files.bindings(meaning) if isinstance(meaning, files.Variable) and dotted(call.func) else []:
        case [ast.FunctionDef(decorator_list=[]) as function] if isinstance(files.parent(function), ast.Module):
            is_patched = any(not isinstance(each.ctx, ast.Load) for each in job.view.attributes(function.name))
            return None if is_patched else function
    return None


def _is_importable(draft: Draft, function: cst.BaseExpression) -> bool:
    name = dotted(function)
    if name in ("defaultdict", "collections.defaultdict"):
        return True
    binders = draft.document.binders(name) if name.isidentifier() else []
    is_plain_def = len(binders) == 1 and bool(binders[0].keyword) and draft.document.text[binders[0].start] != "@"
    return is_plain_def and not draft.document.declares_global(name)
