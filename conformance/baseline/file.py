"""The text of a baseline. Writing it again keeps each comment with what it stood by."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from typing import Any

import tomlkit

from opconform.conformance import matrix
from opconform.conformance.baseline.document import Address, Document
from opconform.conformance.baseline.gate import check_edition
from opconform.conformance.baseline.update import updated
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.results.known import Entry, Known
from opconform.conformance.results.pins import Pin
from opconform.conformance.results.record import FAILING, Environment, TargetRun
from opconform.errors import UsageError

FORMAT = 1
_NEW = f"""\
# Known findings, written by opconform check --update-baseline.
# Give each a reason. An update keeps reasons and comments, and writes the rest anew.
format = {FORMAT}
"""
_ENTRY_KEYS = ["target", *(field.name for field in fields(Entry))]
# The tables that say something of each lot: the pattern of what they say, and its wording.
_MARKS = {
    "unsupported": (r"all|\d{1,9} [0-9a-f]{8}", "a dtype, a count and a digest"),
    "ran": (r"\d{1,9} [0-9a-f]{8}", "a dtype, a count and a digest"),
    "earlier": (r"[1-9]\d{0,3}", "a dtype and an edition"),
}


def _pair(key: str, value: Any) -> str:
    if isinstance(value, dict):
        text = f"{{ {', '.join(_pair(*each) for each in value.items() if each != ('error', 0))} }}"
    else:
        text = tomlkit.item(value).as_string()
    return f"{tomlkit.key(key).as_string()} = {text}"


def _rows(marks: Mapping[str, str]) -> dict[str, str]:
    """The lots that differ only in their dtype share a line."""
    rows: dict[str, list[str]] = {}
    for name, mark in sorted(marks.items()):
        row, _, dtype = name.rpartition(" ")
        rows.setdefault(row or name, []).append(f"{dtype} {mark}" if row else mark)
    return {row: ", ".join(each) for row, each in rows.items()}


class Baseline:
    """Raises UsageError, with the line and the cause, for a text that is damaged."""

    def __init__(self, name: str, text: str = _NEW) -> None:
        self._document = document = Document(name, text)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        data = document.data
        if data.get("format") != FORMAT:
            found = f"format {data['format']!r}" if "format" in data else "no format"
            cause = f"it has {found}, and this opconform reads baselines of format {FORMAT}"
            raise document.error(("format",), cause)
        document.check_keys((), data, ("format", "known", "recorded"))
        recorded = document.convert(("recorded",), data.get("recorded", {}), dict[str, Any])
        self.targets = {target: self._known(target, each) for target, each in recorded.items()}
        # The number that each entry has in the text, and so in the addresses of its comments.
        self._numbers: dict[str, list[int | None]] = {target: [] for target in recorded}
        tables = document.convert(("known",), data.get("known", []), list[dict[str, Any]])
        for number, table in enumerate(tables):
            self._add(number, table)

    def _known(self, target: str, table: object) -> Known:
        document, address = self._document, ("recorded", target)
        document.check_keys(address, table, ("versions", "edition", "strict", "sampled", *_MARKS))
        given = document.convert(address, table, dict[str, Any])
        if "ran" not in given:
            raise document.error(address, f"the table of what ran is missing for {target}")
        marks: dict[str, dict[str, str]] = {key: {} for key in _MARKS}
        for key, (pattern, wanted) in _MARKS.items():
            rows = document.convert((*address, key), given.get(key, {}), dict[str, Any])
            for row, text in rows.items():
                for part in str(text).split(","):
                    found = re.fullmatch(rf"(?:([a-z]\w+) )?({pattern})", part.strip())
                    if not found:
                        cause = f"{part.strip()[:80]!r} is not {wanted}"
                        raise document.error((*address, key, row), cause)
                    marks[key][f"{row} {found[1] or ''}".strip()] = found[2]
        versions = document.convert((*address, "versions"), given.get("versions", ""), str)
        edition = document.convert((*address, "edition"), given.get("edition", 1), int)
        earlier = {name: int(mark) for name, mark in marks["earlier"].items()}
        if not 1 <= edition <= matrix.EDITION or max(earlier.values(), default=0) >= edition:
            cause = f"this opconform has 1 to {matrix.EDITION}; upgrade it, or mend the file"
            raise document.error((*address, "edition"), f"edition {edition}: {cause}")
        return Known(
            versions=versions,
            unsupported=marks["unsupported"],
            ran=marks["ran"],
            edition=edition,
            earlier=earlier,
            strict=document.convert((*address, "strict"), given.get("strict", False), bool),
            sampled=self._sampled((*address, "sampled"), given.get("sampled", {})),
        )

    def _sampled(self, address: Address, table: object) -> dict[str, list[str]]:
        document, sampled = self._document, {}
        for name, ids in document.convert(address, table, dict[str, Any]).items():
            sampled[name] = document.convert((*address, name), ids, list[str])
            try:
                for id in sampled[name]:
                    parse_case(id)
            except UsageError as error:
                raise document.error((*address, name), str(error)) from None
        return sampled

    def _add(self, number: int, table: dict[str, Any]) -> None:
        document, address = self._document, ("known", number)
        document.check_keys(address, table, _ENTRY_KEYS)
        target = document.convert((*address, "target"), table.get("target"), str)
        if target not in self.targets:
            cause = f"the file has no [recorded] table for {target}; is its end cut off?"
            raise document.error((*address, "target"), cause)
        cells = document.convert((*address, "cells"), table.get("cells", {}), dict[str, Any])
        for name, pin in cells.items():
            document.check_keys((*address, "cells", name), pin, [f.name for f in fields(Pin)])
            document.convert((*address, "cells", name), pin, Pin)
            if name not in self.targets[target].ran:
                cause = f"{name!r} is not among the cells that ran; is the file's end cut off?"
                raise document.error((*address, "cells", name), cause)
        entry = document.convert(address, table, Entry)
        if entry.verdict not in FAILING:
            raise document.error((*address, "verdict"), f"expected one of {', '.join(FAILING)}")
        self.targets[target].entries.append(entry)
        self._numbers[target].append(number)

    def record(self, target: TargetRun, environment: Environment) -> list[Entry]:
        """Takes in what ran, and gives the entries that this removes."""
        before, numbers = self.targets.get(target.name, Known()), self._numbers.get(target.name, [])
        check_edition(target, before, self._document.name)
        self.targets[target.name], places = updated(before, target, environment)
        self._numbers[target.name] = [None if p is None else numbers[p] for p in places]
        return [entry for place, entry in enumerate(before.entries) if place not in places]

    def _statements(self) -> Iterator[tuple[Address, str]]:
        """Each with the address that it had in the old text."""

        def pairs(address: Address, values: Mapping[str, Any]) -> Iterator[tuple[Address, str]]:
            for key, value in values.items():
                yield (*address, key), _pair(key, value)

        yield from pairs((), {"format": FORMAT})
        for target, known in self.targets.items():
            for entry, number in zip(known.entries, self._numbers[target], strict=True):
                address: Address = ("known", -1 if number is None else number)
                values = {k: v for k, v in asdict(entry).items() if v or k == "reason"}
                cells = dict(sorted(values.pop("cells", {}).items()))
                yield address, "\n[[known]]"
                yield from pairs(address, {"target": target, **values})
                yield (*address, "cells"), "[known.cells]"
                yield from pairs((*address, "cells"), cells)
        for target, known in self.targets.items():
            address, header = ("recorded", target), f"recorded.{tomlkit.key(target).as_string()}"
            yield address, f"\n[{header}]"
            yield from pairs(address, {"versions": known.versions, "edition": known.edition})
            if known.strict:
                yield from pairs(address, {"strict": True})
            if known.sampled:
                yield (*address, "sampled"), f"[{header}.sampled]"
                yield from pairs((*address, "sampled"), dict(sorted(known.sampled.items())))
            earlier = {name: str(edition) for name, edition in known.earlier.items()}
            # `ran` comes last, so that a file whose end is cut off is seen to be.
            tables = {"earlier": earlier, "unsupported": known.unsupported, "ran": known.ran}
            for key, marks in tables.items():
                if marks or key == "ran":
                    yield (*address, key), f"[{header}.{key}]"
                    yield from pairs((*address, key), _rows(marks))

    def text(self) -> str:
        """A comment whose line is gone moves up to its table, and goes only with its entry."""
        old, new = self._document.statements, list(self._statements())
        addresses = {address for address, _ in new}
        strays: dict[Address, list[str]] = {}
        for address, statement in old.items():
            parents = (address[:cut] for cut in range(len(address) - 1, 0, -1))
            home = next((each for each in parents if each in addresses), ())
            if address not in addresses and (home or address[:1] != ("known",)):
                strays.setdefault(home, []).extend([*statement.above, statement.beside])
        lines = []
        for address, text in new:
            if text.startswith("\n"):
                lines.append("")
            text = text.lstrip()
            if before := old.get(address):
                lines += before.above
                same = tomllib.loads(before.text) == tomllib.loads(text)
                text = before.text if same else f"{text}  {before.beside}".rstrip()
            lines += [*filter(None, strays.get(address, [])), text]
        lines += filter(None, strays.get((), []))
        return "\n".join([*lines, ""]).replace("\n", self._newline)
