"""A Python file as codemods see it: its text, its top-level statements and its module-level names."""

from __future__ import annotations

import bisect
import builtins
import functools
import keyword
import re
from collections.abc import Iterable

from mplint.base.finding import Position
from mplint.fixes.editing import layout
from mplint.fixes.editing.line_length import usual_length
from mplint.fixes.editing.rewrite import DeclinedError
from mplint.fixes.editing.statement import Statement
from mplint.fixes.editing.text import Text
from mplint.workspace.source import Source


class Document:
    def __init__(self, source: Source, line_length: int | None = None) -> None:
        self.path, self.is_notebook = source.path, source.is_notebook
        self.places = Text(source)
        self.text = self.places.text
        self.line_length = line_length or usual_length(self.text)
        self.lines = layout.logical_lines(self.text)
        groups = layout.group_statements(self.text, self.lines)
        floors = [0, *(group[-1].end for group in groups)]
        self.statements = [Statement(self.text, group, floor) for group, floor in zip(groups, floors, strict=False)]
        self._new_names: set[str] = set()
        #: By its text, each helper that a fix adds: its name, and the statement that it goes above.
        self.new_definitions: dict[str, tuple[str, Statement]] = {}

    @functools.cached_property
    def code(self) -> str:
        """The text without comments and plain strings."""
        return layout.without_text(self.text)

    @functools.cached_property
    def indent_unit(self) -> str:
        return next((line.indent for line in self.lines if line.indent), "    ")

    @functools.cached_property
    def aligns_with_brackets(self) -> bool:
        """Whether most calls go on below their first argument, rather than break after the bracket."""
        first_rows = (self.code[line.start : line.end].partition("\n") for line in self.lines)
        ends = [row.rstrip()[-1:] for row, _, rest in first_rows if rest and "(" in row]
        return self.indent_unit != "\t" and ends.count(",") > ends.count("(")

    @property
    def is_script(self) -> bool:
        return any(statement.is_guard for statement in self.statements)

    @functools.cached_property
    def has_star_import(self) -> bool:
        return any(self.code[item.start : item.end].rstrip().endswith("*") for item in self.statements)

    @property
    def postpones_annotations(self) -> bool:
        return bool(re.search(r"(?m)^from __future__ import .*\bannotations\b", self.code))

    @functools.cached_property
    def _quote(self) -> str:
        plain = self.text.replace('"""', "").replace("'''", "")
        return "'" if plain.count("'") > plain.count('"') else '"'

    def quoted(self, text: str) -> str:
        """A string literal, with the quotes that the file prefers."""
        return f"{self._quote}{text}{self._quote}"

    @property
    def guard_line(self) -> str:
        return f"if __name__ == {self.quoted('__main__')}:\n"

    def statement_at(self, offset: int) -> Statement:
        return self.statements[max(bisect.bisect(self.statements, offset, key=lambda item: item.start) - 1, 0)]

    def offset(self, row: int, column: int = 1, cell: int | None = None) -> int:
        return self.places.offset(Position(row, column), cell)

    def offsets_of(self, name: str) -> list[int]:
        """Where the word stands in code, other than as an attribute."""
        if name not in self.text:
            return []
        return [match.start() for match in re.finditer(rf"(?<![\w.]){re.escape(name)}\b", self.code)]

    def mentioned_outside(self, name: str, statement: Statement) -> bool:
        start, end = statement.parsed_range
        return any(not start <= offset < end for offset in self.offsets_of(name))

    def declares_global(self, name: str) -> bool:
        return "global" in self.text and bool(re.search(rf"\bglobal\s[^\n]*\b{re.escape(name)}\b", self.code))

    def binders(self, name: str) -> list[Statement]:
        """The top-level statements that bind `name` in the module."""
        candidates = dict.fromkeys(map(self.statement_at, self.offsets_of(name)))
        return [
            statement
            for statement in candidates
            if (name == statement.defined_name if statement.keyword else name in statement.names.module.bound)
        ]

    def may_change(self, expression: str, statement: Statement) -> bool:
        """Whether a dotted name may have another value above `statement` than when code inside that runs."""
        name = expression.partition(".")[0]
        rebound = not statement.is_guard and any(binder.start > statement.start for binder in self.binders(name))
        stores = (
            rf"(?<![\w.])({name}(?:\.\w+)+(?=\s*[-+*/|]?=(?!=))|{name}(?:\.\w+)*"
            r"(?=\[[^\n]*\]\s*[-+*/|]?=(?!=)|\.(?:update|append|extend|insert|add|pop|setdefault|clear)\())"
        )
        changed = (f"{found}." for found in re.findall(stores, self.code))
        is_modified = any(f"{expression}.".startswith(part) or part.startswith(f"{expression}.") for part in changed)
        return rebound or is_modified or self.declares_global(name)

    def is_own_package(self, name: str) -> bool:
        is_folder = any(folder.name == name and (folder / "__init__.py").exists() for folder in self.path.parents)
        return is_folder and bool(re.search(rf"(?m)^\s*(?:import|from) {name}\b", self.code))

    def is_defined_before(self, name: str, statement: Statement) -> bool:
        """Whether every process has the global `name` by the time it comes to `statement`."""
        if self.is_own_package(name):
            return False  # it is still being imported then, and may lack its attributes
        binders = self.binders(name)
        if not binders:  # else it is an attribute or a type parameter of the class around it
            return (hasattr(builtins, name) or name == "__file__" or self.has_star_import) and not self.declares_global(
                name
            )
        return any(binder.start < statement.start and not binder.is_guard for binder in binders)

    def can_become_global(self, name: str, statement: Statement) -> bool:
        """Whether a local of `statement` can move to module level under its own name."""
        as_global = statement.names.module.variables.get(name)
        return not (
            name in self._new_names
            or hasattr(builtins, name)
            or name.startswith("__")
            or (as_global and as_global.mentions)
            or self.mentioned_outside(name, statement)
        )

    def reserve(self, name: str) -> str:
        """Keep other fixes of this file from choosing the name too."""
        self._new_names.add(name)
        return name

    def unused_name(self, candidates: Iterable[str]) -> str:
        """Reserve the first candidate that the file does not use, else the last with a number."""
        names = [name for name in candidates if name.isidentifier() and not keyword.iskeyword(name)]
        if not names:
            raise DeclinedError("no name could be found for it")
        names += [f"{names[-1]}_{number}" for number in range(2, len(self._new_names) + 100)]
        return self.reserve(next(name for name in names if name not in self._new_names and not self.offsets_of(name)))
