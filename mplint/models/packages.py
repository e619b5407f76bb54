"""Which installed packages are worth reading as source."""

from __future__ import annotations

from mplint.models.registry import Registry

#: Large, and in most environments. Their ordinary use starts no process that runs the caller's script or pickles its
#: functions, so reading them would cost seconds and show next to nothing.
_NOT_WORTH_READING = frozenset(
    {
        *("cv2", "matplotlib", "mpmath", "networkx", "numba", "pandas", "PIL", "plotly", "polars"),
        *("pyarrow", "scipy", "seaborn", "skimage", "sklearn", "statsmodels", "sympy", "xarray"),
        *("diffusers", "huggingface_hub", "jax", "keras", "peft", "tensorboard", "tensorflow", "triton"),
        *("aiohttp", "anyio", "django", "fastapi", "flask", "gradio", "httpx", "jinja2", "requests", "starlette"),
        *("elasticsearch", "httpx2", "openai", "streamlit", "urllib3", "IPython", "PyQt5", "PyQt6", "PySide6"),
        *("attr", "attrs", "click", "omegaconf", "packaging", "pydantic", "six", "typer", "typing_extensions", "yaml"),
        *("_pytest", "hypothesis", "mock", "pip", "pkg_resources", "pytest", "setuptools"),
    }
)


def unread_packages(registry: Registry) -> set[str]:
    """A model outranks the source of its whole package, unless it only stands in for that source."""
    names = [name for model in registry.objects for name in model.names]
    names += [name for boundary in registry.boundaries for name in boundary.of or boundary.call]
    names += [boundary.package for boundary in registry.boundaries]
    names += [*registry.aliases, *(hook.call for hook in registry.console_hooks)]
    modelled = {name.partition(".")[0] for name in names} - registry.names("read-when-installed")
    return modelled | _NOT_WORTH_READING | {name.partition(".")[0] for name in registry.user_names}
