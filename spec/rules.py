"""The numbered rules. Their text and worked examples are in rules.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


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
    """

    id: str
    title: str
    text: str
    example: str
    gives: str
    pytorch: str | None = None
    cpu: bool = False

    @property
    def section(self) -> str:
        return self.id.partition(".")[0]


@cache
def rules() -> dict[str, Rule]:
    tables = tomllib.loads(files(__package__).joinpath("rules.toml").read_text("utf-8"))
    return {id: Rule(id=id, **fields) for id, fields in tables.items()}


def quirks() -> list[Rule]:
    return [rule for rule in rules().values() if rule.section == "quirk"]
