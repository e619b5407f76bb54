"""Inheritance, and what each class stores on its instances."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mplint.flow.part import Part
from mplint.flow.queries import searching_query, settled_query
from mplint.flow.values import Class, External, Frame, Function, Instance, Member, Value, Values
from mplint.ir.facts import METACLASS, Module, Node, Op, Scope
from mplint.map.summary import Mark

if TYPE_CHECKING:
    from mplint.flow.engine import Flow

#: Stands for the name in `setattr(owner, name, value)` where that is not a constant.
COMPUTED_NAME = "<name>"
_MAX_ANCESTORS = 40


class Classes(Part):
    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self._stores: dict[tuple[Scope, str], list[Node]] = {}
        self._stored_names: dict[Scope, list[str]] = {}

    @settled_query
    def lineage(self, cls: Class) -> dict[Class | External, None]:
        """The class and its bases, in the order in which Python looks attributes up."""
        order: list[Class | External] = []
        frame = self.frames.make(cls.scope, None, cls.closure, None)
        for base in cls.scope.definition.parts:
            for value in self.flow.values(base, frame):
                if isinstance(value, Class) and value.scope is not cls.scope:
                    order += self.lineage(value)
                elif isinstance(value, External):
                    order.append(value)
                elif isinstance(value, Member) and (name := self.flow.library.named(value)):
                    order.append(External(name))
        # A base that several parents share comes after all of them.
        ancestors = list(reversed(dict.fromkeys(reversed(order))))
        return dict.fromkeys([cls, *ancestors[:_MAX_ANCESTORS]])

    def ancestors(self, cls: Class) -> list[Class]:
        """The class and those of its bases that the project defines."""
        return [base for base in self.lineage(cls) if isinstance(base, Class)] or [cls]

    def library_bases(self, cls: Class) -> list[str]:
        return [base.name for base in self.lineage(cls) if isinstance(base, External)]

    def inherits(self, cls: Class, base: Scope) -> bool:
        return cls.scope is base or any(ancestor.scope is base for ancestor in self.ancestors(cls))

    def descendants(self, base: Scope, word: str = "", marks: tuple[Mark, ...] = ()) -> dict[Class, None]:
        """Subclasses at any depth. With a word, only those whose file has it with one of the marks."""
        return self._descendants(base, word, marks)

    @searching_query
    def _descendants(self, base: Scope, word: str, marks: tuple[Mark, ...]) -> dict[Class, None]:
        found: dict[Class, None] = {}
        named = list(self.flow.search.subclasses(base, word, marks))
        self.solver.widen(4 * len(named))
        for module, name in named:
            for definition in module.named(name, Op.CLASS):
                assert definition.body is not None
                cls = Class(definition.body, None)
                if cls.scope is not base and self.inherits(cls, base):
                    found[cls] = None
        return found

    def overriding(self, base: Scope, name: str) -> list[Class]:
        found = self.descendants(base, name, (Mark.FUNCTION, Mark.BIND))
        return [cls for cls in found if name in cls.scope.names]

    def find(self, cls: Class, name: str, after: Scope | None = None) -> Class | None:
        """The first class that defines the name, starting after a given one as `super()` does."""
        if after is None and name in cls.scope.names:
            return cls
        ancestors = self.ancestors(cls)
        scopes = [ancestor.scope for ancestor in ancestors]
        start = scopes.index(after) + 1 if after in scopes else 0
        return next((ancestor for ancestor in ancestors[start:] if name in ancestor.scope.names), None)

    def method(self, cls: Class, name: str) -> Scope | None:
        owner = self.find(cls, name)
        binding = owner.scope.names[name] if owner else None
        return binding.assigned.body if binding and binding.op is Op.BIND else None

    def setter(self, cls: Class, name: str) -> Function | None:
        """What a store of this attribute calls, if it is a property."""
        owner = self.find(cls, name)
        found = (
            (method for method in owner.scope.children if method.name == name and is_setter(method)) if owner else ()
        )
        return next((Function(method, owner and owner.closure) for method in found), None)

    def metaclasses(self, cls: Class) -> list[Class]:
        owner = self.find(cls, METACLASS)
        named = self.flow.values(owner.scope.names[METACLASS]) if owner else {}
        return [meta for meta in named if isinstance(meta, Class)]

    def made_in(self, method: Scope) -> Values:
        """The classes that Python runs this method for, as it defines them."""
        cls = method.owner
        if cls is None or method.name not in ("__init_subclass__", "__init__", "__new__"):
            return {}
        if method.name == "__init_subclass__":
            return dict.fromkeys(self.descendants(cls))
        if not any(base.text in ("type", "ABCMeta") for base in cls.definition.parts):
            return {}
        found: Values = {}
        for module in (cls.module, *self.flow.search.importers(cls.definition, [Mark.METACLASS])):
            for user in (s for s in module.top.lowered() if METACLASS in s.names and not s.enclosing_function):
                if any(meta.scope is cls for meta in self.metaclasses(Class(user, None))):
                    found.update(dict.fromkeys([Class(user, None), *self.descendants(user)]))
        return found

    def methods(self, cls: Scope) -> list[Scope]:
        return [child for child in cls.children if child.is_function]

    def own_stores(self, cls: Scope, name: str) -> list[Node]:
        """Each `self.name = ...` and `setattr(self, "name", ...)` in the class."""
        if (cls, name) not in self._stores:
            stores = stores_named(cls.module, name)
            self._stores[cls, name] = [store for store in stores if self_class(stored_on(store)) is cls]
        return self._stores[cls, name]

    def stored_names(self, cls: Scope) -> list[str]:
        """Every attribute that the class stores in that way."""
        if cls not in self._stored_names:
            cls.module.bodies.lower_stores(cls)
            nodes = (node for scope in cls.lowered() for op in (Op.STORE, Op.CALL) for node in scope.by_op.get(op, ()))
            stores = (node for node in nodes if stored_name(node) and self_class(stored_on(node)) is cls)
            self._stored_names[cls] = list(dict.fromkeys(map(stored_name, stores)))
        return self._stored_names[cls]

    def fields(self, cls: Class) -> list[tuple[Class, Node]]:
        """The fields that a dataclass or the like takes as arguments, in order."""
        ancestors, names = self.ancestors(cls), self.flow.library.names
        by_base = any(name.rpartition(".")[2] in names("record-bases") for name in self.library_bases(cls))
        records = [
            c for c in reversed(ancestors) if by_base or names("record-decorators") & set(c.scope.decorator_names)
        ]
        if not records or "__init__" in cls.scope.names:
            return []
        return list({field.text: (record, field) for record in records for field in record.scope.params}.values())

    def frame_on(self, scope: Scope, receiver: Value) -> Frame:
        """The open frame of a method, or of a function nested in one, when it runs on this object."""
        cls = receiver.cls if isinstance(receiver, Instance) else receiver
        owners = self.ancestors(cls) if isinstance(cls, Class) else []
        owner = next((owner for owner in owners if owner.scope is scope.owner), None)
        if owner is not None:
            is_any = isinstance(receiver, Instance) and receiver.call is None and receiver.cls == owner
            return self.frames.make(scope, None, owner.closure, None if is_any else receiver)
        outer = scope.enclosing_function
        return self.frames.make(scope, None, self.frame_on(outer, receiver) if outer else None, None)

    def frame_near(self, scope: Scope, hint: Frame) -> Frame:
        """The most exact frame of `scope` that handles the same objects as `hint` does."""
        related = [hint, *(call.frame for call in hint.calls())]
        for frame in related:
            related += [frame.closure] if frame.closure else []
            if frame.scope is scope:
                return frame
        outer = scope.enclosing_function
        if outer is not None and (closure := self.frame_near(outer, hint)).depth:
            return self.frames.make(scope, None, closure, None)
        for frame in related:
            if scope.owner and isinstance(frame.receiver, Instance) and self.inherits(frame.receiver.cls, scope.owner):
                return self.frame_on(scope, frame.receiver)
        return self.frames.open(scope)


def stores_named(module: Module, name: str) -> list[Node]:
    """Each store of this attribute, on any object. The value is the store's last part."""
    words = module.named("setattr", Op.NAME) if name == COMPUTED_NAME else module.named(name, Op.CONST, "setattr")
    calls = [user for word in words for user in word.users]
    by_name = [call for call in calls if setattr_name(call) == name]
    stores = module.named(name, Op.STORE)
    return sorted([*stores, *by_name], key=lambda store: store.order) if by_name else stores


