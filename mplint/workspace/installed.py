"""Where an environment keeps its modules. Files are only read: nothing is imported, and no `.pth` line is run."""

from __future__ import annotations

import ast
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mplint.base.environment import Environment
from mplint.base.reading import SourceError, decode_text, parse_python, read_bytes


class Location(NamedTuple):
    #: None for a namespace package.
    file: Path | None
    #: Where its submodules are.
    folders: tuple[Path, ...]


class Installation:
    """Notes each file and folder that it consults, so that a caller can tell when its answers are stale."""

    def __init__(self, environment: Environment) -> None:
        self._sites = environment.site_packages
        self._listings: dict[Path, frozenset[str]] = {}
        self._locations: dict[str, Location | None] = {}
        self._distributions: dict[str, str] = {}
        self.consulted: dict[str, list[int]] = {}
        #: What could not be read, ready to print.
        self.problems: dict[Path, str] = {}
        self._search_path: list[Path] = []
        #: The packages that the import hooks of editable installs place.
        self._mapped: dict[str, Path] = {}
        for site in self._sites:
            self._search_path.append(site)
            for name in sorted(self._listing(site)):
                if name.endswith(".pth") and not name.startswith("."):
                    self._follow_path_file(site / name)

    @functools.cached_property
    def top_names(self) -> frozenset[str]:
        """Every name that an absolute import can begin with."""
        entries = (entry.removesuffix(".py") for folder in self._search_path for entry in self._listing(folder))
        return frozenset(filter(str.isidentifier, (*entries, *(name.partition(".")[0] for name in self._mapped))))

    def locate(self, module: str) -> Location | None:
        if module not in self._locations:
            self._locations[module] = self._locate(module)
        return self._locations[module]

    def submodules(self, package: str) -> list[str]:
        """Those that are single files."""
        location = self.locate(package)
        entries = {entry for folder in (location.folders if location else ()) for entry in self._listing(folder)}
        return sorted(entry[:-3] for entry in entries if entry.endswith(".py") and not entry.startswith("__"))

    def read(self, path: Path) -> bytes:
        """Empty if it cannot be read, which `problems` then records."""
        self.consulted[str(path)] = stamp(str(path))
        try:
            return read_bytes(path)
        except SourceError as error:
            self.problems[path] = error.cause
            return b""

    def distribution(self, package: str) -> str:
        """The name and version of what installed this top-level package, as far as they are recorded."""
        if package not in self._distributions:
            self._distributions[package] = next(self._owners(package), package)
        return self._distributions[package]

    def missing(self) -> dict[str, Path]:
        """By name, the records of distributions that have no module of that name. Some never had one."""
        present = {entry.partition(".")[0].lower() for folder in self._search_path for entry in self._listing(folder)}
        present.update(name.partition(".")[0].lower() for name in self._mapped)
        named = {record.stem.partition("-")[0]: record for record in self._records if "-" in record.stem}
        return {name: record for name, record in named.items() if name.lower() not in present}

    def releases(self) -> dict[str, str]:
        """The version of each distribution, by its name in lower case with `-` between the words."""
        named = (record.stem.split("-") for record in reversed(self._records))
        return {parts[0].lower().replace("_", "-").replace(".", "-"): parts[1] for parts in named if parts[1:]}

    @functools.cached_property
    def _records(self) -> list[Path]:
        listed = (site / name for site in self._sites for name in sorted(self._listing(site)))
        return [path for path in listed if path.suffix in (".dist-info", ".egg-info")]

    def _owners(self, package: str) -> Iterator[str]:
        records = self._records
        namesakes = [record for record in records if record.name.lower().startswith(f"{package.lower()}-")]
        for record in namesakes or filter(lambda record: self._installs(record, package), records):
            yield " ".join(record.stem.split("-")[:2])

    def _installs(self, record: Path, package: str) -> bool:
        try:
            if "top_level.txt" in os.listdir(record):
                return package.encode() in read_bytes(record / "top_level.txt").split()
            files = b"\n" + read_bytes(record / "RECORD")
        except (OSError, SourceError):
            return False
        return any(f"\n{package}{ending}".encode() in files for ending in ("/", ".py,"))

    def _locate(self, module: str) -> Location | None:
        parent, _, name = module.rpartition(".")
        above = self.locate(parent) if parent else Location(None, tuple(self._search_path))
        candidates = [folder / name for folder in above.folders] if above else []
        if mapped := self._mapped.get(module):
            candidates.append(mapped)
        portions = []
        for base in candidates:
            siblings = self._listing(base.parent)
            if base.name in siblings and "__init__.py" in self._listing(base):
                return Location(base / "__init__.py", (base,))
            if f"{base.name}.py" in siblings:
                return Location(base.with_name(f"{base.name}.py"), ())
            if base.name in siblings:
                portions.append(base)
        is_above_mapped = any(known.startswith(f"{module}.") for known in self._mapped)
        return Location(None, tuple(portions)) if portions or is_above_mapped else None

    def _listing(self, folder: Path) -> frozenset[str]:
        if folder not in self._listings:
            self.consulted[str(folder)] = stamp(str(folder))
            try:
                self._listings[folder] = frozenset(os.listdir(folder))
            except OSError as error:
                self._listings[folder] = frozenset()
                if not isinstance(error, FileNotFoundError | NotADirectoryError):
                    self.problems[folder] = f"cannot be read: {error.strerror}"
        return self._listings[folder]

    def _follow_path_file(self, path: Path) -> None:
        try:
            lines = decode_text(path, self.read(path)).split("\n")
        except SourceError as error:
            self.problems[path] = error.cause
            return
        for line in map(str.rstrip, lines):
            if line.startswith(("import ", "import\t")):
                hook = line.split()[1].rstrip(";")
                if "editable" in hook and f"{hook}.py" in self._listing(path.parent):
                    self._follow_import_hook(path.with_name(f"{hook}.py"))
            elif line and not line.startswith("#") and "\0" not in line:
                self._search_path.append(Path(os.path.normpath(path.parent / line)))

    def _follow_import_hook(self, path: Path) -> None:
        """setuptools writes a table of packages, and `editables` (hatch, PDM) a call for each."""
        tree = parse_python(self.read(path))
        for statement in tree.body if tree else ():
            match statement:
                case ast.Assign([ast.Name("MAPPING")], ast.Dict(names, places)) | ast.AnnAssign(
                    ast.Name("MAPPING"), _, ast.Dict(names, places)
                ):
                    pairs = list(zip(names, places, strict=True))
                case ast.Expr(ast.Call(ast.Attribute(_, "map_module"), [one_name, one_place])):
                    pairs = [(one_name, one_place)]
                case _:
                    continue
            for pair in pairs:
                match pair:
                    case ast.Constant(str(name)), ast.Constant(str(place)) if "\0" not in place:
                        file = Path(place.removesuffix(".py"))
                        self._mapped[name] = file.parent if file.name == "__init__" else file


def stamp(path: str) -> list[int]:
    """Changes when the file does, or when the folder gains or loses an entry."""
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino]
