"""Says what is wrong with one object that cannot cross, and what to do about it."""

from __future__ import annotations

import inspect
import io
import sys
import types
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import places


@dataclass(frozen=True)
class Culprit:
    """An object that cannot be sent to another process."""

    #: How to reach it from the value that is sent, such as `dataset.trainer.outputs['loss']`.
    path: str
    problem: str
    #: The rule that describes the fault, if one does.
    code: str | None
    cure: str
    #: `file:line` of its definition. Python knows this for functions, classes and generators.
    defined_at: str | None = None
    #: The nearest object on the path whose class has source, such as "Trainer (train.py:12)".
    held_by: str | None = None
    #: The last attribute on the path that belongs to one of the user's classes, such as "`Net.losses`, set at ...".
    last_step: str | None = None
    #: Why the culprit need not be sent at all, where the worker's code has no use for what holds it.
    send_less: str | None = None

    def __str__(self) -> str:
        return f"{self.path}: {self.problem}" + (f" ({self.code})" if self.code else "")


class Fault(NamedTuple):
    problem: str
    code: str | None
    cure: str
    defined_at: str | None = None


MOVE_OUT_OF_GUARD = 'define it at module level, outside `if __name__ == "__main__":`'
MOVE_OUT_OF_MAIN = "move it to a module that workers can import"
TORCH_GENERATOR = Fault(
    "`torch.Generator` kills a starting worker", "MP104", "keep its seed, and make it in the worker"
)
_DROP_IT = "create it in the worker, or drop it in `__getstate__` and rebuild it there"


def describe(error: BaseException) -> str:
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__


def refused(value: Any, error: Exception) -> Fault:
    """The fault of an object that the serializer refuses, whatever it holds."""
    kind = type(value)
    if isinstance(value, type | types.FunctionType) or hasattr(kind, "cache_info"):
        return _not_found_by_name(value)
    if "Cowardly refusing" in str(error):
        return Fault(
            "non-leaf tensor that requires grad",
            "MP301",
            "store `.detach()` or `.item()` of it, or leave it out in `__getstate__`",
        )
    if "through inheritance" in str(error):
        return Fault(
            f"`{_type_name(kind)}` can be sent only as a process starts",
            "MP104",
            "pass it in `Process(args=...)` or a pool's `initargs`, or use one made by a `Manager`",
        )
    if isinstance(value, type({}.keys()) | type({}.values()) | type({}.items())):
        return Fault(f"`{kind.__name__}` view cannot be pickled", "MP104", "store `list(...)` of it")
    if isinstance(value, types.GeneratorType):
        cure = "send a list of its items, or the function that makes it"
        return Fault("generator cannot be pickled", "MP104", cure, places.definition_of(value))
    if isinstance(value, io.IOBase) and isinstance(name := getattr(value, "name", None), str):
        return Fault(f"file object for {name!r} cannot be pickled", "MP104", "keep the path, and open it in the worker")
    if isinstance(error, TypeError | NotImplementedError) and "pickle" in str(error):
        return resource(value)
    return Fault(f"`{_type_name(kind)}` cannot be pickled: {describe(error)}", "MP104", _DROP_IT)


def resource(value: object) -> Fault:
    return Fault(f"`{_type_name(type(value))}` cannot be pickled", "MP104", _DROP_IT)


def _type_name(kind: type) -> str:
    if kind.__module__ == "_thread" and kind.__name__ in ("lock", "RLock"):
        return "threading.Lock" if kind.__name__ == "lock" else "threading.RLock"
    is_plain = kind.__module__ in ("builtins", "__main__", "__mp_main__")
    return kind.__qualname__ if is_plain else f"{kind.__module__}.{kind.__qualname__}"


def _not_found_by_name(value: Any) -> Fault:
    name, place = value.__qualname__, places.definition_of(value)
    if value.__name__ == "<lambda>":
        return Fault("lambda", "MP102", "use a module-level function, `functools.partial` or `operator`", place)
    if "<locals>" not in name:
        cure = "bind it at module level under its own name, and nothing else under that name"
        return Fault(f"`{name}` is not what `{value.__module__}.{name}` names", "MP106", cure, place)
    if isinstance(value, type):
        return Fault(f"local class `{name}`", "MP103", "move the class to module level", place)
    if replaced := _function_replaced_by(value):
        cure = "decorate the wrapper with `functools.wraps`"
        return Fault(f"`{name}` replaces `{replaced.__qualname__}` without taking its name", "MP106", cure, place)
    cure = "move it to module level, and bind what it captures with `functools.partial`"
    return Fault(f"nested function `{name}`", "MP101", cure, place)


