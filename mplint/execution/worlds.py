"""The systems that a project has to work on, and how to name a set of them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from mplint.workspace.targets import Targets

FORK, SPAWN, FORKSERVER = "fork", "spawn", "forkserver"
#: Workers are new interpreters that do not run the main module again, as joblib's and ray's are.
FRESH = "fresh"
UNKNOWN_METHOD = "unknown"
REIMPORTING = (SPAWN, FORKSERVER)


class World(NamedTuple):
    platform: str
    default_method: str


class Setting(NamedTuple):
    """A world, and a start method that one boundary can have in it."""

    world: World
    method: str


OLD_LINUX, NEW_LINUX = World("linux", FORK), World("linux", FORKSERVER)
MACOS, WINDOWS = World("macos", SPAWN), World("windows", SPAWN)
_NAMES = {WINDOWS: "Windows", MACOS: "macOS", NEW_LINUX: "Python 3.14+", OLD_LINUX: "Linux up to Python 3.13"}


def worlds_of(targets: Targets) -> tuple[World, ...]:
    excluded = {OLD_LINUX: targets.requires_python(3, 14), NEW_LINUX: not targets.allows_python(3, 14)}
    return tuple(world for world in _NAMES if world.platform in targets.platforms and not excluded.get(world))


def under(settings: Iterable[Setting], *methods: str) -> list[Setting]:
    return [setting for setting in settings if setting.method in methods]


def describe(settings: Collection[Setting]) -> str:
    """Such as "on Windows, macOS and Python 3.14+"."""
    worlds = [world for world in _NAMES if any(setting.world == world for setting in settings)]
    if len(worlds) == len(_NAMES):
        return "on every platform"
    names = [_NAMES[world] for world in worlds]
    if OLD_LINUX in worlds and NEW_LINUX in worlds:
        names[-2:] = ["Linux"]
    return f"on {', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else f"on {names[0]}"
