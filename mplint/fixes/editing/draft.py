"""What a codemod is given (`Job`) and what it writes on (`Draft`)."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import libcst as cst

from mplint.base.finding import Finding, Span
from mplint.fixes.editing import imports, layout
from mplint.fixes.editing.document import Document
from mplint.fixes.editing.nodes import after_docstring
from mplint.fixes.editing.rewrite import DeclinedError, Order, Replacement, Rewrite, blank_rows, merged
from mplint.fixes.editing.statement import NodeT, Statement
from mplint.fixes.evidence.code import Code, View
from mplint.fixes.evidence.files import NotShownError
from mplint.workspace.tree import Project

_MAX_IMPORTERS = 20
SyntaxT = TypeVar("SyntaxT", bound=ast.AST)


@dataclass(frozen=True)
class Job:
    project: Project
    finding: Finding
    open: Callable[[Path], Document]
    #: For a word and a pattern that contains it, the project's code files that match.
    files_matching: Callable[[str, str], list[Path]]
    code: Code
    #: All the findings of the run, for a fix that cures several at once.
    findings: Sequence[Finding]

    @property
    def document(self) -> Document:
        return self.open(self.finding.span.path)

    def hint(self, name: str, default: Any = None) -> Any:
        return self.finding._hints.get(name, default)

    @functools.cached_property
    def view(self) -> View:
        """The files of the finding and its trace, those that they import, and the nearest that import them."""
        code, own = self.code, self.finding.span.path
        ends = [own, *(span.path for span in (self.finding.boundary, *(s.span for s in self.finding.trace)) if span)]
        paths = [path for path in dict.fromkeys(ends) if path in self.project.listing.code]
        imported = [each for path in paths for alias in code.file(path).imports for each in code.imported_paths(alias)]
        users = sorted(code.index.files(own.stem), key=lambda path: -len(set(path.parents) & set(own.parents)))
        return View(code, [*paths, *imported, *users[:_MAX_IMPORTERS]])

    def lineage(self, draft: Draft, node: cst.ClassDef) -> tuple[list[ast.ClassDef], list[str]]:
        """The class with its bases in the project, and the names of its other bases."""
        return self.code.lineage(self.syntax_at(ast.ClassDef, draft.statement.range(node)[0], draft.document.path))

    def syntax_at(self, kind: type[SyntaxT], offset: int, path: Path | None = None) -> SyntaxT:
        """The node of the evidence's tree that starts there."""
        nodes = self.code.file(path or self.finding.span.path).nodes_at(offset)
        if (node := next((node for node in nodes if isinstance(node, kind)), None)) is None:
            raise NotShownError("the code here is not in a form that the fix knows")
        return node

    def locate(self, kind: type[NodeT], span: Span | None = None, *, whole: bool = False) -> tuple[Draft, NodeT]:
        """A draft for the statement at `span`, the finding's by default, and the node there.

        In a class, only the method is parsed unless `whole` is set.
        """
        span = span or self.finding.span
        document = self.open(span.path)
        start, end = (document.places.offset(position, span.cell) for position in (span.start, span.end))
        statement = document.statement_at(start)
        statement = statement if whole else statement.narrowed_to(start)
        node = statement.node_at(start, kind, end) or statement.node_at(start, kind)
        if node is None:
            raise DeclinedError("the code here is not in a form that the fix knows")
        return Draft(document, statement), node

    def locate_expression(self, span: Span | None = None, *, whole: bool = False) -> tuple[Draft, cst.BaseExpression]:
        return self.locate(cst.BaseExpression, span, whole=whole)  # type: ignore[type-abstract]


