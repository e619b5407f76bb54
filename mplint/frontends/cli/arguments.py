"""The options of each command."""

from __future__ import annotations

import argparse
import functools
from typing import Any, NoReturn

from mplint import __version__
from mplint.base.settings import SettingsError, did_you_mean

FORMATS = ("full", "concise", "json", "github", "gitlab", "sarif")

_COMMANDS = """\
commands:
  mplint [check] [PATHS]     find the bugs (the default)
  mplint crossings [PATHS]   list each process boundary, what crosses it and what could not be resolved
  mplint explain [CODE]      print a rule's documentation, or list the rules
  mplint run ...             run a script and say what fails at a boundary (see `mplint run --help`)
  mplint confirm ...         run the rules' examples on this machine (see `mplint confirm --help`)

exit status: 0 clean, 1 findings, 2 error"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str, epilog: str | None = None) -> None:
        # Each option makes a formatter, which would import `shutil` to ask for the terminal's width.
        layout = functools.partial(argparse.RawDescriptionHelpFormatter, width=80)
        super().__init__(prog, description=description, epilog=epilog, formatter_class=layout, allow_abbrev=False)

    def print_help(self, file: Any = None) -> None:
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        super().print_help(file)

    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message} (see `{self.prog} --help`)")


def parse(arguments: list[str]) -> argparse.Namespace:
    parsers = {"check": _check_parser, "crossings": _crossings_parser, "explain": _explain_parser}
    command, *rest = arguments if arguments and arguments[0] in parsers else ("check", *arguments)
    parser = parsers[command]()
    # argparse cannot mix options with paths and honour `--` at once.
    split = rest.index("--") if "--" in rest else len(rest)
    options, unknown = parser.parse_known_intermixed_args(rest[:split], argparse.Namespace(command=command))
    for word in unknown:
        known = parser.format_help().replace(",", " ").split()
        flags = (flag for flag in known if flag.startswith("--"))
        raise SettingsError(f"unknown option `{word}`{did_you_mean(word.partition('=')[0], flags)}")
    options.paths = [*options.paths, *rest[split + 1 :]]
    return options


def _check_parser() -> _Parser:
    about = "Find the bugs that appear when Python and PyTorch code crosses a process boundary."
    parser = _Parser("mplint", about, _COMMANDS)
    parser.add_argument("--version", action="version", version=f"mplint {__version__}")
    _add_project_options(parser)
    add = parser.add_argument_group("rules").add_argument
    add("--select", type=_commas, action="extend", metavar="CODES", help="only these codes or prefixes: MP1,MP201")
    add("--ignore", type=_commas, action="extend", default=[], metavar="CODES", help="not these codes or prefixes")
    add("--baseline", metavar="FILE", help="report only findings that this file does not hold")
    add("--write-baseline", action="store_true", help="accept the present findings by writing the baseline")
    add = parser.add_argument_group("fixes").add_argument
    add("--fix", action="store_true", help="apply the safe fixes")
    add("--unsafe-fixes", action="store_true", help="include fixes that may change behaviour")
    add("--diff", action="store_true", help="print the fixes as a diff and change nothing; exit 1 if there are any")
    add = parser.add_argument_group("output").add_argument
    add("--output-format", choices=FORMATS, default="full", help="default: full")
    add("-o", "--output-file", metavar="FILE", help="write the report here")
    add("--statistics", action="store_true", help="count the findings of each rule")
    add("--color", choices=("auto", "always", "never"), default="auto", help="default: on a terminal")
    add("--exit-zero", action="store_true", help="exit 0 even with findings")
    return parser


def _crossings_parser() -> _Parser:
    parser = _Parser("mplint crossings", "List each process boundary, what crosses it and what could not be resolved.")
    _add_project_options(parser)
    parser.add_argument("--output-format", choices=("full", "json"), default="full", help="default: full")
    parser.add_argument("-o", "--output-file", metavar="FILE", help="write the list here")
    parser.set_defaults(select=None, ignore=[], baseline=None)
    return parser


def _explain_parser() -> _Parser:
    parser = _Parser("mplint explain", "Print the documentation of rules, or list them all.")
    parser.add_argument("paths", nargs="*", metavar="CODE", help="a code such as MP101, or a rule's name")
    return parser


def _add_project_options(parser: _Parser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATHS", help="files and folders (default: .); - is standard input")
    add = parser.add_argument_group("project").add_argument
    add("--platform", type=_commas, action="extend", metavar="NAMES", help="of linux,macos,windows (default: all)")
    add("--exclude", type=_commas, action="extend", default=[], metavar="PATTERNS", help="leave out these paths too")
    add("--force-exclude", action="store_true", help="apply the excludes to named paths as well")
    add("--python", metavar="PATH", help="the project's environment or interpreter (default: the active one, or .venv)")
    add("--read-installed", action=argparse.BooleanOptionalAction, help="read the packages installed there (default)")
    add("--stdin-filename", metavar="PATH", help="the file that standard input stands for")
    add("-j", "--jobs", type=_jobs, metavar="N", help="processes that parse (default: one a core, up to 8)")
    add("--no-cache", action="store_true", help="neither read nor write the cache")
    add("--exhaustive", action="store_true", help="parse every file, not only those that can matter; slow")


def _commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _jobs(text: str) -> int | None:
    if text == "auto":
        return None
    if not (text.isascii() and text.isdigit() and int(text)):
        raise argparse.ArgumentTypeError(f"`{text}` is not a number above 0")
    return int(text)