def stored_name(store: Node) -> str:
    return store.text if store.op is Op.STORE else setattr_name(store)


def stored_on(store: Node) -> Node:
    return store.parts[1 if store.op is Op.CALL else 0]


def setattr_name(call: Node) -> str:
    is_setattr = call.op is Op.CALL and call.callee.text in ("setattr", "__setattr__") and len(call.parts) == 4
    if not is_setattr:
        return ""
    name = call.arguments[1]
    return name.value if name.op is Op.CONST and isinstance(name.value, str) else COMPUTED_NAME


def is_setter(method: Scope) -> bool:
    return "setter" in method.decorator_names


def self_parameter(method: Scope) -> Node | None:
    if method.owner is None or not method.params or method.params[0].value:
        return None
    return None if "staticmethod" in method.decorator_names else method.params[0]


def takes_class(method: Scope) -> bool:
    return "classmethod" in method.decorator_names or method.name in ("__new__", "__init_subclass__")


def self_class(node: Node) -> Scope | None:
    """The class, if this expression is the `self` of one of its methods."""
    if node.op is not Op.NAME or not node.parts or (param := node.binding).op is not Op.PARAM:
        return None
    return param.scope.owner if param is self_parameter(param.scope) and not takes_class(param.scope) else None


def is_on_self(node: Node) -> bool:
    """Whether the expression is a method's own object, or an attribute or item that hangs on it."""
    while node.op in (Op.ATTR, Op.ITEM):
        node = node.base
    return self_class(node) is not None
