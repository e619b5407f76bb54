"""Hints that a script is run on Windows: a launcher with no shell twin, or drive-letter paths."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mplint.base.finding import Span
from mplint.workspace.code_hints import NO_DATA_PATH, SPAWN_WORDS, drive_path, is_setting_for_spawn, provides_for_spawn
from mplint.workspace.configured import ConfiguredFiles
from mplint.workspace.documents import mappings
from mplint.workspace.uses import CONFIG_NAME, Uses
from mplint.workspace.walk import CONFIG_SUFFIXES, SHELL_LAUNCHER_SUFFIXES, WINDOWS_LAUNCHER_SUFFIXES

_NOT_A_COMMAND = r"(?i)[ \t@]*(?:rem\b|::|#|echo\b|write-(?:host|output)\b|(?:x?copy|del|move|type)\b)"
_SCRIPT_NAME = r"(?<![\w./\\-])[\w./\\-]+\.pyw?\b"
_QUOTED_DRIVE = r""":(?<=["'][A-Za-z]:)[\\/]"""
_SETTINGS_MODULE = r"(?i)conf|cfg|settings|paths|constants|opt(?:ion)?s|params|args"


@dataclass(frozen=True)
class WindowsEvidence:
    #: A clause for a message, such as "`run.bat` runs this script and has no shell twin".
    text: str
    span: Span | None = None


@dataclass(frozen=True)
class _Launch:
    script: Path | None
    configs: tuple[Path, ...]
    command: str
    span: Span


class WindowsHints:
    def __init__(self, project: ConfiguredFiles) -> None:
        self._project = project
        self._uses = Uses(project)
        self._for_spawn: dict[Path, bool] = {}

    def about(self, path: Path) -> WindowsEvidence | None:
        evidence = self._hints.get(path)
        return None if evidence and path.suffix.lower() in CONFIG_SUFFIXES and self._keeps_workers else evidence

    @functools.cached_property
    def _keeps_workers(self) -> bool:
        """Which loader a config's count goes to is not known, so one with persistent workers speaks for all."""
        return any(map(self._is_for_spawn, self._project.matching("persistent_workers")))

    @functools.cached_property
    def _hints(self) -> dict[Path, WindowsEvidence]:
        hints: dict[Path, WindowsEvidence] = {}
        for path, evidence in (*self._from_launchers(), *self._from_drive_paths()):
            hints.setdefault(path, evidence)
        return hints

    def _from_launchers(self) -> Iterator[tuple[Path, WindowsEvidence]]:
        launchers = self._files(WINDOWS_LAUNCHER_SUFFIXES)
        shells = self._files(SHELL_LAUNCHER_SUFFIXES) if launchers else []
        twins = [launch for shell in shells for launch in self._launches(shell)]
        portable = {launch.script for launch in twins if launch.script}
        portable.update(config for launch in twins if not launch.script for config in launch.configs)
        for launcher in launchers:
            if any(shell.stem.lower() == launcher.stem.lower() for shell in shells):
                continue
            for launch in self._launches(launcher):
                if launch.script in portable or re.search(r"(?i)workers\w*[ =]+0\b", launch.command):
                    continue
                for path in self._program(launch.script, launch.configs):
                    if path in portable:
                        continue
                    if path == launch.script:
                        action = "runs this script"
                    elif launch.script is None or path in launch.configs:
                        action = "passes this file to a program"
                    else:
                        action = f"runs `{self._name(launch.script)}`, which uses this file,"
                    text = f"`{self._name(launcher)}` {action} and has no shell twin"
                    yield path, WindowsEvidence(text, launch.span)

    def _launches(self, launcher: Path) -> Iterator[_Launch]:
        source = self._project.source(launcher)
        for line in re.finditer(r"(?:.*[\^`\\][ \t]*\n)*+.*", source.text):
            if not line[0] or re.match(_NOT_A_COMMAND, line[0]):
                continue
            # `%~dp0` and its kin stand for the launcher's own folder.
            command = re.sub(r"(?i)%~dp0|%cd%|\$PSScriptRoot|\$\{?\w+\}?(?=/)", " ", line[0])
            scripts = [self._uses.named(name, launcher) for name in re.findall(_SCRIPT_NAME, command)]
            for module in re.findall(r"\s-m\s+(\w[\w.]*)", command):
                scripts.append(self._uses.module(f"{module}.__main__", launcher) or self._uses.module(module, launcher))
            script = next(filter(None, scripts), None)
            named = (self._uses.named(name, launcher) for name in re.findall(CONFIG_NAME, command))
            configs = tuple(filter(None, named))
            if (script or configs) and not (script and script.name == "setup.py"):
                yield _Launch(script, configs, command, source.span_of(*line.span()))

    def _from_drive_paths(self) -> Iterator[tuple[Path, WindowsEvidence]]:
        project = self._project
        holders = {path: span for path in project.matching(_QUOTED_DRIVE) if (span := self._drive_path_in_code(path))}
        holders |= {path: span for path in project.configs.paths if (span := self._drive_path_in_config(path))}
        for holder, span in holders.items():
            users = self._users(holder)
            # A config or a module of settings is for spawn when a script that uses it is.
            if not all(self._program(script, (holder,)) for script in (*users, None)):
                continue
            where = f"line {span.start.row}" if span.cell is None else f"cell {span.cell}"
            own = holder if holder in project.listing.code and self._is_script(holder) else None
            if own and not self._program(own, ()):
                continue
            yield holder, WindowsEvidence(f"this file has a drive-letter path ({where})", span)
            text = f"`{self._name(holder)}` has a drive-letter path ({where})"
            for script in filter(None, (own, *users)):
                named = self._uses.configs(script)  # not the defaults of the helpers that it imports
                for path in self._program(script, ()):
                    if path in named or path.suffix.lower() not in CONFIG_SUFFIXES:
                        yield path, WindowsEvidence(text, span)

    def _users(self, holder: Path) -> list[Path]:
        """The scripts whose configuration this file is."""
        is_code = holder in self._project.listing.code
        if is_code and not re.search(_SETTINGS_MODULE, holder.stem):
            return []
        used_by = self._uses.imports if is_code else self._uses.configs
        return [
            path
            for path in self._project.matching(re.escape(holder.stem))
            if holder in used_by(path) and self._is_script(path)
        ]

    def _drive_path_in_code(self, path: Path) -> Span | None:
        is_test = re.search(r"(?:^|/)(?:tests?/|test_|conftest)", self._name(path))
        return None if is_test or self._project.problem(path) else drive_path(self._project.source(path))

    def _drive_path_in_config(self, path: Path) -> Span | None:
        if not re.search(rb""":(?<=[\s"'][A-Za-z]:)[\\/]""", self._project.data(path)) or self._project.problem(path):
            return None
        source = self._project.source(path)
        if not re.search(r"(?i)worker|batch|epoch", source.text):
            return None  # Annotations and other data record the paths of whoever made them.
        for document in self._project.configs.documents(path):
            for keys, mapping in mappings(document):
                for key, child in (mapping.entries or {}).items():
                    for node in child.items or [child]:
                        if (
                            isinstance(node.value, str)
                            and re.match(r"[A-Za-z]:(?:\\+|/)\w", node.value)
                            and not re.search(NO_DATA_PATH, node.value)
                            and not re.search(r"(?i)windows|\bwin(?:32)?\b|example|help", " ".join((*keys, key)))
                        ):
                            start = node.start or max(source.text.find(node.value[:3]), 0)
                            return source.span_of(start, max(node.end, start))
        return None

    def _program(self, script: Path | None, configs: tuple[Path, ...]) -> list[Path]:
        """A script with the modules and configs that it uses; nothing if it was plainly written for spawn."""
        modules = self._uses.modules(script) if script else []
        # A config on the command line replaces the ones that the code names as defaults.
        files = [*modules, *(configs or (config for module in modules for config in self._uses.configs(module)))]
        return [] if any(map(self._is_for_spawn, files)) else files

    def _is_for_spawn(self, path: Path) -> bool:
        if path not in self._for_spawn:
            project = self._project
            if project.problem(path) or not any(word.encode() in project.data(path) for word in SPAWN_WORDS):
                self._for_spawn[path] = False
            elif path.suffix.lower() in CONFIG_SUFFIXES:
                tables = (table for document in project.configs.documents(path) for _, table in mappings(document))
                entries = (entry for table in tables for entry in (table.entries or {}).items())
                self._for_spawn[path] = any(is_setting_for_spawn(key, node.value) for key, node in entries)
            else:
                self._for_spawn[path] = provides_for_spawn(project.source(path))
        return self._for_spawn[path]

    def _is_script(self, path: Path) -> bool:
        return path.with_name("__init__.py") not in self._project.listing.code or "__main__" in self._uses.code(path)

    def _files(self, suffixes: tuple[str, ...]) -> list[Path]:
        project = self._project
        return [path for path in project.other_files if path.suffix.lower() in suffixes and not project.problem(path)]

    def _name(self, path: Path) -> str:
        return self._project.name_of(path)
