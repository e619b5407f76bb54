"""From the text of an error to the rules, and the findings, that can explain it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from mplint.base.catalogue import rules
from mplint.base.finding import Finding

_LOCAL = r"Can't (?:pickle|get) local object\W+(?:(?:function|class) '?)?"
_SYNCHRONISERS = "Lock|Queue|Event|Condition|Semaphore|Barrier|Thread|Handler|Logger"

#: A pattern, its rules, and a pattern for the findings that are about the same thing, in which `{}` is the first group.
#: Each line of the text goes to the first row that fits it.
_SYMPTOMS = (
    (rf"{_LOCAL}[\w.<>]*<lambda>|<function <lambda>|(?:lookup |found as [\w.]+)<lambda>", "MP102", ""),
    (rf"{_LOCAL}[\w.<>]*<locals>\.(\w+)", "MP101 MP103 MP106", r"\b{}`"),
    (r"Can't (?:pickle|get) local object", "MP101 MP102 MP103 MP106", ""),
    (r"not the same object as (?:\w+\.)*(\w+)", "MP106", r"\b{}`"),
    (r"(?:attribute lookup |it's not found as (?:\w+\.)*)(\w+)", "MP105 MP106", r"\b{}`"),
    (r"(?:Can't get attribute|'__mp_main__' has no attribute) '(\w+)'", "MP105", r"\b{}`"),
    (r"object has no attribute '(__\w*[^\W_]_?)'", "MP106", r"{}`"),
    (r"can(?:not|'t) pickle '?_thread\.R?[Ll]ock", "MP104", _SYNCHRONISERS),
    (r"can(?:not|'t) (?:pickle|serialize) '?(?:_io\.)?(?:TextIO|Buffered|FileIO)", "MP104", "open|file"),
    (r"can(?:not|'t) pickle '?(?:\w+\.)*(\w+)'? (?:object|instances)", "MP104", "{}"),
    (
        r"\b(\w+) objects (?:cannot be pickled|cannot be passed between|should only be shared between)",
        "MP104",
        "(?i:{})",
    ),
    (r"unable to resize file <filename not specified>", "MP104", "Generator"),
    (r"\b(\w+)\.__init__\(\) missing \d+ required positional argument", "MP107", r"\b{}\b"),
    (r"An attempt has been made to start a new process|finished its bootstrapping phase", "MP201", ""),
    (r"NameError: name '(\w+)' is not defined", "MP202", r"\b{}\b"),
    (r"context has already been set", "MP203", ""),
    (r"daemonic processes are not allowed to have children", "MP204", ""),
    (r"Cowardly refusing to serialize|don't support automatic differentiation", "MP301", ""),
    (r"Cannot re-initialize CUDA in forked subprocess", "MP302", ""),
    (r"Too many open files|received 0 items of ancdata|unable to mmap", "MP303", ""),
    (r"cannot find context for 'fork|module 'os' has no attribute 'fork", "MP402", ""),
    (r"can only (?:test|join) a child process", "MP501", ""),
    (r"The current process just got forked", "MP502", ""),
    (r"FileExistsError", "MP205", ""),
    (r"(persistent_workers|prefetch_factor) option (?:needs|could only)", "MP508", "`{}`"),
    (r"sampler option is mutually exclusive|expected unspecified shuffle option", "MP508", ""),
    (r"Connection closed by peer|Watchdog caught collective operation timeout", "MP602", ""),
)
#: What a parent says when a worker has died. They count only if the worker's own error is not in the text.
_AFTERMATH = (
    (r"Error sending result", "MP101 MP102 MP103 MP104 MP301", ""),
    (r"(?i)can(?:not|'t) pickle|PicklingError", "MP10", ""),
    (r"BrokenProcessPool|terminated abruptly|exited unexpectedly|ConnectionResetError|Ran out of input", "MP1 MP2", ""),
)


@dataclass(frozen=True)
class Symptom:
    #: The line that was recognised.
    line: str
    codes: tuple[str, ...]
    clue: str

    def candidates(self, findings: Iterable[Finding]) -> list[Finding]:
        return [finding for finding in findings if finding.code in self.codes]

    def is_about(self, finding: Finding) -> bool:
        return re.search(self.clue, finding.message) is not None


def recognise(text: str) -> list[Symptom]:
    """The different errors in a message or a traceback."""
    plain = re.sub(r"\x1b\[[\d;]*m|\\(?=')", "", text).replace("\u2018", "'").replace("\u2019", "'")
    lines = [line.strip()[:1000] for line in dict.fromkeys(plain.splitlines())]
    for table in (_SYMPTOMS, _AFTERMATH):
        found = {(symptom.codes, symptom.clue): symptom for line in lines if (symptom := _first_match(line, table))}
        if found:
            return list(found.values())
    return []


def _first_match(line: str, table: Iterable[tuple[str, str, str]]) -> Symptom | None:
    for pattern, prefixes, clue in table:
        if match := re.search(pattern, line):
            codes = tuple(code for code in rules() if code.startswith(tuple(prefixes.split())))
            return Symptom(line, codes, clue.format(*map(re.escape, match.groups())))
    return None
