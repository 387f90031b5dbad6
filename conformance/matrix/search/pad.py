"""Fresh cases of pad and its backward."""

from opconform.conformance.cases.case import Case
from opconform.conformance.matrix.pad_forms import FORMS, MORE_FORMS, Pair
from opconform.conformance.matrix.search.fill import value
from opconform.conformance.matrix.search.fresh import Fresh
from opconform.spec.pad.call import Pad

_SIDES = {"zero": 5, "few": 6, "any": 7, "most": 2, "crop": 2}


def _amount(fresh: Fresh, n: int, length: int, is_wide: bool) -> int:
    """One side of an axis of length `n`, whose result has room for about `length`."""
    most = {"reflect": n - 1, "circular": n}.get(fresh.cell.mode, max(length - n, n + 1))
    if is_wide and fresh.chance(0.5):
        return most + fresh.length(max(length - n, 4 * n))
    side = fresh.weighted(_SIDES)
    if side == "crop":
        return -min(fresh.length(n), n - 1)
    if side == "most":
        return max(fresh.pick((most, most, min(n, most), most - 1)), 0)
    return min({"zero": 0, "few": fresh.between(1, 4), "any": fresh.length(most)}[side], most)


def _axis(fresh: Fresh, length: int, is_wide: bool) -> tuple[int, Pair]:
    """An input length and its amounts. The input or the result has this length."""
    n = length if fresh.chance(0.75) else fresh.length(length)
    n = max(n, fresh.pick((1, 2, 3)))
    before = _amount(fresh, n, length, is_wide)
    after = before if fresh.chance(0.2) else _amount(fresh, n, length, is_wide)
    if fresh.chance(0.25) and length - before - after > max(before, after, 0):
        n = length - before - after
    return n, (before, after)


def case(fresh: Fresh) -> Case:
    mode = fresh.cell.mode
    any_rank = fresh.chance(0.35 if mode == "constant" else 0.06)
    rank, padded = fresh.pick(MORE_FORMS if any_rank else (*FORMS, (4, 2)))
    if any_rank and fresh.chance(0.5):
        padded = fresh.between(1, rank)
    shape, pairs = list(fresh.shape(rank - padded, padded)), []
    is_wide = mode in ("reflect", "circular") and fresh.chance(0.12)
    for at in range(rank - padded, rank):
        shape[at], pair = _axis(fresh, shape[at], is_wide)
        pairs.append((0, 0) if padded > 1 and fresh.chance(0.15) else pair)
    if fresh.chance(0.12):
        # The same amounts on every axis, as around a convolution, where fast paths live.
        amount = fresh.between(1, 4)
        pairs = [fresh.pick(((amount, amount), (amount, amount), (0, amount)))] * padded
        shape[-padded:] = [max(n, amount + 1) for n in shape[-padded:]]
    takes_value = mode == "constant" and not fresh.backward and fresh.chance(0.75)
    amounts = tuple(amount for pair in reversed(pairs) for amount in pair)
    call = Pad(amounts, mode, value(fresh) if takes_value else None)
    return fresh.case(shape, call, data=fresh.data("nonfinite" if fresh.backward else "bits"))
