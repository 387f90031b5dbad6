"""Rules for the size that an image is resized to, and the images at which they part."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from opconform.spec.dtypes import Array

Size = tuple[int, int]


class Kind(StrEnum):
    UNCHANGED = "unchanged"
    FIXED = "fixed"
    COVER = "cover"  # the least that covers the box, which for a square sets the short side
    FIT = "fit"  # the most that fits in the box
    HEIGHT = "height"
    WIDTH = "width"


class Product(StrEnum):
    """How a side of length n is scaled, where the side that is set goes from `old` to `new`."""

    EXACT = "n * {new} / {old}"
    SCALE = "n * ({new} / {old})"
    RATIO = "{new} * (n / {old})"
    INVERSE = "{new} / ({old} / n)"
    SCALE_32 = "n * ({new} / {old}) in float32"


class Limit(StrEnum):
    """What is done where the long side would pass its limit."""

    SCALED = "the long side is {most}, and the short side follows in the same way"
    TRANSFORMERS = (
        "s = {most} * short / long, the short side is round(s), and the long side "
        "int(s * long / short), or as it was if the short side is"
    )
    ROUNDED_FIRST = "round({most} * short / long) takes the place of {new}"


_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "truncated": np.floor,
    "rounded, halves to even": np.rint,
    "rounded, halves up": lambda values: np.floor(values + 0.5),
    "rounded up": np.ceil,
}


@dataclass(frozen=True)
class SizeRule:
    """Where `scales_both`, even the side that is set is worked out, and may miss by one."""

    kind: Kind
    box: Size = (0, 0)
    rounding: str = "truncated"
    product: Product = Product.EXACT
    scales_both: bool = False
    enlarges: bool = True
    most: int = 0
    limit: Limit = Limit.SCALED
    multiple: int = 1

    def _scaled(self, sizes: Array, new: Array, old: Array) -> Array:
        match self.product:
            case Product.EXACT:
                exact = sizes * new / old
            case Product.SCALE:
                exact = sizes * (new / old)
            case Product.RATIO:
                exact = new * (sizes / old)
            case Product.INVERSE:
                exact = new / (old / sizes)
            case Product.SCALE_32:
                exact = sizes.astype(np.float32) * (new / old).astype(np.float32)
        exact = exact if self.scales_both else np.where(sizes == old, new, exact)
        return np.asarray(_ROUNDINGS[self.rounding](exact / self.multiple) * self.multiple)

    def _limited(self, sizes: Array) -> Array:
        short, long = sizes.min(axis=0), sizes.max(axis=0)
        exact = self.most * short / long
        if self.limit is Limit.SCALED:
            return self._scaled(sizes, np.full_like(long, self.most), long)
        if self.limit is Limit.ROUNDED_FIRST:
            return self._scaled(sizes, np.rint(exact), short)
        found = np.where(sizes == short, np.rint(exact), np.floor(exact * long / short))
        return np.where(np.rint(exact) == short, sizes, found)

    def __call__(self, sizes: Array) -> Array:
        """Heights in the first row, and widths in the second."""
        box = np.array(self.box)[:, None]
        if self.kind in (Kind.UNCHANGED, Kind.FIXED):
            return sizes if self.kind is Kind.UNCHANGED else np.broadcast_to(box, sizes.shape)
        by_height = self.box[0] * sizes[1] >= self.box[1] * sizes[0]
        by_height = {Kind.COVER: by_height, Kind.FIT: ~by_height}.get(
            self.kind, np.full(sizes.shape[1], self.kind is Kind.HEIGHT)
        )
        new, old = np.where(by_height, *self.box), np.where(by_height, sizes[0], sizes[1])
        found = self._scaled(sizes, new, old)
        if self.most:
            found = np.where(sizes.max(axis=0) / old * new > self.most, self._limited(sizes), found)
        return (found if self.enlarges else np.where(new > old, sizes, found)).astype(int)

    def __str__(self) -> str:
        height, width = self.box
        if self.kind in (Kind.UNCHANGED, Kind.FIXED):
            return "not resized" if self.kind is Kind.UNCHANGED else f"{height}x{width}"
        old, other = {
            Kind.COVER: ("short", "long"),
            Kind.FIT: ("long", "short"),
            Kind.HEIGHT: ("height", "width"),
            Kind.WIDTH: ("width", "height"),
        }[self.kind]
        side = " side" if self.kind in (Kind.COVER, Kind.FIT) else ""
        product = self.product.format(new=height, old=old)
        if height != width:
            extent = "just covering" if self.kind is Kind.COVER else "just within"
            product = self.product.format(new="new", old="old")
            text = f"{extent} {height}x{width}, in proportion: each side n is {product}"
        elif self.scales_both:
            text = f"each side n is {product}"
        else:
            product = product.replace("n *", f"{other} *").replace("(n /", f"({other} /")
            text = f"{old}{side} {height}, {other}{side} {product.replace('/ n)', f'/ {other})')}"
        text += f", {self.rounding}"
        text += f" to a multiple of {self.multiple}" if self.multiple > 1 else ""
        if self.most:
            limit = self.limit.format(most=self.most, new=height)
            text += f"; if the long side would pass {self.most}, {limit}"
        return text + ("" if self.enlarges else "; a smaller image is not enlarged")


def _shapes(resized: Array) -> Iterator[SizeRule]:
    """With the lengths that these results suggest."""
    short, long = int(resized.min(axis=0).max()), int(resized.max())
    height, width = map(int, resized.max(axis=1))
    yield SizeRule(Kind.COVER, (short, short))
    yield SizeRule(Kind.FIT, (long, long))
    yield from (SizeRule(Kind.COVER, (short, short), most=long, limit=each) for each in Limit)
    yield SizeRule(Kind.HEIGHT, (height, height))
    yield SizeRule(Kind.WIDTH, (width, width))
    if height != width:
        yield SizeRule(Kind.FIT, (height, width))
    if (least := resized.min(axis=1))[0] != least[1]:
        yield SizeRule(Kind.COVER, (int(least[0]), int(least[1])))


def fitting(seen: Sequence[tuple[Size, Size]], earlier: Sequence[SizeRule] = ()) -> list[SizeRule]:
    """The rules that take each first size to the second, the plainest first.

    Others are looked for only if none is left of the `earlier`, which fitted fewer sizes.
    """
    if not seen:
        return []
    sizes, resized = (np.array(each).T for each in zip(*seen, strict=True))
    rules = [SizeRule(Kind.UNCHANGED), SizeRule(Kind.FIXED, seen[0][1])]
    if left := [rule for rule in earlier if np.array_equal(rule(sizes), resized)]:
        return left
    multiples = dict.fromkeys([1, math.gcd(*resized.ravel().tolist())])
    for shape, enlarges in itertools.product(_shapes(resized), (True, False)):
        rough = replace(shape, enlarges=enlarges)
        if np.abs(rough(sizes) - resized).max() > max(multiples) + 4:
            continue
        for both, product, rounding, multiple in itertools.product(
            (False, True), Product, _ROUNDINGS, multiples
        ):
            fine = replace(rough, product=product, rounding=rounding, multiple=multiple)
            rules.append(replace(fine, scales_both=True) if both else fine)
    found = [rule for rule in rules if np.array_equal(rule(sizes), resized)]
    # The longest side that was seen passes for a limit, though none was reached.
    return [rule for rule in found if not rule.most] or found


def grid(shortest: int) -> Array:
    """Sizes among which to look for an example, as for a rule, the smallest first."""
    heights, extra = np.mgrid[shortest : shortest + 170, 0:70].reshape(2, -1)
    # Some are long enough to reach a limit on the long side.
    wide = np.array([heights, heights + np.where(extra < 50, extra, heights + 3 * extra)])
    sizes = np.concatenate([wide, wide[::-1]], axis=1)
    return sizes[:, np.argsort(sizes.prod(axis=0), kind="stable")]


def first(sizes: Array, chosen: Array) -> list[Size]:
    """The first of the sizes that is chosen, if any is."""
    return [(int(sizes[0, at]), int(sizes[1, at])) for at in np.flatnonzero(chosen)[:1]]
