"""The pinned wheels and repositories, fetched when they are not there yet."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mplint-benchmarks"
_NEVER_READ = (".git", "*.so", "*.png", "*.jpg", "*.jpeg", "*.gif", "*.pdf", "*.zip", "*.mp4", "*.pth", "*.pt")


@dataclass(frozen=True)
class Tree:
    name: str
    path: Path
    #: `NAME==VERSION` of a wheel, or `OWNER/NAME COMMIT` of a repository.
    pin: str

    @property
    def is_wheel(self) -> bool:
        return "==" in self.pin

    def fetched(self) -> Path:
        if not self.path.is_dir():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # Renamed at the end, so that an interrupted download is not taken for a tree.
            with tempfile.TemporaryDirectory(dir=self.path.parent) as scratch:
                target = Path(scratch, "tree")
                try:
                    (_download if self.is_wheel else _clone)(self.pin, target)
                except (OSError, subprocess.CalledProcessError) as error:
                    sys.exit(f"{self.name}: could not fetch {self.pin}: {error}")
                target.rename(self.path)
        return self.path

    def copy_into(self, folder: Path) -> Path:
        ignore = shutil.ignore_patterns(*_NEVER_READ)
        return Path(shutil.copytree(self.fetched(), folder / self.path.name, symlinks=True, ignore=ignore))


def add_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "trees",
        nargs="*",
        default=[default],
        help=f"names from packages.txt and repos.txt, or `packages`, `repos` or `all` (default: {default})",
    )
    parser.add_argument("--store", type=Path, default=_HOME / "wheels", help="unzipped wheels, as NAME-VERSION")
    parser.add_argument("--repos", type=Path, default=_HOME / "repos", help="repositories, by name")


def chosen(options: argparse.Namespace) -> list[Tree]:
    store, clones = options.store.resolve(), options.repos.resolve()
    packages = [Tree(pin.partition("==")[0], store / pin.replace("==", "-"), pin) for pin in _pins("packages.txt")]
    names = {pin.split()[0].partition("/")[2]: pin for pin in _pins("repos.txt")}
    repos = [Tree(name, clones / name, pin) for name, pin in names.items()]
    groups = {tree.name: [tree] for tree in packages + repos}
    groups.update(packages=packages, repos=repos, all=packages + repos)
    if unknown := [name for name in options.trees if name not in groups]:
        sys.exit(f"not in packages.txt or repos.txt: {', '.join(unknown)}")
    return list(dict.fromkeys(tree for name in options.trees for tree in groups[name]))


def python_files(root: Path) -> list[Path]:
    return sorted(path for path in root.rglob("*.py") if path.is_file())


def _pins(name: str) -> list[str]:
    return [line for line in (HERE / name).read_text().splitlines() if line and not line.startswith("#")]


def _download(pin: str, target: Path) -> None:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, "--ignore-requires-python", "--dest", str(target.parent), pin], check=True)
    with zipfile.ZipFile(next(target.parent.glob("*.whl"))) as wheel:
        wheel.extractall(target)


def _clone(pin: str, target: Path) -> None:
    repository, commit = pin.split()
    target.mkdir()
    fetch = ["fetch", "--quiet", "--depth=1", f"https://github.com/{repository}", commit]
    for arguments in (["init", "--quiet"], fetch, ["checkout", "--quiet", "FETCH_HEAD"]):
        subprocess.run(["git", *arguments], cwd=target, check=True)
