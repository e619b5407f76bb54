"""Where a project is meant to run: its platforms, its Pythons and its library versions."""

from __future__ import annotations

import functools
import re
from pathlib import Path

from mplint.base.finding import Span
from mplint.base.settings import ALL_PYTHONS, PLATFORMS, Minor
from mplint.workspace import versions
from mplint.workspace.configured import ConfiguredFiles
from mplint.workspace.lexing import without_prose
from mplint.workspace.notebook import saved_platform
from mplint.workspace.source import Source, SourceError
from mplint.workspace.windows import WindowsEvidence, WindowsHints

__all__ = ["Targets", "WindowsEvidence"]

_CLASSIFIER = r"""(?m)(?:^[ \t]*|^Classifier: |^classifiers[ \t]*=[ \t]*|["'])(Operating System :: ([\w :/.-]*\w))"""
_SYSTEMS = {
    "OS Independent": PLATFORMS,
    "Microsoft": ("windows",),
    "MacOS": ("macos",),
    "POSIX :: Linux": ("linux",),
    "POSIX ::": (),
    "POSIX": ("linux", "macos"),
    "Unix": ("linux", "macos"),
}


class Targets:
    def __init__(self, project: ConfiguredFiles) -> None:
        self._project = project
        self._pins: dict[tuple[str, str], bool] = {}
        self._notebooks: dict[Path, str | None] = {}
        #: Whether the user named the platforms.
        self.explicit = bool(project.settings.platforms)
        self.platforms = frozenset(project.settings.platforms or PLATFORMS)

    @property
    def declared(self) -> frozenset[str]:
        """The systems that the package's classifiers name."""
        return frozenset(self.declarations)

    @functools.cached_property
    def declarations(self) -> dict[str, Span]:
        """Each declared system, and the classifier that names it."""
        found: dict[str, Span] = {}
        for source in self._metadata:
            if source.path.name not in ("pyproject.toml", "setup.cfg", "setup.py", "METADATA", "PKG-INFO"):
                continue
            for match in re.finditer(_CLASSIFIER, source.text):
                span = source.span_of(*match.span(1))
                if "#" not in source.line(span.start.row)[: span.start.column]:
                    for system in next((names for key, names in _SYSTEMS.items() if match[2].startswith(key)), ()):
                        found.setdefault(system, span)
        return found

    @functools.cached_property
    def pythons(self) -> frozenset[Minor]:
        return frozenset(self._project.settings.target_version) or versions.allowed_pythons(self._metadata)

    def allows_python(self, major: int, minor: int) -> bool:
        return (major, minor) in self.pythons

    def requires_python(self, major: int, minor: int) -> bool:
        """Whether every allowed Python is at least this one."""
        return min(self.pythons) >= (major, minor)

    def pins_below(self, package: str, version: str) -> bool:
        """Whether the installed `package`, else every release that the project allows, is below `version`."""
        if (package, version) not in self._pins:
            installed = self._project.releases
            self._pins[package, version] = versions.is_below(self._metadata, installed, package, version)
        return self._pins[package, version]

    def windows_evidence(self, path: Path) -> WindowsEvidence | None:
        """What shows that this script, module or config is meant for Windows."""
        if self.explicit:
            return WindowsEvidence("`platforms` names Windows") if "windows" in self.platforms else None
        if self.declared == {"windows"}:
            span = self.declarations["windows"]
            return WindowsEvidence(f"`{span.path.name}` declares Windows as the only system", span=span)
        return self._hints.about(path)

    def notebook_platform(self, path: Path) -> str | None:
        """Windows or macOS, if the notebook's saved outputs or its paths show that it ran there."""
        if path not in self._notebooks:
            try:
                code = without_prose(self._project.source(path).text)
                platform = saved_platform(path, self._project.raw(path), code)
            except SourceError:
                platform = None
            self._notebooks[path] = None if platform == "linux" else platform
        return self._notebooks[path]

    def describe(self) -> str:
        """The targets in words, such as "Linux and macOS with Python 3.9+"."""
        *others, last = ({"macos": "macOS"}.get(name, name.title()) for name in sorted(self.platforms))
        systems = f"{', '.join(others)} and {last}" if others else last
        oldest, newest = ("{}.{}".format(*pick(self.pythons)) for pick in (min, max))
        skipped = [minor for minor in ALL_PYTHONS - self.pythons if min(self.pythons) < minor < max(self.pythons)]
        if skipped and self._project.settings.target_version and max(self.pythons) != max(ALL_PYTHONS):
            return f"{systems} with Python " + ", ".join("{}.{}".format(*minor) for minor in sorted(self.pythons))
        if max(self.pythons) == max(ALL_PYTHONS):
            return f"{systems} with " + ("any Python" if min(self.pythons) <= (3, 0) else f"Python {oldest}+")
        if min(self.pythons) <= (3, 0) and oldest != newest:
            return f"{systems} with Python up to {newest}"
        return f"{systems} with Python {oldest}" + ("" if oldest == newest else f" to {newest}")

    @functools.cached_property
    def _hints(self) -> WindowsHints:
        return WindowsHints(self._project)

    @functools.cached_property
    def _metadata(self) -> list[Source]:
        project = self._project
        paths = project.metadata_files
        wheels = [path for path in paths if path.name == "METADATA"]
        if len(wheels) > 1:  # A folder of installed packages: none of them speaks for the others.
            paths = tuple(path for path in paths if path not in wheels)
        return [_stated(project.source(path)) for path in paths if not project.problem(path)]


def _stated(source: Source) -> Source:
    """The part of a metadata file that says what the project needs."""
    if source.path.name.isupper():
        # Below its headers, package metadata repeats the README.
        return Source(source.path, source.text.partition("\n\n")[0])
    if source.path.suffix.lower() in (".yml", ".yaml"):
        # conda's file is often named after its project, and has a `pytorch` among its channels too.
        return Source(source.path, "".join(re.findall(r"(?ms)^dependencies:.*?(?=^\w|\Z)", source.text)))
    return source
