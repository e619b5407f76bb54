"""Turns a failed crossing into the text that `mplint run` prints. Imported only when one has failed."""

from __future__ import annotations

import os
import pickle
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import NamedTuple

from . import culprits, places
from .culprits import Culprit, Fault
from .envelopes import open_envelope
from .exhaustion import is_exhaustion
from .origins import Stack
from .probe import Probe
from .protocol import PACKAGES
from .walk import walk

_MACHINERY = ("multiprocessing.", "multiprocess.", "torch.multiprocessing.", "joblib.", "loky.")
_WRAPPERS = ("mplint.runtime.", "_mplint_runtime.")
_MAX_CHAINED_ERRORS = 20
_BOOTSTRAPPING = "bootstrapping phase"
_DAEMONIC = "daemonic processes are not allowed to have children"
_GUARD = 'move it under `if __name__ == "__main__":`'
_STARTS_AT_IMPORT = Fault("starts processes whenever the module is imported", "MP201", _GUARD)
_MISSING_NAME = re.compile(
    r"Can't get attribute '(?P<name>[^']+)' on <module '(?P<module>[^']+)'"
    r"|module '(?P<module_>[^']+)' has no attribute '(?P<name_>[^']+)'"
    r"|Can't resolve path '(?P<name__>[^']+)' on module '(?P<module__>[^']+)'"
)
_EXHAUSTED = Culprit(
    "tensors",
    "each one received holds a file descriptor or a mapping, and they have run out",
    "MP303",
    "return lists or numpy arrays, and make the tensors in the parent",
)


class Diagnosis(NamedTuple):
    text: str
    #: The same for the same fault in every worker and on every rank, whose file names and indexes may differ.
    key: str
    #: Python would hang or loop from here on, so the program is to be stopped.
    fatal: bool


def failed_dump(error: Exception, frame: FrameType, stack: Stack, message: object, serializer: str) -> Diagnosis | None:
    senders = _machinery_frames(frame)
    if not senders:
        return None  # the program is trying the pickler for itself
    contents = open_envelope(message, senders)
    if is_exhaustion(error):
        found = [_EXHAUSTED]
    else:
        found = walk(
            contents.roots,
            Probe(serializer, at_start=contents.at_start),
            skip=[message] if contents.at_start else [],
            imports_main=contents.at_start or not _forks(),
            as_pickled=True,
        )
    if not found and _is_exiting():
        return None  # sharing a tensor or a descriptor can fail harmlessly while a worker is being shut down
    # A plain queue drops the item, for which its reader then waits. An executor's queue tells the future.
    feeder = senders.get("queues.Queue._feed")
    fatal = feeder is not None and feeder.f_locals["onerror"].__qualname__ == "Queue._on_queue_feeder_error"
    label = "sent from" if contents.what.startswith("an item") else "workers started at"
    return _diagnosis(f"cannot send {contents.what}", found, error, stack, label, fatal=fatal)


def failed_load(error: Exception, frame: FrameType, stack: Stack) -> Diagnosis | None:
    receivers = _machinery_frames(frame)
    if not receivers or (isinstance(error, OSError | EOFError) and not is_exhaustion(error)):
        return None
    # A Pool loses the task with the worker, or all results with the thread that reads them.
    fatal = "pool.worker" in receivers or "pool.Pool._handle_results" in receivers
    caller = list(receivers.values())[-1].f_back
    is_direct = not fatal and caller and (caller.f_code.co_filename, caller.f_lineno) in places.user_frames(stack)[:1]
    label = "received at" if is_direct else "workers started at"
    return _diagnosis("cannot rebuild what was sent", _load_culprits(error, stack), error, stack, label, fatal=fatal)


