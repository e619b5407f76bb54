"""Globals, imports and the attributes of modules."""

from __future__ import annotations

import builtins
from pathlib import Path

from mplint.flow.part import Part
from mplint.flow.queries import query
from mplint.flow.values import UNKNOWN, Class, External, Frame, ModuleValue, Value, Values, add, known
from mplint.ir.facts import Module, Node, Op

_BUILTINS = frozenset(dir(builtins)) | {"__file__"}
_MAX_CHOICES = 12
#: Opening a file of this size takes as long as working through a frame.
_BYTES_OF_A_FRAME = 8_000
#: Only a model of all the classes of a library's module, such as `datasets.[A-Z]*`, matches this name.
ANY_CLASS = "Any"


class Names(Part):
    def global_value(self, module: Module, name: str) -> Values:
        return self._global(self.frames.open(module.top), name)

    @query
    def _global(self, frame: Frame, name: str) -> Values:
        module = frame.scope.module
        found = self._defined(module, name)
        if found or name in module.top.names:
            return found
        if name in _BUILTINS:
            return {External(f"builtins.{name}"): None}
        return self._starred(module, name) or {UNKNOWN: None}

    def bindings(self, module: Module, name: str) -> list[Node]:
        """What a global holds once its module is imported, and what functions assign to it."""
        last = module.top.names.get(name)
        return [*filter(None, [last]), *(node for node in module.global_bindings(name) if node.value)]

    def _defined(self, module: Module, name: str) -> Values:
        found: Values = {}
        for binding in self.bindings(module, name):
            add(found, self.flow.values(binding))
        return found

    @query
    def _starred(self, module: Module, name: str) -> Values:
        code, library = self.flow.code, self.flow.library
        for star in reversed(module.named("*", Op.IMPORT)):
            target = code.modules.resolve(module.path, star.text, "*")
            file = code.modules.file(target) if target else None
            if target is None and library.knows(external := library.canonical(f"{star.text}.{name}")):
                return {External(external): None}
            if (
                file
                and self.flow.search.may_provide(file, name, by_star=True)
                and (source := self.flow.code.module(file))
            ) and (found := known(self._defined(source, name)) or self._starred(source, name)):
                return found
        return {}

    def imported(self, node: Node) -> Values:
        return self.dotted(node.module.path, node.text, str(node.value or ""))

    def dotted(self, importer: Path, module: str, name: str = "") -> Values:
        """The result of `import module`, or of `from module import name`."""
        modules, library = self.flow.code.modules, self.flow.library
        target = modules.resolve(importer, module, name)
        external = library.canonical(f"{module}.{name}" if name else module)
        is_modelled = not module.startswith(".") and library.knows(external)
        if target is None or (is_modelled and not modules.file(target)):
            return {UNKNOWN if module.startswith(".") else External(external): None}
        if not name:
            return {ModuleValue(target): None}
        if modules.file(target) == importer and (child := modules.child(target, name)):
            return {ModuleValue(child): None}
        found = self.member(target, name)
        # A project folder that merely shares a library's name does not hide the library.
        return {External(external): None} if is_modelled and list(found) == [UNKNOWN] else found

    def named_by(self, importer: Path, path: str) -> Values:
        """What a string such as `pkg.data.Images` or `pkg.data:Images` names."""
        module, _, name = path.replace(":", ".").rpartition(".")
        return self.dotted(importer, module, name) if module.strip(".") and name.isidentifier() else {UNKNOWN: None}

    def starting_with(self, importer: Path, prefixes: list[str]) -> Values:
        """The project's modules whose dotted name has one of these beginnings, unless they are too many to tell."""
        code = self.flow.code
        found: Values = {}
        for prefix in prefixes:
            package, _, start = prefix.rpartition(".")
            folder = code.modules.resolve(importer, package or ".")
            files = (path.parent if path.stem == "__init__" else path for path in code.project.code_files)
            inside = [path for path in files if path.parent == folder and path.stem.startswith(start)]
            exact = [path for path in inside if path.stem == start]
            found.update((ModuleValue(path), None) for path in exact or inside)
        return found if len(found) <= _MAX_CHOICES else {}

    def any_class(self, owner: Value) -> Values:
        """The classes that a name from the command line or a config can pick from a module."""
        if isinstance(owner, External):
            name = f"{owner.name}.{ANY_CLASS}"
            return {External(name): None} if self.flow.library.knows(name) else {}
        file = self.flow.code.modules.file(owner.path) if isinstance(owner, ModuleValue) else None
        module = self.flow.code.module(file) if file else None
        names = [name for name in module.top.names if name[0].isupper()] if module else []
        found: Values = {}
        for name in names if len(names) <= _MAX_CHOICES else ():
            assert module is not None
            add(found, {v: trail for v, trail in self._defined(module, name).items() if isinstance(v, Class)})
        return found

    @query
    def member(self, target: Path, name: str) -> Values:
        if declared := self.flow.library.declared(target, name):
            return {External(declared): None}
        code = self.flow.code
        file, child = code.modules.file(target), code.modules.child(target, name)
        # A package that never mentions its submodule cannot have replaced it, so it need not be read.
        is_needed = file and (code.index.mentions(file, name) if child else self.flow.search.may_provide(file, name))
        if file and is_needed:
            self.solver.charge(file, code.index.rough_size(file) // _BYTES_OF_A_FRAME)
        if file and is_needed and (source := code.map.passed_on(file, name)):
            return self.dotted(file, *source)
        module = self.flow.code.module(file) if file and is_needed else None
        if module is not None and self.bindings(module, name):
            return self._defined(module, name)
        if child is not None:
            return {ModuleValue(child): None}
        return (module and self._starred(module, name)) or {UNKNOWN: None}
