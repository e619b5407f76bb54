"""MP401: no loader workers on Windows."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from mplint.base.finding import Position, Span
from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import argument, calls_in, dotted, last_name, string_value
from mplint.fixes.editing.rewrite import DeclinedError, Replacement, Rewrite
from mplint.fixes.editing.scopes import descendants
from mplint.fixes.editing.text import Text
from mplint.workspace.documents import mappings

# The options that are errors without workers, and the value that turns each off.
_OPTIONS = {"persistent_workers": "False", "prefetch_factor": "None", "timeout": "0", "multiprocessing_context": "None"}
# Which loader reads a config is seldom known, so any of these in the project's code rules out a count of 0 there.
_NEEDS_WORKERS = {
    "persistent_workers": r"""persistent_workers['"]?\s*[=:]\s*True\s*[,)}\n]""",
    "prefetch_factor": r"""prefetch_factor['"]?\s*[=:]\s*\d+\s*[,)}\n]""",
    "multiprocessing_context": r"multiprocessing_context\s*=\s*(?!None)[^\s,)]+\)?\s*[,)\n]",
    "timeout": r"Loader\((?:[^()]|\([^()]*\))*\btimeout\s*=\s*[1-9]\d*\s*[,)]",
    "worker_init_fn": r"worker_init_fn\s*=\s*(?!None)\w",
    "get_worker_info": r"(?s)\A(?!.*(?:info|worker)\w*(?:\(\))? is (?:not )?None|.*if (?:not )?\w*info\b)",
}
_ON_WINDOWS = re.compile(
    r"sys\.platform(?: == .win32.|\.startswith\(.win(?:32)?.\))|os\.name == .nt.|platform\.system\(\) == .Windows."
)
_CONFIG_VALUES = {"False": "false", "None": "null", "0": "0"}
_NEEDS_NO_PARENTHESES = cst.Arg | cst.Assign | cst.AnnAssign | cst.Param | cst.DictElement | cst.Return | cst.Element


def fix(job: Job) -> Rewrite:
    if job.finding.span.path not in job.project.code_files:
        return _fix_config(job)
    draft, number = job.locate_expression()
    statement = draft.statement
    if _is_for_windows_only(draft, number):
        draft.replace(number, "0")
    else:
        number = _whole_choice(draft, number)
        code = draft.render(*statement.range(number, parentheses=False))
        on_windows = f"0 if {_windows_test(draft)} else {f'({code})' if isinstance(number, cst.IfExp) else code}"
        is_bare = isinstance(statement.parent(number), _NEEDS_NO_PARENTHESES) or number.lpar
        draft.replace(number, on_windows if is_bare else f"({on_windows})")
    siblings = dict(_siblings(draft, number))
    for name, value in _active_options(siblings):
        if dotted(value) == "True":
            draft.replace(value, _windows_test(draft, "!="))
        else:
            draft.replace_range(
                *statement.range(value), f"{_off(job, name)} if {_windows_test(draft)} else {draft.code(value)}"
            )
    if "worker_init_fn" in siblings:
        draft.risk("`worker_init_fn` is not called when there are no workers")
    replacements = [item for loader in _loaders(job) for item in _fix_loader(job, draft, number, *loader)]
    if job.hint("reads_worker_info"):
        draft.risk("`get_worker_info()` returns None when there are no workers")
    if job.hint("count_read_elsewhere"):
        draft.risk("the program reads the count for something else too")
    if not job.hint("direct") and not job.hint("loaders") and not _is_librarys_own(draft, number):
        draft.risk("the loader that gets this count is not in view")
    for item in replacements:
        draft.replace_range(item.start, item.end, item.text)
    return draft.finish("Use no workers on Windows")


def _windows_test(draft: Draft, operator: str = "==") -> str:
    return f"{draft.spell('sys')}.platform {operator} {draft.document.quoted('win32')}"


def _is_for_windows_only(draft: Draft, number: cst.BaseExpression) -> bool:
    statement = draft.statement
    return any(
        isinstance(choice := statement.parent(node), cst.If | cst.IfExp)
        and node is choice.body
        and _ON_WINDOWS.fullmatch(statement.code(choice.test))
        for node in statement.ancestors(number)
    )


def _whole_choice(draft: Draft, number: cst.BaseExpression) -> cst.BaseExpression:
    """`2 if small else 8` gets one platform test. In `args.workers if args.workers else 8` the user's count stays."""
    while isinstance(choice := draft.statement.parent(number), cst.IfExp) and _is_fixed(choice):
        number = choice
    return number


def _is_fixed(count: cst.BaseExpression) -> bool:
    if isinstance(count, cst.IfExp):
        return _is_fixed(count.body) and _is_fixed(count.orelse)
    return isinstance(count, cst.Integer) or (isinstance(count, cst.Call) and last_name(count) == "cpu_count")


def _is_librarys_own(draft: Draft, number: cst.BaseExpression) -> bool:
    parent = draft.statement.parent(number)
    return isinstance(parent, cst.Arg) and last_name(parent.keyword) == "dataloader_num_workers"


def _off(job: Job, option: str) -> str:
    is_old_torch = option == "prefetch_factor" and job.project.targets.pins_below("torch", "2.0")
    return "2" if is_old_torch else _OPTIONS[option]


def _keywords(node: cst.CSTNode) -> Iterator[tuple[str, cst.BaseExpression]]:
    if isinstance(node, cst.Call):
        yield from (
            (last_name(item.keyword).removeprefix("dataloader_"), item.value) for item in node.args if item.keyword
        )
    elif isinstance(node, cst.Dict):
        yield from (
            (string_value(item.key) or "", item.value) for item in node.elements if isinstance(item, cst.DictElement)
        )


