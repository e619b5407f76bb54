"""MP203 and MP302: when the start method is set, and which one a boundary uses."""

from __future__ import annotations

import re

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.imports import imported_names, is_standard
from mplint.fixes.editing.nodes import argument, calls_in, dotted, last_name, only_small, string_value
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.editing.scopes import Variable, descendants
from mplint.fixes.editing.statement import Statement
from mplint.fixes.guarding.entry_points import why_imported
from mplint.fixes.options.contexts import use_own_context

_PRIMITIVES = re.compile(r"\b(?:R?Lock|\w*Queue|(?:Raw)?Value|(?:Raw)?Array|Event|\w*Semaphore|Condition|Barrier)\(")


def fix_set_at_import(job: Job) -> Rewrite:
    draft, call = job.locate(cst.Call)
    statement, document = draft.statement, draft.document
    if last_name(call) != "set_start_method":
        raise DeclinedError("the call is made through another function")
    if job.hint("kind") == "twice":
        if argument(call, "force", 1):
            raise DeclinedError("the call has a `force` argument already")
        draft.add_arguments(call, "force=True")
        draft.risk("it overrides the start method that was chosen before")
        return draft.finish("Pass `force=True`")
    if statement.names.scope_of[call].kind != "module" or not only_small(statement.line_of(call)):
        raise DeclinedError("the call is not a statement of its own at module level")
    if not job.hint("is_script") and not document.is_script:
        return use_own_context(job, draft, call)
    if reason := why_imported(job.code, job.code.file(document.path)):
        draft.risk(f"{reason}, and an import no longer sets the start method")
    if not job.hint("is_script"):
        draft.risk("programs that import this module no longer get its start method")
    stands_alone = _does_nothing_else(statement, call)
    later = [other for other in document.statements if other.start > statement.start]
    guard = next((other for other in later if other.is_guard and len(other.lines) > 1), None)
    if stands_alone and guard and not any(_runs_code(other) for other in later[: later.index(guard)]):
        code = document.text[statement.lead : statement.end]
        draft.insert(
            layout.after_blank_rows(document.text, guard.lines[0].end), layout.reindent(code, "", guard.lines[1].indent)
        )
        _delete(draft, statement, later[0])
    else:
        line = statement.node if stands_alone else statement.line_of(call)
        indent, (start, end) = statement.indent(line), statement.rows(line, comments=False)
        body = layout.reindent(document.text[start:end], indent, indent + document.indent_unit)
        draft.replace_range(start, end, indent + document.guard_line + body)
    return draft.finish("Move the call under the `__main__` guard")


def _does_nothing_else(statement: Statement, call: cst.Call) -> bool:
    """Whether the statement is just the call, perhaps in an `if` or a `try`."""
    smalls = (node for node in descendants(statement.node) if isinstance(node, cst.BaseSmallStatement))
    is_bare = all(isinstance(small, cst.Pass) or statement.contains(small, call) for small in smalls)
    return is_bare and not any(mention.role == "define" for mention in statement.names.mentions)


def _runs_code(statement: Statement) -> bool:
    """Code between the call and the guard might make a lock or a pool, and need the method to be set."""
    names = statement.names
    imported = (meaning for node in descendants(statement.node) for _, meaning in imported_names(node))
    if not statement.keyword and not all(map(is_standard, imported)):
        return True
    calls = (call for call in calls_in(statement.node) if not names.scope_of[call].is_in_function)
    return any(last_name(call) not in ("getLogger", "compile", "Path", "dataclass", "field") for call in calls)


def _delete(draft: Draft, statement: Statement, following: Statement) -> None:
    text = draft.document.text
    above = layout.blank_rows_before(text, statement.lead)
    below = text.count("\n", statement.end, layout.after_blank_rows(text, statement.end))
    start, end = statement.lead, statement.end
    for _ in range(min(above, below)):
        end = layout.row_end(text, end)
    draft.replace_range(start, end, "")
    draft.claim(start, following.start)


