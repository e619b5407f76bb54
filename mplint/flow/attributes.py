"""What an attribute can hold: methods, class attributes, and stores from inside and outside the class."""

from __future__ import annotations

from mplint.flow.classes import self_class, stored_name, stored_on, takes_class
from mplint.flow.containers import CONTAINER_METHODS
from mplint.flow.frames import may_be_same
from mplint.flow.part import Part
from mplint.flow.queries import query
from mplint.flow.values import (
    HIDDEN,
    MISSING,
    UNKNOWN,
    Bound,
    Call,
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
    ModuleValue,
    Object,
    Super,
    Term,
    Trail,
    Value,
    Values,
    add,
    creation,
    known,
    through,
)
from mplint.ir.facts import SCALAR, Node, Op, Scope
from mplint.map.summary import Mark

_PROPERTIES = frozenset({"property", "cached_property", "lazy_property"})
CONSTRUCTORS = ("__init__", "__post_init__", "__attrs_post_init__")
_MAX_NAME_PARTS = 8


class Attributes(Part):
    def of_each(self, owners: Values, name: str, node: Node, frame: Frame) -> Values:
        found: Values = {}
        for owner, trail in owners.items():
            for value, own_trail in self.of(owner, name).items():
                if isinstance(value, Bound) and is_property(value.function.scope):
                    add(found, self.flow.calls.apply(value, Call(node, frame, ())), trail)
                elif value is HIDDEN or value is MISSING:
                    found.setdefault(UNKNOWN, trail)
                elif isinstance(value, External) and isinstance(owner, External):
                    found.setdefault(value, Trail(Hop.MADE, node, frame, trail))
                elif value not in found:
                    is_method = isinstance(value, Bound) and not _is_stored(own_trail)
                    found[value] = trail if own_trail is None or is_method else own_trail
                elif value is UNKNOWN:
                    found[value] = None  # it comes by several ways, and a closed one must not rule it out
        return found

    def of(self, owner: Value, name: str) -> Values:
        """A value with no trail of its own takes its owner's."""
        if isinstance(owner, Constant) and owner.value is None:
            return {}
        if isinstance(owner, Gap | Constant | Term | Function | Bound):
            return {UNKNOWN: None}
        if isinstance(owner, ModuleValue):
            return self.flow.names.member(owner.path, name)
        if isinstance(owner, External):
            if owner.name.count(".") > _MAX_NAME_PARTS:
                return {UNKNOWN: None}
            return {External(self.flow.library.canonical(f"{owner.name}.{name}")): None}
        if isinstance(owner, Container):
            return {Member(owner, name): None} if name in CONTAINER_METHODS else {}
        return self._looked_up(owner, name)

    @query
    def _looked_up(self, owner: Value, name: str) -> Values:
        if isinstance(owner, Class):
            found = self._class_attribute(owner, owner, name, None)
            bases = self.flow.classes.library_bases(owner) if found and owner.scope.enclosing_function else ()
            # A member of an enum is an instance of it, which only matters where the class is local.
            is_member = any(base.startswith("enum.") for base in bases) and not self.flow.classes.method(owner, name)
            return {Instance(owner, None): None} if is_member else found or self._from_metaclass(owner, name)
        if isinstance(owner, Super):
            cls = owner.receiver.cls if isinstance(owner.receiver, Instance) else owner.receiver
            inherited = self._class_attribute(owner.receiver, cls, name, owner.after) if isinstance(cls, Class) else {}
            return inherited or self.flow.library.attribute(owner.receiver, name)
        if isinstance(owner, Instance):
            return self._instance_attribute(owner, name)
        stores = self.outside_stores(owner, name) if self.flow.library.is_record(owner) else []
        return self._latest(owner, self.flow.library.attribute(owner, name), stores)

    def _from_metaclass(self, cls: Class, name: str) -> Values:
        found: Values = {}
        for meta in self.flow.classes.metaclasses(cls):
            for value, trail in self._class_attribute(meta, meta, name, None).items():
                found[Bound(value, cls) if isinstance(value, Function) else value] = trail
            for store in self.flow.classes.own_stores(meta.scope, name):
                add(found, self.flow.values(store.assigned))
        return found or {UNKNOWN: None}

    def _instance_attribute(self, owner: Instance, name: str) -> Values:
        if name == "__class__":
            return {owner.cls: None}
        classes = self.flow.classes
        inherited = self._class_attribute(owner, owner.cls, name, None)
        stores = self.inside_stores(owner, name)
        is_method = any(isinstance(value, Bound) for value in inherited)
        if owner.call is None and (inherited or not stores):
            for subclass in classes.overriding(owner.cls.scope, name):
                add(inherited, self._class_attribute(Instance(subclass, None), subclass, name, None))
        if is_method and not stores:
            return inherited
        initial = self.field(owner, name) or inherited
        if not initial and not stores:
            initial = self.flow.library.attribute(owner, name)
            if any(isinstance(value, Member) for value in initial):
                return initial
            for subclass in classes.descendants(owner.cls.scope, name, (Mark.OWN_STORE,)) if owner.call is None else ():
                stores += self.inside_stores(Instance(subclass, None), name)
        found = self._latest(owner, initial, [*stores, *self.outside_stores(owner, name)])
        return found if known(found) else add(dict(found), self._declared(owner.cls, name))

    def _declared(self, cls: Class, name: str) -> Values:
        """What the annotation in the class body says."""
        for ancestor in self.flow.classes.ancestors(cls):
            for field in ancestor.scope.params:
                if field.text == name:
                    return self.flow.arguments.annotated(field.annotation)
        return {}

    def _class_attribute(self, receiver: Value, cls: Class, name: str, after: Scope | None) -> Values:
        owner = self.flow.classes.find(cls, name, after)
        if owner is None:
            return {}
        frame = self.frames.make(owner.scope, None, owner.closure, None)
        found: Values = {}
        for value, trail in self.flow.values(owner.scope.names[name], frame).items():
            if isinstance(value, Function) and "staticmethod" not in value.scope.decorator_names:
                if takes_class(value.scope):
                    value = Bound(value, cls)
                elif isinstance(receiver, Instance):
                    value = Bound(value, receiver)
            found[value] = trail
        return found

    def field(self, owner: Instance, name: str) -> Values:
        """What the generated `__init__` of a dataclass or the like stores."""
        for position, (record, field) in enumerate(self.flow.classes.fields(owner.cls)):
            if field.text == name:
                frame = self.frames.make(record.scope, None, record.closure, None)
                made = [owner] if owner.call else list(self.flow.callers.instances(owner.cls.scope))
                calls = [instance.call for instance in made if instance.call] or [self.frames.by_user(field)]
                return self.flow.arguments.bound(field, frame, position, calls)
        return {}

    def inside_stores(self, owner: Instance, name: str) -> list[tuple[Node, Frame]]:
        """The stores by the instance's own methods, those of base classes first."""
        classes = self.flow.classes
        if classes.setter(owner.cls, name):
            return []
        return [
            (store, classes.frame_on(store.scope, owner))
            for ancestor in reversed(classes.ancestors(owner.cls))
            for store in classes.own_stores(ancestor.scope, name)
        ]

    def outside_stores(self, owner: Value, name: str) -> list[tuple[Node, Frame]]:
        made = creation(owner)
        if not self.flow.code.index.storing(name):
            return []
        if isinstance(owner, Instance) and self.flow.classes.setter(owner.cls, name):
            return []
        if made is not None:
            candidates = [store for store in self.flow.uses.stores_on(made) if stored_name(store) == name]
        elif isinstance(owner, Instance):
            scopes = [ancestor.scope for ancestor in self.flow.classes.ancestors(owner.cls)]
            modules = self.flow.search.members(owner.cls.scope.definition, name, scopes, stored=True)
            stores = [store for module in modules for store in module.named(name, Op.STORE)]
            candidates = [store for store in stores if self_class(store.base) is None]
        else:
            candidates = []
        found = []
        for store in candidates:
            frame = self.flow.classes.frame_near(store.scope, made.frame) if made else self.frames.open(store.scope)
            if any(self.is_same_object(owner, value) for value in self.flow.values(stored_on(store), frame)):
                found.append((store, frame))
        return found

    def is_same_object(self, owner: Value, value: Value) -> bool:
        if isinstance(owner, Instance) and isinstance(value, Instance) and not (owner.call and value.call):
            general, exact = (value, owner) if owner.call else (owner, value)
            return self.flow.classes.inherits(exact.cls, general.cls.scope)
        return may_be_same(owner, value)

    def names(self, owner: Instance | Object) -> list[str]:
        """Every attribute that the project stores on this object."""
        classes = self.flow.classes
        found: list[str] = []
        made = [owner.call] if owner.call else []
        if isinstance(owner, Instance):
            found += [field.text for _, field in classes.fields(owner.cls)]
            found += [
                name for cls in reversed(classes.ancestors(owner.cls)) for name in classes.stored_names(cls.scope)
            ]
            found += [
                name for cls in classes.ancestors(owner.cls) for name in cls.scope.names if self._cached(owner, name)
            ]
        found += [stored_name(store) for call in made for store in self.flow.uses.stores_on(call)]
        return list(dict.fromkeys(found))

    def _cached(self, owner: Instance | Object, name: str) -> Scope | None:
        """A `cached_property` of this name. It stores its result on the instance when it is first read."""
        method = self.flow.classes.method(owner.cls, name) if isinstance(owner, Instance) else None
        return method if method and method.decorators and "cached_property" in method.decorator_names else None

    def stored(self, owner: Instance | Object, name: str) -> Values:
        """What is in the object's own `__dict__` under this name, which is what pickle takes. Scalars are left out."""
        stores = self.inside_stores(owner, name) if isinstance(owner, Instance) else []
        if method := self._cached(owner, name):
            stores += [(node, self.flow.classes.frame_on(method, owner)) for node in method.nodes(Op.RETURN)]
        stores = [(store, frame) for store, frame in stores if not _is_scalar_parameter(store.assigned)]
        fields = self.flow.classes.fields(owner.cls) if isinstance(owner, Instance) else []
        is_field = any(field.text == name and field.annotation.text != SCALAR for _, field in fields)
        initial = self.field(owner, name) if isinstance(owner, Instance) and is_field else {}
        return self._latest(owner, initial, [*stores, *self.outside_stores(owner, name)])

    def _latest(self, owner: Value, initial: Values, stores: list[tuple[Node, Frame]]) -> Values:
        """Merge the stores, noting for each value the later stores that may replace it."""
        made = creation(owner)
        found: Values = {}
        for index, (store, frame) in enumerate(stores):
            if store.op is Op.STORE:
                values = self.flow.values(store, frame)
            else:
                values = through(self.flow.values(store.assigned, frame), Hop.STORED, store, frame)
            replacing = [other for other in stores[index + 1 :] if _replaces(other[0], store, made)]
            replacing += [other for other in stores[:index] if _is_run_afterwards_by_base(other[0], store)]
            for later, later_frame in replacing:
                values = through(values, Hop.OVERRIDDEN, later, later_frame)
            add(found, values)
        for store, frame in stores:
            if _replaces(store, None, made):
                initial = through(initial, Hop.OVERRIDDEN, store, frame)
        return add(
            found, {value: trail for value, trail in initial.items() if not (stores and isinstance(value, Member))}
        )


