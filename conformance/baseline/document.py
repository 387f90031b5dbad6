"""A TOML file that people edit, with the line and the comments of each of its statements."""

import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import msgspec

from opconform.conformance.typed import choice
from opconform.errors import UsageError

Address: TypeAlias = tuple[str | int, ...]
T = TypeVar("T")


@dataclass(frozen=True)
class Statement:
    """A header or a key with its value. `above` are the comment lines that lead up to it."""

    line: int
    text: str
    above: list[str]

    @property
    def beside(self) -> str:
        """The comment at its end."""
        starts = (found.start() for found in re.finditer(r"#(?=[^\n]*\Z)", self.text))
        return next((self.text[at:] for at in starts if _parsed(self.text[:at])), "")


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None


def _keys(parsed: dict[str, Any]) -> Iterator[str]:
    """Those of a header, which parses to a chain of tables."""
    while isinstance(parsed, dict) and parsed:
        ((key, parsed),) = parsed.items()
        yield key


class Document:
    """Raises UsageError, with the line, for text that is not TOML."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self._lines = name, re.split(r"\r?\n", text)
        try:
            self.data = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            found = re.fullmatch(r"(.*) \(at (?:line (\d+), .*|end of document)\)", str(error))
            assert found is not None
            line = int(found[2] or len(text.rstrip().split("\n")))
            conflict = self._lines[line - 1].startswith(("<<<<<<<", "=======", ">>>>>>>"))
            cause = "a merge conflict is not resolved" if conflict else f"not TOML: {found[1]}"
            raise UsageError(f"{name}, line {line}: {cause}") from None
        except (RecursionError, ValueError):
            raise UsageError(f"{name}: a value is nested too deeply or is too long") from None

    @cached_property
    def statements(self) -> dict[Address, Statement]:
        """The comments at the end of the file are under the empty address."""
        found: dict[Address, Statement] = {}
        table: Address = ()
        arrays: Counter[Address] = Counter()
        above: list[str] = []
        pending: list[str] = []
        for number, line in enumerate(self._lines, 1):
            if not pending and line.lstrip()[:1] in ("", "#"):
                above += filter(None, [line.strip()])
                continue
            pending.append(line)
            text = "\n".join(pending)
            if (parsed := _parsed(text)) is None:  # the value goes on in the next line
                continue
            if text.lstrip().startswith("["):
                table, keys = (), list(_keys(parsed))
                for place, key in enumerate(keys, 1):
                    table += (key,)
                    arrays[table] += place == len(keys) and text.lstrip().startswith("[[")
                    table += (arrays[table] - 1,) if arrays[table] else ()
                address = table
            else:
                address = (*table, *parsed)
            found[address] = Statement(number - len(pending) + 1, text, above)
            above, pending = [], []
        return found | {(): Statement(1, "", above)}

    def error(self, address: Address, cause: str) -> UsageError:
        while address not in self.statements:
            address = address[:-1]
        return UsageError(f"{self.name}, line {self.statements[address].line}: {cause}")

    def check_keys(self, address: Address, table: object, known: Collection[str]) -> None:
        for key in table if isinstance(table, dict) else ():
            try:
                choice(key, known, "key")
            except UsageError as error:
                raise self.error((*address, key), str(error)) from None

    def convert(self, address: Address, value: object, kind: type[T]) -> T:
        """The value that stands at this address, as that type."""
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            cause, _, where = str(error).partition(" - at `$")
            inner = [key or int(n) for key, n in re.findall(r"\.(\w+)|\[(\d+)\]", where)]
            address = (*address, *inner)
            key = next((each for each in reversed(address) if isinstance(each, str)), "")
            cause = re.sub(r"Expected `str` matching regex.*", "not as opconform wrote it", cause)
            raise self.error(address, f"{key}: {cause[0].lower()}{cause[1:]}") from None
