"""Lowers statements. Each handler returns whether control can go on to the next statement."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

import libcst as cst

from mplint.ir.builder import NOWHERE, Bindings
from mplint.ir.expressions import ExpressionLowering
from mplint.ir.facts import METACLASS, Node, Op, Piece
from mplint.ir.positions import Positions

_NEVER_RETURN = {"sys.exit", "exit", "quit", "os._exit", "pytest.skip", "self.skipTest"}


class Lowering(ExpressionLowering):
    def __init__(self, piece: Piece, positions: Positions, without_body: Container[int]) -> None:
        super().__init__(piece, positions)
        self._function_of_body = piece.function
        #: The rows of the functions whose bodies are left for later.
        self._without_body = without_body
        #: For each open loop, the bindings at each `break` and `continue`.
        self._jumps: list[list[Bindings]] = []
        self._lower_statement: dict[str, Callable[[Any], bool]] = {
            "SimpleStatementLine": self._block,
            "Expr": self._expression_statement,
            "Assign": self._assignment,
            "AnnAssign": self._annotated_assignment,
            "AugAssign": self._augmented_assignment,
            "Return": self._return,
            "Raise": self._raise,
            "Assert": self._assert,
            "Del": self._delete,
            "If": self._if,
            "With": self._with,
            "Match": self._match,
            "FunctionDef": self._function,
            "ClassDef": self._class,
            **dict.fromkeys(("For", "While"), self._loop),
            **dict.fromkeys(("Break", "Continue"), self._jump),
            **dict.fromkeys(("Try", "TryStar"), self._try),
            **dict.fromkeys(("Import", "LazyImport"), self._import),
            **dict.fromkeys(("ImportFrom", "LazyImportFrom"), self._import_from),
            **dict.fromkeys(("Global", "Nonlocal"), self._declaration),
        }

    def lower(self, tree: cst.Module) -> None:
        if self._function_of_body is None:
            self._block(tree)
            self.graph.finish_module()
        else:
            with self.graph.inside(self._function_of_body) as function:
                for param in function.params:
                    self.graph.declare(param)
                self._block(tree.body[0].body)
        # The tables make this object cyclic, and the collector is off: free the positions now.
        self._lower_statement.clear()
        self._lower_expression.clear()

    def _block(self, block: Any) -> bool:
        for statement in block.body:
            lower = self._lower_statement.get(type(statement).__name__)
            if lower is not None and not lower(statement):
                return False
        return True

    def _expression_statement(self, node: cst.Expr) -> bool:
        if isinstance(node.value, cst.SimpleString):
            return True
        value = self.expression(node.value)
        return not (value.op is Op.CALL and value.callee.dotted in _NEVER_RETURN)

    def _assignment(self, node: cst.Assign) -> bool:
        value = self.expression(node.value)
        for target in node.targets:
            self.assign(target.target, value)
        return True

    def _annotated_assignment(self, node: cst.AnnAssign) -> bool:
        graph = self.graph
        value = self.expression(node.value) if node.value else graph.nothing
        if node.value:
            self.assign(node.target, value)
        if graph.here.scope.kind == "class" and isinstance(node.target, cst.Name):
            annotation = self.types(node.annotation)
            if annotation.text != "ClassVar":
                graph.add_parameter(node.target.value, self.at(node.target), [value, annotation], "")
        return True

    def _augmented_assignment(self, node: cst.AugAssign) -> bool:
        parts = [self.expression(node.target), self.expression(node.value)]
        operator = type(node.operator).__name__.removesuffix("Assign")
        self.assign(node.target, self.graph.add(Op.BINARY, self.at(node.value), parts, operator))
        return True

    def _return(self, node: cst.Return) -> bool:
        if node.value:
            self.graph.add(Op.RETURN, self.at(node.value), [self.expression(node.value)])
        return False

    def _raise(self, node: cst.Raise) -> bool:
        if node.exc:
            self.graph.add(Op.RAISE, self.at(node.exc), [self.expression(node.exc)])
        else:
            self.graph.add(Op.RAISE, NOWHERE, [self.graph.nothing])
        return False

    def _assert(self, node: cst.Assert) -> bool:
        self.graph.push_guard(Op.WHEN, self.expression(node.test), text="assert")
        return True

    def _delete(self, node: cst.Del) -> bool:
        listed = node.target.elements if isinstance(node.target, cst.Tuple | cst.List) else ()
        for target in [item.value for item in listed] or [node.target]:
            if isinstance(target, cst.Name):
                self.assign(target, self.graph.nothing)
            else:
                self.graph.add(Op.DELETE, self.at(target), [self.expression(target)])
        return True

    def _declaration(self, node: cst.Global | cst.Nonlocal) -> bool:
        if self.graph.here.scope.is_function:
            for item in node.names:
                self.graph.here.declared[item.name.value] = type(node).__name__.lower()
        return True

    def _import(self, node: cst.Import) -> bool:
        for alias in node.names:
            name, where = _dotted(alias.name), self.at(alias.name)
            imported = self.graph.add(Op.IMPORT, where, text=name)
            if alias.asname:
                self.assign(alias.asname.name, imported)
            elif "." in name:
                package = name.partition(".")[0]
                self.graph.bind(package, where, self.graph.add(Op.IMPORT, where, text=package))
            else:
                self.graph.bind(name, where, imported)
        return True

    def _import_from(self, node: cst.ImportFrom) -> bool:
        module = "." * len(node.relative) + (_dotted(node.module) if node.module else "")
        if isinstance(node.names, cst.ImportStar):
            self.graph.add(Op.IMPORT, self.at(node.module) if node.module else NOWHERE, text=module).value = "*"
            return True
        for alias in node.names:
            imported = self.graph.add(Op.IMPORT, self.at(alias.name), text=module)
            imported.value = _dotted(alias.name)
            self.assign(alias.asname.name if alias.asname else alias.name, imported)
        return True

    def _if(self, node: cst.If) -> bool:
        graph, here = self.graph, self.graph.here
        test = self.expression(node.test)
        guard, before = here.guard, dict(here.bindings)
        kept = dict(before) if test.text == "TYPE_CHECKING" else None
        graph.push_guard(Op.WHEN, test)
        then_goes_on = self._block(node.body)
        then_guard, then_bindings = here.guard, here.bindings
        here.guard, here.bindings = guard, before
        graph.push_guard(Op.UNLESS, test)
        if isinstance(node.orelse, cst.If):
            else_goes_on = self._if(node.orelse)
        else:
            else_goes_on = node.orelse is None or self._block(node.orelse.body)
        if then_goes_on == else_goes_on:
            here.guard = guard
            # What only a type checker sees serves annotations, but does not rival what really runs.
            if kept is not None:
                then_bindings |= {name: bound for name, bound in here.bindings.items() if bound != kept.get(name)}
            here.bindings = graph.choose(test, then_bindings, here.bindings)
        elif then_goes_on:  # When one branch leaves, what follows is still under the other's condition.
            here.guard, here.bindings = then_guard, then_bindings
        return then_goes_on or else_goes_on

    def _loop(self, node: cst.For | cst.While) -> bool:
        graph, here = self.graph, self.graph.here
        head = self.expression(node.iter if isinstance(node, cst.For) else node.test)
        item = self.element(head) if isinstance(node, cst.For) else head
        self._jumps.append([])
        with graph.loop(head):
            if isinstance(node, cst.For):
                self.assign(node.target, item)
            self._block(node.body)
            here.bindings = graph.merge([here.bindings, *self._jumps.pop()])
        if node.orelse:
            guard, before = here.guard, dict(here.bindings)
            self._block(node.orelse.body)
            here.guard, here.bindings = guard, graph.merge([before, here.bindings])
        return True

    def _jump(self, _node: cst.Break | cst.Continue) -> bool:
        if self._jumps:
            self._jumps[-1].append(dict(self.graph.here.bindings))
        return False

    def _with(self, node: cst.With) -> bool:
        graph, guard = self.graph, self.graph.here.guard
        for item in node.items:
            manager = self.expression(item.item)
            if item.asname:
                self.assign(item.asname.name, graph.add(Op.ENTER, manager.range, [manager]))
            graph.push_guard(Op.WITH, manager)
        goes_on = self._block(node.body)
        graph.here.guard = guard
        return goes_on or isinstance(_last_statement(node.body), cst.Raise | cst.Expr)

    def _try(self, node: cst.Try | cst.TryStar) -> bool:
        graph, here = self.graph, self.graph.here
        guard, before = here.guard, dict(here.bindings)
        if node.handlers:
            graph.push_guard(Op.TRY, *(self.expression(h.type) if h.type else graph.nothing for h in node.handlers))
        goes_on = self._block(node.body)
        here.guard = guard
        at_handler = graph.merge([before, here.bindings]) if node.handlers else before
        goes_on = goes_on and (node.orelse is None or self._block(node.orelse.body))
        ends = [here.bindings] if goes_on else []
        for handler in node.handlers:
            here.guard, here.bindings = guard, dict(at_handler)
            graph.push_guard(Op.HANDLER)
            if handler.name:
                self.assign(handler.name.name, graph.add(Op.OPAQUE, self.at(handler.name.name)))
            ends += [here.bindings] if self._block(handler.body) else []
        here.guard = guard
        here.bindings = graph.merge(ends) if ends else here.bindings
        return (node.finalbody is None or self._block(node.finalbody.body)) and bool(ends)

    def _match(self, node: cst.Match) -> bool:
        graph, here = self.graph, self.graph.here
        subject = self.expression(node.subject)
        guard = unmatched = here.guard
        ends = [before := here.bindings]
        for case in node.cases:
            here.guard, here.bindings = unmatched, dict(before)
            if isinstance(case.pattern, cst.MatchValue) and not case.guard:
                test = graph.add(Op.COMPARE, subject.range, [subject, self.expression(case.pattern.value)], "==")
                graph.push_guard(Op.UNLESS, test)
                unmatched, here.guard = here.guard, unmatched
            else:
                for name in _captured_names([case.pattern]):
                    is_whole = isinstance(case.pattern, cst.MatchAs) and name is case.pattern.name
                    self.assign(name, subject if is_whole else graph.add(Op.OPAQUE, subject.range))
                test = self.expression(case.guard) if case.guard else graph.add(Op.OPAQUE, subject.range)
            graph.push_guard(Op.WHEN, test)
            ends += [here.bindings] if self._block(case.body) else []
        here.guard, here.bindings = guard, graph.merge(ends)
        return True

    def _function(self, node: cst.FunctionDef) -> bool:
        decorators = [self.expression(decorator.decorator) for decorator in node.decorators]
        parameters, annotation = self.parameters(node.params), self.types(node.returns)
        definition = self.graph.add(Op.FUNCTION, self.at(node.name), text=node.name.value)
        jumps, self._jumps = self._jumps, []
        with self.graph.scope("function", definition) as scope:
            scope.annotation = None if annotation is self.graph.nothing else annotation
            self.declare_parameters(parameters)
            self._block(node.body)
            scope.body_row = definition.range[0] if definition.range[0] in self._without_body else 0
        self._jumps = jumps
        return self._define(definition, decorators)

    def _class(self, node: cst.ClassDef) -> bool:
        decorators = [self.expression(decorator.decorator) for decorator in node.decorators]
        generic = (base.value for base in node.bases if not base.star)
        bases = [self.expression(base.value if isinstance(base, cst.Subscript) else base) for base in generic]
        named = (arg.value for arg in node.keywords if arg.keyword and arg.keyword.value == "metaclass")
        metaclasses = [self.expression(meta) for meta in named]
        definition = self.graph.add(Op.CLASS, self.at(node.name), bases, node.name.value)
        with self.graph.scope("class", definition):
            for meta in metaclasses:
                self.graph.bind(METACLASS, meta.range, meta)
            self._block(node.body)
        return self._define(definition, decorators)

    def _define(self, definition: Node, decorators: list[Node]) -> bool:
        """Bind the name to the definition itself: nearly every decorator keeps what it means to call it."""
        assert definition.body is not None
        for decorator in reversed(decorators):
            call = self.graph.add(Op.CALL, decorator.range, [decorator, definition], "@")
            call.keywords = ("",)
            definition.body.decorators.append(call)
        if not any(decorator.op is Op.ATTR and decorator.text in ("setter", "deleter") for decorator in decorators):
            self.graph.bind(definition.text, definition.range, definition)
        return True


def _dotted(node: cst.CSTNode) -> str:
    if isinstance(node, cst.Attribute):
        return f"{_dotted(node.value)}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""


def _last_statement(block: Any) -> cst.CSTNode:
    """A context manager may swallow what this statement raises."""
    last: cst.CSTNode = block.body[-1]
    return last.body[-1] if isinstance(last, cst.SimpleStatementLine) else last


def _captured_names(patterns: Sequence[cst.CSTNode]) -> list[cst.Name]:
    names = []
    for pattern in patterns:
        if isinstance(pattern, cst.MatchAs | cst.MatchStar) and pattern.name:
            names.append(pattern.name)
        names += _captured_names(pattern.children)
    return names
