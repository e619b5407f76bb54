"""What a call in a script does: to the values that it is given, and to the world outside."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from mplint.fixes.editing.nodes import argument, calls_in, dotted, last_name, methods, receiver, root_name
from mplint.fixes.editing.scopes import parameters
from mplint.fixes.editing.statement import Statement

# For code that is not in the file, the name is all there is to go by.
_CHANGES_RECEIVER = re.compile(r"append|extend|insert|add|update|setdefault|pop\w*|remove|discard|clear|sort|\w*[^_]_")
_CHANGES_ARGUMENT = re.compile(r"(?:shuffle|fill|update|load|init|set|put|heap|insort|add|merge|copyto|config)\w*|\w+_")
_ONLY_LOOKS = re.compile(r"(?:show|plot|summar|describe|display|head|report|print|to_csv|close|join|start)\w*")
_OUTPUT = re.compile(r"p?print|debug|info|warn|warning|error|critical|exception|log|write|writelines|save\w*|dump")
_WRITES_FILES = frozenset(
    {"rmtree", "unlink", "write_text", "write_bytes", "system", "to_csv", "input", "FileHandler", "SummaryWriter"}
)
_UNREPEATABLE = re.compile(
    r"rand\w*|\w*shuffle|choices?|sample|uniform|normal|time|now|today|uuid\d|mk[ds]temp|\w*Temporary\w+|getpid"
)

_Function = tuple[Statement, cst.FunctionDef]


def is_output(call: cst.Call) -> bool:
    is_math = last_name(call) == "log" and dotted(root_name(call)) in ("math", "np", "numpy", "torch")
    return bool(_OUTPUT.fullmatch(last_name(call))) and not is_math


def writes_files(call: cst.Call) -> bool:
    modes = (item.value.raw_value for item in call.args if isinstance(item.value, cst.SimpleString))
    opens = last_name(call) in ("open", "File", "basicConfig") and any(re.fullmatch("[wx][bt+]*", m) for m in modes)
    fails_if_repeated = last_name(call) in ("mkdir", "makedirs") and argument(call, "exist_ok") is None
    return (
        opens
        or fails_if_repeated
        or last_name(call) in _WRITES_FILES
        or dotted(call.func) in ("os.remove", "wandb.init")
    )


def is_unrepeatable(call: cst.Call) -> bool:
    """Whether another process, or another moment, would get another result."""
    return bool(_UNREPEATABLE.fullmatch(last_name(call)))


class Calls:
    def __init__(self, statements: Iterable[Statement]) -> None:
        self._functions: dict[str, list[_Function]] = {}
        self._methods: dict[str, list[_Function]] = {}
        for statement in statements:
            node = statement.node
            if isinstance(node, cst.FunctionDef):
                self._functions.setdefault(node.name.value, []).append((statement, node))
            elif isinstance(node, cst.ClassDef):
                for name, method in methods(node).items():
                    table, key = (self._functions, node.name.value) if name == "__init__" else (self._methods, name)
                    table.setdefault(key, []).append((statement, method))
        self._modifies: dict[cst.Name, bool] = {}

    def _callees(self, call: cst.Call) -> list[_Function]:
        return (self._functions if isinstance(call.func, cst.Name) else self._methods).get(last_name(call.func), [])

    def following(self, statement: Statement, calls: Iterable[cst.Call]) -> Iterator[tuple[cst.Call, bool]]:
        """The calls and those in the file's functions that they lead to, each with whether it is sure to be made."""
        pending, seen = [(statement, call, True) for call in calls], set()
        while pending:
            holder, call, is_sure = pending.pop()
            is_sure = is_sure and not any(isinstance(n, cst.If | cst.ExceptHandler) for n in holder.ancestors(call))
            yield call, is_sure
            for owner, function in self._callees(call):
                if function not in seen:
                    seen.add(function)
                    pending += ((owner, inner, is_sure) for inner in calls_in(function.body))

    def may_modify(self, statement: Statement, name: cst.Name) -> bool:
        """Whether the code that reads `name` there may change the object."""
        if name not in self._modifies:
            self._modifies[name] = False  # ends recursion
            self._modifies[name] = self._may_modify(statement, name)
        return self._modifies[name]

    def _may_modify(self, statement: Statement, name: cst.Name) -> bool:
        node: cst.CSTNode = name
        while isinstance(statement.parent(node), cst.Attribute | cst.Subscript):
            node = statement.parent(node)
        user = statement.parent(node)
        if isinstance(user, cst.Call):
            return node is not name and self._changes_receiver(statement, user)
        if isinstance(user, cst.Arg) and isinstance(call := statement.parent(user), cst.Call):
            return self._changes_argument(statement, call, user)
        while isinstance(user, cst.Element | cst.Tuple):
            node, user = user, statement.parent(user)
        return getattr(user, "target", None) is node

    def _changes_receiver(self, statement: Statement, call: cst.Call) -> bool:
        name, callees = last_name(call), self._callees(call)
        if _CHANGES_RECEIVER.fullmatch(name):
            return True
        if callees:
            return any(self._modifies_parameter(owner, receiver(method)) for owner, method in callees)
        outer: cst.CSTNode = call
        while isinstance(statement.parent(outer), cst.Attribute | cst.Call):
            outer = statement.parent(outer)
        # A call whose result is dropped is there to change something.
        if not isinstance(outer, cst.Call) or not isinstance(statement.parent(outer), cst.Expr):
            return False
        return not (
            writes_files(outer) or _OUTPUT.fullmatch(last_name(outer)) or _ONLY_LOOKS.fullmatch(last_name(outer))
        )

    def _changes_argument(self, statement: Statement, call: cst.Call, given: cst.Arg) -> bool:
        if not (callees := self._callees(call)):
            return isinstance(statement.parent(call), cst.Expr) and bool(_CHANGES_ARGUMENT.fullmatch(last_name(call)))
        for owner, function in callees:
            takes_self = bool(owner.keyword == "class" and receiver(function))
            names = [item.name for item in parameters(function)][takes_self:]
            index = call.args.index(given)
            taking = [name for name in names if name.value == dotted(given.keyword)] or names[index : index + 1]
            if any(self._modifies_parameter(owner, name) for name in taking):
                return True
        return False

    def _modifies_parameter(self, owner: Statement, name: cst.Name | None) -> bool:
        return name is not None and any(self.may_modify(owner, read.node) for read in owner.names.variable(name).reads)