class Draft:
    """The edits of one fix, around one top-level statement."""

    def __init__(self, document: Document, statement: Statement) -> None:
        self.document, self.statement = document, statement
        self._replacements: list[Replacement] = []
        self._risk = ""
        self._claim: tuple[int, int] | None = None

    def finish(self, message: str) -> Rewrite:
        moved = [item for item in self._replacements if item.start < item.end]
        kept = [
            item
            for item in self._replacements
            if not any(outer.start <= item.start and item.end <= outer.end and _hides(outer, item) for outer in moved)
        ]
        return Rewrite(self.document.path, message, tuple(kept), self._risk, self._claim)

    def risk(self, reason: str) -> None:
        """Make the fix unsafe."""
        self._risk = self._risk or reason

    def claim(self, start: int, end: int) -> None:
        """Keep other fixes out of this range until the next round."""
        self._claim = start, end

    def replace_range(self, start: int, end: int, text: str, order: Order = Order.CODE) -> None:
        if start < end:  # the later edit of a range was made from the earlier one
            self._replacements = [item for item in self._replacements if (item.start, item.end) != (start, end)]
        self._replacements.append(Replacement(start, end, text, order))

    def insert(self, offset: int, text: str, order: Order = Order.CODE) -> None:
        self.replace_range(offset, offset, text, order)

    def replace(self, node: cst.CSTNode, text: str) -> None:
        self.replace_range(*self.statement.range(node, parentheses=False), text)

    def render(self, start: int, end: int) -> str:
        """That range of the text, with the edits made to it so far."""
        parts = []
        inside = (item for item in self._replacements if start <= item.start and item.end <= end)
        for item in merged(item for item in inside if start < item.end and item.start < end):
            parts += [self.document.text[start : item.start], item.text]
            start = item.end
        return "".join([*parts, self.document.text[start:end]])

    def code(self, node: cst.CSTNode) -> str:
        return self.render(*self.statement.range(node))

    def spell(self, module: str, member: str = "") -> str:
        """The expression for `module.member`; imports it if need be."""
        expression, additions = imports.spell(self.document, self.statement, module, member)
        self._replacements += additions
        return expression

    def add_import(self, line: str) -> None:
        self._replacements += imports.addition(self.document, self.statement, line)

    def insert_lines_before(self, node: cst.CSTNode, lines: Sequence[str], order: Order = Order.CODE) -> None:
        indent = self.statement.indent(node)
        self.insert(
            self.statement.rows(node)[0], "".join(f"{indent}{line}\n" if line else "\n" for line in lines), order
        )

    def insert_after(self, node: cst.CSTNode, rows: str) -> None:
        self.insert(self.statement.rows(node)[1], rows, Order.END_OF_BLOCK)

    def start_body_with(self, function: cst.FunctionDef, lines: Sequence[str]) -> None:
        first = (after_docstring(function.body.body) or function.body.body)[0]
        if isinstance(function.body, cst.IndentedBlock):
            self.insert_lines_before(first, lines)
        else:
            separator = "\n" + self.statement.indent(function) + self.document.indent_unit
            start = self.statement.range(function.body.body[0])[0]
            colon = len(self.document.text[:start].rstrip())
            self.replace_range(colon, start, separator.join(["", *filter(None, lines), ""]))

    def cut(self, node: cst.CSTNode) -> str:
        """The statement that holds `node`, with its comments and edits, at no indentation."""
        code, is_doc_read = self.render(*self.statement.rows(node)), ".__doc__" in self.document.text
        return layout.reindent(code, self.statement.indent(node), "", docstrings=not is_doc_read)

    def remove(self, nodes: Sequence[cst.CSTNode]) -> None:
        """Delete the statements that hold `nodes`, and the blank rows that would be left over."""
        statement, text = self.statement, self.document.text
        lines = {statement.line_of(node) for node in nodes}
        done = 0
        for line in sorted(lines, key=statement.range):
            block = statement.block_of(line)
            before, after = block[: block.index(line)], block[block.index(line) + 1 :]
            start, end = statement.rows(line)
            blanks_start = layout.row_end(text, len(text[:start].rstrip()))
            opens_block = lines.issuperset(before)
            if lines.issuperset(after):
                start = blanks_start
            elif opens_block or start > blanks_start:
                start, end = blanks_start if not before else start, layout.after_blank_rows(text, end)
            emptied = not before and lines.issuperset(after)
            self.replace_range(max(start, done), end, f"{statement.indent(line)}pass\n" if emptied else "")
            done = end

    def define_above(self, definitions: Sequence[str], statement: Statement | None = None) -> None:
        """Add module-level code above the statement, or above an earlier one."""
        start, text = (statement or self.statement).lead, self.document.text
        if text[:start].strip() and not self.document.places.starts_cell(start):
            self._replacements += blank_rows(start, 2 - layout.blank_rows_before(text, start))
        self.insert(start, "".join(f"{definition}\n\n" for definition in definitions), Order.DEFINITION)

    def define_once(self, names: Sequence[str], write: Callable[[str], str]) -> str:
        """Add the definition that `write` gives for a name, unless the file has it or gets it; return that name."""
        document, key = self.document, write("_")
        above = [item for item in document.statements if item.keyword == "def" and item.start < self.statement.start]
        for item in (
            item for item in above if layout.is_same(document.text[item.start : item.end], write(item.defined_name))
        ):
            if len(document.binders(item.defined_name)) == 1 and item.defined_name not in self.statement.local_names:
                return item.defined_name
        name, first = document.new_definitions.get(key, ("", self.statement))
        if not name or first.start > self.statement.start:
            name, first = document.new_definitions[key] = document.unused_name(names), self.statement
        self.define_above([write(name)], first)
        return name

    def add_arguments(self, call: cst.Call, *texts: str) -> None:
        """Append keyword arguments, on rows of their own if the others have one each."""
        if not call.args:
            self.insert(self.statement.range(call, parentheses=False)[1] - 1, ", ".join(texts))
            return
        last, source = call.args[-1], self.document.text
        start, end = self.statement.range(last)[0], self.statement.range(last.value)[1]
        own_row = not source[layout.row_start(source, start) : start].strip()
        separator = "\n" + layout.indent_at(source, start) if own_row else " "
        text, rest_of_row = f",{separator}".join(texts), source[end : layout.row_end(source, end)]
        if own_row and re.fullmatch(r",\s*(#.*)?\n", rest_of_row):
            self.insert(end + len(rest_of_row) - 1, f"{separator}{text},")
        else:
            self.insert(end, f",{separator}{text}")

    def prepend_parameters(self, function: cst.FunctionDef, before: cst.CSTNode | None, names: Sequence[str]) -> None:
        """Add parameters in front of `before`, or at the end if it is None."""
        if before is None:
            given = [*function.params.posonly_params, *function.params.params]
            end = self.statement.range(given[-1] if given else function.params)[1]
            self.insert(end, ", ".join(["", *names] if given else names))
            return
        start, source = self.statement.range(before)[0], self.document.text
        own_row = not source[layout.row_start(source, start) : start].strip()
        separator = ",\n" + layout.indent_at(source, start) if own_row else ", "
        self.insert(start, separator.join([*names, ""]))


def _hides(outer: Replacement, item: Replacement) -> bool:
    """Whether `item` edits text that `outer` takes away. An insertion at the edge of a range is outside it."""
    if item.start == item.end:
        return outer.start < item.start < outer.end
    return (outer.start, outer.end) != (item.start, item.end)
