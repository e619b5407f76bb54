"""Recognises the members of a framework's objects, also where the framework is the one that supplies the object."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from mplint.crossings.program import Program
from mplint.flow.uses import calls_of
from mplint.flow.values import Class, External, Frame, Instance, Object
from mplint.ir.facts import Node, Op
from mplint.map.summary import Mark

_TRAINER, _MODULE, _CALLBACK = "lightning.Trainer", "lightning.LightningModule", "lightning.Callback"
#: What Lightning passes to each hook of a callback, after `self`.
_HOOK_ARGUMENTS = (_TRAINER, _MODULE)
_MADE_BY_THE_PROJECT = ("accelerate.Accelerator", "lightning.Fabric")
#: How a package is spelled in a project that uses it.
_PACKAGES = {"lightning": ("lightning", "pytorch_lightning"), "*": ("accelerate",)}


def member_calls(program: Program, names: Iterable[str], word: str = "") -> Iterator[Node]:
    """The calls of these members, written `Type.name` or `*.name`; only in files that mention `word`."""
    index = program.code.index
    by_method: dict[str, list[str]] = {}
    for name in sorted(names):
        package = name.partition(".")[0]
        is_used = any(map(index.files, _PACKAGES.get(package, (package,))))
        if is_used and not program.code.modules.is_own_package(package):
            by_method.setdefault(name.rpartition(".")[2], []).append(name)
    for method, members in by_method.items():
        packages = [word] if word else [w for n in members for w in _words(n)]
        paths = [path for path in index.files(method) if any(index.mentions(path, w) for w in packages)]
        paths += _handed_to(program, members, paths)
        for module in program.code.having(paths, method, Mark.METHOD_CALL):
            for read in module.named(method, Op.ATTR):
                with program.flow.solver.glancing():
                    is_member = calls_of(read) and _is_member(program, read, members)
                yield from calls_of(read) if is_member else ()


def _handed_to(program: Program, members: list[str], known: list[Path]) -> list[Path]:
    """The other files that get the framework's object as an argument, and call the member on it."""
    method, index = members[0].rpartition(".")[2], program.code.index
    kinds = [kind for kind in _MADE_BY_THE_PROJECT if f"{kind}.{method}" in members]
    others = [path for path in index.files(method) if path not in known] if kinds else []
    if not program.code.map.likely(others, method, Mark.METHOD_CALL):
        return []
    reads = (read for made in program.references.calls(kinds) for read in program.flow.uses.attributes_of(made, method))
    return sorted({read.module.path for read in reads}.difference(known))


def _words(name: str) -> tuple[str, ...]:
    """One of these is in a file that calls the member. A name that only one library has needs no other word."""
    package, method = name.partition(".")[0], name.rpartition(".")[2]
    is_rare = package == "*" or method == "save_checkpoint"
    return (method,) if is_rare else _PACKAGES.get(package, (package,))


def _is_member(program: Program, read: Node, members: list[str]) -> bool:
    if f"*.{read.text}" in members:
        return not is_projects_own(program, read, program.flow.frames.open(read.scope))
    return any(f"{kind}.{read.text}" in members for kind in types_of(program, read.base))


def is_projects_own(program: Program, read: Node, frame: Frame) -> bool:
    """Whether this attribute may be one that a class of the project defines."""
    classes = program.flow.classes
    owners = [owner for owner in program.flow.values(read.base, frame) if isinstance(owner, Instance | Object)]
    if not owners:
        return program.code.index.defines(read.text)
    return any(
        classes.find(owner.cls, read.text) or program.flow.attributes.inside_stores(owner, read.text)
        for owner in owners
        if isinstance(owner, Instance)
    )


def types_of(program: Program, node: Node) -> list[str]:
    """The library types that the expression can have. An attribute of one is named `Type.attribute`."""
    flow = program.flow
    found = [kind for value in flow.values(node) for kind in program.objects.types(value)]
    if node.op is Op.ATTR and not found and node.text in ("trainer", "strategy"):
        owners = types_of(program, node.base)
        found = [_TRAINER if (o, node.text) == (_MODULE, "trainer") else f"{o}.{node.text}" for o in owners]
    for param in node.parts if node.op is Op.NAME and not found else ():
        if param.op is Op.PARAM:
            found += [value.name for value in flow.values(param.annotation) if isinstance(value, External)]
            found += _given_to_hook(program, param)
    return [kind.replace("lightning.fabric.", "lightning.") for kind in found]


def _given_to_hook(program: Program, param: Node) -> list[str]:
    hook = param.scope
    if hook.owner is None or not hook.name.startswith("on_"):
        return []
    bases = program.flow.classes.library_bases(Class(hook.owner, None))
    is_callback = any(base == _CALLBACK or base.startswith("lightning.callbacks.") for base in bases)
    position = hook.params.index(param)
    return list(_HOOK_ARGUMENTS[position - 1 : position]) if is_callback and position else []
