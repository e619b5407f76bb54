"""Draws docs/finding.svg from mplint's output for the bundled example. With `--check`, fails if it is out of date."""

import os
import re
import subprocess
import sys
import textwrap
from html import escape
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PICTURE = ROOT / "docs" / "finding.svg"
COLUMNS, CELL_WIDTH, ROW_HEIGHT, MARGIN = 100, 8.4, 19, 16
COLOURS = {"1": "#ffffff", "1;31": "#ff7b72", "1;33": "#e3b341", "1;34": "#79c0ff", "36": "#56d4dd"}


def first_finding():
    command = [sys.executable, "-m", "mplint", "--color=always", "--no-cache", "--no-read-installed", "--exit-zero"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    output = subprocess.check_output(command, cwd=ROOT / "examples" / "reviews", env=environment, encoding="utf-8")
    return output.partition("\n\n")[0].splitlines()


def rows(line):
    """The line wrapped at words, each row as runs of a style and a text."""
    parts = ["0", *re.split(r"\x1b\[([\d;]+)m", line)]
    styles = [style for style, text in zip(parts[::2], parts[1::2], strict=True) for _ in text]
    for row in textwrap.wrap("".join(parts[1::2]), COLUMNS, drop_whitespace=False, break_on_hyphens=False):
        starts = [index for index in range(len(row)) if not index or styles[index] != styles[index - 1]]
        yield [(styles[start], row[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True)]
        del styles[: len(row)]


def picture():
    lines = [[("1", "$ mplint")], *(row for line in first_finding() for row in rows(line))]
    width, height = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN, len(lines) * ROW_HEIGHT + 2 * MARGIN
    texts = (
        f'<text x="{MARGIN}" y="{MARGIN + number * ROW_HEIGHT - 5}" xml:space="preserve">'
        + "".join(f'<tspan fill="{COLOURS.get(style, "#c9d1d9")}">{escape(text)}</tspan>' for style, text in line)
        + "</text>\n"
        for number, line in enumerate(lines, 1)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" font-size="14" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">\n'
        f'<rect width="{width}" height="{height}" rx="8" fill="#0d1117"/>\n{"".join(texts)}</svg>\n'
    )


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        PICTURE.write_bytes(picture().encode())
    elif not PICTURE.exists() or PICTURE.read_text(encoding="utf-8") != picture():
        sys.exit("docs/finding.svg is out of date; run `python scripts/readme_picture.py`")