def _siblings(draft: Draft, number: cst.BaseExpression) -> Iterator[tuple[str, cst.BaseExpression]]:
    """The other options of the loader call, or of the dict of options, in which the number stands."""
    holder = draft.statement.parent(draft.statement.parent(number))
    is_loader = last_name(holder).endswith("Loader") or last_name(holder) == "dict" or isinstance(holder, cst.Dict)
    # Any function may have a `timeout` that means something else.
    return ((name, value) for name, value in _keywords(holder) if is_loader or name != "timeout")


def _active_options(keywords: dict[str, cst.BaseExpression]) -> Iterator[tuple[str, cst.BaseExpression]]:
    for name, value in keywords.items():
        if name in _OPTIONS and getattr(value, "value", None) != _OPTIONS[name]:
            yield name, value


def _loaders(job: Job) -> Iterator[tuple[Draft, cst.Call]]:
    for path, row, column, cell in job.hint("loaders", ()):
        position = Position(row, column)
        path = job.project.root / path
        draft, call = job.locate(cst.Call, Span(path, position, position, cell))
        # `DataLoader(...).method()` starts at the same place.
        yield (
            draft,
            next((inner for inner in reversed(calls_in(call.func)) if last_name(inner).endswith("Loader")), call),
        )


def _fix_loader(
    job: Job, draft: Draft, number: cst.BaseExpression, own: Draft, call: cst.Call
) -> Iterator[Replacement]:
    """Make the options of a loader that gets the count from afar follow the count."""
    keywords, count = dict(_keywords(call)), argument(call, "num_workers", 5)
    if dotted(keywords.get("worker_init_fn")) != "None" and "worker_init_fn" in keywords:
        draft.risk("`worker_init_fn` is not called when there are no workers")
    if any(item.star == "**" for item in call.args):
        _check_starred_options(draft, own, number)
    is_here = own.document is draft.document
    if is_here and count and own.statement.range(count) == draft.statement.range(number):
        return
    for name, value in _active_options(keywords):
        if count and _follows_count(own, value, count):
            continue
        if not is_here or count is None or not isinstance(count, cst.Name | cst.Attribute | cst.Subscript):
            raise DeclinedError(f"a loader in {own.document.path.name} sets `{name}`, an error without workers")
        has_workers = f"{own.code(count)} > 0"
        code = f"({own.code(value)})" if isinstance(value, cst.IfExp | cst.Lambda) else own.code(value)
        text = has_workers if code == "True" else f"{code} if {has_workers} else {_off(job, name)}"
        yield Replacement(*own.statement.range(value), text)


def _follows_count(draft: Draft, value: cst.BaseExpression, count: cst.BaseExpression) -> bool:
    """Whether the option is chosen by a test of the count. Arithmetic on it, such as `2 * count`, turns nothing off."""
    test = value.test if isinstance(value, cst.IfExp) else value
    is_test = (
        test is not value or isinstance(value, cst.Comparison | cst.BooleanOperation) or last_name(value) == "bool"
    )
    return is_test and any(isinstance(node, type(count)) and node.deep_equals(count) for node in descendants(test))


def _check_starred_options(draft: Draft, own: Draft, number: cst.BaseExpression) -> None:
    handled = dict(_siblings(draft, number))
    for document in dict.fromkeys((draft.document, own.document)):
        for name in (*_OPTIONS, "worker_init_fn"):
            if name not in handled and re.search(rf"\b{name}\b", document.text):
                if name in _OPTIONS and name != "timeout":
                    raise DeclinedError(f"`{name}`, an error without workers, may be among the loader's `**` options")
                draft.risk(f"`{name}` may be among the loader's `**` options")


def _fix_config(job: Job) -> Rewrite:
    span = job.finding.span
    text = Text(job.project.source(span.path))
    start, end = text.offset(span.start), text.offset(span.end)
    digits = re.compile(r"\+?\d[\d_]*$").search(text.text, start, end)
    if not digits or text.text[digits.start() - 1].isalpha():
        raise DeclinedError("the count is not written as a plain number")
    for word, pattern in _NEEDS_WORKERS.items():
        for path in job.files_matching(word, pattern):
            raise DeclinedError(f"{path.name} uses `{word}`, which needs workers, and a config applies on Linux too")
    replacements = (Replacement(digits.start(), end, "0"), *_config_options(job, text.text, end))
    return Rewrite(span.path, "Set the count to 0", replacements, "a config file applies on Linux too")


def _config_options(job: Job, text: str, count_end: int) -> Iterator[Replacement]:
    path = job.finding.span.path
    for document in job.project.configs.documents(path):
        for _, mapping in mappings(document):
            entries = mapping.entries or {}
            if not any(node.end == count_end and node.is_scalar for node in entries.values()):
                continue
            for key, node in entries.items():
                name = key.removeprefix("dataloader_")
                if name not in _OPTIONS or not node.value or (name == "timeout" and "num_workers" not in entries):
                    continue
                row = text[layout.row_start(text, node.start) : node.start]
                if path.suffix.lower() == ".toml" or key not in row or text[node.start] == "&":
                    raise DeclinedError(f"`{key}` is an error without workers, and has to be removed too")
                off = _CONFIG_VALUES.get(_off(job, name), "2")
                yield Replacement(node.start, node.end, off.title() if text[node.start : node.end] == "True" else off)
