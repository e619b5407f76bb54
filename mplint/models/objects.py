"""Library objects, and instances of project classes that extend them: their types and their arguments."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from mplint.flow.engine import Flow
from mplint.flow.queries import query
from mplint.flow.uses import calls_of
from mplint.flow.values import (
    HIDDEN,
    MISSING,
    UNKNOWN,
    Argument,
    Call,
    Caller,
    Constant,
    External,
    Hop,
    Instance,
    Member,
    Object,
    Value,
    Values,
    add,
    through,
)
from mplint.ir.facts import Literal, Node, Op
from mplint.models.patterns import matches
from mplint.models.registry import Registry
from mplint.models.schema import Names, ObjectModel

_PLAIN = ObjectModel(names=())


class Objects:
    def __init__(self, flow: Flow, registry: Registry) -> None:
        self.flow = flow
        self.solver = flow.solver
        self.registry = registry
        self._constants: dict[tuple[Node, Literal], Constant] = {}

    def types(self, value: Value) -> list[str]:
        """The modelled library types that the value has."""
        if isinstance(value, Object):
            return [value.type]
        if isinstance(value, Instance):
            return [name for name in self.flow.classes.library_bases(value.cls) if self.registry.object(name)]
        return []

    def model(self, value: Value) -> ObjectModel:
        types = self.types(value)
        return (self.registry.object(types[0]) if types else None) or _PLAIN

    def has(self, value: Value, tag: str) -> bool:
        return any(tag in model.tags for name in self.types(value) if (model := self.registry.object(name)))

    @query
    def constructions(self, value: Value) -> dict[Call, None]:
        """The calls that give the library's constructor its arguments."""
        if isinstance(value, Object):
            return {value.call: None}
        if not isinstance(value, Instance):
            return {}
        flow = self.flow
        if not flow.classes.find(value.cls, "__init__"):
            made = [value] if value.call else flow.callers.instances(value.cls.scope)
            calls = [instance.call for instance in made if instance.call]
            return dict.fromkeys(calls or [flow.frames.by_user(value.cls.scope.definition)])
        found: dict[Call, None] = {}
        for ancestor in flow.classes.ancestors(value.cls):
            for read in ancestor.scope.module.named("__init__", Op.ATTR):
                for site in calls_of(read) if read.scope.parent is ancestor.scope else ():
                    frame = flow.classes.frame_on(site.scope, value)
                    call = flow.frames.call(site, frame)
                    for callee in flow.values(read, frame):
                        if isinstance(callee, Member):
                            found[call] = None
                        elif isinstance(callee, External):
                            found[call._replace(arguments=call.arguments[1:])] = None
        return found

    def argument(self, value: Value, name: str) -> Values:
        """What the constructor was given for a parameter: its default, else `MISSING`, if nothing."""
        model = self.model(value)
        found: Values = {}
        for call in self.constructions(value):
            given = dict(find_argument(self.flow, call, model.params, name))
            if MISSING in given and (outer := self._from_context(call, model, name)):
                del given[MISSING]
                add(given, outer)
            add(found, self.with_default(given, model.defaults, name, call))
        return found or {MISSING: None}

    def delayed(self, value: Value) -> Values:
        """The function that a wrapper such as `joblib.delayed` was given."""
        return self.argument(value, self.model(value).params[0])

    def with_default(self, given: Values, defaults: Mapping[str, Literal], name: str, call: Call) -> Values:
        if MISSING not in given or name not in defaults:
            return given
        default = through({self.constant(defaults[name], call.site): None}, Hop.MADE, call.site, call.frame)
        return add({value: trail for value, trail in given.items() if value is not MISSING}, default)

    def made(self, name: str, call: Call, source: Value | None = None) -> Object:
        """What the call makes. Its arguments may make that another type."""
        made = Object(name, call, source)
        for other, conditions in self.model(made).becomes.items():
            if any(matches(v, patterns) for param, patterns in conditions.items() for v in self.argument(made, param)):
                return made._replace(type=other)
        return made

    def is_given(self, value: Object) -> bool:
        """Whether it was made with any argument but None."""
        return any(
            argument.node.op is not Op.CONST or argument.node.value is not None for argument in value.call.arguments
        )

    def _from_context(self, call: Call, model: ObjectModel, name: str) -> Values:
        for outer in (call, *call.frame.calls()) if model.settings_from else ():
            for guard in outer.site.guards():
                for manager in self.flow.values(guard.operand, outer.frame) if guard.op is Op.WITH else ():
                    if isinstance(manager, Object) and manager.type in model.settings_from:
                        return self.argument(manager, name)
        return {}

    def constant(self, value: Literal, site: Node) -> Constant:
        """A constant that the library supplies to this call."""
        if (site, value) not in self._constants:
            node = Node(Op.CONST, "default", [], site.scope, None, site.range, site.order)
            node.value = value
            self._constants[site, value] = Constant(node)
        return self._constants[site, value]

    def option(self, options: Object, name: str) -> Values:
        """A command-line option: whatever the user types, or the default that `add_argument` gives."""
        found: Values = {UNKNOWN: None}
        parser = options.source
        while isinstance(parser, Object) and parser.source:
            parser = parser.source
        if isinstance(parser, Object):
            for call in self._added_arguments(parser.call.site):
                flags = [str(part.value) for part in call.positional() if part.op is Op.CONST]
                flag = next((flag for flag in flags if flag.startswith("--")), flags[0] if flags else "")
                destination = call.keyword("dest")
                if name == (destination.value if destination else flag.lstrip("-").replace("-", "_")):
                    default, kind = call.keyword("default"), call.keyword("type")
                    if default and default.value is True and kind and kind.dotted == "bool":
                        found.pop(UNKNOWN, None)  # `bool("False")` is true too
                    add(found, self.flow.values(default) if default else {})
        return found

    @query
    def _added_arguments(self, parser: Node) -> dict[Node, None]:
        nearby = [read for read in parser.module.named("add_argument", Op.ATTR) if read.scope is parser.scope]
        reads = [*nearby, *self.flow.uses.attributes_of(parser, "add_argument")]
        return {call: None for read in reads for call in calls_of(read)}


def position_of(params: Names, name: str) -> int | None:
    positional = params[: params.index("*")] if "*" in params else params
    return positional.index(name) if name in positional else None


def find_argument(flow: Flow, call: Call, params: Names, name: str) -> Values:
    if call.by is Caller.USER:
        return {HIDDEN: None, MISSING: None}
    return flow.arguments.find(call, position_of(params, name), name)


def locate_argument(call: Call, params: Names, name: str) -> Argument | None:
    """The argument for a parameter, if it is written out in the call."""
    position = position_of(params, name)
    for index, argument in enumerate(call.arguments):
        if argument.keyword == name or (index == position and not any(a.keyword for a in call.arguments[: index + 1])):
            return argument
    return None


def extra_arguments(call: Call, params: Names) -> Iterator[Argument]:
    """The arguments that no listed parameter takes."""
    taken = params.index("*") if "*" in params else len(params)
    for index, argument in enumerate(call.arguments):
        if argument.keyword in ("", "*"):
            if index >= taken or argument.keyword:
                yield argument
        elif argument.keyword not in params and "**" not in params:
            yield argument
