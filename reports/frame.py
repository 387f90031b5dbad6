"""What every HTML page shares: one file that loads nothing, with a title, a date and its terms."""

from typing import Any

import jinja2

from opconform import __version__
from opconform.conformance.results.record import today
from opconform.reports import pictures, terms, wording


def _printable(value: Any) -> Any:
    return wording.plain(value) if type(value) is str and "\n" not in value else value


def render(template: str, *, title: str, date: str, **values: Any) -> str:
    """The template extends frame.html. `date` is that of the run, or empty if it was not saved."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("opconform.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"pictures": pictures, "terms": terms, "wording": wording}
    return environment.get_template(template).render(
        title=wording.plain(title),
        dated=f"Run on {date}" if date else f"Written on {today()}, from a run that has no date",
        version=__version__,
        **values,
    )
