"""What every library's preset has."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from opconform.spec.dtypes import DType, Shape
from opconform.spec.resize.convention import Convention, Resize, resizing
from opconform.spec.rules import Refused

NOT_MODELLED = "preset.model.1"


def not_modelled(what: str) -> Refused:
    """For a call that the library may well accept, but that the preset does not describe."""
    return Refused(NOT_MODELLED, f"the preset does not describe {what}")


@dataclass(frozen=True, kw_only=True)
class Preset(ABC):
    """A library's resize, with that library's own options as fields.

    The class says what the matrix varies: `choices` has values for each field, refused ones
    included, and for a field that holds a word it has every word.
    """

    name: ClassVar[str]
    about: ClassVar[str]
    choices: ClassVar[Mapping[str, Sequence[Any]]]
    dtypes: ClassVar[tuple[str, ...]] = ("float32",)
    refused_dtypes: ClassVar[tuple[str, ...]] = ()
    ranks: ClassVar[tuple[int, ...]] = (4,)

    mode: str

    @classmethod
    def combinations(cls) -> Iterator[Self]:
        """Every combination of the choices, those nearest to the defaults first."""
        rows = itertools.product(*cls.choices.values())
        every = (cls(**dict(zip(cls.choices, row, strict=True))) for row in rows)
        return iter(sorted(every, key=lambda preset: len(preset.options())))

    settings = combinations  # a public name

    def options(self) -> dict[str, Any]:
        """The fields, other than the mode, that are not at their defaults."""
        given = {field.name: (getattr(self, field.name), field.default) for field in fields(self)}
        return {name: v for name, (v, default) in given.items() if v != default and name != "mode"}

    @property
    def key(self) -> str:
        """The mode, and then `+` and each option that is not at its default."""
        return "+".join(
            [self.mode, *(f"{n}={value}".lower() for n, value in self.options().items())]
        )

    def lower(self, shape: Shape, out: Shape, dtype: DType, *, backward: bool = False) -> Resize:
        """Raises Refused for a call that the library refuses, or that is not modelled."""
        for name, known in self.choices.items():
            value = getattr(self, name)
            if isinstance(known[0], str) and value not in known:
                raise Refused("preset.options.1", f"{name} {value!r} is not one of {known}")
        if len(shape) not in self.ranks:
            raise not_modelled(f"{len(shape)}-D input")
        return self._lower(shape, out, dtype, backward)

    @abstractmethod
    def _lower(self, shape: Shape, out: Shape, dtype: DType, backward: bool) -> Resize: ...

    def forbidding_rule(self, shape: Shape, out: Shape) -> str | None:
        """The rule by which the library refuses shapes that its formulas, and `lower`, do take."""
        return None

    def spatial(self, rank: int) -> Sequence[int]:
        """The axes that this mode resizes."""
        return range(rank - 2, rank)

    def _resizing(self, shape: Shape, out: Shape, convention: Convention) -> Resize:
        return resizing(shape, out, dict.fromkeys(self.spatial(len(shape)), convention))
