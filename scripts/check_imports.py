"""Fails if an import points the wrong way: each layer may use only itself and the layers before it."""

import ast
import sys
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

LAYERS = [
    ("base",),
    ("workspace",),
    ("syntax",),
    ("flow",),
    ("models",),
    ("crossings",),
    ("domains",),
    ("checks",),
    ("fixes",),
    ("driver",),
    ("report",),
    ("frontends",),
    ("cli", "flake8_plugin", "finding", "action", "__main__"),
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imports(path, package):
    """Each imported name with its line, and whether it is imported as soon as the module is."""
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from ((name, node.lineno, node in tree.body) for name in names)


def objection(layer, name, is_eager):
    top, _, rest = name.partition(".")
    target = rest.partition(".")[0]
    if top != "mplint":
        if layer == "runtime":
            # It may use a library that the user's program has loaded already.
            return (
                "runtime needs only the standard library" if is_eager and top not in sys.stdlib_module_names else None
            )
        if top == "torch" or (top == "libcst" and layer not in ("syntax", "fixes")):
            return f"{layer} must not use {top}"
    elif target not in (layer, "__version__"):
        if layer == "runtime":
            is_allowed = rest.startswith(("base.catalogue", "base.environment"))
            return None if is_allowed else "runtime may use only the catalogue and the environment"
        if (layer, target) == ("frontends", "runtime"):
            return None
        if RANKS.get(target, len(LAYERS)) > RANKS[layer]:
            return f"{target} comes after {layer}"
    return None


def problems(root):
    for path in sorted([*root.glob("mplint/**/*.py"), *root.glob("checks/*.py")]):
        relative = path.relative_to(root)
        parts = ("mplint", *relative.with_suffix("").parts[relative.parts[0] == "mplint" :])
        if parts[1] == "__init__":
            continue
        if parts[1] not in (*RANKS, "runtime"):
            yield f"{relative.as_posix()}: belongs to no layer; add it to LAYERS"
            continue
        for name, line, is_eager in imports(path, ".".join(parts[:-1])):
            if reason := objection(parts[1], name, is_eager):
                yield f"{relative.as_posix()}:{line}: imports {name}, but {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]) if sys.argv[1:] else ROOT)) or 0)
