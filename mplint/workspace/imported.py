"""The names that a file takes from other packages, found without parsing more of it than its imports."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from mplint.base.reading import parse_python

_DOTTED = bytes(byte if chr(byte).isalnum() or byte in b"._" or byte > 127 else ord(" ") for byte in range(256))
_MOST_LINES_OF_AN_IMPORT = 500


def imported_names(data: bytes, packages: Collection[bytes]) -> set[str]:
    """The dotted names within these packages that the code may use. Comments and strings can add to them."""
    aliases: dict[str, set[str]] = {}
    starred = set()
    for statement in import_statements(data, packages):
        if isinstance(statement, ast.ImportFrom) and statement.level:
            continue
        module = statement.module if isinstance(statement, ast.ImportFrom) else None
        for alias in statement.names:
            name = f"{module}.{alias.name}" if module else alias.name
            top = name.partition(".")[0]
            if top.encode() not in packages:
                continue
            if alias.name == "*":
                starred.add(name.removesuffix(".*"))
            elif module or alias.asname:
                aliases.setdefault(alias.asname or alias.name, set()).add(name)
            else:
                aliases.setdefault(top, set()).add(top)
    if not aliases and not starred:
        return set()
    found = {name for names in aliases.values() for name in names}
    for word in set(data.translate(_DOTTED).split()):
        first, dot, rest = word.decode(errors="replace").rstrip(".").partition(".")
        found.update(f"{name}{dot}{rest}" for name in aliases.get(first, ()))
        found.update(f"{module}.{first}{dot}{rest}" for module in starred if first.isidentifier())
    return found


def import_statements(data: bytes, packages: Collection[bytes] | None = None) -> Iterator[ast.Import | ast.ImportFrom]:
    """The imports whose first line names one of the packages, or all. The empty name stands for relative ones."""
    at = data.find(b"import ")
    while at >= 0:
        start = data.rfind(b"\n", 0, at) + 1
        end = data.find(b"\n", at) + 1 or len(data)
        words = data[start:end].translate(_DOTTED).split()
        if packages is None or any(word.partition(b".")[0] in packages for word in words):
            for node in ast.walk(_statement(data, start, end)):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    yield node
        at = data.find(b"import ", end)


def _statement(data: bytes, start: int, end: int) -> ast.AST:
    for _ in range(_MOST_LINES_OF_AN_IMPORT):
        text = data[start:end].strip().removeprefix(b"try:").lstrip()
        if tree := parse_python(text):
            return tree
        is_open = text.endswith(b"\\") or (text.startswith(b"from") and b"(" in text)
        if end == len(data) or not is_open:
            break
        end = data.find(b"\n", end) + 1 or len(data)
    return ast.Pass()
