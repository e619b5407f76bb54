"""One top-level statement, parsed when first needed, with the place of each node in the file's text."""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Iterator, Mapping
from typing import TypeVar, cast

import libcst as cst
from libcst.metadata import CodeRange, PositionProvider

from mplint.fixes.editing import layout
from mplint.fixes.editing.rewrite import DeclinedError
from mplint.fixes.editing.scopes import Names, children
from mplint.ir.limits import UnreadableCodeError, check_depth

NodeT = TypeVar("NodeT", bound=cst.CSTNode)
_DEFINITION = re.compile(r"(?:async\s+)?(def|class)\s+(\w+)")
_GUARD = re.compile(
    r"""if\s*\(?\s*(?:__name__\s*==\s*(['"])__main__\1|(['"])__main__\2\s*==\s*__name__)\s*\)?\s*:""",
)


class Statement:
    def __init__(self, text: str, lines: list[layout.Line], floor: int, member: list[layout.Line] | None = None):
        """`floor` is the end of the statement before. With `member`, the rest of a class's body is not parsed."""
        self.text, self.lines, self._floor, self._member = text, lines, floor, member
        self.start = lines[0].start
        self.end = layout.with_comments_below(text, lines[-1].end, "") if len(lines) > 1 else lines[-1].end
        self._header = next((line for line in lines if text[line.code_start] != "@"), lines[0])
        definition = _DEFINITION.match(text, self._header.code_start)
        self.keyword, self.defined_name = definition.groups() if definition else ("", "")
        self.is_guard = bool(_GUARD.match(text, lines[0].code_start))
        self._narrowed: dict[int, Statement] = {}

    @functools.cached_property
    def lead(self) -> int:
        """Where the comments that belong to it start."""
        return layout.with_comments_above(self.text, self.start, self._floor)

    @property
    def parsed_range(self) -> tuple[int, int]:
        return (self._member[0].start, self._member[-1].end) if self._member else (self.start, self.end)

    def narrowed_to(self, offset: int) -> Statement:
        """Just the method at `offset`, in its class: a long class would take most of a check's time."""
        body = self.lines[self.lines.index(self._header) + 1 :] if self.keyword == "class" else []
        for member in layout.group_statements(self.text, body):
            if member[0].start <= offset < member[-1].end and len(member) > 1:
                narrowed = Statement(self.text, self.lines, self._floor, member)
                return self._narrowed.setdefault(member[0].start, narrowed)
        return self

    @functools.cached_property
    def _module(self) -> cst.Module:
        code = self.text[self.start : self.end]
        if self._member:
            start, end = self.parsed_range
            skipped = "\n" * self.text.count("\n", self._header.end, start)
            code = self.text[self.start : self._header.end] + skipped + self.text[start:end]
        try:
            check_depth(code)
            module = cst.parse_module(code)
        except (UnreadableCodeError, cst.ParserSyntaxError, cst.CSTValidationError):
            module = None
        if module is None or len(module.body) != 1:
            row = self.text.count("\n", 0, self.start) + 1
            raise DeclinedError(f"the statement on line {row} is in a form that cannot be rewritten")
        return module

    @property
    def node(self) -> cst.BaseStatement:
        return self._module.body[0]

    @functools.cached_property
    def names(self) -> Names:
        return Names(self._module)

    @property
    def local_names(self) -> set[str]:
        return {mention.node.value for mention in self.names.mentions if not mention.variable.is_global}

    @functools.cached_property
    def _parents(self) -> dict[cst.CSTNode, cst.CSTNode]:
        parents: dict[cst.CSTNode, cst.CSTNode] = {}
        stack: list[cst.CSTNode] = [self._module]
        while stack:
            for child in children(parent := stack.pop()):
                parents[child] = parent
                stack.append(child)
        return parents

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        return self._parents.get(node, self._module)

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """The node itself, then each node around it."""
        yield node
        while node in self._parents:
            yield (node := self._parents[node])

    def enclosing(self, node: cst.CSTNode, kind: type[NodeT]) -> NodeT | None:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, kind)), None)

    def small_of(self, node: cst.CSTNode) -> cst.BaseSmallStatement | None:
        """The simple statement that holds `node`."""
        return next((outer for outer in self.ancestors(node) if isinstance(outer, cst.BaseSmallStatement)), None)

    def contains(self, outer: cst.CSTNode, node: cst.CSTNode) -> bool:
        return outer in self.ancestors(node)

    def line_of(self, node: cst.CSTNode) -> cst.CSTNode:
        """The statement that holds `node` and stands directly in a block."""
        blocks = cst.IndentedBlock | cst.Module
        return next(outer for outer in self.ancestors(node) if isinstance(self.parent(outer), blocks))

    def block_of(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """`line_of(node)` and its siblings."""
        return list(children(self.parent(self.line_of(node))))

    @functools.cached_property
    def _positions(self) -> Mapping[cst.CSTNode, CodeRange]:
        # `wrapper.resolve` would also visit the whole tree for nothing, which doubles the time.
        positions = PositionProvider()._gen(cst.MetadataWrapper(self._module, unsafe_skip_copy=True))
        return cast("Mapping[cst.CSTNode, CodeRange]", positions)

    @functools.cached_property
    def _row_starts(self) -> list[int]:
        ends = re.compile("\n").finditer(self.text, self.start, self.end)
        return [self.lines[0].code_start, *(end.end() for end in ends)]

    def range(self, node: cst.CSTNode, *, parentheses: bool = True) -> tuple[int, int]:
        first = last = node
        if parentheses and isinstance(node, cst.BaseExpression) and node.lpar:
            first, last = node.lpar[0], node.rpar[-1]
        start, end = self._positions[first].start, self._positions[last].end
        return self._row_starts[start.line - 1] + start.column, self._row_starts[end.line - 1] + end.column

    def code(self, node: cst.CSTNode) -> str:
        return self.text[slice(*self.range(node))]

    def indent(self, node: cst.CSTNode) -> str:
        return layout.indent_at(self.text, self.range(self.line_of(node))[0])

    def rows(self, node: cst.CSTNode, *, comments: bool = True) -> tuple[int, int]:
        """The whole rows of the statement that holds `node`, with its decorators and the comments above it."""
        line = self.line_of(node)
        decorators = getattr(line, "decorators", ())
        start = layout.row_start(self.text, self.range(decorators[0] if decorators else line)[0])
        end = layout.row_end(self.text, self.range(line)[1])
        if isinstance(line, cst.BaseCompoundStatement):
            end = layout.with_comments_below(self.text, end, self.indent(line))
        if comments:
            index = bisect.bisect_left(self.lines, start, key=lambda item: item.start)
            start = layout.with_comments_above(self.text, start, self.lines[index - 1].end if index else self._floor)
        return start, end

    def node_at(self, offset: int, kind: type[NodeT], end: int | None = None) -> NodeT | None:
        """The outermost node of that kind that starts at `offset`, with or without its parentheses."""
        for node in self._parents:
            if isinstance(node, kind):
                for start, stop in (self.range(node, parentheses=False), self.range(node)):
                    if start == offset and end in (None, stop):
                        return node
        return None
