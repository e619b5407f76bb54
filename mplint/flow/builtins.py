"""Calls that are part of the language: containers and their methods, `getattr`, `super`, `partial`."""

from __future__ import annotations

from mplint.flow.classes import self_parameter
from mplint.flow.containers import MAPPINGS
from mplint.flow.part import Part
from mplint.flow.values import (
    HIDDEN,
    MISSING,
    UNKNOWN,
    Argument,
    Call,
    Class,
    Constant,
    Container,
    External,
    Gap,
    Instance,
    Partial,
    Super,
    Term,
    Values,
    add,
)
from mplint.ir.facts import Node, Op

# The kind and the recipe of the container that each makes.
_CONTAINERS = {
    **{f"builtins.{name}": (name, "copy") for name in ("list", "tuple", "set", "dict")},
    "builtins.frozenset": ("set", "copy"),
    "builtins.sorted": ("list", "copy"),
    "builtins.reversed": ("iterator", "copy"),
    "builtins.iter": ("iterator", "copy"),
    "builtins.filter": ("iterator", "filter"),
    "builtins.zip": ("iterator", "zip"),
    "builtins.enumerate": ("iterator", "enumerate"),
    "builtins.map": ("iterator", "map"),
    "collections.deque": ("deque", "copy"),
    "collections.OrderedDict": ("dict", "copy"),
    "collections.defaultdict": ("defaultdict", "copy"),
    "itertools.product": ("itertools.product", "zip"),
    "itertools.zip_longest": ("itertools.zip_longest", "zip"),
    **{f"itertools.{name}": (f"itertools.{name}", "copy") for name in ("chain", "cycle", "islice", "count")},
}
_ONE_ITERABLE = ("builtins.sorted", "builtins.iter", "collections.deque", "itertools.islice")
_FIRST_ARGUMENT = (
    "copy.copy",
    "copy.deepcopy",
    "builtins.staticmethod",
    "contextlib.closing",
    "contextlib.nullcontext",
    "functools.update_wrapper",
)
#: A bound method that is made by hand is its function with the first argument given.
_PARTIALS = ("functools.partial", "types.MethodType")
_TERMS = frozenset(
    f"builtins.{name}"
    for name in ("int", "bool", "str", "min", "max", "len", "range", "hasattr", "isinstance", "callable")
)
_TEXT_METHODS = frozenset({"startswith", "endswith", "lower", "upper", "casefold", "strip"})


