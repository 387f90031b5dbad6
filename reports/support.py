"""What a target supports, by operator, mode, rank and dtype."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from opconform.conformance.results.record import FAILING, CellCounts, TargetRun
from opconform.spec.dtypes import DTYPES
from opconform.spec.operators import OPERATORS

AGREES, PARTLY, FAILS, NOT_RUN, UNSUPPORTED = STATES = (
    "supported",
    "in part",
    "fails",
    "not run",
    "unsupported",
)
LEGEND = (
    "Supported: every case gave PyTorch's result, or one that a rule allows. In part: so did those "
    "that it computed, but it declined others. What is not listed was not checked, or is refused "
    "by PyTorch too."
)
# A run that an earlier release saved has no ranks.
_NO_RANK = "not saved"


@dataclass(frozen=True)
class Row:
    """`dtypes` has the dtypes in each state. Those that fail say in how many cases."""

    op: str
    mode: str
    ranks: str
    dtypes: dict[str, list[str]]


def _by_rank(cell: CellCounts) -> Mapping[str, Mapping[str, int]]:
    if cell.ranks is not None:
        return cell.ranks
    kept = cell.counts if cell.computed else (*FAILING, "unsupported")
    return {_NO_RANK: {verdict: n for verdict, n in cell.counts.items() if verdict in kept}}


def _failed(counts: Counter[str]) -> int:
    return sum(counts[verdict] for verdict in FAILING) - counts["not_run"]


def _state(counts: Counter[str]) -> str:
    if _failed(counts):
        return FAILS
    if counts["not_run"]:
        return NOT_RUN
    if not counts["unsupported"]:
        return AGREES
    return PARTLY if counts.total() > counts["unsupported"] else UNSUPPORTED


def _ranks(ranks: list[str]) -> str:
    if not all(map(str.isdecimal, ranks)):
        return ", ".join(ranks)
    first, *_, last = numbers = sorted(map(int, ranks)) * 2
    if len(ranks) > 2 and last - first + 1 == len(ranks):
        return f"{first}-D to {last}-D"
    return ", ".join(f"{number}-D" for number in numbers[: len(ranks)])


def _rows(op: str, mode: str, by_rank: Mapping[str, Mapping[str, Counter[str]]]) -> Iterator[Row]:
    """Ranks at which each dtype is in the same state share a row."""
    alike = defaultdict(list)
    for rank in sorted(by_rank, key=lambda rank: (len(rank), rank)):
        its = by_rank[rank]
        alike[tuple((dtype, _state(its[dtype])) for dtype in DTYPES if its.get(dtype))].append(rank)
    for states, ranks in alike.items():
        dtypes: dict[str, list[str]] = {state: [] for state in STATES}
        for dtype, state in states:
            counts = sum((by_rank[rank][dtype] for rank in ranks), Counter())
            ran = counts.total() - counts["unsupported"] - counts["not_run"]
            dtypes[state].append(
                f"{dtype} ({_failed(counts):,} of {ran:,})" if state == FAILS else dtype
            )
        if states:
            yield Row(op, mode, _ranks(ranks), {k: each for k, each in dtypes.items() if each})


def rows(target: TargetRun) -> list[Row]:
    modes: dict[tuple[str, str], dict[str, dict[str, Counter[str]]]] = {}
    order = list(OPERATORS)
    for cell in sorted(target.cells, key=lambda cell: order.index(cell.op)):
        for rank, counts in _by_rank(cell).items():
            dtypes = modes.setdefault((cell.op, cell.mode), {}).setdefault(rank, {})
            dtypes.setdefault(cell.dtype, Counter()).update(counts)
    return [row for (op, mode), by_rank in modes.items() for row in _rows(op, mode, by_rank)]


def table(target: TargetRun) -> tuple[list[str], list[list[str]]]:
    """The headings and the rows, with a column for each state that occurs."""
    every = rows(target)
    states = [state for state in STATES if any(state in row.dtypes for row in every)]
    return ["operator", "mode", "rank", *states], [
        [row.op, row.mode, row.ranks, *(", ".join(row.dtypes.get(state, ())) for state in states)]
        for row in every
    ]
