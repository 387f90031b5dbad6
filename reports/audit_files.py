"""A saved audit as Markdown, as JUnit XML and as a page."""

import textwrap
from collections.abc import Iterator

from opconform.conformance.audit.record import SAME, Audit, Route
from opconform.reports import audit_text, frame, junit, markdown, terminal, wording
from opconform.reports.cells import Result
from opconform.reports.wording import plain


def _summary(audit: Audit) -> str:
    rows = [
        [
            markdown.code(route.name[:200]).replace("|", r"\|"),
            f"**{audit_text.result(route)}**" if route.status else audit_text.result(route),
            markdown.code(audit_text.verdict(route)).replace("|", r"\|"),
        ]
        for route in audit.routes
    ]
    return markdown.table(rows, ["target", "result", "audit"])


def _blocks(audit: Audit) -> Iterator[str]:
    yield _summary(audit)
    yield "<br>".join(map(markdown.code, [audit_text.heading(audit), *audit.notes]))
    for route in audit.routes:
        lines = [terminal.table(audit_text.outputs(audit, route), 0), *map(plain, route.notes)]
        lines += filter(None, terminal.gate(route.held))
        yield markdown.block("\n".join([plain(route.name), *lines]))
        for each in audit_text.notable(audit, route):
            body = markdown.block(textwrap.dedent(audit_text.explained(each)))
            yield markdown.folded(each.label, f"{route.name}: {each.title}", body)
    for route in (each for each in audit.routes if each.calls):
        every = (audit_text.told(audit, route, call) for call in route.calls)
        listed = terminal.table(((each.label, each.title) for each in every), 0)
        yield markdown.folded("Calls", f"{route.name}: every call", markdown.block(listed))
    if settings := audit_text.settings(audit):
        yield markdown.folded("Cases", audit_text.SETTINGS, markdown.block(settings))


def _results(audit: Audit, route: Route) -> Iterator[Result]:
    """A test for the model at each shape, one for each call, and one for a baseline."""
    for each in route.outputs:
        name, message = plain(f"model at {each.inputs}"), audit_text.output(audit, each)
        if each.outcome == SAME:
            yield Result(name, "passed")
        else:
            is_known = audit_text.is_known(route, each.lot)
            yield Result(
                name, "known" if is_known else "failed", message, audit_text.verdict(route)
            )
    for call in route.calls:
        told = audit_text.told(audit, route, call)
        name, message = plain(f"{call.line} {call.case}"), "; ".join([told.title, *told.lines])
        if call.fails:
            text = audit_text.explained(told)
            yield Result(name, "known" if told.is_known else "failed", message, text)
        else:
            yield Result(name, "passed" if call.verdict == "pass" else "unsupported", message)
    if route.held.is_idle:
        yield Result("any-call", "failed", "the target computed no call at all")
    if (gate := route.held.gate) and gate.changes:
        text = "\n".join(terminal.gate(route.held))
        yield Result("baseline", "failed", wording.change(route.held, gate.changes[0]), text)


def as_markdown(audit: Audit) -> str:
    return markdown.fitted(_blocks(audit))


def as_junit(audit: Audit) -> str:
    suites = [(each.name, audit.environment, list(_results(audit, each))) for each in audit.routes]
    return junit.document(suites)


def as_html(audit: Audit) -> str:
    results = ", ".join(f"{route.name}: {audit_text.result(route)}" for route in audit.routes)
    return frame.render(
        "audit.html",
        title=f"{audit.model} on {results}",
        date=audit.environment.date,
        audit=audit,
        text=audit_text,
        terminal=terminal,
    )


FORMATS = {
    "terminal": audit_text.render,
    "markdown": as_markdown,
    "junit": as_junit,
    "html": as_html,
}
