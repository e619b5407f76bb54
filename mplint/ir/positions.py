"""Source ranges of expressions, at a tenth of the cost of libcst's `PositionProvider`.

The tree is walked in source order while a cursor finds each name, literal and bracket in the text.
Between two of them there can only be operators, keywords, white space and comments.
"""

from __future__ import annotations

import bisect
import itertools
from typing import Any

import libcst as cst

from mplint.ir.facts import Range
from mplint.map.excerpts import Excerpt

# For each kind of node, its fields in source order. A quoted entry is a token of the node itself.
_LAYOUTS = {
    "Module IndentedBlock SimpleStatementLine SimpleStatementSuite Else Finally": "body",
    "Expr Return Element StarredElement StarredDictElement Index MatchValue MatchSingleton": "value",
    "MatchSequenceElement": "value",
    "Assign": "targets value",
    "AssignTarget Del": "target",
    "AnnAssign": "target annotation value",
    "AugAssign NamedExpr": "target value",
    "Annotation": "annotation",
    "Raise": "exc cause",
    "From": "item",
    "Assert": "test msg",
    "Import LazyImport Global Nonlocal": "names",
    "ImportFrom LazyImportFrom": "module names",
    "ImportAlias": "name asname",
    "AsName NameItem MatchStar TypeVarTuple ParamSpec": "name",
    "If While": "test body orelse",
    "For": "target iter body orelse",
    "With": "items body",
    "WithItem": "item asname",
    "Try TryStar": "body handlers orelse finalbody",
    "ExceptHandler ExceptStarHandler": "type name body",
    "FunctionDef": "decorators name type_parameters '(' params ')' returns body",
    "ClassDef": "decorators name type_parameters bases keywords body",
    "Decorator": "decorator",
    "Parameters": "posonly_params params star_arg kwonly_params star_kwarg",
    "Param": "name annotation default",
    "TypeAlias": "name type_parameters value",
    "TypeParameters": "params",
    "TypeParam": "param default",
    "TypeVar": "name bound",
    "Match": "subject cases",
    "MatchCase": "pattern guard body",
    "MatchList MatchTuple MatchOr": "patterns",
    "MatchOrElement": "pattern",
    "MatchAs": "pattern name",
    "MatchMapping": "elements rest",
    "MatchMappingElement MatchKeywordElement": "key pattern",
    "MatchClass": "cls patterns kwds",
    "Attribute": "value attr",
    "Call": "func '(' args ')'",
    "Arg": "keyword value",
    "Subscript": "value '[' slice ']'",
    "SubscriptElement": "slice",
    "Slice": "lower upper step",
    "BinaryOperation BooleanOperation ConcatenatedString": "left right",
    "UnaryOperation": "operator expression",
    "Not": "'not'",
    "Minus": "'-'",
    "Plus": "'+'",
    "BitInvert": "'~'",
    "Comparison": "left comparisons",
    "ComparisonTarget": "comparator",
    "IfExp": "body test orelse",
    "Lambda": "'lambda' params body",
    "Await": "'await' expression",
    "Yield": "'yield' value",
    "Ellipsis": "'...'",
    "Tuple": "elements",
    "List": "'[' elements ']'",
    "Set Dict": "'{' elements '}'",
    "DictElement": "key value",
    "GeneratorExp": "elt for_in",
    "ListComp": "'[' elt for_in ']'",
    "SetComp": "'{' elt for_in '}'",
    "DictComp": "'{' key value for_in '}'",
    "StarredDictComp": "'{' value for_in '}'",
    "CompFor": "target iter ifs inner_for_in",
    "CompIf": "test",
    "FormattedString TemplatedString": "start parts end",
    "FormattedStringExpression TemplatedStringExpression": "'{' expression format_spec '}'",
}
_LEAVES = "Name Integer Float Imaginary SimpleString FormattedStringText TemplatedStringText"
_STEPS = {
    getattr(cst, kind): tuple((step[0] == "'", step.strip("'")) for step in layout.split())
    for kinds, layout in (*_LAYOUTS.items(), (_LEAVES, "value"))
    for kind in kinds.split()
    if hasattr(cst, kind)
}
_EXPRESSIONS = {kind for kind in _STEPS if issubclass(kind, cst.BaseExpression)}


class Positions:
    def __init__(self, tree: cst.Module, excerpt: Excerpt) -> None:
        self._text = text = excerpt.text
        self._rows = excerpt.rows
        self._cursor = 0
        self._token_starts: list[int] = []
        self._offsets: dict[int, tuple[int, int]] = {}
        self._line_starts = [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]
        self._walk(tree)

    def of(self, node: cst.CSTNode) -> Range:
        """The range of an expression, without its own parentheses."""
        start, end = self._offsets[id(node)]
        starts = self._line_starts
        line = bisect.bisect(starts, start)
        end_line = line if end < starts[line] else bisect.bisect(starts, end)
        return self._rows[line - 1], start - starts[line - 1], self._rows[end_line - 1], end - starts[end_line - 1]

    def _walk(self, node: Any) -> None:
        kind = type(node)
        is_expression = kind in _EXPRESSIONS
        if is_expression:
            for _ in getattr(node, "lpar", ()):
                self._find("(")
            first_token = len(self._token_starts)
        for is_token, step in _STEPS.get(kind, ()):
            child = step if is_token else getattr(node, step)
            if type(child) is str:
                self._find(child)
            elif type(child) is tuple or type(child) is list:
                for item in child:
                    self._walk(item)
            elif child is not None:
                self._walk(child)
        if is_expression:
            empty = first_token == len(self._token_starts)
            self._offsets[id(node)] = (self._cursor if empty else self._token_starts[first_token], self._cursor)
            for _ in getattr(node, "rpar", ()):
                self._find(")")

    def _find(self, token: str) -> None:
        text, cursor = self._text, self._cursor
        while (found := text.find(token, cursor)) > self._cursor:
            comment = text.find("#", cursor, found)
            end = found + len(token)
            if comment >= 0:
                cursor = text.find("\n", comment)
            elif token.isalpha() and (text[found - 1].isalpha() or text[end : end + 1].isalpha()):
                cursor = found + 1  # part of a keyword, as `i` is of `if`
            else:
                break
        if found >= 0:
            self._token_starts.append(found)
            self._cursor = found + len(token)
