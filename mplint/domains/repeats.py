"""Steps at import that do harm when a spawned worker imports the module again."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program, mentions
from mplint.domains.sequence import ancestry_of, branches, operands, parameters_for
from mplint.execution.conditions import Assumptions
from mplint.execution.running import Running
from mplint.execution.worlds import REIMPORTING, Setting, under
from mplint.flow.values import Caller, Constant, Frame, Hop, Trail
from mplint.ir.facts import Module, Node, Op
from mplint.map.summary import ANY, Mark

DELETES, TRUNCATES, CREATES, RENAMES = "deletes", "truncates", "creates", "renames"
_HELPER_DEPTH, _IMPORT_DEPTH = 2, 2
_MAX_DERIVED, _MAX_IMPORTERS = 60, 10
#: A file without one of these words has no such step.
_WORDS: tuple[str, ...] = (
    "rmtree",
    "os.remove",
    "unlink(",
    "mkdir",
    "makedirs",
    '"w',
    "'w",
    "write_text",
    "write_bytes",
)
_WORDS += ("now(", "today(", "time(", "uuid", "mkdtemp", "Temporary", "random.", "token_hex")
_DEVICE = re.compile(r"/dev/(?:null|std\w+|tty\w*)|nul", re.IGNORECASE)
_ABOUT_THE_PROCESS = {"environ", "getenv", "get_rank"}


class Repeat(NamedTuple):
    #: The module-level statement, and the call that it is or leads to.
    site: Node
    step: Node
    harm: str
    crossing: Crossing
    settings: list[Setting]
    #: For a name that differs, where the worker uses it.
    use: Node | None = None


def harmful_repeats(program: Program) -> Iterator[Repeat]:
    steps: dict[Module, list[tuple[Node, Node, Frame, str]]] = {}
    imported_by = functools.cache(functools.partial(_with_imports, program))
    for crossing in program.crossings if program.code.index.files("__main__") else ():
        starts = crossing.boundary.starts or crossing.boundary.runs
        for module in imported_by(_guarded_scripts(program, crossing)) if starts and not crossing.is_presumed else ():
            if module not in steps:
                steps[module] = list(_steps(program, module))
            for site, step, frame, harm in steps[module]:
                settings = under(crossing.settings, *REIMPORTING)
                where = [setting for setting in settings if _is_repeated(program, site, step, frame, setting)]
                use = _use_as_path(program, crossing, site) if where and harm == RENAMES else None
                if where and (use or harm != RENAMES):
                    yield Repeat(site, step, harm, crossing, where, use)


def _guarded_scripts(program: Program, crossing: Crossing) -> tuple[Module, ...]:
    """Those that make the crossing. A script without the guard is MP201."""
    order = program.order
    if crossing.boundary.datasets and not crossing.start_sites and not crossing.site.users:
        return ()
    tops = [sites for each in order.ancestries(crossing) for scope, sites in each.sites.items() if not scope.parent]
    guarded = [next(iter(sites)).module for sites in tops if all(map(order.under_main_guard, sites))]
    return tuple(dict.fromkeys(filter(program.is_imported_by_workers, guarded)))


def _with_imports(program: Program, scripts: tuple[Module, ...]) -> list[Module]:
    code = program.code
    found = level = list(scripts)
    for _ in range(_IMPORT_DEPTH):
        paths = dict.fromkeys(path for module in level for path in _imports(program, module))
        working = code.map.among(code.index.containing(paths, *_WORDS), ANY, Mark.WORK)
        level = [module for module in code.each(working) if module not in found]
        found = [*found, *level]
    return found


def _imports(program: Program, module: Module) -> Iterator[Path]:
    modules = program.code.modules
    for node in module.top.nodes(Op.IMPORT):
        target = modules.resolve(module.path, node.text, str(node.value or ""))
        if target and not program.order.under_main_guard(node):
            targets = [target, modules.child(target, str(node.value)) if node.value else None]
            files = (modules.file(each) for each in targets if each)
            yield from (file for file in files if file in program.code.project.listing.code)


def _steps(program: Program, module: Module) -> Iterator[tuple[Node, Node, Frame, str]]:
    flow = program.flow
    for scope in (module.top, *(child for child in module.top.children if child.kind == "class")):
        top = flow.frames.open(scope)
        for site in scope.nodes(Op.CALL):
            if site.text == "@" or program.order.under_main_guard(site if scope is module.top else scope.definition):
                continue
            with flow.solver.glancing():
                entered = flow.calls.callees(site, top) if program.code.index.defines(site.callee.text) else {}
            helpers = Running(flow, entered, _HELPER_DEPTH - 1)
            for step, frame in [(site, top), *helpers.nodes(Op.CALL)]:
                way = [*helpers.way_to(frame), (step, frame)]
                if (harm := _harm(program, site, step, frame)) and all(_is_plain(program, *each) for each in way):
                    yield site, step, frame, harm


def _harm(program: Program, site: Node, step: Node, frame: Frame) -> str:
    names, callee = program.names, step.callee

    def is_call_of(key: str) -> bool:
        words = {name.rpartition(".")[2] for name in names(key)}
        return callee.text in words and program.is_call_of(step, frame, *names(key))

    def is_path_method(*words: str) -> bool:
        if callee.op is not Op.ATTR or callee.text not in words or program.code.index.defines(callee.text):
            return False
        return not any(map(program.is_import, program.flow.values(callee.base, frame)))

    if is_call_of("differs-each-time"):
        return RENAMES if _is_unseeded(step) else ""
    exists = [guard for node in (site, step) for guard in branches(node) if mentions(guard, set(names("tests-path")))]
    harm = ""
    if is_call_of("deletes-folder") or is_call_of("deletes-file") or is_path_method("unlink"):
        harm = DELETES if _is_used_later(program, site, step) else ""
    elif is_call_of("makes-folder") or is_path_method("mkdir"):
        is_caught = any(guard.op in (Op.TRY, Op.WITH) for node in (site, step) for guard in node.guards())
        is_tolerant = step.keyword("exist_ok") or step.arguments[2:] or "**" in step.keywords
        return "" if is_caught or is_tolerant or exists or _is_new_each_time(program, site, step) else CREATES
    elif is_path_method("write_text", "write_bytes"):
        harm = TRUNCATES if _is_written_later(program, step) else ""
    elif is_call_of("opens-with-mode") or is_path_method("open") or callee.text == "basicConfig":
        mode = step.keyword("mode") or step.keyword("filemode")
        mode = mode or next(iter(step.positional()[not is_path_method("open") :]), None)
        modes = (program.flow.constants(mode, frame) or []) if mode else []
        is_closed = any(user.op is Op.WITH for user in step.users) or _is_closed(step)
        if modes and all(str(each).startswith("w") for each in modes) and not _is_device(program, step, frame):
            harm = TRUNCATES if not is_closed or _is_written_later(program, step) else ""
    if any(map(_means_absent, exists)) or (harm and _is_new_each_time(program, site, step)):
        return ""
    return harm


def _is_plain(program: Program, node: Node, frame: Frame) -> bool:
    """No branch around it tells a worker from the parent."""
    is_asked = any(mentions(guard, _ABOUT_THE_PROCESS) for guard in branches(node))
    is_asked |= any(guard.op is Op.HANDLER for guard in node.guards())  # the parent has mended what failed
    given = Assumptions(program.worlds[0], False)
    return not is_asked and not program.asks_for_own_process(node) and program.conditions.allows(node, frame, given)


def _is_repeated(program: Program, site: Node, step: Node, frame: Frame, setting: Setting) -> bool:
    given = Assumptions(setting.world, False)
    allows = program.conditions.allows
    return allows(site, program.flow.frames.open(site.scope), given) and allows(step, frame, given)


def _means_absent(guard: Node) -> bool:
    return (guard.test.op is Op.NOT) == (guard.op is Op.WHEN)


def _is_closed(opening: Node) -> bool:
    holders = [opening, *(read for user in opening.users if user.op is Op.BIND for read in user.users)]
    reads = (user for holder in holders for user in holder.users if user.op is Op.ATTR)
    is_dropped = not any(user.op in (Op.BIND, Op.STORE, Op.CALL, Op.RETURN, Op.DISPLAY) for user in opening.users)
    return (is_dropped and opening.callee.text == "open") or any(
        read.text == "close" and read.guard is opening.guard for read in reads
    )


def _is_device(program: Program, opening: Node, frame: Frame) -> bool:
    """A device, such as the null one, has nothing to empty."""
    paths = (value for path in opening.arguments[:1] for value in program.flow.values(path, frame))
    return any(
        program.is_named(path, "os.devnull", "os.path.devnull")
        or (isinstance(path, Constant) and _DEVICE.fullmatch(str(path.value)))
        for path in paths
    )


def _is_unseeded(call: Node) -> bool:
    return "random" not in call.callee.dotted or not call.module.named("seed", Op.ATTR)


def _is_new_each_time(program: Program, site: Node, step: Node) -> bool:
    """Whether the path is one that this import has just made up, or cleared."""
    words = {name.rpartition(".")[2] for name in program.names("differs-each-time") | program.names("process-id")}
    if any(mentions(part, words, 12) for node in (site, step) for part in node.parts):
        return True
    if step.callee.text not in ("mkdir", "makedirs"):
        return False
    earlier = (call for call in step.scope.nodes(Op.CALL) if call.order < step.order)
    return any(call.callee.text == "rmtree" and not program.order.under_main_guard(call) for call in earlier)


def _spellings(node: Node) -> set[str]:
    """The variables and texts that a path is made of."""
    callees = {part.callee for part in operands(node) if part.op is Op.CALL}
    owners = {part.base for part in operands(node) if part.op is Op.ATTR and part not in callees}
    parts = [part for part in operands(node) if part not in callees | owners and not _is_module(part)]
    names = {part.text for part in parts if part.op in (Op.NAME, Op.ATTR)}
    return names | {part.value for part in parts if part.op is Op.CONST and isinstance(part.value, str)}


def _is_module(node: Node) -> bool:
    while node.op is Op.ATTR:
        node = node.base
    return node.op is Op.NAME and node.text in ("os", "shutil", "logging")


def _later_reads(program: Program, module: Module, words: set[str]) -> Iterator[Node]:
    """Where the module, or one that imports it, uses one of the words once the import is over."""
    for bind in (*module.top.nodes(Op.BIND), *module.top.nodes(Op.STORE)):
        if _spellings(bind.assigned) & words:
            words = words | {bind.text}
    paths = {path for word in words if word.isidentifier() for path in program.code.index.files(word)}
    users = (path for path in sorted(paths) if program.code.index.mentions(path, module.path.stem))
    others = program.code.each([path for path in users if program.imports(path, module)][:_MAX_IMPORTERS])
    for each in dict.fromkeys([module, *others]):
        reads = [node for word in sorted(words) for op in (Op.NAME, Op.ATTR, Op.CONST) for node in each.named(word, op)]
        folders = [f"{quote}{word}/" for word in words for quote in "'\""]
        scopes = each.top.walk() if program.code.index.containing([each.path], *sorted(folders)) else ()
        texts = [node for scope in scopes for op in (Op.CONST, Op.OPAQUE) for node in scope.nodes(op)]
        reads += [node for node in texts if any(str(node.value or node.text).startswith(f"{word}/") for word in words)]
        for read in reads:
            is_local = read.op is Op.NAME and any(part.scope.is_function for part in read.parts)
            if not is_local and (read.scope.is_function or program.order.under_main_guard(read)):
                yield read


def _is_used_later(program: Program, site: Node, step: Node) -> bool:
    """A scratch folder that only the import uses can be deleted any number of times."""
    reads = _later_reads(program, site.module, _spellings(site) | _spellings(step))
    return any(read.scope is not step.scope or not step.scope.is_function for read in reads)


def _is_written_later(program: Program, opening: Node) -> bool:
    """Writing the same file again is harmless, unless the program adds to it in between."""
    words = _spellings(opening) - {"w", "wb", "wt", "utf-8"}
    calls = (call for read in _later_reads(program, opening.module, words) for call in _derived(read))
    return any(
        call.op is Op.CALL and call is not opening and any(str(part.value)[:1] == "a" for part in call.arguments)
        for call in calls
        if call.parts and call.callee.text == "open"
    )


def _derived(origin: Node, passes: Callable[[Node, Node], bool] = lambda _part, _user: True) -> list[Node]:
    """The expressions and variables, in its scope, that are built from this one."""
    found = [origin]
    for node in found:
        for user in node.users if len(found) < _MAX_DERIVED else ():
            is_number = user.op is Op.BINARY and user.text == "Subtract"
            is_sink = node.op is Op.CALL and node is not origin and node.callee.text == "open"
            is_test = user.op in (Op.COMPARE, Op.WHEN, Op.UNLESS)
            if user not in found and not (is_number or is_sink or is_test) and passes(node, user):
                found.append(user)
    return found


def _use_as_path(program: Program, crossing: Crossing, site: Node) -> Node | None:
    """Where the worker opens a path that is built from this call's result, if the parent uses that name too."""
    derived = _derived(site)
    if any(node.op is Op.CALL and node.callee.text == "setdefault" for node in derived):
        return None  # kept in the environment, which the worker inherits
    bindings = {node for node in derived if node.op in (Op.BIND, Op.STORE)}
    words = {binding.text for binding in bindings}
    code = program.worker_code(crossing)
    reads = [(read, frame) for op in (Op.NAME, Op.ATTR) for read, frame in code.nodes(op) if read.text in words]
    for read, frame in reads:
        hops = [list(trail.hops()) for trail in program.flow.values(read, frame).values() if trail]
        is_global = any(
            any(hop.node in bindings for hop in each)
            and not any(hop.hop in (Hop.PASSED, Hop.STORED) for hop in _until(each, bindings))
            for each in hops
        )
        use = _opening(program, read, frame, _HELPER_DEPTH) if is_global else None
        later = _later_reads(program, site.module, words) if use else ()
        if any(other.scope not in code.scopes or ancestry_of(program, other).roots for other in later):
            return use
    return None


