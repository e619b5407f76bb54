"""The versions of Python and of libraries that a project's metadata files ask for."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence

from packaging.specifiers import InvalidSpecifier, Specifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from mplint.base.settings import ALL_PYTHONS, Minor
from mplint.workspace.source import Source

_CONDA_NAMES = {"torch": "pytorch"}
_CLAUSE = r"(===?|~=|!=|<=?|>=?|[=^~])?[ \t]*v?([0-9]{1,9}(?:\.[0-9]{1,9})*)(\.?\*)?[\w.+]*"
_CLAUSES = r"[=<>~!^][=<>~!^\w.*+, \t|]*"


def allowed_pythons(sources: Sequence[Source]) -> frozenset[Minor]:
    """The minor versions that every statement allows. A statement that contradicts earlier ones is skipped."""
    allowed = ALL_PYTHONS
    for source in sorted(sources, key=lambda source: source.path.name == ".python-version"):
        # That file is one developer's choice, which uv writes unasked. It does not narrow what the project supports.
        if source.path.name == ".python-version" and allowed != ALL_PYTHONS:
            break
        for options in map(_alternatives, _python_constraints(source)):
            admitted = frozenset(minor for minor in allowed if any(_admits(option, minor) for option in options))
            allowed = admitted or allowed
    return allowed


def is_below(sources: Sequence[Source], installed: Mapping[str, str], package: str, version: str) -> bool:
    """By the installed release of the package, else by whether a file confines it to releases below `version`."""
    limit = Version(version)
    with contextlib.suppress(KeyError, InvalidVersion):
        return Version(Version(installed[canonicalize_name(package)]).base_version) < limit
    for source in sources:
        # Several mentions are alternatives, chosen by markers or extras.
        options = [
            option for found in _requirements(source, package) for option in _alternatives(found["versions"] or "")
        ]
        if options and all(_stays_below(option, limit) for option in options):
            return True
    return False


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


def _alternatives(constraint: str) -> list[SpecifierSet]:
    """A constraint of pip, conda or Poetry in pip's terms. What cannot be read constrains nothing."""
    # conda's third field is a build string: `pytorch=1.7.1=py3.8_0`.
    options = (re.sub(r"(?<=[\w*])=[^=].*", "", option) for option in re.split(r"\|+", constraint))
    try:
        return [SpecifierSet(",".join(_for_pip(*found) for found in re.findall(_CLAUSE, one))) for one in options]
    except InvalidSpecifier:
        return [SpecifierSet()]


def _for_pip(operator: str, number: str, star: str) -> str:
    release = Version(number).release
    if operator in ("", "=") or (star and operator in ("==", "===")):
        return f"=={number}.*"
    if operator in ("^", "~"):
        # Poetry's: `^` keeps the parts up to the first that is not 0, and `~` the first two.
        kept = 2 if operator == "~" else next((count for count, part in enumerate(release, 1) if part), len(release))
        return f">={number},=={'.'.join(map(str, release[:kept]))}.*"
    return f"{operator}{number}{'.*' if star and operator == '!=' else ''}"


def _named(clause: Specifier) -> Version:
    return Version(clause.version.removesuffix(".*"))


def _stays_below(option: SpecifierSet, limit: Version) -> bool:
    bounds = (clause for clause in option if clause.operator not in ("!=", ">", ">="))
    return any(_named(clause) <= limit and limit not in clause for clause in bounds)


def _admits(option: SpecifierSet, minor: Minor) -> bool:
    """Whether some release of this series fits: its first, a late one, or one that the constraint names."""
    named = [version for version in map(_named, option) if version.release[:2] == minor]
    return any(version in option for version in (*(Version("{}.{}.{}".format(*minor, n)) for n in (0, 99)), *named))
