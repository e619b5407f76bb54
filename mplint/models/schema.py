"""The form of a library model. Each field is a key of the TOML tables, with `-` for `_`."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from mplint.base.settings import SettingsError, did_you_mean
from mplint.ir.facts import Literal

Names = tuple[str, ...]

#: "pickle" is multiprocessing's, which also knows sockets and tensors.
SERIALIZERS = ("pickle", "plain pickle", "dill", "cloudpickle")
METHODS = ("default", "fork", "spawn", "forkserver", "multiprocess", "fork where it exists", "fresh")
RESULTS = ("", "list", "iterator", "future")
_PATH = r"(?:\.\.\.|\w+)(?:\.\w+|\.\*|\[\]|\(\))*"
_RUN = re.compile(rf"({_PATH}?)\(((?:\*{{0,2}}{_PATH}(?:, )?)*)\)")


@dataclass(frozen=True, eq=False)
class ObjectModel:
    """What a library's class or function makes."""

    names: Names
    title: str = ""
    #: Another model, whose boundaries and other keys this one has too.
    like: str = ""
    #: The parameters that matter, in order. Those after "*" are keyword-only; "**" is any other keyword.
    params: Names = ()
    defaults: Mapping[str, Literal] = field(default_factory=dict)
    #: Arguments that it holds, and so is pickled with. "..." is all of them.
    keeps: Names = ()
    #: Methods whose argument it holds from then on.
    stores: Names = ()
    #: Arguments that it calls for each item.
    calls: Names = ()
    #: Datasets that it reads its items from.
    wraps: Names = ()
    #: The method of a subclass that its `__getitem__` calls.
    reads_with: str = ""
    #: The argument that iterating it iterates.
    yields: str = ""
    #: By method, "()", "/", "[]" or "[name]" (a string key): the type of the result, "self" or "arguments".
    gives: Mapping[str, str] = field(default_factory=dict)
    #: Other types, each with the patterns, by parameter, of the arguments that make it that type.
    becomes: Mapping[str, Mapping[str, list[Literal]]] = field(default_factory=dict)
    #: The module whose functions it offers as methods.
    acts_as: str = ""
    #: Context managers around it that supply the arguments which it is not given.
    settings_from: Names = ()
    #: Serializers that cannot take it. "task" is pickle once processes run, "start" pickle at their start.
    refused_by: Names = ()
    tags: Names = ()


@dataclass(frozen=True, eq=False)
class Boundary:
    """A call that starts processes or sends them values.

    A path such as `args.workers` or `iterable[]` starts at a parameter of the call or of the object.
    """

    #: Dotted names; or, with `of`, method names; or "*.name" for a method of anything.
    call: Names
    of: Names = ()
    title: str = ""
    params: Names = ()
    defaults: Mapping[str, Literal] = field(default_factory=dict)
    #: For "*.name": a keyword that the call must have, and the library, which the file must import if there is none.
    keyword: str = ""
    package: str = ""
    #: By path, patterns that one of its values must match, and patterns that not all of them may.
    only_if: Mapping[str, list[Literal]] = field(default_factory=dict)
    unless: Mapping[str, list[Literal]] = field(default_factory=dict)
    #: Regular expressions for settings made apart from the call. A match in the call's file turns it off.
    unless_file_has: Names = ()
    #: Regular expressions that the call's file must all match.
    only_if_file_has: Names = ()
    #: Paths that are always serialized.
    sends: Names = ()
    #: Paths that are serialized under spawn and forkserver, and inherited under fork.
    inherits: Names = ()
    #: Calls that the worker makes, such as `func(*args)`. `_` is an unknown argument.
    runs: Names = ()
    #: When processes start: "call", "iter", or methods of the object.
    starts: Names = ()
    #: The path of a count that turns workers off when it is 0, None or absent; or "one".
    workers: str = ""
    #: The path of a count that is never off, and several when absent.
    size: str = ""
    one_is_off: bool = False
    one_is_off_below: Mapping[str, str] = field(default_factory=dict)
    serializer: str = "pickle"
    dill_if: str = ""
    method: str = "default"
    #: The path of a start method or context that overrides `method`.
    context: str = ""
    spawns_if: str = ""
    #: Platforms on which it forks if it has several workers and no context.
    forks_on: Names = ()
    #: Whether workers are daemons, or the path that says so.
    daemon: bool | str = False
    unless_daemon: str = ""
    #: Whether it notices that it is in a daemon, and then does the work there.
    adapts_to_daemon: bool = False
    #: How results and exceptions come back, if they do.
    results: str = ""
    #: For a data loader, the paths of its datasets and of its collate function.
    datasets: Names = ()
    collate: str = ""
    #: Paths of loaders that the call iterates, whatever `only_if` says.
    iterates: Names = ()
    #: The paths of objects that it hands a reference to itself; and, by attribute, what they hold through that.
    attaches_to: Names = ()
    attaches: Mapping[str, str] = field(default_factory=dict)
    quiets_tokenizers: bool = False
    #: Whether the library's own code in the workers writes to the console.
    prints: bool = False


