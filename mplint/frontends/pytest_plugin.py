"""The pytest plugin. pytest imports it in every run, so all that it does lies behind its option."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("mplint").addoption(
        "--mplint-start-method",
        choices=("fork", "forkserver", "spawn"),
        help="start workers by this method, and explain a crossing that fails in the test's report: "
        "spawn as on Windows and macOS, or forkserver as on Linux from Python 3.14",
    )


# Before any conftest.py is imported, since that may make a lock or a pool.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if method := early_config.known_args_namespace.mplint_start_method:
        from mplint.frontends.pytest_hooks import Hooks

        early_config.pluginmanager.register(Hooks(method, early_config), "mplint-hooks")
