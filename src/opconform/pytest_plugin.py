"""The hooks that pytest loads at every start. Nothing else is imported until a suite is met."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from types import FunctionType
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("opconform")
    group.addoption("--opconform-tier", metavar="TIER", help="The tier of every opconform.suite.")
    group.addoption(
        "--opconform-search",
        metavar="SECONDS",
        type=float,
        help="Search for this long in every opconform.suite, shared out among its tests.",
    )
    group.addoption(
        "--opconform-strict",
        default=None,
        action="store_true",
        help="Excuse nothing in any opconform.suite.",
    )
    group.addoption(
        "--opconform-json",
        metavar="FILE",
        type=Path,
        help="Save what the suites ran, for opconform report.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> Any:
    if not (isinstance(obj, FunctionType) and "opconform_suite" in vars(obj)):
        return None
    from opconform.pytest_suite import Suite

    suite = Suite.from_parent(collector, name=name, given=vars(obj)["opconform_suite"])
    suite.own_markers += getattr(obj, "pytestmark", [])
    return suite


@pytest.hookimpl(hookwrapper=True)  # pluggy before 1.1 has no other kind of wrapper
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    """An attribute of a report reaches pytest-xdist's main process, and stays out of JUnit."""
    outcome = yield
    if call.when == "call" and (piece := vars(item).pop("opconform_piece", None)):
        vars(outcome.get_result())["opconform_piece"] = piece


class _Summary:
    """Judges and saves each suite as a whole, in the main process."""

    def __init__(self, config: pytest.Config) -> None:
        self._pieces: list[dict[str, Any]] = []
        self._lines: list[str] = []
        path = config.getoption("opconform_json")
        self._path = path and config.invocation_params.dir / path
        if self._path:
            from opconform import UsageError, outputs

            try:
                outputs.check({"opconform-json": self._path})
            except UsageError as error:
                raise pytest.UsageError(str(error)) from None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if piece := vars(report).get("opconform_piece"):
            self._pieces.append(piece)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._pieces or self._path:
            from opconform.suites import conclude

            status, self._lines = conclude(self._pieces, self._path)
            session.exitstatus = session.exitstatus or status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines:
            terminalreporter.section("opconform")
            terminalreporter.write_line("\n".join(self._lines))


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Summary(config))