def failed_start(error: BaseException, frame: FrameType, stack: Stack) -> Diagnosis | None:
    frames = traceback.walk_tb(error.__traceback__)
    if not any(one.f_code.co_name.startswith("_fixup_main_from") for one, _ in frames):
        if isinstance(error, EOFError | pickle.UnpicklingError):
            return None  # the parent has gone
        return _diagnosis(
            "a worker cannot rebuild what was sent", _load_culprits(error, stack), error, stack, fatal=True
        )

    raised, statement = places.user_frames(_raised_at(error)), _module_level_statement(error)
    # A library's clean-up may fail in turn and hide the error that matters.
    error = next((one for one in _chain_of(error) if _BOOTSTRAPPING in str(one)), error)
    if _BOOTSTRAPPING in str(error):
        fault = _STARTS_AT_IMPORT
    elif "context has already been set" in str(error):
        fault = Fault("sets the start method whenever the module is imported", "MP203", _GUARD)
    else:
        fault = Fault("fails when a worker imports the module", None, f"if only the parent should run it, {_GUARD}")
    culprit = Culprit(statement or "the main module", *fault)
    # A fork server that imports the script is told nothing about its parent, and the import shows the same lines.
    started = stack if places.user_frames(stack) else tuple(raised)
    return _diagnosis("every new worker dies while it imports the main module", [culprit], error, started, fatal=True)


def refused_start(error: AssertionError, frame: FrameType, stack: Stack) -> Diagnosis | None:
    if _DAEMONIC not in str(error) or _is_receiving(frame):
        return None
    cure = "make the outer pool a `ProcessPoolExecutor`, or use threads or no workers inside"
    culprit = Culprit("this worker", "is a daemon, and may not start processes", "MP204", cure)
    return _diagnosis("a worker cannot start workers of its own", [culprit], error, stack, "started at", fatal=False)


def _is_receiving(frame: FrameType) -> bool:
    """Whether this thread is loading a message, whose failure gets a diagnosis of its own."""
    senders = (one for one in _frames_from(frame) if one.f_globals.get("__name__", "").startswith(_MACHINERY))
    return any(one.f_code.co_name in ("get", "recv") for one in senders)


def _module_level_statement(error: BaseException) -> str | None:
    """`file:line` of the user's statement whose import raised `error`."""
    frames = traceback.walk_tb(error.__traceback__)
    at_module_level = {(one.f_code.co_filename, line) for one, line in frames if one.f_code.co_name == "<module>"}
    raised = places.user_frames(_raised_at(error))
    return next((places.show(*place) for place in raised if place in at_module_level), None)


def _chain_of(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MAX_CHAINED_ERRORS):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _machinery_frames(frame: FrameType) -> dict[str, FrameType]:
    """The innermost run of frames that belong to a process library, by names such as "pool.worker"."""
    found: dict[str, FrameType] = {}
    for one in _frames_from(frame):
        module = one.f_globals.get("__name__", "")
        if module.startswith(_WRAPPERS):
            continue
        if not module.startswith(_MACHINERY):
            break
        if not module.endswith(".reduction"):
            found.setdefault(f"{module.rpartition('.')[2]}.{one.f_code.co_qualname}", one)
    return found


def _is_exiting() -> bool:
    modules = (sys.modules.get(f"{package}.util") for package in PACKAGES)
    return any(util.is_exiting() for util in modules if util)


def _forks() -> bool:
    context = sys.modules.get("multiprocessing.context")
    default = context and (context._default_context._actual_context or context._default_context._default_context)
    return getattr(default, "_name", None) == "fork"


