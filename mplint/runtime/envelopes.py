"""Takes the user's values out of the messages in which pools, executors and loaders send them."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Roots = list[tuple[str, object]]
#: Attributes of a `Process` that are multiprocessing's own.
_PROCESS_INTERNALS = frozenset(
    {"_identity", "_config", "_parent_pid", "_parent_name", "_popen", "_closed", "_name", "_target", "_args", "_kwargs"}
)


class Contents(NamedTuple):
    #: Completes "cannot send ...".
    what: str
    roots: Roots
    at_start: bool = False


def open_envelope(message: Any, senders: Mapping[str, Any]) -> Contents:
    """`senders` holds the frames of the process machinery on the stack, by names such as "pool.worker"."""
    kind = type(message)
    if any(base.__name__ == "BaseProcess" for base in kind.__mro__):
        return open_process(kind, vars(message))
    if kind.__name__ == "_CallItem" or (kind is tuple and len(message) == 5 and "pool.Pool._handle_tasks" in senders):
        return open_task(message)
    if kind.__name__ == "_ResultItem":
        return _outcome(message.exception is None, message.exception or message.result)
    if kind is tuple and len(message) == 3 and "pool.worker" in senders:
        succeeded, value = message[2]
        is_chunk = _name(senders["pool.worker"].f_locals.get("func")) in ("mapstar", "starmapstar")
        if succeeded and is_chunk:
            return Contents("a result back from a worker", [("result", item) for item in value])
        return _outcome(succeeded, value)
    if kind is tuple and len(message) == 4 and "managers.BaseProxy._callmethod" in senders:
        return Contents(f"an item to a manager's `{message[1]}`", [("args", message[2]), ("kwargs", message[3])])
    in_loader = getattr(sys.modules.get("torch.utils.data._utils.worker"), "_worker_info", None)
    if kind is tuple and len(message) == 2 and in_loader and "queues.Queue._feed" in senders:
        return Contents("a batch back from a DataLoader worker", [("batch", message[1])])
    return Contents("an item to another process", [("item", message)])


def _name(function: object) -> str:
    return getattr(function, "__name__", "")


def open_task(message: Any) -> Contents:
    call = message[2:] if type(message) is tuple else (message.fn, message.args, message.kwargs)
    return Contents("a task to a worker", _task(*call))


def open_process(kind: type, state: Mapping[str, Any]) -> Contents:
    target = state.get("_target")
    roots = [("target", target), *_arguments(target, state.get("_args", ()), state.get("_kwargs", {}))]
    roots += [(f"self.{name}", value) for name, value in state.items() if name not in _PROCESS_INTERNALS]
    roots.append(("type(self)", kind))
    if _name(target) == "_worker_loop":
        roots = [("worker_init_fn" if name == "init_fn" else name, value) for name, value in roots]
        return Contents("a DataLoader's data to its workers", roots, at_start=True)
    return Contents("a new process its target and arguments", roots, at_start=True)


def _task(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Roots:
    if _name(function) in ("mapstar", "starmapstar"):
        function, chunk = args[0]
        return [("func", function), *(("item", item) for item in chunk)]
    if isinstance(function, functools.partial) and _name(function.func) == "_process_chunk":
        return [("func", function.args[0]), *(("item", item) for items in args[0] for item in items)]
    batch = getattr(function, "func", function) if type(function).__module__.startswith("joblib") else None
    if type(batch).__name__ == "BatchedCalls":
        return [root for call in vars(batch)["items"] for root in _task(*call)]
    return [("func", function), *_arguments(function, args, kwargs)]


def _arguments(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Roots:
    """Each argument under the name of its parameter."""
    try:
        return list(inspect.signature(function).bind(*args, **kwargs).arguments.items())
    except (TypeError, ValueError):
        return [("args", args), ("kwargs", kwargs)]


def _outcome(succeeded: bool, value: Any) -> Contents:
    if succeeded:
        return Contents("a result back from a worker", [("result", value)])
    is_wrapped = type(value).__name__.endswith("ExceptionWithTraceback")
    return Contents("an exception back from a worker", [("exception", value.exc if is_wrapped else value)])