def _function_replaced_by(wrapper: object) -> types.FunctionType | None:
    """The captured function whose name now leads to `wrapper`, as after a decorator."""
    for captured in closure_of(wrapper).values():
        if isinstance(captured, types.FunctionType):
            found: object = sys.modules.get(captured.__module__)
            for part in captured.__qualname__.split("."):
                found = getattr(found, part, None)
            if found is wrapper:
                return captured
    return None


def closure_of(function: object) -> dict[str, object]:
    if not isinstance(function, types.FunctionType):
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    found = {}
    for name, cell in cells:
        try:
            found[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    return found


def lost_by_name(value: object) -> Fault | None:
    """The fault of an object that pickle writes as a name which the worker will not find."""
    if isinstance(value, types.MethodType):
        name = getattr(value.__func__, "__name__", "")
        return None if hasattr(value.__self__, name) else misnamed_method(value.__self__, name)
    if not isinstance(value, type | types.FunctionType) or value.__module__ != "__main__":
        return None
    name, place = value.__qualname__, places.definition_of(value)
    if not places.child_imports_main():
        return Fault(f"`{name}` is in a main module that workers do not import", "MP105", MOVE_OUT_OF_MAIN, place)
    definitions = places.module_level_definitions(places.main_file() or "", name.partition(".")[0])
    if definitions and all(guarded for _, guarded in definitions):
        return Fault(f"`{name}` is defined under the main guard", "MP105", MOVE_OUT_OF_GUARD, place)
    return None


def misnamed_method(owner: object, name: str) -> Fault:
    kind = owner if isinstance(owner, type) else type(owner)
    members = (getattr(member, "__func__", member) for base in kind.__mro__ for member in vars(base).values())
    function = next((one for one in members if isinstance(one, types.FunctionType) and one.__name__ == name), None)
    place = places.definition_of(function)
    if name.startswith("__"):
        problem = f"private method `{kind.__name__}.{name}` is looked up by its unmangled name"
        return Fault(problem, "MP106", "give it one leading underscore", place)
    if function is None:
        # It was bound to the instance, as with `types.MethodType`.
        problem = f"`{name}` is bound to a `{kind.__name__}`, whose class has no method of that name"
        cure = "make it a method of the class, or bind a module-level function with `functools.partial`"
        if place := places.nested_definition(kind, name):
            return Fault(f"nested function {problem}", "MP101", cure, place)
        return Fault(problem, "MP106", cure)
    cure = "decorate the wrapper with `functools.wraps`"
    return Fault(f"a method of `{kind.__name__}` calls itself `{name}`", "MP106", cure, place)


def not_rebuilt(value: object) -> Fault | None:
    """The fault of an instance that every serializer writes and none can read back."""
    kind = type(value)
    if isinstance(value, BaseException):
        if kind.__reduce__ is BaseException.__reduce__ and kind.__reduce_ex__ is object.__reduce_ex__:
            try:
                if isinstance(kind.__init__, types.FunctionType):
                    inspect.signature(kind.__init__).bind(value, *value.args)
            except TypeError:
                return unbuildable_exception(kind)
    elif _getattr_recurses(kind):
        return recursive_getattr(kind)
    return None


def _getattr_recurses(kind: type) -> bool:
    """Unpickling asks a blank instance for `__setstate__`, before any attribute is there."""
    if not hasattr(kind, "__getattr__") or hasattr(kind, "__setstate__") or not has_default_reduce(kind):
        return False
    try:
        getattr(object.__new__(kind), "__setstate__", None)
    except Exception as error:
        return isinstance(error, RecursionError)
    return False


def has_default_reduce(kind: type) -> bool:
    return all(getattr(kind, name) is getattr(object, name) for name in ("__reduce__", "__reduce_ex__"))


def unbuildable_exception(kind: type) -> Fault:
    return Fault(
        f"exception `{kind.__qualname__}` cannot be rebuilt from its `args`",
        "MP107",
        "pass all of `__init__`'s arguments to `super().__init__`, or define `__reduce__`",
        places.definition_of(kind),
    )


def recursive_getattr(kind: type) -> Fault:
    return Fault(
        f"`{kind.__qualname__}.__getattr__` calls itself for ever on an instance that is being unpickled",
        None,
        "define `__setstate__`, or raise AttributeError for the attribute that it forwards to",
        places.definition_of(getattr(kind, "__getattr__", None)),
    )
