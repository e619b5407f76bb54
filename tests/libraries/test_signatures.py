"""Every modelled name and parameter, against the installed library. Those that are not installed are skipped."""

import enum
import importlib
import inspect
import sys
import warnings

import pytest

from mplint.models.registry import Registry

REGISTRY = Registry()
#: Where a name's canonical form is not the one to import.
REAL_NAMES = {
    "lightning.strategies.DDPStrategy": "lightning.pytorch.strategies.DDPStrategy",
    "multiprocess.Pool": "multiprocess.pool.Pool",
    "multiprocessing.Pool": "multiprocessing.pool.Pool",
    "multiprocessing.Manager.Queue": "multiprocessing.Queue",
    "torchvision.transforms.Transform": "torchvision.transforms.v2.Transform",
}
#: Made by a method or a decorator, so nothing of this name can be imported.
DERIVED = {kind for model in REGISTRY.objects for kind in (*model.gives.values(), *model.becomes)}
QUICK = sys.stdlib_module_names | {"joblib", "multiprocess", "tqdm", "yaml"}


def package_of(name):
    return name.partition(".")[0]


def resolve(name):
    found = importlib.import_module(package_of(name))
    for part in REAL_NAMES.get(name, name).split(".")[1:]:
        found = getattr(found, part) if hasattr(found, part) else importlib.import_module(f"{found.__name__}.{part}")
    return found


def signatures(callee):
    """Its parameters, and those of the bases that it may pass `**kwargs` on to. None if they are not recorded."""
    found = []
    for each in [callee, *(callee.__mro__[1:-1] if inspect.isclass(callee) else ())]:
        try:
            found.append(inspect.signature(each.__init__ if inspect.isclass(each) else each))
        except ValueError:
            return None
    return [[p for p in signature.parameters.values() if p.name != "self"] for signature in found]


def disagreements(callee, model):
    if not (found := signatures(callee)):
        return
    own = found[0]
    positional = [p for p in own if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    cut = model.params.index("*") if "*" in model.params else len(model.params)
    for position, name in enumerate(model.params[:cut]):
        if position >= len(positional):
            if not any(p.kind is p.VAR_POSITIONAL for p in own):
                yield f"takes no `{name}` at {position}"
        elif positional[position].name != name and positional[position].kind is not inspect.Parameter.POSITIONAL_ONLY:
            yield f"has `{positional[position].name}`, not `{name}`, at {position}"
    names = {p.name for p in own}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in own)
    for name in model.params[cut + 1 :]:
        if name != "**" and name not in names and not takes_any:
            yield f"takes no `{name}`"
    for name, default in model.defaults.items():
        real = next((p.default for params in found for p in params if p.name == name), default)
        if real != default:
            yield f"has the default {real!r}, not {default!r}, for `{name}`"


def modelled(package):
    """Each name of the package with a model of it, and the method that the model is about, if any."""
    for model in REGISTRY.objects:
        yield from ((name, "", model) for name in model.names if package_of(name) == package)
    for boundary in (*REGISTRY.boundaries, *REGISTRY.callbacks):
        for name in (name for name in boundary.of or boundary.call if package_of(name) == package):
            methods = [method for method in boundary.call if "*" not in method] if boundary.of else [""]
            yield from ((name, method, boundary) for method in methods)
        if boundary.package == package == "datasets":
            yield from (("datasets.Dataset", call.removeprefix("*."), boundary) for call in boundary.call)


def complaints(name, method, model):
    if any(sign in name for sign in "*?["):
        return
    try:
        callee = resolve(name)
    except (AttributeError, ImportError) as error:
        is_missing = isinstance(error, ModuleNotFoundError) and package_of(error.name or name) == package_of(name)
        # Any other error of import asks for an optional dependency.
        if (is_missing or isinstance(error, AttributeError)) and name not in DERIVED:
            yield "does not exist"
        return
    if not method and not isinstance(callee, enum.EnumType):  # a metaclass takes an enum's arguments
        yield from disagreements(callee, model)
    elif inspect.isclass(callee) and hasattr(callee, method) and not method.startswith("__"):
        yield from disagreements(getattr(callee, method), model)


PACKAGES = sorted(
    {package_of(name) for model in REGISTRY.objects for name in model.names if " " not in name}
    | {package_of(name) for b in (*REGISTRY.boundaries, *REGISTRY.callbacks) for name in b.of or b.call} - {"*"}
)


@pytest.mark.parametrize(
    "package", [pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow]) for name in PACKAGES]
)
def test_the_models_agree_with_the_library(package):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pytest.importorskip(package, exc_type=ImportError)
        found = {
            f"{name} {method} {complaint}"
            for name, method, model in modelled(package)
            for complaint in complaints(name, method, model)
        }
    assert sorted(found) == []
