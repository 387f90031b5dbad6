"""What pytest makes of `opconform.suite`: a test for each cell. The work is done apart."""

from pathlib import Path
from typing import Any

import pytest

from opconform import apart
from opconform.errors import UsageError


class Suite(pytest.Collector):
    """It loads each target once to list its cells, and again while its tests run."""

    def __init__(self, *, given: dict[str, Any], **node: Any) -> None:
        super().__init__(**node)
        names = "tier", "search", "strict"
        typed = {name: self.config.getoption(f"opconform_{name}") for name in names}
        self._given = given | {name: v for name, v in typed.items() if v not in (None, "")}

    def ask(self, function: str, *arguments: object) -> Any:
        return apart.call(f"opconform.suites:{function}", self._given, self.path.parent, *arguments)

    def teardown(self) -> None:
        apart.call("opconform.suites:close")

    def collect(self) -> list[pytest.Item]:
        try:
            return [CellTest.from_parent(self, **test) for test in self.ask("tests")]
        except UsageError as error:
            raise self.CollectError(f"opconform: {error}") from None
        finally:
            self.teardown()


class CellTest(pytest.Item):
    def __init__(self, *, target: int, cell: tuple[str, ...], among: int, **node: Any) -> None:
        super().__init__(**node)
        self._target, self._cell, self._among = target, cell, among

    def runtest(self) -> None:
        assert isinstance(self.parent, Suite)
        result = self.parent.ask("run_test", self._target, self._cell)
        vars(self)["opconform_piece"] = {
            "suite": self.parent.nodeid,
            "source": result["source"],
            "among": self._among,
            "run": result["run"],
        }
        if result["state"] == "failed":
            pytest.fail(f"{result['message']}\n\n{result['text']}", pytrace=False)
        if result["state"] == "known":
            pytest.xfail(result["message"])
        if result["state"] == "unsupported":
            pytest.skip(result["message"])

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, UsageError):
            return f"opconform: {excinfo.value}"
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        assert self.parent is not None
        return self.path, 0, f"{self.parent.name}::{self.name}"