def _load_culprits(error: BaseException, stack: Stack) -> list[Culprit]:
    """The receiver has only the error to go by, so it names one culprit and no path."""
    if is_exhaustion(error):
        return [_EXHAUSTED]
    if (_BOOTSTRAPPING in str(error) or _DAEMONIC in str(error)) and (statement := _module_level_statement(error)):
        cure = "move it into a function that only the parent calls"
        return [Culprit(statement, *_STARTS_AT_IMPORT._replace(cure=cure))]
    if "unable to resize file" in str(error) and "Invalid argument" in str(error):
        # The generator's state is a temporary tensor, whose descriptor is closed before the worker starts.
        return [Culprit("most likely", *culprits.TORCH_GENERATOR)]
    if isinstance(error, AttributeError):
        if match := _MISSING_NAME.search(str(error)):
            parts = {key.rstrip("_"): text for key, text in match.groupdict().items() if text}
            return [_missing_name(parts["module"], parts["name"], stack)]
        if error.name and error.obj is not None and not places.user_frames(_raised_at(error)):
            return [Culprit(error.name, *culprits.misnamed_method(error.obj, error.name))]
    if isinstance(error, TypeError) and (match := re.match(r"(\S+)\.__init__\(\) ", str(error))):
        for kind in _subclasses(BaseException):
            if kind.__qualname__ == match[1]:
                return [Culprit(kind.__name__, *culprits.unbuildable_exception(kind))]
    if isinstance(error, RecursionError):
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_name == "__getattr__" and frame.f_code.co_argcount:
                kind = type(frame.f_locals[frame.f_code.co_varnames[0]])
                return [Culprit(kind.__name__, *culprits.recursive_getattr(kind))]
    return []


def _subclasses(kind: type) -> Iterator[type]:
    subclass: type
    for subclass in type.__subclasses__(kind):
        yield subclass
        yield from _subclasses(subclass)


def _missing_name(module: str, name: str, stack: Stack) -> Culprit:
    file = getattr(sys.modules.get(module), "__file__", None)
    is_imported = file is not None
    if not is_imported:
        file = next((file for file, _ in reversed(stack) if os.path.basename(file) == "__main__.py"), None)
    definitions = places.module_level_definitions(file, name.partition(".")[0]) if file else []
    place = places.show(file, definitions[-1][0]) if file and definitions else None
    if not is_imported:
        return Culprit(
            name, "is in a main module that workers do not import", "MP105", culprits.MOVE_OUT_OF_MAIN, place
        )
    if module != "__main__" and any(guarded for _, guarded in definitions):
        return Culprit(name, "is defined under the main guard", "MP105", culprits.MOVE_OUT_OF_GUARD, place)
    cure = "define it at module level, before the workers start"
    return Culprit(name, f"is not in the worker's copy of `{module}`", "MP105", cure, place)


def _diagnosis(
    headline: str,
    found: Sequence[Culprit],
    error: BaseException,
    stack: Stack,
    label: str = "workers started at",
    *,
    fatal: bool,
) -> Diagnosis:
    lines = [headline]
    alike: dict[tuple[str, str, str | None], list[Culprit]] = {}
    for culprit in found:
        shape = re.sub(r"\[\d+\]", "[]", culprit.path)
        alike.setdefault((shape, culprit.problem, culprit.defined_at), []).append(culprit)
    for first, *others in alike.values():
        lines.append(f"  {first}" + (f", and {len(others):,} more like it" if others else ""))
        if first.defined_at:
            lines.append(f"    defined at {first.defined_at}")
        if first.held_by:
            lines.append(f"    held by {first.held_by}")
        if first.last_step:
            lines.append(f"    last step in your code: {first.last_step}")
        lines.append(f"    help: {first.cure}")
    lines += [f"  send less: {text}" for text in dict.fromkeys(one.send_less for one in found) if text]
    if not found and (raised := places.user_frames(_raised_at(error))):
        lines.append(f"  raised at {places.quote(*raised[0])}")
    frames = places.user_frames(stack)
    lines += [f"  {line}" for line in places.quote_stack(label, frames)]
    lines.append(f"  Python's error: {_summary(error)}")
    faults = sorted({(re.sub(r"\[.*?\]", "", one.path), one.code or "") for one in found}) or type(error).__name__
    return Diagnosis("\n".join(lines), ascii((headline, faults, frames[:1])), fatal)


def _raised_at(error: BaseException) -> Stack:
    return tuple((frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__))[::-1]


def _summary(error: BaseException) -> str:
    """The first paragraph on one line, without the addresses that would make each worker's report differ."""
    paragraph = " ".join(str(error).strip().partition("\n\n")[0].split())
    return f"{type(error).__name__}: {re.sub(' at 0x[0-9a-fA-F]+', '', paragraph)}".removesuffix(": ")
