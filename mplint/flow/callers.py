"""Who calls a function, and where a class is instantiated."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from mplint.flow.attributes import is_property
from mplint.flow.calls import SPECIAL_METHODS
from mplint.flow.classes import is_setter, self_class, self_parameter, takes_class
from mplint.flow.frames import frames_agree
from mplint.flow.part import Part
from mplint.flow.queries import query, searching_query
from mplint.flow.uses import attribute_nodes, calls_of
from mplint.flow.values import UNKNOWN, Bound, Caller, Class, Frame, Instance
from mplint.ir.facts import Node, Op, Scope

#: Ways to reach a function that are told apart. With more, they are merged.
MAX_CONTEXTS, _MAX_FAR_CONTEXTS = 40, 12
#: What a search may read to confirm each place that it has found.
_FRAMES_PER_SITE = 8


class Callers(Part):
    def invocations(self, frame: Frame) -> dict[Frame, None]:
        """The frames, each with a call, that this frame stands for."""
        return {frame: None} if frame.call else self._invocations(frame)

    @query
    def _invocations(self, frame: Frame) -> dict[Frame, None]:
        scope, receiver = frame.scope, frame.receiver
        if frame.has_lost_caller:
            return self._only_invocation(scope)
        if isinstance(receiver, Instance) and receiver.call is not None:
            found = {entered: None for entered in self.flow.calls.constructors(receiver) if entered.scope is scope}
            found = found or self._inside(frame, receiver) | self._on_instance(frame, receiver)
            if found or scope.name == "__init__":
                return found
        else:
            found = dict(self._with_closure(frame) if frame.closure and not scope.owner else self.of(scope))
            if isinstance(receiver, Instance):
                found = {each: None for entered in found for each in self._narrowed(entered, receiver)}
        if not found or self._is_public(scope, found):
            found[self.frames.make(scope, self.frames.by_user(scope.definition), frame.closure, receiver)] = None
        return found

    def _narrowed(self, entered: Frame, receiver: Instance) -> Iterable[Frame]:
        """The invocation as one on this receiver. A base class that calls it also serves the receiver's siblings."""
        classes, call, general = self.flow.classes, entered.call, entered.receiver
        if not self._may_run_on(entered, receiver):
            return ()
        if call and isinstance(general, Instance) and not general.call and general.cls.scope is not receiver.cls.scope:
            caller = call.site.scope
            if (
                call.by is Caller.CODE
                and caller.owner is general.cls.scope
                and classes.inherits(receiver.cls, caller.owner)
            ):
                again = self.flow.calls.callees(call.site, classes.frame_on(caller, receiver))
                return [frame for frame in again if frame.scope is entered.scope]
        return [entered]

    def _from_base(self, entered: Frame) -> Iterable[Frame]:
        """A base class that calls this override on `self` then runs on the subclass, not on a sibling of it."""
        call, owner, classes = entered.call, entered.scope.owner, self.flow.classes
        if not (owner and call and call.by is Caller.CODE and call.site.op is Op.CALL):
            return [entered]
        caller, callee, receiver = call.site.scope, call.site.callee, call.frame.receiver
        base = self_class(callee.base) if callee.op is Op.ATTR else None
        is_general = receiver is None or (isinstance(receiver, Instance) and receiver.cls.scope is base)
        if is_general and base and base is caller.owner is not owner and classes.inherits(Class(owner, None), base):
            again = self.flow.calls.callees(call.site, classes.frame_on(caller, Instance(Class(owner, None), None)))
            return [frame for frame in again if frame.scope is entered.scope] or [entered]
        return [entered]

    def _only_invocation(self, scope: Scope) -> dict[Frame, None]:
        """Which of several callers a frame has forgotten would be a guess, so its arguments are then unknown."""
        frames = self.frames
        calls = [(each, each.call) for each in self.of(scope) if each.call and each.call.site.scope is not scope]
        if len({call.site for _, call in calls}) != 1:
            return {frames.blind(scope): None}
        return {frames.make(scope, frames.without_callers(call), e.closure, e.receiver): None for e, call in calls}

    @searching_query
    def of(self, scope: Scope) -> dict[Frame, None]:
        """A frame for each call of this function that the project makes."""
        found: dict[Frame, None] = {}
        sites = dict.fromkeys(self._candidates(scope))
        self.solver.widen(_FRAMES_PER_SITE * len(sites))
        for site in sites:
            entered = self.flow.calls.callees(site, self.frames.open(site.scope))
            found.update((frame, None) for frame in entered if frame.scope is scope)
        return found

    @searching_query
    def spelling(self, method: Scope) -> dict[Node, None]:
        """The calls that name this method, on an object of its class or on one that cannot be told."""
        sites = [site for site in dict.fromkeys(self._candidates(method)) if site.op is Op.CALL]
        self.solver.widen(_FRAMES_PER_SITE * len(sites))
        named = (site for site in sites if site.callee.op is Op.ATTR and site.callee.text == method.name)
        callees = ((site, callee) for site in named for callee in self.flow.values(site.callee) or [UNKNOWN])
        return {
            site: None for site, c in callees if c is UNKNOWN or (isinstance(c, Bound) and c.function.scope is method)
        }

    @searching_query
    def instances(self, cls: Scope) -> dict[Instance, None]:
        """The instances of exactly this class that the project makes."""
        found: dict[Instance, None] = {}
        sites = list(self._constructions(cls))
        self.solver.widen(_FRAMES_PER_SITE * len(sites))
        for site in sites:
            if site.text != "@":
                made = self.flow.values(site) if self._may_construct(site, cls) else {}
                found.update((v, None) for v in made if isinstance(v, Instance) and v.cls.scope is cls and v.call)
        return found

    def family_instances(self, cls: Scope) -> list[Instance]:
        family = [cls, *(subclass.scope for subclass in self.flow.classes.descendants(cls))]
        return [instance for member in family for instance in self.instances(member)]

    def contexts(self, scope: Scope, depth: int = 2) -> list[Frame]:
        """Frames that together stand for every way to run the scope, and keep its callers apart."""
        whole = self.frames.open(scope)
        if not scope.is_function or depth == 0:
            return [whole]
        found: list[Frame] = []
        for entered in self.invocations(whole):
            assert entered.call is not None
            site = entered.call.site
            if entered.call.by is Caller.USER:
                has_self = scope.owner and self_parameter(scope) and not takes_class(scope)
                made = self.family_instances(scope.owner) if scope.owner and has_self else []
                kept = [instance for instance in made if not self._is_used_up(instance)]
                found += [self.flow.classes.frame_on(scope, instance) for instance in kept] or [entered]
            elif any(depends_on_parameter(part) for part in site.parts):
                for outer in self.contexts(site.scope, depth - 1):
                    again = (frame for frame in self.flow.calls.callees(site, outer) if frame.scope is scope)
                    found += [each for frame in again for each in self._from_base(frame)]
            else:
                found.append(entered)
        found = list(dict.fromkeys(found))
        return (
            found
            if 0 < len(found) <= (MAX_CONTEXTS if depth == 1 else _MAX_FAR_CONTEXTS)
            else self.contexts(scope, depth - 1)
        )

    def _is_used_up(self, instance: Instance) -> bool:
        """As in `Rows(source).save()`: no user gets hold of it, unless the method returns its own object."""
        users = instance.call.site.users if instance.call else []
        if len(users) != 1 or users[0].op is not Op.ATTR:
            return False
        method = self.flow.classes.method(instance.cls, users[0].text)
        return method is not None and not any(self_class(node.assigned) for node in method.nodes(Op.RETURN))

    def _may_construct(self, site: Node, cls: Scope) -> bool:
        call = self.frames.call(site, self.frames.open(site.scope))
        targets = (t for callee in self.flow.values(site.callee) for t, _ in self.flow.calls.unwrap(callee, call))
        return any(isinstance(target, Class) and target.scope is cls for target in targets)

    def _constructions(self, cls: Scope) -> Iterator[Node]:
        yield from self.flow.uses.calls_with(cls.definition)
        for method in self.flow.classes.methods(cls):
            if takes_class(method) and method.params:
                yield from (call for read in method.params[0].users for call in calls_of(read))

    def _candidates(self, scope: Scope) -> Iterator[Node]:
        flow, cls = self.flow, scope.owner
        if cls is None or scope.kind == "lambda":
            yield from flow.uses.calls_with(scope.definition)
            return
        if scope.name in ("__init__", "__post_init__"):
            yield from self._constructions(cls)
            for subclass in flow.classes.descendants(cls):
                if scope.name in subclass.scope.names:
                    yield from self._calls_inside(subclass, scope.name, only_own=True)
                elif flow.classes.method(subclass, scope.name) is scope:
                    yield from self._constructions(subclass.scope)
            return
        if (scope.name.startswith("__") and scope.name.endswith("__")) or self._is_call_method(scope.name):
            yield from self._calls_inside(Class(cls, None), scope.name)
            for instance in self.family_instances(cls):
                self.solver.widen(_FRAMES_PER_SITE * 4)
                yield from self._calls_outside(instance, scope.name)
            return
        family = [ancestor.scope for ancestor in flow.classes.ancestors(Class(cls, None))]
        modules = (
            [cls.module] if scope.name.startswith("__") else flow.search.members(scope.definition, scope.name, family)
        )
        for module in modules:
            if is_setter(scope):
                yield from module.named(scope.name, Op.STORE)
                continue
            for read in attribute_nodes(module, scope.name):
                reader = self_class(read.base) if read.op is Op.ATTR else None
                if reader is None or reader in family or flow.classes.inherits(Class(reader, None), cls):
                    yield from [read] if is_property(scope) and read.op is Op.ATTR else flow.uses.calls_with(read)

    @searching_query
    def _with_closure(self, frame: Frame) -> dict[Frame, None]:
        assert frame.closure is not None
        found: dict[Frame, None] = {}
        for site in self.flow.uses.calls_with(frame.scope.definition):
            for entered in self.flow.calls.callees(site, self.flow.classes.frame_near(site.scope, frame.closure)):
                if entered.scope is frame.scope and frames_agree(entered.closure or frame.closure, frame.closure):
                    found[entered] = None
        return found

    def _inside(self, frame: Frame, instance: Instance) -> dict[Frame, None]:
        sites = self._calls_inside(instance.cls, frame.scope.name)
        return self._entering(frame, instance, [(s, self.flow.classes.frame_on(s.scope, instance)) for s in sites])

    @searching_query
    def _on_instance(self, frame: Frame, instance: Instance) -> dict[Frame, None]:
        assert instance.call is not None
        near, made_in = self.flow.classes.frame_near, instance.call.frame
        sites = self._calls_outside(instance, frame.scope.name) if frame.scope.name != "__init__" else ()
        return self._entering(frame, instance, [(site, near(site.scope, made_in)) for site in sites])

    def _entering(self, frame: Frame, instance: Instance, sites: list[tuple[Node, Frame]]) -> dict[Frame, None]:
        return {
            entered: None
            for site, outer in sites
            for entered in self.flow.calls.callees(site, outer)
            if entered.scope is frame.scope and self._may_run_on(entered, instance)
        }

    def _calls_inside(self, cls: Class, name: str, *, only_own: bool = False) -> Iterator[Node]:
        """Where the class's own code, or that of its bases, may call the method."""
        for ancestor in [cls] if only_own else self.flow.classes.ancestors(cls):
            for read in attribute_nodes(ancestor.scope.module, name):
                if read.scope.is_within(ancestor.scope):
                    yield from [read] if read.op is Op.ATTR else []
                    yield from self.flow.uses.calls_with(read)
            if self.flow.classes.setter(cls, name):
                yield from (s for s in self.flow.classes.own_stores(ancestor.scope, name) if s.op is Op.STORE)
            if name in ("__call__", "__getitem__", "__iter__", "__len__") or self._is_call_method(name):
                for method in self.flow.classes.methods(ancestor.scope):
                    receiver = self_parameter(method)
                    for read in receiver.users if receiver else ():
                        yield from (user for user in read.users if self._may_call_special(read, user, name))

    def _calls_outside(self, instance: Instance, name: str) -> Iterator[Node]:
        assert instance.call is not None
        for holder, user in self.flow.uses.of(instance.call.site):
            if user.op is Op.ATTR and user.text == name:
                yield user
                yield from self.flow.uses.calls_with(user)
            elif (user.op is Op.STORE and user.text == name) or self._may_call_special(holder, user, name):
                yield user

    def _may_run_on(self, entered: Frame, instance: Instance) -> bool:
        receiver = entered.receiver
        if not isinstance(receiver, Instance):
            return True
        same = self.flow.attributes.is_same_object
        return same(instance, receiver) or same(receiver, instance)

    def _is_public(self, scope: Scope, entered: dict[Frame, None]) -> bool:
        """Whether users of an installable package call this too. A script that calls it shows its real use."""
        code = self.flow.code
        name = scope.owner.name if scope.owner and scope.name == "__init__" else scope.name
        if (
            name.startswith("_")
            or scope.enclosing_function
            or scope.kind == "lambda"
            or not code.modules.is_installable
        ):
            return False
        package = code.modules.top_package(scope.module.path)
        callers = [frame.call.site.module.path for frame in entered if frame.call]
        return package is not None and all(path.is_relative_to(package) for path in callers)

    def _is_call_method(self, name: str) -> bool:
        return name in self.flow.library.names("call-methods")

    def _may_call_special(self, holder: Node, user: Node, name: str) -> bool:
        """Whether this use of an instance may run the method without naming it."""
        if user.op is Op.CALL:
            return name.startswith("__") or self._is_call_method(name) or user.callee is not holder
        return user.parts[0] is holder and user.op in SPECIAL_METHODS and name.startswith("__")


def depends_on_parameter(node: Node, depth: int = 6) -> bool:
    return node.op is Op.PARAM or (depth > 0 and any(depends_on_parameter(part, depth - 1) for part in node.parts))
