"""mplint finds the bugs that appear when Python and PyTorch code crosses a process boundary."""

import importlib

__version__ = "0.1.0"
__all__ = [
    "Culprit",
    "Edit",
    "Finding",
    "Fix",
    "Position",
    "SettingsError",
    "Span",
    "Step",
    "check",
    "find_unpicklable",
]

# Names load on first use: flake8 and every worker process import this package.
_HOMES = {
    "Culprit": "runtime.culprits",
    "SettingsError": "base.settings",
    "check": "frontends.api",
    "find_unpicklable": "runtime.walk",
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mplint.base.finding import Edit, Finding, Fix, Position, Span, Step
    from mplint.base.settings import SettingsError
    from mplint.frontends.api import check
    from mplint.runtime.culprits import Culprit
    from mplint.runtime.walk import find_unpicklable
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'mplint' has no attribute {name!r}")
        return getattr(importlib.import_module(f"mplint.{_HOMES.get(name, 'base.finding')}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
