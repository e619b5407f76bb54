"""Decides branches: on the platform, the start method, `__name__`, the worker count and constants.

It runs after the fixed point, and only for what may become a finding. None means "cannot tell".
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Any, NamedTuple

from mplint.execution.climbing import Climb, Rung
from mplint.execution.decisions import Decided, Decisions, enters_elsewhere
from mplint.execution.worlds import FORK, FORKSERVER, NEW_LINUX, OLD_LINUX, World
from mplint.flow.engine import Flow
from mplint.flow.values import (
    Bound,
    Call,
    Caller,
    Class,
    Constant,
    Container,
    External,
    Frame,
    Function,
    Gap,
    Hop,
    Instance,
    Member,
    Object,
    Partial,
    Tensor,
    Term,
    Trail,
    Value,
    Values,
)
from mplint.ir.facts import Node, Op
from mplint.models.library import Models

_MAX_DEPTH = 6
_MAX_OPTIONS = 12
_MAX_CALLERS_DEPTH = 7
_PLATFORM_FACTS: dict[str, dict[str, object]] = {
    "sys.platform": {"linux": "linux", "macos": "darwin", "windows": "win32"},
    "os.name": {"linux": "posix", "macos": "posix", "windows": "nt"},
    "os.sep": {"linux": "/", "macos": "/", "windows": "\\"},
    "platform.system()": {"linux": "Linux", "macos": "Darwin", "windows": "Windows"},
    "multiprocessing.get_all_start_methods()": {
        "linux": ("fork", "spawn", "forkserver"),
        "macos": ("spawn", "fork", "forkserver"),
        "windows": ("spawn",),
    },
}
#: The functions whose answers `_fact` knows.
_ASKING = ("system", "get_start_method", "get_all_start_methods")
TEST_OPERATORS: dict[str, Callable[..., Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, items: item in items,
    "not in": lambda item, items: item not in items,
    "builtins.int": int,
    "builtins.bool": bool,
    "builtins.str": str,
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    **TEST_OPERATORS,
    "Add": operator.add,
    "Subtract": operator.sub,
    "FloorDivide": operator.floordiv,
    "Multiply": lambda left, right: float(left) * right,
    "builtins.min": min,
    "builtins.max": max,
    **{name: getattr(str, name) for name in ("startswith", "endswith", "lower", "upper", "casefold", "strip")},
}
_BUILTIN_TYPES = ("list", "tuple", "dict", "set", "str", "int", "float", "bool")


class Vague(Enum):
    ANYTHING = auto()
    #: Not None, and true.
    OBJECT = auto()


class Assumptions(NamedTuple):
    world: World
    #: Whether `__name__` is "__main__", if that is fixed.
    is_main: bool | None = None
    #: Expressions, as written, that are above zero because workers are on.
    positive: frozenset[str] = frozenset()
    #: What those stand for when the code does not say.
    counts: tuple[int, ...] = (1, 64)
    #: What the path in question has settled.
    decided: Decided = frozenset()


Options = list[Any]


class Conditions:
    def __init__(self, flow: Flow, models: Models) -> None:
        self._flow = flow
        self._models = models
        self._options: dict[tuple[Node, Frame, Assumptions], Options] = {}
        self._reachable: dict[tuple[Node, Frame, Assumptions], bool] = {}
        self._truths: dict[tuple[Node, Frame, Assumptions], bool | None] = {}
        self._depth = 0
        self.decisions = Decisions(flow)

    def holds(self, test: Node, frame: Frame, given: Assumptions) -> bool | None:
        if (key := (test, frame, given)) in self._truths:
            return self._truths[key]
        truths = {None if option is Vague.ANYTHING else bool(option) for option in self.options(test, frame, given)}
        truth = truths.pop() if len(truths) == 1 else None
        if truth is None and given.decided:
            truth = self._settled(test, frame, given)
        if self._depth == 0:
            self._truths[key] = truth
        return truth

    def _settled(self, test: Node, frame: Frame, given: Assumptions) -> bool | None:
        """What follows from the branches that the path has taken elsewhere."""
        with self._flow.solver.glancing():
            test, frame = self.decisions.resolved(test, frame)
            answer = self.decisions.answer(test, frame, given.decided)
        if answer is not None or test.op not in (Op.NOT, Op.BOOL) or self._depth > _MAX_DEPTH:
            return answer
        self._depth += 1
        truths = [self.holds(part, frame, given) for part in test.parts]
        self._depth -= 1
        if test.op is Op.NOT:
            return None if truths[0] is None else not truths[0]
        stops_if = test.text == "or"
        return stops_if if stops_if in truths else None if None in truths else not stops_if

    def allows(self, node: Node, frame: Frame, given: Assumptions) -> bool:
        """Whether the branches around the node, in its own scope, can be taken."""
        return all(self._taken(guard, frame, given) is not False for guard in node.guards())

    def is_certain(self, node: Node, frame: Frame, given: Assumptions, beside: Node | None = None) -> bool:
        """Whether the node runs whenever its scope does, or whenever `beside` does."""
        shared = set(beside.guards()) if beside else set()
        return all(guard in shared or self._taken(guard, frame, given) for guard in node.guards())

    def is_reachable(self, node: Node, frame: Frame, given: Assumptions) -> bool:
        """Whether some way from an entry point to the node is open."""

        def callers(step: Rung) -> list[Call]:
            scope = step.frame.scope
            entered = () if not scope.is_function else [step.frame] if step.frame.call else self._flow.callers.of(scope)
            calls = [each.call for each in entered if each.call and not enters_elsewhere(each, given.decided)]
            return [] if any(call.by is Caller.USER for call in calls) else calls

        def passes(step: Rung) -> bool:
            places = [step.site, step.frame.scope.definition] if step.frame.scope.is_function else [step.site]
            return all(self.allows(place, step.frame, given) for place in places)

        if (node, frame, given) not in self._reachable:
            climb = Climb(callers, passes, most_height=_MAX_CALLERS_DEPTH)
            with self._flow.solver.thorough():
                self._reachable[node, frame, given] = climb.reaches_top(node, frame)
        return self._reachable[node, frame, given]

    def allows_trail(self, trail: Trail | None, given: Assumptions, read_at: Iterable[Node] = ()) -> bool:
        """Whether a value can come this way. A store after one of `read_at` does not replace it."""
        return trail is None or trail.way(lambda hop: self.allows_hop(hop, given, read_at)) is not None

    def allows_hop(self, hop: Trail, given: Assumptions, read_at: Iterable[Node]) -> bool:
        if hop.hop in (Hop.WHEN, Hop.UNLESS):
            return self.holds(hop.node, hop.frame, given) is not (hop.hop is Hop.UNLESS)
        if hop.hop is Hop.OVERRIDDEN:
            is_late = any(read.scope is hop.node.scope and read.order < hop.node.order for read in read_at)
            return is_late or not self._overrides(hop, given)
        if hop.hop is Hop.ENTERED:
            return not enters_elsewhere(hop.frame, given.decided)
        return self.allows(hop.node, hop.frame, given)

    def filters_out(self, value: Value, hop: Trail) -> bool:
        """Whether the hop lies behind a test of its type that sends this very value the other way."""
        is_choice = hop.hop in (Hop.WHEN, Hop.UNLESS)
        tests = [(hop.node, hop.hop is Hop.WHEN)] if is_choice else []
        guards = () if is_choice or hop.hop is Hop.OVERRIDDEN else hop.node.guards()
        tests += [(guard.test, guard.op is Op.WHEN) for guard in guards if guard.op in (Op.WHEN, Op.UNLESS)]
        for test, truth in tests:
            while test.op is Op.NOT:
                test, truth = test.operand, not truth
            answer = self._type_test(value, test, hop.frame) if test.op is Op.CALL and test.arguments else None
            if answer is (not truth) and value in self._flow.values(test.arguments[0], hop.frame):
                return True
        return False

    def _type_test(self, value: Value, test: Node, frame: Frame) -> bool | None:
        """What the test says, if it is about this value."""
        name, function = test.callee.imported_as, value.function if isinstance(value, Bound) else value
        if name == "isgeneratorfunction" and isinstance(function, Function):
            return bool(function.scope.nodes(Op.YIELD))
        return self._is_of_any(value, self._types(test, frame)) if name == "isinstance" else None

    def _overrides(self, hop: Trail, given: Assumptions) -> bool:
        store = hop.node
        if store.op is Op.STORE and _reads_own_target(store.assigned, store.dotted):
            return False
        if store.op in (Op.STORE, Op.SET_ITEM) and store.assigned.value == 0:
            # `if count != 0: count = 0` replaces every count that matters.
            given = given._replace(positive=given.positive | {_spelling(store)} - {""})
        beside = next((earlier.node for earlier in hop.hops() if earlier.hop is not Hop.OVERRIDDEN), None)
        # The branch that holds the whole script is also around wherever the value is read.
        main = given._replace(is_main=True) if given.is_main is None else given
        return self.is_certain(store, hop.frame, main, beside)

    def _taken(self, guard: Node, frame: Frame, given: Assumptions) -> bool | None:
        if guard.op in (Op.WHEN, Op.UNLESS):
            truth = self.holds(guard.test, frame, given)
            return None if truth is None else truth == (guard.op is Op.WHEN)
        if guard.op is Op.WITH and guard.operand.op is Op.CALL:
            return guard.operand.callee.imported_as not in self._models.registry.names("expects-error")
        if guard.op is Op.HANDLER and _falls_back_from_fork(guard):
            return given.world.platform == "windows"
        return True if guard.op in (Op.WITH, Op.TRY) else None

    def options(self, node: Node, frame: Frame, given: Assumptions) -> Options:
        """The Python values that the expression can have."""
        key = node, frame, given
        if key not in self._options:
            if self._depth > _MAX_DEPTH:
                return [Vague.ANYTHING]
            self._options[key] = [Vague.ANYTHING]
            self._depth += 1
            try:
                with self._flow.solver.glancing():
                    found = self._evaluate(node, self._flow.frames.of(node.scope, frame), given)
            finally:
                self._depth -= 1
            if given.positive and _spelling(node) in given.positive:
                counts = [option for option in found if type(option) is int and option > 0]
                found = counts + (list(given.counts) if Vague.ANYTHING in found or not counts else [])
            self._options[key] = found if 0 < len(found) <= _MAX_OPTIONS else [Vague.ANYTHING]
        return self._options[key]

    def of_value(self, value: Value, given: Assumptions) -> Options:
        if isinstance(value, Constant):
            return [value.value]
        if isinstance(value, Term):
            return self.options(value.site, value.frame, given)
        if isinstance(value, External):
            return self._fact(value.name, given)
        if isinstance(value, Container) and value.call.site.op is Op.DISPLAY and value.kind != "dict":
            items = [part.value for part in value.call.site.parts if part.op is Op.CONST]
            if items and len(items) == len(value.call.site.parts) and not value.call.site.value:
                return [tuple(items)]
        return [Vague.ANYTHING if isinstance(value, Gap | Container | Member | Tensor) else Vague.OBJECT]

    def _evaluate(self, node: Node, frame: Frame, given: Assumptions) -> Options:
        op = node.op
        if op is Op.NOT:
            truth = self.holds(node.operand, frame, given)
            return [Vague.ANYTHING if truth is None else not truth]
        if op is Op.BOOL:
            left = self.options(node.left, frame, given)
            stops_if = node.text == "or"
            kept = [stops_if if o is Vague.ANYTHING else o for o in left if o is Vague.ANYTHING or bool(o) == stops_if]
            goes_on = any(o is Vague.ANYTHING or bool(o) != stops_if for o in left)
            kept += [Vague.ANYTHING] if stops_if and Vague.ANYTHING in left else []
            right = self.options(node.right, frame, given) if goes_on else []
            return [True] if stops_if and right == [True] else kept + right
        if op is Op.COMPARE and (newer := _python_test(node, given)) is not None:
            return [newer]
        if op is Op.COMPARE and self._is_given(node, frame, given):
            return [node.text == "!="]
        if op in (Op.COMPARE, Op.BINARY):
            return self._apply(node.text, [self.options(part, frame, given) for part in node.parts])
        if op is Op.CALL and (found := self._call(node, frame, given)):
            return found
        if op is Op.NAME and (call := self._bound_fact(node)):
            return self.options(call, self._flow.frames.of(call.scope, frame), given)
        if op is Op.ITEM and node.key.op is Op.SLICE and node.key.parts[0].op is Op.NOTHING:
            texts, end = self.options(node.base, frame, given), node.key.parts[1].value
            return [text[:end] if isinstance(text, str) and isinstance(end, int) else Vague.ANYTHING for text in texts]
        found = []
        values = self._flow.values(node, frame)
        for value, trail in values.items() if len(values) <= _MAX_OPTIONS else ():
            is_itself = isinstance(value, Term) and value.site is node
            options = [Vague.ANYTHING] if is_itself else self.of_value(value, given)
            if any(option not in found for option in options) and self.allows_trail(trail, given, [node]):
                found += [option for option in options if option not in found]
        return found

    def _bound_fact(self, name: Node) -> Node | None:
        """The call in `system = platform.system()`, or in `platform.system().lower()`, if the name holds just that."""
        bindings = name.parts or self._flow.names.bindings(name.module, name.text)
        value = call = bindings[0].assigned if len(bindings) == 1 and bindings[0].op is Op.BIND else name
        if call.op is Op.CALL and call.callee.op is Op.ATTR and call.callee.text in _OPERATORS:
            call = call.callee.base
        return value if call.op is Op.CALL and call.callee.imported_as in _ASKING else None

    def _is_given(self, test: Node, frame: Frame, given: Assumptions) -> bool:
        """Whether it compares a parameter with None, its default, and this call passes something else."""
        left, right = test.parts
        param = left.binding if left.op is Op.NAME and len(left.parts) == 1 else left
        if param.op is not Op.PARAM or not frame.call or test.text not in ("==", "!="):
            return False
        if any(node.op is not Op.CONST or node.value is not None for node in (right, param.default)):
            return False
        return self.decisions.resolved(param, frame)[0] is not param and None not in self.options(left, frame, given)

    def _call(self, node: Node, frame: Frame, given: Assumptions) -> Options:
        callee, arguments = node.callee, node.arguments
        if callee.op is Op.ATTR and callee.text in _OPERATORS:
            return self._apply(callee.text, [self.options(p, frame, given) for p in (callee.base, *arguments)])
        callees = list(self._flow.values(callee, frame))
        name = callees[0].name if len(callees) == 1 and isinstance(callees[0], External) else ""
        if name in _OPERATORS and arguments:
            return self._apply(name, [self.options(part, frame, given) for part in arguments])
        if name == "builtins.hasattr" and len(arguments) == 2:
            owners = self._flow.values(arguments[0], frame)
            probed = {f"{owner.name}.{arguments[1].value}" for owner in owners if isinstance(owner, External)}
            if probed.isdisjoint(self._models.registry.names("missing-on-windows")):
                return self._has_method(owners, str(arguments[1].value))
            if given.world.platform != "macos":
                return [given.world.platform != "windows"]
        elif name == "builtins.len" and arguments:
            return [n for value in self._flow.values(arguments[0], frame) for n in self._lengths(value, given)]
        elif name == "inspect.isgeneratorfunction" and arguments:
            answers = (self._type_test(value, node, frame) for value in self._flow.values(arguments[0], frame))
            return [Vague.ANYTHING if answer is None else answer for answer in answers]
        elif name in ("builtins.isinstance", "torch.is_tensor") and arguments:
            return self._is_instance(Call(node, frame, ()), given)
        return self._fact(f"{name}()", given) if name else []

    def _has_method(self, subjects: Values, name: str) -> Options:
        classes = self._flow.classes
        is_certain = subjects and all(isinstance(v, Instance) and classes.method(v.cls, name) for v in subjects)
        return [True if is_certain else Vague.ANYTHING]

    def _lengths(self, value: Value, given: Assumptions) -> Options:
        """Of a list or tuple that is written out, or has an item for each of a `range`, and is never added to."""
        if not isinstance(value, Container) or value.recipe or value.kind not in ("list", "tuple"):
            return [Vague.ANYTHING]
        site, keys = value.call.site, [slot.key for slot in self._flow.containers.slots(value)]
        if site.value and len(keys) == 1 and (count := _range_of(site)):
            return [n if type(n) is int else Vague.ANYTHING for n in self.options(count, value.call.frame, given)]
        return [len(keys) if keys and keys == list(range(len(keys))) else Vague.ANYTHING]

    def _is_instance(self, call: Call, given: Assumptions) -> Options:
        classes = self._types(call.site, call.frame) or [External("torch.Tensor")]
        subjects = self._flow.values(call.site.arguments[0], call.frame)
        possible = subjects.items() if len(subjects) <= _MAX_OPTIONS else ()
        answers = (self._is_of_any(value, classes) for value, trail in possible if self.allows_trail(trail, given))
        return [Vague.ANYTHING if answer is None else answer for answer in answers]

    def _types(self, test: Node, frame: Frame) -> list[Value]:
        types = test.arguments[1:]
        listed = types[0].parts if types and types[0].op is Op.DISPLAY else types
        return [value for node in listed for value in self._flow.values(node, frame)]

    def _is_of_any(self, value: Value, classes: list[Value]) -> bool | None:
        answers = [self._has_type(value, cls) for cls in classes]
        return True if True in answers else None if None in answers or not answers else False

    def _has_type(self, value: Value, cls: Value) -> bool | None:
        if isinstance(value, Instance) and isinstance(cls, Class):
            return self._flow.classes.inherits(value.cls, cls.scope) or (False if value.call else None)
        if isinstance(value, Instance) and isinstance(cls, External):
            bases = self._flow.classes.library_bases(value.cls)
            is_scalar = cls.name.removeprefix("builtins.") in _BUILTIN_TYPES[4:]
            is_other = (is_scalar and not any(b.startswith("enum.") for b in bases)) or self._is_no_dataset(value, cls)
            return cls.name in bases or (False if is_other else None)
        if isinstance(value, Object) and cls == External(value.type):
            return True
        if isinstance(value, Tensor) and cls == External("torch.Tensor"):
            return value.grad != "output" or None
        kind = cls.name.removeprefix("builtins.") if isinstance(cls, External) else ""
        if kind in _BUILTIN_TYPES and isinstance(value, Constant | Container):
            actual = type(value.value).__name__ if isinstance(value, Constant) else value.kind
            return actual == kind or (actual, kind) in (("bool", "int"), ("defaultdict", "dict"))
        is_plain = isinstance(value, Function | Bound | Partial) or (
            isinstance(value, Object) and kind in _BUILTIN_TYPES[4:]
        )
        return False if is_plain and (kind in _BUILTIN_TYPES or isinstance(cls, Class)) else None

    def _is_no_dataset(self, value: Instance, cls: External) -> bool:
        """Whether the class is one of datasets, and the instance is a model."""
        objects = self._models.objects
        asked = objects.registry.object(cls.name)
        is_model = objects.has(value, "module") and not objects.has(value, "dataset")
        return asked is not None and "dataset" in asked.tags and is_model and value.call is not None

    def _fact(self, name: str, given: Assumptions) -> Options:
        if name in _PLATFORM_FACTS:
            return [_PLATFORM_FACTS[name][given.world.platform]]
        if name == "multiprocessing.get_start_method()":
            return [given.world.default_method]
        if name == "builtins.__name__" and given.is_main is not None:
            return ["__main__" if given.is_main else "__mp_main__"]
        return [Vague.ANYTHING]

    def _apply(self, name: str, operands: list[Options]) -> Options:
        rows: list[tuple[Any, ...]] = [()]
        for options in operands:
            rows = [(*row, option) for row in rows for option in options][: _MAX_OPTIONS**2]
        found: Options = []
        for row in rows:
            found += [result] if (result := _computed(name, row)) not in found else []
        return found


def _computed(name: str, row: tuple[Any, ...]) -> Any:
    if any(isinstance(operand, Vague) for operand in row):
        if name in ("==", "!=") and Vague.OBJECT in row and None in row:
            return name == "!="
        is_zero = 0 in row if name in ("builtins.min", "Multiply") else name == "FloorDivide" and row[0] == 0
        return 0 if is_zero else Vague.ANYTHING
    try:
        result = _OPERATORS[name](*row)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        return Vague.ANYTHING
    return int(result) if isinstance(result, float) and result.is_integer() else result


def _range_of(comprehension: Node) -> Node | None:
    """The `n` of `[item for _ in range(n)]`."""
    loop = comprehension.parts[0].guard
    if loop is None or loop.op is not Op.LOOP or loop.guard is not comprehension.guard:
        return None
    source = loop.operand
    is_range = source.op is Op.CALL and source.callee.text == "range" and len(source.arguments) == 1
    return source.arguments[0] if is_range else None


def _python_test(test: Node, given: Assumptions) -> bool | None:
    """`sys.version_info >= (3, 14)`, which tells the two Linux worlds apart."""
    left, right = test.parts
    is_version = (left.base if left.op is Op.ITEM else left).dotted == "sys.version_info"
    if is_version and [part.value for part in right.parts] == [3, 14] and given.world in (OLD_LINUX, NEW_LINUX):
        return (given.world == NEW_LINUX) == (test.text in (">=", ">"))
    return None


def _falls_back_from_fork(handler: Node) -> bool:
    """Whether its `try` does nothing but ask for a context that Windows lacks."""
    tries = [node for node in handler.scope.nodes(Op.TRY) if node.guard is handler.guard and node.order < handler.order]
    calls = [call for call in handler.scope.nodes(Op.CALL) if tries and call.guard is tries[-1]]
    asked = [part.value for call in calls if call.callee.imported_as == "get_context" for part in call.arguments]
    return len(calls) == 1 and asked in ([FORK], [FORKSERVER])


def _spelling(node: Node) -> str:
    """A name, a chain of attributes or an item with a constant key, as it is written."""
    if node.op in (Op.ITEM, Op.SET_ITEM) and node.key.op is Op.CONST and node.base.dotted:
        return f"{node.base.dotted}[{node.key.value!r}]"
    return node.dotted


def _reads_own_target(value: Node, target: str) -> bool:
    """`self.items = wrap(self.items)` passes the old value on, so it does not simply replace it."""
    is_unlinked = value.op is Op.ATTR and len(value.parts) == 1
    if is_unlinked and value.dotted == target:
        return True
    return value.op is not Op.NAME and any(_reads_own_target(part, target) for part in value.parts)
