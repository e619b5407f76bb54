"""The versions of Python and of libraries that a project's metadata files ask for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from mplint.base.finding import Span
from mplint.workspace.source import Source

Minor = tuple[int, int]
_Release = tuple[int, ...]

ALL_PYTHONS: frozenset[Minor] = frozenset({(2, 7), *((3, minor) for minor in range(40))})
_CONDA_NAMES = {"torch": "pytorch"}
_CLAUSE = r"(===?|~=|!=|<=?|>=?|[=^~])?[ \t]*v?([0-9]{1,9}(?:\.[0-9]{1,9})*)(\.?\*)?[\w.+]*"
_CLAUSES = r"[=<>~!^][=<>~!^\w.*+, \t|]*"


def allowed_pythons(sources: Sequence[Source]) -> frozenset[Minor]:
    """The minor versions that every statement allows. A statement that contradicts earlier ones is skipped."""
    allowed = ALL_PYTHONS
    for source in sorted(sources, key=lambda source: source.path.name == ".python-version"):
        for constraint in _python_constraints(source):
            admitted = {
                minor
                for minor in allowed
                for option in constraint.split("|")
                if option.strip() and _admits_series(option, minor)
            }
            allowed = frozenset(admitted) or allowed
    return allowed


def pin_below(sources: Sequence[Source], package: str, version: str) -> Span | None:
    """Where a file confines the package to releases below `version`."""
    limit = _release(version)
    for source in sources:
        mentions = list(_requirements(source, package))
        # Several mentions are alternatives, chosen by markers or extras.
        if mentions and all(_stays_below(mention["versions"] or "", limit) for mention in mentions):
            return source.span_of(mentions[0].start("name"), mentions[0].start() + len(mentions[0][0].rstrip()))
    return None


def _python_constraints(source: Source) -> Iterator[str]:
    name = source.path.name
    if name == ".python-version":
        yield "|".join(f"={found}" for found in re.findall(r"(?m)^(?:[a-z]+[-@]?)?([23]\.[0-9]+)", source.text))
    elif name.lower().endswith((".yml", ".yaml")):
        yield from (found["versions"] or "" for found in _requirements(source, "python"))
    elif not name.endswith((".lock", ".txt", ".in")):
        own_key = {"pyproject.toml": "|^python", "Pipfile": "|^python_version"}.get(name, "")
        key = f"(?:requires-python|python_requires{own_key})"
        for found in re.finditer(rf"""(?im)^(?:[^#\n]*?[ \t(,])??{key}[ \t]*[=:][ \t]*["']?([^"'\n#]+)""", source.text):
            if re.fullmatch(r"[=<>~!^0-9.*, \t|]+", found[1]):
                yield found[1]


def _requirements(source: Source, package: str) -> Iterator[re.Match[str]]:
    """Each place that requires the package, with the groups `name` and `versions`."""
    spellings = {package, _CONDA_NAMES.get(package, package)}
    name = "(?P<name>" + "|".join("[-_.]".join(map(re.escape, re.split(r"[-_.]", word))) for word in spellings) + ")"
    extras = r"(?:[ \t]*\[[^]\n]*\])?[ \t]*\(?"
    if source.path.name == "Pipfile.lock":
        forms = [rf'"{name}":\s*\{{[^{{}}]*?"version":\s*"(?P<versions>[^"]+)"']
    elif source.path.name.endswith((".lock", "lock.toml")):
        forms = [rf'^name = "{name}"\nversion = "(?P<versions>[^"]+)"']
    elif source.path.name in ("pyproject.toml", "Pipfile", "setup.py"):
        forms = [
            rf"""["']{name}{extras}(?P<versions>{_CLAUSES})""",
            rf"""^{name}[ \t]*=[ \t]*(?:\{{[^}}\n]*?version[ \t]*=[ \t]*)?["'](?P<versions>[^"'\n]+)["']""",
        ]
    else:
        lead = r"^[ \t]*(?:Requires-Dist: |install_requires[ \t]*=[ \t]*|-[ \t]+[\"']?(?:[\w-]+::)?)?"
        forms = [rf"{lead}{name}{extras}(?P<versions>{_CLAUSES}|(?<=[ \t])[0-9][\w.*]*)?(?![\w.-])"]
    for form in forms:
        for found in re.finditer(form, source.text, re.IGNORECASE | re.MULTILINE):
            if "#" not in source.text[source.text.rfind("\n", 0, found.start()) + 1 : found.start()]:
                yield found


def _release(text: str) -> _Release:
    numbers = tuple(int(part) for part in text.split(".")[:4])
    return numbers + (0,) * (4 - len(numbers))


def _ranges(constraint: str) -> Iterator[tuple[str, _Release, _Release | None]]:
    """Each clause of a pip, conda or Poetry constraint as its operator and the range from `low` to below `high`."""
    # conda's third field is a build string: `pytorch=1.7.1=py3.8_0`.
    for operator, number, star in re.findall(_CLAUSE, re.sub(r"(?<=[\w*])=[^=].*", "", constraint)):
        parts = [int(part) for part in number.split(".")][:4]
        low = _release(number)
        if operator == "~=":
            fixed = max(len(parts) - 1, 1)
        elif operator == "^":
            fixed = next((index + 1 for index, part in enumerate(parts) if part), len(parts))
        elif operator == "~":
            fixed = min(len(parts), 2)
        else:
            fixed = len(parts) if star or operator in ("=", "") else 4
        after = (*low[: fixed - 1], low[fixed - 1] + 1, *(0,) * (4 - fixed))
        bounds = {"<": ((), low), "<=": ((), after), ">": (after, None), ">=": (low, None)}
        yield operator, *bounds.get(operator, (low, after))


def _stays_below(constraint: str, limit: _Release) -> bool:
    return all(
        any(operator != "!=" and high is not None and high <= limit for operator, _, high in _ranges(option))
        for option in re.split(r"\|+", constraint)
    )


def _admits_series(constraint: str, minor: Minor) -> bool:
    first, beyond = (*minor, 0, 0), (minor[0], minor[1] + 1, 0, 0)
    for operator, low, high in _ranges(constraint):
        if operator == "!=":
            if high is not None and low <= first and beyond <= high:
                return False
        elif low >= beyond or (high is not None and high <= first):
            return False
    return True