#: What a method of a pool has in common with the pool, unless it says otherwise.
SHARED_WITH_METHODS = ("workers", "size", "serializer", "method", "context", "spawns_if", "forks_on", "daemon")

Model = TypeVar("Model", ObjectModel, Boundary)


def build(kind: type[Model], table: Mapping[str, Any], where: str) -> Model:
    fields = {spec.name.replace("_", "-"): spec for spec in dataclasses.fields(kind)}
    given = {}
    for key, value in table.items():
        if key not in fields:
            raise SettingsError(f"{where}: unknown key `{key}`{did_you_mean(key, fields)}")
        given[fields[key].name] = _checked(value, str(fields[key].type), f"{where}: `{key}`")
    if (first := next(iter(fields))) not in table or not given[first]:
        raise SettingsError(f"{where}: `{first}` is missing")
    model = kind(**given)
    if isinstance(model, Boundary):
        _check_boundary(model, where)
    return model


def split_run(run: str) -> tuple[str, list[str]]:
    """The callee and the arguments of an entry of `runs`."""
    callee, _, arguments = run[:-1].rpartition("(")
    return callee, arguments.split(", ") if arguments else []


def _checked(value: Any, annotation: str, where: str) -> Any:
    if annotation == "Names":
        names = [value] if isinstance(value, str) else value
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return tuple(names)
        raise SettingsError(f"{where} must be a string or a list of strings")
    if annotation.startswith("Mapping"):
        is_nested = annotation.count("Mapping") > 1
        item = dict if is_nested else list if "list[" in annotation else str if annotation.endswith("str]") else object
        if isinstance(value, Mapping) and all(isinstance(entry, item) for entry in value.values()):
            return value
        raise SettingsError(f"{where} must be a table of {'lists' if item is list else 'strings'}")
    if type(value).__name__ not in annotation.split(" | "):
        raise SettingsError(f"{where} must be of type {annotation}")
    return value


def _check_boundary(model: Boundary, where: str) -> None:
    for key, allowed in (("serializer", SERIALIZERS), ("method", METHODS), ("results", RESULTS)):
        if (value := getattr(model, key)) not in allowed:
            raise SettingsError(f"{where}: unknown {key} `{value}`{did_you_mean(value, allowed)}")
    for name in () if model.of else model.call:
        if not re.fullmatch(r"(\*|\w+)(\.\w+)+", name):
            raise SettingsError(f"{where}: `{name}` is not a dotted name such as `package.function`")
    for path in (*model.sends, *model.inherits, *model.datasets, *model.iterates, *model.only_if, *model.unless):
        if not re.fullmatch(_PATH, path):
            raise SettingsError(f"{where}: `{path}` is not a path such as `items[]` or `args.workers`")
    for pattern in (*model.unless_file_has, *model.only_if_file_has):
        try:
            re.compile(pattern.encode())
        except re.error as error:
            raise SettingsError(f"{where}: `{pattern}` is not a regular expression: {error}") from None
    for run in model.runs:
        if not _RUN.fullmatch(run):
            raise SettingsError(f"{where}: `{run}` is not a call such as `func(items[])`")
