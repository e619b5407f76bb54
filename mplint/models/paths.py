"""Evaluates the paths of a model, such as `iterable[]` or `args.dataloader_num_workers`, for one call."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from mplint.flow.values import (
    HIDDEN,
    MISSING,
    Argument,
    Call,
    Caller,
    Constant,
    Container,
    Function,
    Gap,
    Hop,
    Instance,
    Object,
    Value,
    Values,
    add,
    through,
)
from mplint.ir.facts import Literal
from mplint.models.objects import Objects, extra_arguments, find_argument, locate_argument
from mplint.models.patterns import matches
from mplint.models.schema import Boundary, Names, split_run

_STEP = re.compile(r"\.\.\.|\w+|\*|\[\]|\(\)")
_MAX_WRAPPERS = 5
_DATASET_METHODS = ("__getitem__", "__getitems__", "__iter__", "__next__")


@dataclass(frozen=True)
class Use:
    """One call of a library function or method. A constructor's subject is the object that it makes."""

    objects: Objects = field(compare=False, repr=False)
    call: Call
    subject: Value | None
    params: Names = ()
    defaults: Mapping[str, Literal] = field(default_factory=dict, compare=False)

    def at(self, path: str) -> Values:
        first, *steps = _STEP.findall(path)
        values = self._start(first)
        for step in steps:
            values = self._step(values, step)
        return values

    def may_be(self, boundary: Boundary) -> bool:
        """Whether the arguments, on any branch, meet the boundary's conditions."""

        def tests(path: str, patterns: list[Literal]) -> list[bool]:
            return [matches(value, patterns) for value in self.at(path) or [MISSING]]

        return all(any(tests(*each)) for each in boundary.only_if.items()) and not any(
            all(tests(*each)) for each in boundary.unless.items()
        )

    def suits_its_file(self, boundary: Boundary) -> bool:
        def has(pattern: str) -> bool:
            return (
                re.search(pattern, self.objects.flow.code.plain_text(self.call.site.module), re.MULTILINE) is not None
            )

        return all(map(has, boundary.only_if_file_has)) and not any(map(has, boundary.unless_file_has))

    def _start(self, name: str) -> Values:
        flow, subject = self.objects.flow, self.subject
        if name == "...":
            found: Values = {}
            for argument in extra_arguments(self.call, self.params):
                each = argument._replace(unpacked=argument.unpacked + (argument.keyword == "*"))
                add(found, through(flow.given(each), Hop.PASSED, argument.node, argument.frame))
            return found
        if name == "self":
            return {subject: None} if subject else {}
        is_own = name in self.params or ("**" in self.params and self.call.site.keyword(name))
        if not is_own and subject and name in self.objects.model(subject).params:
            return flow.attributes.of(subject, name)
        if name in self.params or "**" in self.params:
            given = find_argument(flow, self.call, self.params, name)
            return self.objects.with_default(given, self.defaults, name, self.call)
        return {MISSING: None}

    def _step(self, values: Values, step: str) -> Values:
        flow, call = self.objects.flow, self.call
        found: Values = {}
        for value, trail in values.items():
            if value is MISSING or (isinstance(value, Constant) and value.value is None):
                found[MISSING] = None
            elif isinstance(value, Gap):
                found[HIDDEN if step.isidentifier() else value] = trail
            elif step == "[]":
                add(found, flow.containers.items_of({value: trail}, call.site, call.frame))
            elif step == "()":
                add(found, flow.calls.apply_each({value: trail}, call._replace(arguments=(), by=Caller.LIBRARY)))
            elif step == "*" and isinstance(value, Function):
                for param in value.scope.params:
                    add(found, flow.values(param))
            elif isinstance(value, Container):
                add(found, flow.containers.item(value, ... if step == "*" else step), trail)
            else:
                add(found, flow.attributes.of(value, step), trail)
        return found

    def callbacks(self, runs: Names, by: Caller) -> Iterator[tuple[Values, Call]]:
        """What the library calls, and with which arguments."""
        for run in runs:
            path, texts = split_run(run)
            call = self.call._replace(arguments=tuple(a for text in texts for a in self._arguments(text)), by=by)
            owner, _, method = path.rpartition(".")
            if owner:
                yield from self._methods(self.at(owner), method, call, 0)
                continue
            for value, trail in self.at(path).items():
                if isinstance(value, Object) and value.source and self.objects.has(value, "task"):
                    yield self.objects.delayed(value.source), call._replace(arguments=value.call.arguments)
                elif not isinstance(value, Gap):
                    yield {value: trail}, call

    def _methods(self, owners: Values, name: str, call: Call, depth: int) -> Iterator[tuple[Values, Call]]:
        """The project's own versions of a method, also behind a library's wrappers such as `Subset`."""
        flow = self.objects.flow
        for owner in owners if depth < _MAX_WRAPPERS else ():
            if isinstance(owner, Instance) and flow.classes.find(owner.cls, name):
                yield flow.attributes.of(owner, name), call
            elif name in _DATASET_METHODS and isinstance(owner, Instance | Object):
                model, inner = self.objects.model(owner), Use(self.objects, self.call, owner)
                if name == "__getitem__" and model.reads_with:
                    yield from self._methods({owner: None}, model.reads_with, call, depth + 1)
                for path in model.wraps:
                    yield from self._methods(inner.at(path), name, call, depth + 1)
                for path in model.calls if name == "__getitem__" else ():
                    yield inner.at(path), call

    def _arguments(self, text: str) -> list[Argument]:
        path = text.lstrip("*")
        star, name, unpacked = text[: len(text) - len(path)], path.removesuffix("[]"), path.endswith("[]")
        if name == "...":
            return [a._replace(unpacked=a.unpacked + unpacked) for a in extra_arguments(self.call, self.params)]
        unknown = Argument(star, self.call.site.module.nothing, self.call.frame)
        calls, params = [self.call], self.params
        if name not in params and self.subject and name in self.objects.model(self.subject).params:
            calls, params = list(self.objects.constructions(self.subject)), self.objects.model(self.subject).params
        for call in calls:
            if argument := locate_argument(call, params, name):
                return [argument._replace(keyword=star, unpacked=argument.unpacked + unpacked)]
        is_hidden = name == "_" or any(a.keyword in ("*", "**") for call in calls for a in call.arguments)
        return [unknown] if is_hidden or not star else []
