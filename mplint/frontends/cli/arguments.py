"""The options of each command."""

from __future__ import annotations

import argparse
import functools
import re
from collections.abc import Callable
from typing import Any, NoReturn

from mplint import __version__
from mplint.base.catalogue import SEVERITIES
from mplint.base.settings import FORMATS, SettingsError, did_you_mean

_COMMANDS = """\
commands:
  mplint [check] [PATHS]     find the bugs (the default)
  mplint crossings [PATHS]   list each process boundary, what crosses it and what could not be resolved
  mplint explain [CODE]      print a rule's documentation, or list the rules
  mplint explain "ERROR"     name the rule for an error or a piped traceback, and show its cause here
  mplint server              serve an editor (the language server protocol)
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
    parsers = {
        "check": _check_parser,
        "crossings": _crossings_parser,
        "explain": _explain_parser,
        "server": _server_parser,
    }
    command, *rest = arguments if arguments and arguments[0] in parsers else ("check", *arguments)
    parser = parsers[command]()
    # argparse cannot mix options with paths and honour `--` at once.
    split = rest.index("--") if "--" in rest else len(rest)
    options, unknown = parser.parse_known_intermixed_args(rest[:split], argparse.Namespace(command=command))
    for word in unknown:
        flags = re.findall(r"--[a-z][a-z-]+", parser.format_help())
        raise SettingsError(f"unknown option `{word}`{did_you_mean(word.partition('=')[0], flags)}")
    options.paths = [*options.paths, *rest[split + 1 :]]
    return options


def _check_parser() -> _Parser:
    about = "Find the bugs that appear when Python and PyTorch code crosses a process boundary."
    parser = _Parser("mplint", about, _COMMANDS)
    parser.add_argument("--version", action="version", version=f"mplint {__version__}")
    _add_paths(parser)
    _add_project_options(parser)
    add = _add_rule_options(parser)
    add("--write-baseline", action="store_true", help="accept the present findings by writing the baseline")
    add("--add-noqa", action="store_true", help="accept the present findings by adding `# noqa` comments")
    add("--ignore-noqa", action="store_true", help="report what comments silence, too")
    add("--changed", action="store_true", help="also report findings elsewhere whose trace touches the paths")
    add = parser.add_argument_group("fixes").add_argument
    add("--fix", action="store_true", help="apply the safe fixes")
    add("--unsafe-fixes", action=argparse.BooleanOptionalAction, help="include fixes that may change behaviour")
    add("--diff", action="store_true", help="print the fixes as a diff and change nothing; exit 1 if there are any")
    add = parser.add_argument_group("output").add_argument
    add("--output-format", choices=FORMATS, help="default: full")
    add("-o", "--output-file", metavar="FILE", help="write the report here")
    add("--statistics", action="store_true", help="count the findings of each rule")
    add("--show-files", action="store_true", help="list the files that would be checked")
    add("-w", "--watch", action="store_true", help="report again whenever a file changes")
    add("-q", "--quiet", action="store_true", help="print only the findings")
    add("-v", "--verbose", action="store_true", help="also say which root, settings and rules are used")
    add("--color", choices=("auto", "always", "never"), default="auto", help="default: on a terminal")
    add("--fail-on", choices=SEVERITIES, help="exit 1 only for this severity or a worse one (default: advice)")
    add("--exit-zero", action="store_true", help="exit 0 even with findings")
    return parser


def _crossings_parser() -> _Parser:
    parser = _Parser("mplint crossings", "List each process boundary, what crosses it and what could not be resolved.")
    _add_paths(parser)
    _add_project_options(parser)
    parser.add_argument("--output-format", choices=("full", "json"), default="full", help="default: full")
    parser.add_argument("-o", "--output-file", metavar="FILE", help="write the list here")
    return parser


def _explain_parser() -> _Parser:
    parser = _Parser("mplint explain", "Print the documentation of rules, list them all, or explain an error.")
    about = "a code such as MP101, a rule's name, or an error's text (- reads it) followed by the paths to search"
    parser.add_argument("paths", nargs="*", metavar="WORDS", help=about)
    _add_project_options(parser)
    return parser


def _server_parser() -> _Parser:
    parser = _Parser("mplint server", "Serve an editor over standard input and output.")
    parser.add_argument("--stdio", action="store_true", help="accepted, as some editors pass it")
    _add_project_options(parser)
    _add_rule_options(parser)
    parser.set_defaults(paths=[])
    return parser


def _add_paths(parser: _Parser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATHS", help="files and folders (default: .); - is standard input")
    add("--force-exclude", action="store_true", help="apply the excludes to named paths as well")
    add("--stdin-filename", metavar="PATH", help="the file that standard input stands for")


def _add_project_options(parser: _Parser) -> None:
    add = parser.add_argument_group("project").add_argument
    add("--config", action="append", default=[], metavar="FILE", help="a settings file, or one `KEY = VALUE` in TOML")
    add("--platform", **_LIST, dest="platforms", metavar="NAMES", help="of linux,macos,windows (default: all)")
    versions = "the Pythons that the code must work on: 3.14, py314 or 3.11+"
    add("--python-version", "--target-version", **_LIST, dest="target_version", metavar="VERSIONS", help=versions)
    add("--exclude", "--extend-exclude", **_LIST, metavar="PATTERNS", help="leave out these paths too")
    add("--python", metavar="PATH", help="the project's environment or interpreter (default: the active one, or .venv)")
    add("--read-installed", action=argparse.BooleanOptionalAction, help="read the packages installed there (default)")
    add("-j", "--jobs", type=_jobs, metavar="N", help="processes that parse (default: one a core, up to 8)")
    add("-n", "--no-cache", action="store_true", help="neither read nor write the cache")
    add("--exhaustive", action="store_true", help="parse every file, not only those that can matter; slow")


def _add_rule_options(parser: _Parser) -> Callable[..., object]:
    """Returns the function that adds to the same group."""
    add = parser.add_argument_group("rules").add_argument
    add("--select", **_LIST, metavar="CODES", help="only these codes or prefixes: MP1,MP201")
    add("--extend-select", **_LIST, metavar="CODES", help="these too; MP002,MP003 report unused comments and entries")
    add("--ignore", "--extend-ignore", **_LIST, metavar="CODES", help="not these codes or prefixes")
    add("--baseline", metavar="FILE", help="report only findings that this file does not hold")
    return add


def _commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


_LIST: dict[str, Any] = {"type": _commas, "action": "extend"}


def _jobs(text: str) -> int | None:
    if text == "auto":
        return None
    if not (text.isascii() and text.isdigit() and int(text)):
        raise argparse.ArgumentTypeError(f"`{text}` is not a number above 0")
    return int(text)
