"""Settings, from `mplint.toml`, `[tool.mplint]` in `pyproject.toml` or `[mplint]` in `setup.cfg`."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mplint.base.catalogue import SEVERITIES, all_rules, audits, rules
from mplint.base.reading import SourceError, decode_text, parse_toml, read_bytes

PLATFORMS = ("linux", "macos", "windows")
FORMATS = ("full", "concise", "json", "github", "gitlab", "sarif")
#: In one folder, the first that has settings counts.
SETTINGS_FILES = (".mplint.toml", "mplint.toml", "pyproject.toml", "setup.cfg")

Minor = tuple[int, int]
ALL_PYTHONS: frozenset[Minor] = frozenset({(2, 7), *((3, minor) for minor in range(40))})


class SettingsError(Exception):
    """A wrong setting, option or path. The message is ready to print."""


@dataclass(frozen=True)
class Settings:
    select: tuple[str, ...] = ("MP",)
    ignore: tuple[str, ...] = ()
    #: Patterns in the syntax of `.gitignore`, relative to the root. They add to the default excludes.
    exclude: tuple[str, ...] = ()
    #: Empty when the user named none.
    platforms: tuple[str, ...] = ()
    #: The Pythons that the code must work on. Empty: those that the project's metadata allows.
    target_version: tuple[Minor, ...] = ()
    #: More folders that imports count from.
    src: tuple[Path, ...] = ()
    per_file_ignores: tuple[tuple[str, tuple[str, ...]], ...] = ()
    baseline: Path | None = None
    #: The raw `[[tool.mplint.boundary]]` tables, which the models validate.
    boundaries: tuple[Mapping[str, Any], ...] = ()
    #: The project's environment or interpreter; a bare name is a command. None: look for one.
    python: Path | None = None
    #: Whether the packages installed in that environment are read.
    read_installed: bool = True
    output_format: str = "full"
    unsafe_fixes: bool = False
    #: The mildest severity that makes a run fail.
    fail_on: str = "advice"
    #: The file that these settings came from.
    path: Path | None = None

    @property
    def codes(self) -> frozenset[str]:
        """The rules that are on. As in ruff the longer prefix wins, and `ignore` wins a tie."""

        def longest(prefixes: tuple[str, ...], code: str) -> int:
            return max((len(prefix) for prefix in prefixes if code.startswith(prefix)), default=0)

        return frozenset(code for code in rules() if longest(self.select, code) > longest(self.ignore, code))

    @property
    def audit_codes(self) -> frozenset[str]:
        return frozenset(code for code in audits() if code in self.select and code not in self.ignore)

    @property
    def analysis_key(self) -> tuple[object, ...]:
        """All that can change what the analysis finds."""
        targets = self.platforms, self.target_version
        sources = self.exclude, self.src, self.python, self.read_installed
        return sorted(self.codes), *targets, *sources, self.boundaries

    def overridden(self, **values: Any) -> Settings:
        """These settings under a caller's options, which are named and checked as the keys are. None is no option."""
        return self.updated({key: value for key, value in values.items() if value is not None}, Path())

    def updated(self, raw: Mapping[str, Any], folder: Path) -> Settings:
        """These settings under a further table, whose paths count from `folder`."""
        table = {key.replace("_", "-"): value for key, value in raw.items()}
        readers = _readers(folder)
        for key in table:
            if key not in readers:
                meant = {"python-version": "target-version"}.get(key, key)
                raise SettingsError(f"unknown setting `{key}`{did_you_mean(meant, readers) or _one_of(readers)}")
        new = {key.replace("-", "_"): readers[key](value, key) for key, value in table.items()}
        more = new.pop("extend_select", ())
        # As in ruff, selecting overrules what was ignored before: all of it, or for `extend-select` what that names.
        ignored = () if "select" in new else tuple(prefix for prefix in self.ignore if not prefix.startswith(more))
        new["select"] = new.get("select", self.select) + more
        new["ignore"] = ignored + new.get("ignore", ()) + new.pop("extend_ignore", ())
        new["exclude"] = self.exclude + new.get("exclude", ()) + new.pop("extend_exclude", ())
        new["boundaries"] = self.boundaries + new.pop("boundary", ())
        return dataclasses.replace(self, **new)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of an error message that offers the nearest choice, or "" when none is near."""
    import difflib

    def telling(text: str) -> str:
        """Without a folder or dashes, which all choices share."""
        return os.path.basename(text.rstrip("/")).lstrip("-").casefold()

    by_text = {telling(choice): choice for choice in choices}
    nearest = difflib.get_close_matches(telling(word), by_text, n=1, cutoff=0.7)
    return f"; did you mean `{by_text[nearest[0]]}`?" if nearest else ""


def nearest_code(word: str) -> str:
    """The end of an error message about an unknown rule code."""
    by_name = {rule.name: code for code, rule in all_rules().items()}
    return did_you_mean(by_name.get(word, word), all_rules()) or "; `mplint explain` lists the rules"


def load_settings(folder: Path) -> Settings | None:
    """The settings kept in this very folder, if it has any."""
    paths = (folder / name for name in SETTINGS_FILES)
    return next(filter(None, (read_settings(path) for path in paths if os.path.isfile(path))), None)


def read_settings(path: Path) -> Settings | None:
    """The settings in this file. None if it is shared with other tools and has no section for mplint."""
    try:
        text = decode_text(path, read_bytes(path))
        if path.suffix in (".cfg", ".ini"):
            table = _read_setup_cfg(text)
        else:
            table = _read_toml(text, is_shared=path.name == "pyproject.toml")
        return None if table is None else Settings(path=path).updated(table, path.parent)
    except SourceError as error:
        raise SettingsError(f"{path}: {error.cause}") from None
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def _read_toml(text: str, *, is_shared: bool) -> dict[str, Any] | None:
    if is_shared and "mplint" not in text:
        return None
    try:
        document = parse_toml(text)
    except ValueError as error:
        raise SettingsError(f"not valid TOML: {error}") from None
    tools = document.get("tool")
    table = tools.get("mplint") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise SettingsError("`tool.mplint` must be a table")
    # A file of mplint's own needs no heading, but one that was moved out of pyproject.toml still has it.
    return table if is_shared or (table is not None and len(document) == 1) else document


def _read_setup_cfg(text: str) -> dict[str, Any] | None:
    if "[mplint]" not in text:
        return None
    import configparser

    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",), default_section="\n")
    try:
        parser.read_string(text, "setup.cfg")
    except configparser.Error as error:
        raise SettingsError(" ".join(str(error).split())) from None
    return dict(parser["mplint"]) if parser.has_section("mplint") else None


def _readers(folder: Path) -> dict[str, Callable[[Any, str], Any]]:
    """For each key, what checks its value and converts it."""
    return {
        **dict.fromkeys(("select", "extend-select", "ignore", "extend-ignore"), _selectors),
        **dict.fromkeys(("exclude", "extend-exclude"), _strings),
        "per-file-ignores": _per_file_ignores,
        "platforms": _platforms,
        "target-version": _pythons,
        "src": lambda value, key: _folders(value, key, folder),
        "python": lambda value, key: folder / _path(value, key, "an environment or an interpreter"),
        "read-installed": _switch,
        "baseline": lambda value, key: folder / _path(value, key, "a file"),
        "output-format": lambda value, key: _choice(value, key, FORMATS),
        "unsafe-fixes": _switch,
        "fail-on": lambda value, key: _choice(value, key, SEVERITIES),
        "boundary": _boundaries,
    }


def _path(value: object, key: str, what: str) -> Path:
    if not isinstance(value, str | Path) or not value or "\0" in str(value):
        raise SettingsError(f"`{key}` must be the path of {what}")
    return Path(value)


def _folders(value: object, key: str, base: Path) -> tuple[Path, ...]:
    import glob

    found: list[Path] = []
    for pattern in _strings(value, key):
        matches = (base / match for match in sorted(glob.glob(str(_path(pattern, key, "a folder")), root_dir=base)))
        found += (Path(os.path.realpath(match)) for match in matches if os.path.isdir(match))
    return tuple(found)


def _switch(value: object, key: str) -> bool:
    return _choice(str(value).lower(), key, ("true", "false")) == "true"


def _choice(value: object, key: str, choices: Collection[str]) -> str:
    word = str(value).strip("\"'")
    if word not in choices:
        raise SettingsError(f"`{key}` cannot be `{word}`{did_you_mean(word, choices) or _one_of(choices)}")
    return word


def _boundaries(value: object, key: str) -> tuple[Mapping[str, Any], ...]:
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise SettingsError(f"`{key}` must be written as [[tool.mplint.boundary]] tables in pyproject.toml")
    return tuple(value)


def _strings(value: object, key: str) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(filter(None, (part.strip().strip("\"'") for part in re.split(r"[,\n]", value))))
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return tuple(value)
    raise SettingsError(f"`{key}` must be a list of strings")


def _words(value: object, key: str) -> list[str]:
    return [word for text in _strings(value, key) for word in text.replace(",", " ").split()]


def _selectors(value: object, key: str) -> tuple[str, ...]:
    selectors = tuple("MP" if word == "ALL" else word for word in _words(value, key))
    for selector in selectors:
        if not selector.startswith("MP") or not any(code.startswith(selector) for code in all_rules()):
            raise SettingsError(f"unknown rule code `{selector}` in `{key}`{nearest_code(selector)}")
    return selectors


def _platforms(value: object, key: str) -> tuple[str, ...]:
    names = {word.lower() for word in _words(value, key)}
    for name in sorted(names.difference(PLATFORMS)):
        meant = {"darwin": "macos", "osx": "macos", "win32": "windows", "nt": "windows"}.get(name, name)
        raise SettingsError(f"unknown platform `{name}`{did_you_mean(meant, PLATFORMS) or _one_of(PLATFORMS)}")
    if not names:
        raise SettingsError(f"`{key}` is empty{_one_of(PLATFORMS)}")
    return tuple(sorted(names))


def _pythons(value: object, key: str) -> tuple[Minor, ...]:
    if isinstance(value, float):
        raise SettingsError(f'`{key}` must be in quotes, as in "3.10": without them, that is the number 3.1')
    found: set[Minor] = set()
    for word in _words(value, key) or [""]:
        match = re.fullmatch(r"(?:py)?([23])\.?([0-9]{1,2})(?:\.[0-9]+)?(\+?)", word)
        if not match or (first := (int(match[1]), int(match[2]))) not in ALL_PYTHONS:
            raise SettingsError(f"unknown Python version `{word}`; write `3.14`, `py314` or `3.11+`")
        found.update(minor for minor in ALL_PYTHONS if minor == first or (match[3] and minor > first))
    return tuple(sorted(found))


def _one_of(choices: Iterable[str]) -> str:
    return f"; choose from {', '.join(choices)}"


def _per_file_ignores(value: object, key: str) -> tuple[tuple[str, tuple[str, ...]], ...]:
    if isinstance(value, str):
        # flake8's form: `pattern: CODE,CODE`, any number of times.
        before, *parts = re.split(r"(?<![^\s,])([^\s,:]+)[ \t]*:", value)
        if before.strip():
            raise SettingsError(f"`{key}` must be lines such as `tests/*: MP101`")
        pairs = list(zip(parts[::2], parts[1::2], strict=True))
    elif isinstance(value, dict):
        pairs = list(value.items())
    else:
        raise SettingsError(f"`{key}` must be a table of patterns and their codes")
    return tuple((pattern, _selectors(codes, key)) for pattern, codes in pairs)
