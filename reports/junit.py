"""JUnit XML, in the dialect of Jenkins's xUnit plugin, which other CI servers read too."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from opconform.conformance.results.record import Environment, Run
from opconform.conformance.sweep.run import Sweep
from opconform.reports import cells, sweep_text
from opconform.reports.wording import plain


def _totals(states: Mapping[Any, int]) -> dict[str, str]:
    return {"tests": str(sum(states.values())), "failures": str(states["failed"]), "errors": "0"}


def document(suites: Sequence[tuple[str, Environment, list[cells.Result]]]) -> str:
    """Each suite has a name, and a test for each result."""
    every = Counter(result.state for _, _, results in suites for result in results)
    root = ElementTree.Element("testsuites", _totals(every), name="opconform")
    for name, environment, results in suites:
        states = Counter(result.state for result in results)
        skipped = str(states["known"] + states["unsupported"])
        suite = ElementTree.SubElement(
            root, "testsuite", _totals(states), name=plain(name), skipped=skipped
        )
        properties = ElementTree.SubElement(suite, "properties")
        for key, value in asdict(environment).items():
            if value and isinstance(value, str):
                ElementTree.SubElement(properties, "property", name=key, value=plain(value))
        for result in results:
            case = ElementTree.SubElement(
                suite, "testcase", classname=plain(name), name=result.name
            )
            if result.state != "passed":
                tag = "failure" if result.state == "failed" else "skipped"
                said = ElementTree.SubElement(case, tag, type=result.state, message=result.message)
                said.text = result.text
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}'


def render(run: Run | None, sweeps: Sequence[Sweep] = ()) -> str:
    suites = [(t.name, run.environment, list(cells.results(t))) for t in run.targets] if run else []
    suites += [
        (sweep.target, sweep.environment, list(sweep_text.results(sweep))) for sweep in sweeps
    ]
    return document(suites)