class Builtins(Part):
    def passes_on(self, name: str) -> bool:
        return name in _CONTAINERS or name in (*_FIRST_ARGUMENT, *_PARTIALS, "builtins.next", "typing.cast")

    def call(self, name: str, call: Call) -> Values | None:
        """None if the name is not one of these."""
        flow = self.flow
        plain = [argument for argument in call.arguments if not argument.keyword]
        if name in _CONTAINERS:
            taken = plain[:1] if name in _ONE_ITERABLE else call.arguments
            kind, recipe = _CONTAINERS[name]
            return {Container(kind, call._replace(arguments=tuple(taken)), recipe): None}
        if name in _TERMS or name.rpartition(".")[2] in _TEXT_METHODS:
            return {Term(call.site, call.frame): None}
        if name == "builtins.super":
            return self._super(call)
        if not plain:
            return None
        if name in _FIRST_ARGUMENT or name == "typing.cast":
            return flow.given(plain[-1 if name == "typing.cast" else 0])
        if name in _PARTIALS:
            return {Partial(call): None}
        if name == "itertools.repeat":
            return {Container(name, call._replace(arguments=(plain[0]._replace(unpacked=-1),)), "copy"): None}
        if name == "builtins.next":
            return flow.given(plain[0]._replace(unpacked=plain[0].unpacked + 1))
        if name == "builtins.type" and len(plain) == 1:
            return {v.cls if isinstance(v, Instance) else UNKNOWN: None for v in flow.given(plain[0])}
        if name == "builtins.getattr" and len(plain) > 1:
            return self.attribute_named(flow.given(plain[0]), plain[1:], call)
        if name == "builtins.vars":
            return {Container("dict", call, "vars"): None}
        if name in ("importlib.import_module", "pydoc.locate"):
            return self._import(name, plain[0], call)
        return None

    def text_method(self, call: Call) -> Values:
        """A method of a string, which may be part of a test of the platform."""
        is_known = call.site.op is Op.CALL and call.site.callee.text in _TEXT_METHODS
        return {Term(call.site, call.frame): None} if is_known else {}

    def method(self, owner: Container, name: str, call: Call) -> Values:
        containers = self.flow.containers
        callee = call.site.callee if call.site.op is Op.CALL else call.site
        if callee.op is Op.ATTR and (
            name == "copy" or (owner.kind in MAPPINGS and name in ("keys", "values", "items"))
        ):
            source = call._replace(arguments=(Argument("", callee.base, call.frame),))
            kind = f"dict_{name}" if name != "copy" else "dict" if owner.kind in MAPPINGS else owner.kind
            return {Container(kind, source, name): None}
        if name not in ("get", "pop", "popleft", "setdefault"):
            return {UNKNOWN: None}
        if owner.kind not in MAPPINGS or not call.arguments:
            return containers.item(owner, ...) or {UNKNOWN: None}
        stored = containers.lookup(owner, call.arguments[0].node, call.frame)
        found = {
            UNKNOWN if value is HIDDEN else value: trail for value, trail in stored.items() if value is not MISSING
        }
        if len(call.arguments) > 1 and (MISSING in stored or call.arguments[0].node.op is not Op.CONST):
            add(found, self.flow.given(call.arguments[1]))
        return found or {UNKNOWN: None}

    def _super(self, call: Call) -> Values:
        method = call.site.scope
        while method.owner is None and method.parent is not None:
            method = method.parent
        receiver = self_parameter(method)
        if receiver is None or method.owner is None:
            return {UNKNOWN: None}
        named = self.flow.given(call.arguments[0]) if call.arguments else {}
        after = next((value.scope for value in named if isinstance(value, Class)), method.owner)
        return {Super(value, after): None for value in self.flow.values(receiver, call.frame)}

    def attribute_named(self, owners: Values, arguments: list[Argument], call: Call) -> Values:
        """What `getattr` gives for a name, and perhaps a default."""
        found: Values = {}
        for name in self.flow.given(arguments[0]):
            if isinstance(name, Constant) and isinstance(name.value, str):
                add(found, self.flow.attributes.of_each(owners, name.value, call.site, call.frame))
            else:
                found[UNKNOWN] = None
                for owner, trail in owners.items():
                    add(found, self.flow.names.any_class(owner), trail)
        if len(arguments) > 1 and any(isinstance(value, Gap | External) for value in found):
            add(found, self.flow.given(arguments[1]))
        return found

    def _import(self, function: str, name: Argument, call: Call) -> Values:
        importer = call.site.module.path
        found: Values = {}
        for text in self.flow.given(name):
            if not isinstance(text, Constant) or not isinstance(text.value, str):
                add(found, {UNKNOWN: None})
                add(found, self._modules_with_prefix(name) if function != "pydoc.locate" else {})
            elif function == "pydoc.locate":
                add(found, self.flow.names.named_by(importer, text.value))
            else:
                add(found, self.flow.names.dotted(importer, text.value))
        return found

    def _modules_with_prefix(self, name: Argument) -> Values:
        """The modules that a name such as `"engines." + choice` can pick."""
        text = name.node
        while text.op in (Op.NAME, Op.BIND) and len(text.parts) == 1:
            text = text.binding if text.op is Op.NAME else text.assigned
        prefix, rest = _fixed_start(text)
        choices = self.flow.constants(rest, name.frame) if rest and text.scope is name.node.scope else None
        prefixes = [f"{prefix}{choice}" for choice in choices] if choices else [prefix]
        return self.flow.names.starting_with(name.node.module.path, prefixes) if "." in prefix else {}


def _fixed_start(text: Node) -> tuple[str, Node | None]:
    """How a computed string begins, and the expression that comes next."""
    if text.op is Op.OPAQUE:
        return text.text, next(iter(text.parts), None)
    if text.op is Op.BINARY and text.left.op is Op.BINARY:
        return _fixed_start(text.parts[0])
    is_format = text.op is Op.CALL and text.callee.op is Op.ATTR and text.callee.text == "format"
    template = text.callee.base if is_format else text.left if text.op is Op.BINARY else text
    if template is text or template.op is not Op.CONST or not isinstance(template.value, str):
        return "", None
    return template.value.partition("{")[0].partition("%")[0], next(iter(text.parts[1:]), None)
