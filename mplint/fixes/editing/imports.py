"""Finds how a file spells a library name, and adds the import if it has none."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.document import Document
from mplint.fixes.editing.nodes import dotted
from mplint.fixes.editing.rewrite import Order, Replacement, blank_rows
from mplint.fixes.editing.statement import Statement

_IMPORT = re.compile(r"(import|from)\s+([\w.]+)")
_DOCSTRING = re.compile(r"""[rRuU]?['"]""")


def imported_names(node: cst.CSTNode) -> Iterator[tuple[str, str]]:
    """For an import statement, each name that it binds and the qualified name behind it."""
    if not isinstance(node, cst.Import | cst.ImportFrom) or isinstance(node.names, cst.ImportStar):
        return
    prefix = f"{'.' * len(node.relative)}{dotted(node.module)}." if isinstance(node, cst.ImportFrom) else ""
    for alias in node.names:
        name = alias.evaluated_name if alias.asname else alias.evaluated_name.partition(".")[0]
        yield alias.evaluated_alias or name, prefix + name


def import_of(node: cst.CSTNode, name: str) -> str:
    """The part of an import statement that binds `name`, as a statement of its own."""
    assert isinstance(node, cst.Import | cst.ImportFrom) and not isinstance(node.names, cst.ImportStar)
    prefix = f"from {'.' * len(node.relative)}{dotted(node.module)} " if isinstance(node, cst.ImportFrom) else ""
    parts = [
        alias.evaluated_name + (f" as {name}" if alias.asname else "")
        for alias, (bound, _) in zip(node.names, imported_names(node), strict=True)
        if bound == name
    ]
    return f"{prefix}import {', '.join(parts)}"


def is_standard(qualified: str) -> bool:
    return qualified.partition(".")[0] in sys.stdlib_module_names


def _imports_of(statement: Statement) -> dict[str, str]:
    if not _IMPORT.match(statement.text, statement.lines[0].code_start):
        return {}
    line = statement.node
    smalls = line.body if isinstance(line, cst.SimpleStatementLine) else ()
    return dict(pair for small in smalls for pair in imported_names(small))


def _can_mean(document: Document, statement: Statement, name: str, qualified: str) -> bool:
    """Whether `name` means nothing but `qualified` in the module and anywhere in `statement`."""
    if document.declares_global(name):
        return False
    others = [binder for binder in document.binders(name) if binder.start != statement.start or binder.keyword]
    if any(binder.keyword for binder in others):
        return False
    for holder in (*others, statement):
        for mention in holder.names.mentions:
            if mention.node.value == name and mention.writes and (holder is statement or mention.variable.is_global):
                small = holder.small_of(mention.node)
                if not small or (name, qualified) not in imported_names(small) or not mention.variable.is_global:
                    return False
    return True


def spell(document: Document, statement: Statement, module: str, member: str = "") -> tuple[str, list[Replacement]]:
    """How code in or just above `statement` names `module.member`, and the import to add for that."""
    qualified, suffix = (f"{module}.{member}", f".{member}") if member else (module, "")
    for earlier in document.statements:
        if earlier.start < statement.start and module in document.text[earlier.start : earlier.lines[0].end]:
            for name, meaning in _imports_of(earlier).items():
                if meaning in (qualified, module) and _can_mean(document, statement, name, meaning):
                    return (name if meaning == qualified else name + suffix), []
    if member and not document.offsets_of(member):
        return member, _extend(document, statement, module, member) or addition(
            document, statement, f"from {module} import {member}"
        )
    if _can_mean(document, statement, module, module):
        return qualified, addition(document, statement, f"import {module}")
    alias = f"_{module}"
    while not _can_mean(document, statement, alias, module):
        alias += "_"
    return alias + suffix, addition(document, statement, f"import {module} as {alias}")


def leading_imports(document: Document) -> tuple[list[Statement], Statement | None]:
    """The imports at the top, after the docstring and `__future__`, and the statement that follows them."""
    found: list[Statement] = []
    for index, statement in enumerate(document.statements):
        match = _IMPORT.match(document.text, statement.lines[0].code_start)
        if match and match[2] != "__future__":
            found.append(statement)
        elif not match and (index or not _DOCSTRING.match(document.text, statement.lines[0].code_start)):
            return found, statement
    return found, None


def _extend(document: Document, user: Statement, module: str, member: str) -> list[Replacement]:
    """Add the name to a short `from module import a, b`, if there is one."""
    pattern = re.compile(rf"from {module} import (\w+(?:, \w+){{0,5}})\n")
    for earlier in leading_imports(document)[0]:
        if earlier.start < user.start and (match := pattern.match(document.text, earlier.start)):
            for name in re.compile(r"\w+").finditer(document.text, *match.span(1)):
                if (not name.group().isupper(), name.group()) > (not member.isupper(), member):
                    return [Replacement(name.start(), name.start(), f"{member}, ", Order.IMPORT)]
            return [Replacement(match.end(1), match.end(1), f", {member}", Order.IMPORT)]
    return []


def addition(document: Document, user: Statement, line: str) -> list[Replacement]:
    """Put the import where isort would, as far as the file's own order allows."""
    text = document.text

    def key(code: str, offset: int = 0) -> tuple[bool, str]:
        match = _IMPORT.match(code, offset)
        assert match
        return match[1] == "from", match[2].lower()

    imports, following = leading_imports(document)
    keys = {item: key(text, item.lines[0].code_start) for item in imports if item.start < user.start}
    peers = [item for item in keys if is_standard(keys[item][1]) == is_standard(key(line)[1])]
    if peers:
        later = next((item for item in peers if keys[item] > key(line)), None)
        start = later.start if later else peers[-1].end
        if not later and document.places.starts_cell(start):
            return [Replacement(start - 1, start - 1, "\n" + line, Order.IMPORT)]
        return [Replacement(start, start, line + "\n", Order.IMPORT)]
    if keys and not is_standard(key(line)[1]):
        end = list(keys)[-1].end
        return [Replacement(end, end, f"\n{line}\n", Order.AFTER_IMPORTS)]
    first = imports[0] if imports else following or user
    # Comments at the very top describe the file.
    at_top = not layout.without_text(text[: first.lead]).strip() and first is document.statements[0]
    start = first.start if at_top and imports else first.lead
    return [Replacement(start, start, line + "\n", Order.IMPORT), *blank_rows(start, 2 if first.keyword else 1)]
