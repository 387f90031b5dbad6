"""The numbered rules, from the TOML files of rulebook/ and of each family. An id is permanent."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path


class Refused(ValueError):
    """A call that has no meaning, with the rule that says so."""

    def __init__(self, rule: str, reason: str) -> None:
        super().__init__(rule, reason)
        self.rule = rule
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.reason} (rule {self.rule})"


@dataclass(frozen=True, kw_only=True)
class Rule:
    """`example` is a Python expression and `gives` is its value under the spec.

    `pytorch` is its value on PyTorch where that differs, which makes it the probe of a quirk.
    `cpu` marks a quirk that only some processors show, so a probe cannot declare it gone.
    `since` marks one that the PyTorch which the spec describes lacks: it is the first release
    that has it, among those that are supported.
    """

    id: str
    title: str
    text: str
    example: str
    gives: str
    pytorch: str | None = None
    cpu: bool = False
    since: str = ""

    @property
    def section(self) -> str:
        return self.id.partition(".")[0]


@cache
def rules() -> dict[str, Rule]:
    """In the order of their files' names."""
    parts = sorted(Path(__file__).parent.glob("*/*.toml"), key=lambda part: part.name)
    tables = tomllib.loads("\n".join(part.read_text("utf-8") for part in parts))
    return {id: Rule(id=id, **fields) for id, fields in tables.items()}


def quirks() -> list[Rule]:
    return [rule for rule in rules().values() if rule.section == "quirk"]
