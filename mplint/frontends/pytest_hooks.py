"""What `pytest --mplint-start-method` adds to a run."""

from __future__ import annotations

import multiprocessing
from collections.abc import Generator
from typing import NoReturn, TypeVar

import pytest

from mplint.runtime.guardian import Guardian

_Result = TypeVar("_Result")
_DIAGNOSES = pytest.StashKey[list[str]]()


def _fail() -> NoReturn:
    pytest.fail("mplint stopped this test, which could wait for ever after the fault below", pytrace=False)


def _attach(report: pytest.TestReport | pytest.CollectReport, diagnoses: list[str]) -> None:
    if not (report.failed and diagnoses):
        return
    text = "\n\n".join(diagnoses)
    # As part of the traceback it also reaches JUnit files, and `--show-capture` does not hide it.
    if add_section := getattr(report.longrepr, "addsection", None):
        add_section("mplint", text)
    else:
        report.sections.append(("mplint", text))


class Hooks:
    def __init__(self, method: str, config: pytest.Config) -> None:
        if method not in multiprocessing.get_all_start_methods():
            raise pytest.UsageError(f"--mplint-start-method: this platform has no {method}")
        self._method = method
        self._guardian = Guardian(method)
        config.add_cleanup(self._guardian.close)

    def pytest_report_header(self) -> str:
        return f"mplint: workers start by {self._method}"

    def _guard(self, node: pytest.Item | pytest.Collector) -> Generator[None, _Result, _Result]:
        with self._guardian.guarding(_fail) as node.stash[_DIAGNOSES]:
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self._guard(item)

    pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        _attach(report, item.stash.get(_DIAGNOSES, []))
        return report

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report: pytest.CollectReport = yield from self._guard(collector)
        _attach(report, collector.stash[_DIAGNOSES])
        return report