def _is_stored(trail: Trail | None) -> bool:
    while trail and trail.hop is Hop.OVERRIDDEN:
        trail = trail.earlier
    return trail is not None and trail.hop is Hop.STORED


def _replaces(later: Node, earlier: Node | None, made: Call | None) -> bool:
    """Whether `later`, if it runs, runs after `earlier`. No earlier store stands for a default."""
    if earlier is not None and earlier.scope is later.scope:
        return later.order > earlier.order and stored_on(later).dotted == stored_on(earlier).dotted
    if self_class(stored_on(later)) is not None:
        return later.scope.name in CONSTRUCTORS and (earlier is None or _follows_base_constructor(later, earlier))
    is_initial = earlier is None or earlier.scope.name in CONSTRUCTORS
    return (
        is_initial
        and made is not None
        and later.scope in (made.site.scope, *(c.site.scope for c in made.frame.calls()))
    )


def _follows_base_constructor(later: Node, earlier: Node) -> bool:
    calls = later.scope.nodes(Op.CALL)
    chained = any(call.callee.text == "__init__" and call.order < later.order for call in calls)
    return earlier.scope.name == "__init__" and (chained or later.scope.name != "__init__")


def _is_run_afterwards_by_base(inherited: Node, own: Node) -> bool:
    """Whether a constructor makes its own store, and only then calls the base constructor that makes the other."""
    if not (inherited.scope.name == own.scope.name == "__init__" and self_class(stored_on(own))):
        return False
    chained = [call for call in own.scope.nodes(Op.CALL) if call.callee.text == "__init__"]
    follows = (call.order > own.order and call.guard in (None, *own.guards()) for call in chained)
    return inherited.scope is not own.scope and bool(chained) and all(follows)


def _is_scalar_parameter(value: Node) -> bool:
    """By its annotation or default, a number or text. Finding its callers would only cost time."""
    param = value.binding if value.op is Op.NAME and len(value.parts) == 1 else value
    if param.op is not Op.PARAM:
        return False
    default, annotation = param.parts
    return annotation.text == SCALAR or (default.op is Op.CONST and isinstance(default.value, int | float))


def is_property(method: Scope) -> bool:
    return bool(method.decorators) and not _PROPERTIES.isdisjoint(method.decorator_names)
