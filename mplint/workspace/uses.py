"""The files of a project that a script plainly uses, judged from its text alone."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from mplint.workspace.lexing import without_prose

if TYPE_CHECKING:
    from mplint.workspace.configured import ConfiguredFiles

_IMPORT = r"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^()]*\)|[^\n;]*)"
CONFIG_NAME = r"(?i)(?<![\w./\\-])[\w./\\-]+\.(?:ya?ml|json|toml)\b"


class Uses:
    def __init__(self, project: ConfiguredFiles) -> None:
        self._project = project
        self._code: dict[Path, str] = {}
        self._imports: dict[Path, list[Path]] = {}

    def code(self, path: Path) -> str:
        """The file's text without comments and docstrings; empty if it cannot be read."""
        if path not in self._code:
            self._code[path] = "" if self._project.problem(path) else without_prose(self._project.source(path).text)
        return self._code[path]

    def named(self, name: str, beside: Path) -> Path | None:
        """The file that a path written in `beside` means. Case is ignored, as it is on Windows."""
        name = name.replace("\\", "/").lstrip("/")
        for folder in (beside.parent, self._project.root):
            if found := self._by_path.get(os.path.normpath(folder / name).lower()):
                return found
        return None

    def module(self, dotted: str, beside: Path) -> Path | None:
        """The file that importing this name from `beside` runs."""
        name = dotted.lstrip(".")
        level = len(dotted) - len(name)
        root = self._project.root
        for folder in list(beside.parents)[level - 1 : level] if level else (beside.parent, root, root / "src"):
            base = folder.joinpath(*name.split("."))
            for path in (Path(f"{base}.py"), base / "__init__.py"):
                if path in self._project.listing.code:
                    return path
        return None

    def imports(self, path: Path) -> list[Path]:
        if path not in self._imports:
            names = []
            for package, listed in re.findall(_IMPORT, self.code(path)):
                prefix = package + "." if package.strip(".") else package
                names += [package] if package else []
                names += (prefix + name for name in re.findall(r"(?:^|[,(])\s*(\w[\w.]*)", listed))
            self._imports[path] = list(dict.fromkeys(filter(None, (self.module(name, path) for name in names))))
        return self._imports[path]

    def modules(self, script: Path) -> list[Path]:
        """The script and all that it imports, directly or not."""
        found, seen = [script], {script}
        for path in found:
            new = [module for module in self.imports(path) if module not in seen]
            found += new
            seen.update(new)
        return found

    def configs(self, path: Path) -> list[Path]:
        """The config files that a module names: by a path, by a file name that only one has, or to Hydra."""
        code = self.code(path)
        names = [name for text in re.findall(r"""["']([^"'\s]+)["']""", code) for name in re.findall(CONFIG_NAME, text)]
        hydra = dict(re.findall(r"""\bconfig_(path|name)\s*=\s*["']([^"'\n]+)["']""", code))
        if "name" in hydra:
            names.append(f"{hydra.get('path', '.')}/{hydra['name'].removesuffix('.yaml')}.yaml")
        return list(filter(None, (self.named(name, path) or self._only_one_called(name) for name in names)))

    def _only_one_called(self, name: str) -> Path | None:
        found = self._by_name.get(name, [])
        return found[0] if len(found) == 1 else None

    @functools.cached_property
    def _by_path(self) -> dict[str, Path]:
        return {str(path).lower(): path for path in (*self._project.code_files, *self._project.other_files)}

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in self._project.configs.paths:
            found.setdefault(path.name, []).append(path)
        return found