def fix_cuda_after_fork(job: Job) -> Rewrite:
    return use_context(job, "spawn", "spawned workers start more slowly, and all that they receive must pickle")


def use_context(job: Job, method: str, risk: str) -> Rewrite:
    """Pin the start method of the finding's boundary."""
    if job.finding.boundary is None:
        raise DeclinedError("the call that starts the workers is not known")
    draft, node = job.locate_expression(job.finding.boundary)
    call = creation_of(draft, node)
    name, literal = last_name(call), draft.document.quoted(method)
    if name.endswith("DataLoader"):
        _set_keyword(draft, call, "multiprocessing_context", 11, _for_loader(draft, call, literal))
    elif _PRIMITIVES.search(draft.document.code):
        raise DeclinedError("the file makes locks or queues, which would have to come from the same context")
    elif name in ("ProcessPoolExecutor", "process_map"):
        context = f"{draft.spell('multiprocessing')}.get_context({literal})"
        _set_keyword(draft, call, "mp_context", 1 if name != "process_map" else None, context)
    elif isinstance(call.func, cst.Attribute) and isinstance(context_call := call.func.value, cst.Call):
        if last_name(context_call) != "get_context":
            raise DeclinedError("the context is chosen elsewhere")
        _set_keyword(draft, context_call, "method", 0, literal)
    else:
        is_through_module = isinstance(call.func, cst.Attribute)
        module = dotted(call.func).rpartition(".")[0] if is_through_module else draft.spell("multiprocessing")
        draft.replace(call.func, f"{module.removesuffix('.pool')}.get_context({literal}).{name}")
    draft.risk(risk)
    return draft.finish(f"Start the workers with {method}")


def creation_of(draft: Draft, node: cst.BaseExpression) -> cst.Call:
    """The call that makes the loader, pool or process which `node` is or uses."""
    statement = draft.statement
    used = (mention.variable for mention in statement.names.within(node))
    lines = (line for variable in used for line in _last_binding(statement, variable, node))
    for holder in (node, *(line for line in lines if isinstance(line, cst.Assign | cst.WithItem))):
        for call in calls_in(holder):
            if re.fullmatch(
                r"\w*DataLoader|Pool|Process|ProcessPoolExecutor|process_map", last_name(call.func)
            ) and not isinstance(call.func, cst.Call):
                return call
    raise DeclinedError("the call that starts the workers is made elsewhere, or has no argument for this")


def _last_binding(statement: Statement, variable: Variable, use: cst.CSTNode) -> list[cst.CSTNode]:
    """The only binding, or the last before the use if that is sure to have run."""
    writes = [write.node for write in variable.writes]
    if len(writes) > 1:
        writes = [node for node in writes if statement.range(node) < statement.range(use)][-1:]
        writes = [node for node in writes if statement.contains(statement.parent(statement.line_of(node)), use)]
    return [statement.parent(statement.parent(node)) for node in writes]


def _for_loader(draft: Draft, call: cst.Call, literal: str) -> str:
    """A context is an error when there are no workers."""
    count = argument(call, "num_workers", 5)
    if isinstance(count, cst.Integer):
        return literal
    if count is None or calls_in(count) or not isinstance(count, cst.Name | cst.Attribute | cst.Subscript):
        raise DeclinedError("the worker count is not a plain value, and a context is an error without workers")
    return f"{literal} if {draft.code(count)} > 0 else None"


def _set_keyword(draft: Draft, call: cst.Call, keyword: str, position: int | None, value: str) -> None:
    given = argument(call, keyword, position)
    if given is None and any(item.star for item in call.args):
        raise DeclinedError(f"`{keyword}` may be among the call's starred arguments")
    if given is None:
        draft.add_arguments(call, f"{keyword}={value}")
    elif string_value(given) or last_name(given) in ("get_context", "None"):
        draft.replace(given, value)
    else:
        raise DeclinedError(f"`{keyword}` is chosen elsewhere")
