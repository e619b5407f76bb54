"""Settings, from `[tool.mplint]` in `pyproject.toml` or `[mplint]` in `setup.cfg`."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mplint.base.catalogue import rules
from mplint.base.reading import SourceError, decode_text, parse_toml, read_bytes

PLATFORMS = ("linux", "macos", "windows")
_KEYS = (
    "select",
    "ignore",
    "exclude",
    "platforms",
    "per-file-ignores",
    "baseline",
    "boundary",
    "python",
    "read-installed",
)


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
    per_file_ignores: tuple[tuple[str, tuple[str, ...]], ...] = ()
    baseline: Path | None = None
    #: The raw `[[tool.mplint.boundary]]` tables, which the models validate.
    boundaries: tuple[Mapping[str, Any], ...] = ()
    #: The project's environment or interpreter; a bare name is a command. None: look for one.
    python: Path | None = None
    #: Whether the packages installed in that environment are read.
    read_installed: bool = True
    #: The file that these settings came from.
    path: Path | None = None

    @property
    def codes(self) -> frozenset[str]:
        """The rules that are on. As in ruff the longer prefix wins, and `ignore` wins a tie."""

        def longest(prefixes: tuple[str, ...], code: str) -> int:
            return max((len(prefix) for prefix in prefixes if code.startswith(prefix)), default=0)

        return frozenset(code for code in rules() if longest(self.select, code) > longest(self.ignore, code))

    def overridden(
        self,
        *,
        select: Iterable[str] | None = None,
        ignore: Iterable[str] = (),
        exclude: Iterable[str] = (),
        platforms: Iterable[str] | None = None,
        baseline: Path | None = None,
        python: Path | None = None,
        read_installed: bool | None = None,
    ) -> Settings:
        """These settings under a caller's options. As in ruff, a new selection drops the file's `ignore`."""
        return dataclasses.replace(
            self,
            select=self.select if select is None else _selectors(select, "select"),
            ignore=(self.ignore if select is None else ()) + _selectors(ignore, "ignore"),
            exclude=(*self.exclude, *exclude),
            platforms=self.platforms if platforms is None else _platforms(platforms),
            baseline=baseline or self.baseline,
            python=python or self.python,
            read_installed=self.read_installed if read_installed is None else read_installed,
        )


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of an error message that offers the nearest choice, or "" when none is near."""
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.5)
    return f"; did you mean `{by_folded[nearest[0]]}`?" if nearest else ""


def load_settings(folder: Path) -> Settings | None:
    """The settings kept in this very folder, if it has any."""
    for path, read in ((folder / "pyproject.toml", _read_pyproject), (folder / "setup.cfg", _read_setup_cfg)):
        if not os.path.isfile(path):
            continue
        try:
            table = read(decode_text(path, read_bytes(path)))
            if table is not None:
                return _from_table(table, path)
        except SourceError as error:
            raise SettingsError(f"{path}: {error.cause}") from None
        except SettingsError as error:
            raise SettingsError(f"{path}: {error}") from None
    return None


def _read_pyproject(text: str) -> dict[str, Any] | None:
    if "mplint" not in text:
        return None
    try:
        tools = parse_toml(text).get("tool")
    except ValueError as error:
        raise SettingsError(f"not valid TOML: {error}") from None
    table = tools.get("mplint") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise SettingsError("`tool.mplint` must be a table")
    return table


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


def _from_table(raw: Mapping[str, Any], path: Path) -> Settings:
    table = {key.replace("_", "-"): value for key, value in raw.items()}
    for key in table:
        if key not in _KEYS:
            raise SettingsError(f"unknown setting `{key}`{did_you_mean(key, _KEYS) or _one_of(_KEYS)}")
    boundaries = table.get("boundary", [])
    if not isinstance(boundaries, list) or not all(isinstance(entry, dict) for entry in boundaries):
        raise SettingsError("`boundary` must be written as [[tool.mplint.boundary]] tables in pyproject.toml")
    return Settings(
        select=_selectors(_strings(table.get("select", "MP"), "select"), "select"),
        ignore=_selectors(_strings(table.get("ignore", ""), "ignore"), "ignore"),
        exclude=_strings(table.get("exclude", ""), "exclude"),
        platforms=_platforms(_strings(table["platforms"], "platforms")) if "platforms" in table else (),
        per_file_ignores=_per_file_ignores(table.get("per-file-ignores", {})),
        baseline=_path(table, "baseline", path.parent, "a file"),
        python=_path(table, "python", path.parent, "an environment or an interpreter"),
        read_installed=_switch(table.get("read-installed", True), "read-installed"),
        boundaries=tuple(boundaries),
        path=path,
    )


def _path(table: Mapping[str, Any], key: str, folder: Path, what: str) -> Path | None:
    value = table.get(key)
    if value is not None and not (isinstance(value, str) and value and "\0" not in value):
        raise SettingsError(f"`{key}` must be the path of {what}")
    return folder / value if value else None


def _switch(value: object, key: str) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise SettingsError(f"`{key}` must be true or false")
    return str(value).lower() == "true"


def _strings(value: object, key: str) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(filter(None, (part.strip().strip("\"'") for part in re.split(r"[,\n]", value))))
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return tuple(value)
    raise SettingsError(f"`{key}` must be a list of strings")


def _words(values: Iterable[str]) -> list[str]:
    return [word for value in values for word in value.replace(",", " ").split()]


def _selectors(values: Iterable[str], key: str) -> tuple[str, ...]:
    selectors = tuple("MP" if word == "ALL" else word for word in _words(values))
    for selector in selectors:
        if not selector.startswith("MP") or not any(code.startswith(selector) for code in rules()):
            raise SettingsError(f"unknown rule code `{selector}` in `{key}`{nearest_code(selector)}")
    return selectors


def nearest_code(word: str) -> str:
    """The end of an error message about an unknown rule code."""
    by_name = {rule.name: code for code, rule in rules().items()}
    return did_you_mean(by_name.get(word, word), rules()) or "; `mplint explain` lists the rules"


def _platforms(values: Iterable[str]) -> tuple[str, ...]:
    names = {word.lower() for word in _words(values)}
    for name in sorted(names.difference(PLATFORMS)):
        meant = {"darwin": "macos", "osx": "macos", "win32": "windows", "nt": "windows"}.get(name, name)
        raise SettingsError(f"unknown platform `{name}`{did_you_mean(meant, PLATFORMS) or _one_of(PLATFORMS)}")
    if not names:
        raise SettingsError(f"`platforms` is empty{_one_of(PLATFORMS)}")
    return tuple(sorted(names))


def _one_of(choices: Iterable[str]) -> str:
    return f"; choose from {', '.join(choices)}"


def _per_file_ignores(value: object) -> tuple[tuple[str, tuple[str, ...]], ...]:
    key = "per-file-ignores"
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
    return tuple((pattern, _selectors(_strings(codes, key), key)) for pattern, codes in pairs)
