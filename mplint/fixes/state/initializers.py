"""MP202: workers start by taking over the globals, and the logging, that only the parent has set up."""

from __future__ import annotations

import ast
import sys

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import argument, dotted, last_name
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.evidence import files
from mplint.fixes.evidence.files import Variable, bindings, file_of, variable_of
from mplint.fixes.options.start_methods import creation_of
from mplint.fixes.state.handover import Handover, handover_for, nodes_at, risks

#: For each kind of boundary: the argument that names what a worker runs first, and its position.
_HOOKS = {
    "Pool": ("initializer", 1),
    "ProcessPoolExecutor": ("initializer", 2),
    "DataLoader": ("worker_init_fn", 10),
    "Process": ("target", 1),
}


def fix(job: Job) -> Rewrite:
    boundary = job.finding.boundary
    if boundary is None or job.open(boundary.path).is_notebook:
        raise DeclinedError("the call that starts the workers is not known, or is in a notebook")
    draft, node = job.locate_expression(boundary)
    call = creation_of(draft, node)
    if last_name(call) not in _HOOKS or any(item.star for item in call.args):
        raise DeclinedError("the call that starts the workers takes no initializer, or has starred arguments")
    return _Initializer(job, draft, call).rewrite()


class _Initializer:
    def __init__(self, job: Job, draft: Draft, call: cst.Call) -> None:
        self._job, self._draft, self._call = job, draft, call
        start = draft.statement.range(call, parentheses=False)[0]
        calls = (node for node in job.code.file(draft.document.path).nodes_at(start) if isinstance(node, ast.Call))
        self._creation = next(node for node in calls if files.last_name(node.func) == last_name(call))
        #: Each parameter, with the expression that the parent gives for it.
        self._given: dict[str, str] = {}
        self._globals: list[str] = []
        self._lines: list[str] = []

    def rewrite(self) -> Rewrite:
        job, draft = self._job, self._draft
        # One initializer serves every finding of these workers, so their fixes are all the same.
        findings = [each for each in job.findings if (each.code, each.boundary) == ("MP202", job.finding.boundary)]
        handovers = {finding.span: handover_for(job, finding) for finding in findings}
        for handover in dict.fromkeys(filter(None, handovers.values())):
            self._take_over(handover)
        for span in (span for span, handover in handovers.items() if handover is None):
            self._configure_logging(nodes_at(job, span))
        if last_name(self._call) == "Process":
            self._wrap_target()
        else:
            self._add_hook()
        draft.claim(*draft.statement.range(self._call))
        what = ", ".join(f"`{value}`" for value in self._given.values()) or "the logging settings"
        return draft.finish(f"Hand {what} to the workers as they start")

    def _take_over(self, handover: Handover) -> None:
        for risk in risks(self._job, handover, self._creation):
            self._draft.risk(risk)
        is_rebound = handover.template == "{} = {}" and not handover.field
        target = ".".join(filter(None, [self._spelling(handover.variable, is_rebound=is_rebound), handover.field]))
        parameter = target.rpartition(".")[2].lower().strip("_")
        while parameter in self._given or self._is_taken(parameter):
            parameter = f"parent_{parameter}"
        self._given[parameter] = target
        self._globals += [target] if is_rebound and target.isidentifier() else []
        self._lines.append(handover.template.format(target, parameter))

    def _is_taken(self, name: str) -> bool:
        file = file_of(self._creation)
        return bool(bindings(Variable(file.tree, name))) or name in ("args", "kwargs", "worker_id", "print")

    def _spelling(self, variable: Variable, *, is_rebound: bool) -> str:
        """How the file that starts the workers names the variable. To rebind another module's, it needs the module."""
        code, file = self._job.code, file_of(self._creation)
        spellings = [variable.name] if variable.scope is file.tree else []
        for name, node in ((name, nodes[0]) for name, nodes in file.binders.items() if isinstance(nodes[0], ast.alias)):
            assert isinstance(node, ast.alias)
            meaning = code.imported(node) if variable_of(node, name).is_global else None
            if meaning == variable and not is_rebound:
                spellings.append(name)
            elif file_of(variable.scope).path in list(code.imported_paths(node))[-1:] and not isinstance(
                meaning, Variable
            ):
                spellings.append(f"{node.asname or node.name}.{variable.name}")
        for spelling in spellings or [self._import_module(variable)]:
            if variable_of(self._creation, spelling.partition(".")[0]).is_global:
                return spelling
        raise DeclinedError(f"a local variable hides `{variable.name}` where the workers start")

    def _import_module(self, variable: Variable) -> str:
        """Import the variable's module as the file imports a name from it."""
        code, path = self._job.code, file_of(variable.scope).path
        for alias in file_of(self._creation).imports:
            statement = files.parent(alias)
            is_from_it = isinstance(statement, ast.ImportFrom) and list(code.imported_paths(alias))[-1:] == [path]
            if is_from_it and isinstance(statement, ast.ImportFrom) and statement.module:
                package, _, name = statement.module.rpartition(".")
                if not self._draft.document.offsets_of(name)[1:] and name not in sys.stdlib_module_names:
                    prefix = "." * statement.level + package
                    self._draft.add_import(f"from {prefix} import {name}" if prefix else f"import {name}")
                    return f"{name}.{variable.name}"
        raise DeclinedError(f"the file that starts the workers does not import the module of `{variable.name}`")

    def _configure_logging(self, nodes: list[ast.AST]) -> None:
        """`basicConfig` does nothing in a forked worker, which has the parent's handlers."""
        code, file = self._job.code, file_of(self._creation)
        call = next((node for node in nodes if isinstance(node, ast.Call)), None)
        if call is None or code.library_name(call.func) != "logging.basicConfig" or file_of(call) is not file:
            raise DeclinedError("only the author knows how the workers' records should reach the log")
        arguments = []
        for item in call.keywords:
            if item.arg not in ("level", "format", "datefmt", "style", "filename", "encoding", "stream"):
                raise DeclinedError(f"workers cannot repeat the `{item.arg or '**'}` of `basicConfig`")
            text = ast.get_source_segment(file.source.text, item.value)
            if not isinstance(item.value, ast.Constant) and not code.library_name(item.value):
                raise DeclinedError(f"the `{item.arg}` of `basicConfig` is computed in the parent")
            arguments.append(f"{item.arg}={text}")
        if any(isinstance(outer, ast.If) and not files.is_main_guard(outer) for outer in files.ancestors(call)):
            self._draft.risk("workers configure logging also when the parent does not")
        self._lines.append(f"{self._draft.spell('logging', 'basicConfig')}({', '.join(arguments)})")

    def _define(self, stem: str, parameters: list[str], last: list[str]) -> str:
        draft, document = self._draft, self._draft.document
        declaration = [f"global {', '.join(self._globals)}"] if self._globals else []
        body = layout.reindent("\n".join([*declaration, *self._lines, *last]), "", document.indent_unit)
        return draft.define_once([stem], lambda name: f"def {name}({', '.join(parameters)}):\n{body}\n")

    def _add_hook(self) -> None:
        draft, call, values = self._draft, self._call, list(self._given.values())
        keyword, position = _HOOKS[last_name(call)]
        if argument(call, keyword, position):
            raise DeclinedError(f"the workers have their own `{keyword}`, which should take the value over")
        if keyword == "worker_init_fn":
            name = self._define("_init_worker", [*self._given, "worker_id"], [])
            draft.add_arguments(call, f"{keyword}={draft.spell('functools', 'partial')}({', '.join([name, *values])})")
            return
        given = [f"initargs=({', '.join(values)}{',' * (len(values) == 1)})"] if values else []
        draft.add_arguments(call, f"{keyword}={self._define('_init_worker', list(self._given), [])}", *given)

    def _wrap_target(self) -> None:
        draft, target = self._draft, argument(self._call, *_HOOKS["Process"])
        given = files.argument(self._creation, *_HOOKS["Process"])
        root = dotted(target).partition(".")[0]
        if not target or not given or not self._job.code.definitions(given) or not variable_of(given, root).is_global:
            raise DeclinedError("the process does not run a module-level function")
        # A script's parsed options are often a global called `args`.
        own = "target_" if {"args", "kwargs"} & {value.partition(".")[0] for value in self._given.values()} else ""
        passed = [f"*{own}args", *([f"**{own}kwargs"] if argument(self._call, "kwargs", 4) else [])]
        name = self._define(
            f"_run_{last_name(target).lstrip('_')}", [*self._given, *passed], [f"{dotted(target)}({', '.join(passed)})"]
        )
        values = ", ".join([name, *self._given.values()])
        draft.replace(target, f"{draft.spell('functools', 'partial')}({values})" if self._given else name)
