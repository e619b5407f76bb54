"""Finds the strings and comments of Python text without parsing it, so in any version's syntax."""

from __future__ import annotations

import re

#: One comment or string literal, without its prefix. An unclosed string ends with its line or the text.
STRING_OR_COMMENT = (
    r"(?P<comment>\#[^\n]*)"
    r"|(?P<long>'''(?:[^\\']|\\[\s\S]|'(?!''))*+(?:''')?|\"\"\"(?:[^\\\"]|\\[\s\S]|\"(?!\"\"))*+(?:\"\"\")?)"
    r"|(?P<short>'(?:[^\\'\n]|\\[\s\S])*+'?|\"(?:[^\\\"\n]|\\[\s\S])*+\"?)"
)


def without_prose(text: str) -> str:
    """The text with comments and triple-quoted strings blanked, every offset kept."""
    return re.sub(STRING_OR_COMMENT, lambda found: found["short"] or re.sub(r"[^\n]", " ", found[0]), text)


def statement_end(text: str, start: int) -> int:
    """Where the logical line that begins at `start` ends: the index of its last newline, or the text's length."""
    depth = 0
    for token in re.compile(STRING_OR_COMMENT + r"|\\\n|[][(){}\n]").finditer(text, start):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth -= 1
        elif token[0] == "\n" and depth <= 0:
            return token.start()
    return len(text)
