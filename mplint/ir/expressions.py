"""Lowers expressions, and the parts that functions and lambdas share."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import libcst as cst

from mplint.ir.builder import Builder
from mplint.ir.facts import SCALAR, Literal, Node, Op, Piece, Range
from mplint.ir.positions import Positions
from mplint.map.reading import LONGEST_STRING

_KEYWORD_CONSTANTS = {"None": None, "True": True, "False": False}
_COMPARISONS = {
    cst.Equal: "==",
    cst.NotEqual: "!=",
    cst.Is: "==",
    cst.IsNot: "!=",
    cst.In: "in",
    cst.NotIn: "not in",
    cst.LessThan: "<",
    cst.LessThanEqual: "<=",
    cst.GreaterThan: ">",
    cst.GreaterThanEqual: ">=",
}
_DISPLAYS = {
    cst.List: "list",
    cst.Tuple: "tuple",
    cst.Set: "set",
    cst.ListComp: "list",
    cst.SetComp: "set",
    cst.DictComp: "dict",
    cst.GeneratorExp: "generator",
}
_TYPE_NAME = re.compile(r"(?:Optional\[)?([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)(?:\]| *\| *None)?")


class ExpressionLowering:
    def __init__(self, piece: Piece, positions: Positions) -> None:
        self.graph = Builder(piece)
        self.at = positions.of
        self._lower_expression: dict[type, Callable[[Any], Node]] = {
            cst.Name: self._name,
            cst.Attribute: self._attribute,
            cst.Call: self._call,
            cst.SimpleString: self._string,
            cst.Integer: self._number,
            cst.Float: self._number,
            cst.Subscript: self._subscript,
            cst.BinaryOperation: self._binary,
            cst.BooleanOperation: self._boolean,
            cst.UnaryOperation: self._unary,
            cst.Comparison: self._comparison,
            cst.IfExp: self._conditional,
            cst.Dict: self._dict,
            cst.Lambda: self._lambda,
            cst.NamedExpr: self._walrus,
            cst.Yield: self._yield,
            cst.Await: lambda node: self.expression(node.expression),
            **dict.fromkeys((cst.List, cst.Tuple, cst.Set), self._sequence),
            **dict.fromkeys((cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp), self._comprehension),
        }

    def expression(self, node: cst.CSTNode) -> Node:
        return self._lower_expression.get(type(node), self._opaque)(node)

    def constant(self, value: Literal, where: Range) -> Node:
        node = self.graph.add(Op.CONST, where)
        node.value = value
        return node

    def element(self, iterable: Node, position: int | None = None) -> Node:
        node = self.graph.add(Op.ELEMENT, iterable.range, [iterable])
        node.value = position
        return node

    def assign(self, target: cst.CSTNode, value: Node) -> None:
        graph = self.graph
        if isinstance(target, cst.Name):
            graph.bind(target.value, self.at(target), value)
        elif isinstance(target, cst.Attribute):
            parts = [self.expression(target.value), value]
            graph.remember_store(graph.add(Op.STORE, self.at(target), parts, target.attr.value))
        elif isinstance(target, cst.Subscript):
            graph.add(Op.SET_ITEM, self.at(target), [self.expression(target.value), self._key(target), value])
        elif isinstance(target, cst.Tuple | cst.List):
            after_star = False
            for index, item in enumerate(target.elements):
                if isinstance(item, cst.StarredElement):
                    after_star = True
                    self.assign(item.value, self._between(value, index, index + 1 - len(target.elements)))
                else:
                    self.assign(item.value, self.element(value, index - len(target.elements) if after_star else index))

    def _between(self, iterable: Node, start: int, stop: int) -> Node:
        """What a starred target gets: `[*iterable][start:stop]`, with 0 for no bound."""
        graph, where = self.graph, iterable.range
        listed = graph.add(Op.DISPLAY, where, [graph.add(Op.STAR, where, [iterable])], "list")
        bounds = [self.constant(bound, where) if bound else graph.nothing for bound in (start, stop, 0)]
        return graph.add(Op.ITEM, where, [listed, graph.add(Op.SLICE, where, bounds)])

    def parameters(self, params: cst.Parameters) -> list[tuple[cst.Param, str, list[Node]]]:
        """Each parameter with its kind, default and annotation, which the outer scope evaluates."""
        listed = [(param, "") for param in (*params.posonly_params, *params.params)]
        listed += [(params.star_arg, "*")] if isinstance(params.star_arg, cst.Param) else []
        listed += [(param, "keyword") for param in params.kwonly_params]
        listed += [(params.star_kwarg, "**")] if params.star_kwarg else []
        nothing = self.graph.nothing
        return [
            (param, kind, [self.expression(param.default) if param.default else nothing, self.types(param.annotation)])
            for param, kind in listed
        ]

    def declare_parameters(self, parameters: list[tuple[cst.Param, str, list[Node]]]) -> None:
        for param, kind, parts in parameters:
            self.graph.declare(self.graph.add_parameter(param.name.value, self.at(param.name), parts, kind))

    def types(self, annotation: cst.Annotation | None) -> Node:
        """The classes that an annotation allows, looking through `Optional`, unions and quotes."""
        if annotation and _is_scalar(annotation.annotation):
            return self.graph.add(Op.NOTHING, self.at(annotation.annotation), text=SCALAR)
        found = list(self._types(annotation.annotation)) if annotation else []
        if len(found) > 1:
            return self.graph.add(Op.MERGE, found[0].range, found)
        return found[0] if found else self.graph.nothing

    def _types(self, node: cst.CSTNode) -> Iterator[Node]:
        if isinstance(node, cst.Attribute) or (isinstance(node, cst.Name) and not node.value.islower()):
            if not (isinstance(node, cst.Name) and node.value in ("None", "Any")):
                yield self.expression(node)
        elif isinstance(node, cst.BinaryOperation):
            yield from self._types(node.left)
            yield from self._types(node.right)
        elif isinstance(node, cst.Subscript):
            head = node.value.attr if isinstance(node.value, cst.Attribute) else node.value
            if isinstance(head, cst.Name) and head.value in ("Optional", "Union"):
                for item in node.slice:
                    yield from self._types(item.slice.value) if isinstance(item.slice, cst.Index) else ()
            else:
                yield from self._types(node.value)
        elif isinstance(node, cst.SimpleString) and (quoted := _TYPE_NAME.fullmatch(node.raw_value)):
            first, *rest = quoted[1].split(".")
            found = self.graph.read(first, self.at(node))
            for name in rest:
                found = self.graph.add(Op.ATTR, found.range, [found], name)
            yield found

    def _name(self, node: cst.Name) -> Node:
        if node.value in _KEYWORD_CONSTANTS:
            return self.constant(_KEYWORD_CONSTANTS[node.value], self.at(node))
        return self.graph.read(node.value, self.at(node))

    def _attribute(self, node: cst.Attribute) -> Node:
        read = self.graph.add(Op.ATTR, self.at(node), [self.expression(node.value)], node.attr.value)
        bindings = self.graph.here.bindings
        if "." in bindings and (store := bindings.get(read.dotted)):
            read.parts.append(store)
        return read

    def _call(self, node: cst.Call) -> Node:
        parts = [self.expression(node.func), *(self.expression(arg.value) for arg in node.args)]
        call = self.graph.add(Op.CALL, self.at(node), parts)
        call.keywords = tuple(arg.keyword.value if arg.keyword else arg.star for arg in node.args)
        if "." in self.graph.here.bindings:
            receiver = parts[0].parts[:1] if parts[0].op is Op.ATTR else []
            for given in (*receiver, *parts[1:]):
                self.graph.forget_attributes("self" if given.op is Op.CALL else given.dotted)
        return call

    def _string(self, node: cst.SimpleString) -> Node:
        text = node.raw_value
        if len(text) > LONGEST_STRING or "b" in node.prefix:
            return self.graph.add(Op.OPAQUE, self.at(node))
        if "\\" in text and "r" not in node.prefix:
            with warnings.catch_warnings(action="ignore"):
                try:
                    text = ast.literal_eval(node.value)
                except (SyntaxError, ValueError):
                    return self.graph.add(Op.OPAQUE, self.at(node))
        return self.constant(text, self.at(node))

    def _number(self, node: cst.Integer | cst.Float) -> Node:
        try:
            value = int(node.value[:40], 0) if isinstance(node, cst.Integer) else float(node.value)
        except ValueError:
            return self.graph.add(Op.OPAQUE, self.at(node))
        return self.constant(value, self.at(node))

    def _opaque(self, node: cst.CSTNode) -> Node:
        if isinstance(node, cst.ConcatenatedString):
            inner = [node.left, node.right]
        else:
            inner = [part.expression for part in getattr(node, "parts", ()) if hasattr(part, "expression")]
        parts = [self.expression(part) for part in inner]
        first = getattr(node, "parts", None) and getattr(node.parts[0], "value", "")  # type: ignore[attr-defined]
        # The text that an f-string starts with is enough to tell "cuda:{n}" from other devices.
        return self.graph.add(Op.OPAQUE, self.at(node), parts, (first or "")[:LONGEST_STRING])

    def _key(self, node: cst.Subscript) -> Node:
        keys = []
        for item in node.slice:
            if isinstance(item.slice, cst.Slice):
                bounds = (item.slice.lower, item.slice.upper, item.slice.step)
                parts = [self.expression(bound) if bound else self.graph.nothing for bound in bounds]
                keys.append(self.graph.add(Op.SLICE, self.at(node), parts))
            elif isinstance(item.slice, cst.Index):
                keys.append(self.expression(item.slice.value))
        return keys[0] if len(keys) == 1 else self.graph.add(Op.OPAQUE, self.at(node), keys)

    def _subscript(self, node: cst.Subscript) -> Node:
        return self.graph.add(Op.ITEM, self.at(node), [self.expression(node.value), self._key(node)])

    def _binary(self, node: cst.BinaryOperation) -> Node:
        parts = [self.expression(node.left), self.expression(node.right)]
        return self.graph.add(Op.BINARY, self.at(node), parts, type(node.operator).__name__)

    def _guarded(self, op: Op, test: Node, node: cst.CSTNode) -> Node:
        guard = self.graph.here.guard
        self.graph.push_guard(op, test)
        value = self.expression(node)
        self.graph.here.guard = guard
        return value

    def _boolean(self, node: cst.BooleanOperation) -> Node:
        is_and = isinstance(node.operator, cst.And)
        left = self.expression(node.left)
        right = self._guarded(Op.WHEN if is_and else Op.UNLESS, left, node.right)
        return self.graph.add(Op.BOOL, self.at(node), [left, right], "and" if is_and else "or")

    def _unary(self, node: cst.UnaryOperation) -> Node:
        operand = self.expression(node.expression)
        if isinstance(node.operator, cst.Not):
            return self.graph.add(Op.NOT, self.at(node), [operand])
        if isinstance(node.operator, cst.Minus) and operand.op is Op.CONST and isinstance(operand.value, int | float):
            operand.value, operand.range = -operand.value, self.at(node)
            return operand
        return self.graph.add(Op.BINARY, self.at(node), [operand], type(node.operator).__name__)

    def _comparison(self, node: cst.Comparison) -> Node:
        parts = [self.expression(node.left), *(self.expression(other.comparator) for other in node.comparisons)]
        if len(parts) > 2:
            return self.graph.add(Op.OPAQUE, self.at(node), parts)
        return self.graph.add(Op.COMPARE, self.at(node), parts, _COMPARISONS[type(node.comparisons[0].operator)])

    def _conditional(self, node: cst.IfExp) -> Node:
        test = self.expression(node.test)
        parts = [test, self._guarded(Op.WHEN, test, node.body), self._guarded(Op.UNLESS, test, node.orelse)]
        return self.graph.add(Op.CHOOSE, self.at(node), parts)

    def _item(self, item: cst.CSTNode, value: cst.BaseExpression) -> Node:
        node = self.expression(value)
        starred = isinstance(item, cst.StarredElement | cst.StarredDictElement)
        return self.graph.add(Op.STAR, node.range, [node]) if starred else node

    def _sequence(self, node: cst.List | cst.Tuple | cst.Set) -> Node:
        parts = [self._item(item, item.value) for item in node.elements]
        return self.graph.add(Op.DISPLAY, self.at(node), parts, _DISPLAYS[type(node)])

    def _dict(self, node: cst.Dict) -> Node:
        parts = []
        for item in node.elements:
            parts.append(self.expression(item.key) if isinstance(item, cst.DictElement) else self.graph.nothing)
            parts.append(self._item(item, item.value))
        return self.graph.add(Op.DISPLAY, self.at(node), parts, "dict")

    def _comprehension(self, node: cst.ListComp | cst.SetComp | cst.DictComp | cst.GeneratorExp) -> Node:
        graph = self.graph
        with graph.comprehension():
            clause: cst.CompFor | None = node.for_in
            while clause is not None:
                iterable = self.expression(clause.iter)
                item = self.element(iterable)
                graph.push_guard(Op.LOOP, iterable)
                graph.here.comprehension_names.update(_target_names(clause.target))
                self.assign(clause.target, item)
                for condition in clause.ifs:
                    graph.push_guard(Op.WHEN, self.expression(condition.test))
                clause = clause.inner_for_in
            if isinstance(node, cst.DictComp):
                parts = [self.expression(node.key), self.expression(node.value)]
            else:
                parts = [self._item(node.elt, node.elt.value if isinstance(node.elt, cst.StarredElement) else node.elt)]
        display = graph.add(Op.DISPLAY, self.at(node), parts, _DISPLAYS[type(node)])
        display.value = True
        return display

    def _lambda(self, node: cst.Lambda) -> Node:
        parameters = self.parameters(node.params)
        definition = self.graph.add(Op.FUNCTION, self.at(node), text="<lambda>")
        with self.graph.scope("lambda", definition):
            self.declare_parameters(parameters)
            self.graph.add(Op.RETURN, self.at(node.body), [self.expression(node.body)])
        return definition

    def _walrus(self, node: cst.NamedExpr) -> Node:
        value = self.expression(node.value)
        self.assign(node.target, value)
        return value

    def _yield(self, node: cst.Yield) -> Node:
        if isinstance(node.value, cst.From):
            value = self.element(self.expression(node.value.item))
        else:
            value = self.expression(node.value) if node.value else self.constant(None, self.at(node))
        return self.graph.add(Op.YIELD, self.at(node), [value])


def _is_scalar(annotation: cst.CSTNode) -> bool:
    if isinstance(annotation, cst.BinaryOperation):
        return _is_scalar(annotation.left) and _is_scalar(annotation.right)
    if isinstance(annotation, cst.Subscript) and isinstance(annotation.value, cst.Name):
        items = [item.slice.value for item in annotation.slice if isinstance(item.slice, cst.Index)]
        return annotation.value.value in ("Optional", "Union") and all(map(_is_scalar, items))
    return isinstance(annotation, cst.Name) and annotation.value in ("int", "float", "bool", "str", "bytes", "None")


def _target_names(target: cst.CSTNode) -> Iterator[str]:
    if isinstance(target, cst.Name):
        yield target.value
    elif isinstance(target, cst.Tuple | cst.List):
        for item in target.elements:
            yield from _target_names(item.value)