def _until(hops: list[Trail], bindings: set[Node]) -> Iterator[Trail]:
    return itertools.takewhile(lambda hop: hop.node not in bindings, hops)


def _opening(program: Program, path: Node, frame: Frame, depth: int) -> Node | None:
    """The call that takes a path built from this value: here, in the caller, or in a function that gets it."""
    given = Assumptions(program.worlds[0], False)

    def passes(part: Node, user: Node) -> bool:
        if user.op is Op.CHOOSE:
            truth = program.conditions.holds(user.test, frame, given)
            return part is not user.test and truth is not (part is user.parts[-1])
        return program.conditions.allows(user, frame, given)

    derived = _derived(path, passes)
    onwards: list[tuple[Node, Frame]] = []
    for node in derived:
        if node.op is Op.CALL and node.callee.text in program.names("takes-path"):
            return node
        if node.op is Op.RETURN and frame.call and frame.call.by is Caller.CODE:
            onwards.append((frame.call.site, frame.call.frame))
        elif node.op is Op.CALL and node is not path and program.code.index.defines(node.callee.text):
            taken = (argument for argument in node.arguments if argument in derived)
            onwards += [pair for argument in taken for pair in parameters_for(program, argument, node, frame)]
    return next(filter(None, (_opening(program, *each, depth - 1) for each in onwards if depth)), None)
