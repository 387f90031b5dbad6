"""A call in another library's options, or the reverse, run beside PyTorch at every size."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace

from opconform.conformance.cases.case import VAST, Case
from opconform.conformance.judging.judgement import Judgement, Verdict
from opconform.conformance.runner import RunOptions
from opconform.conformance.sweep.resize.lengths import ResizeMode, pytorch_calls
from opconform.conformance.translate.translated import Other, other
from opconform.conformance.workers.pool import Pool
from opconform.conformance.workers.worker import Worker
from opconform.errors import Unsupported, UsageError
from opconform.implementations.libraries import spellings
from opconform.implementations.libraries.equivalents import LIBRARIES, free_scales
from opconform.implementations.loading.builtin import BUILTINS
from opconform.implementations.loading.source import Source
from opconform.spec.answers import Standing
from opconform.spec.dtypes import Shape
from opconform.spec.pad.call import Pad
from opconform.spec.resize import interpolate as resize
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.presets import Preset
from opconform.spec.rules import rules

FORMAT = 1
_LIMIT = 64
# For a library that compiles each shape.
_COMPILED_LIMIT = 12
# No ratio among these is whole, so that modes which differ anywhere differ here.
_SCREENING = ((3, 7), (5, 7), (4, 11), (7, 3), (7, 5), (11, 4), (13, 9))
# A length that any sensible call fits, and that no sensible scale makes whole.
_ROOMY = 1_000_003
_BATCH = 256
_MOST_EXPLAINED = 40
_MOST_ELEMENTS = 2**20
Pair = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class Translation:
    """A pair is the input and output length of the last axis.

    `ran` is "library", "preset" or "nothing". `declined` has the pairs that the other library
    cannot express, for `reason`. `given` is the outcome at the user's own shape, if there is one.
    `fault` says what makes pairs differ: the "settings", the "library" or "PyTorch"; or is empty.
    `exported` is what `torch.onnx.export` writes, if that is not `settings`: a Resize with "sizes"
    or with "scales", or else "gathers".
    """

    format: int = FORMAT
    kind: str = "translation"
    library: str
    pytorch: str
    settings: str
    ran: str = "nothing"
    about: str = ""
    torch: str = ""
    dtype: str = ""
    rank: int = 0
    pairs: int = 0
    differing: list[Pair] = field(default_factory=list)
    declined: list[Pair] = field(default_factory=list)
    reason: str = ""
    given: str = ""
    fault: str = ""
    exported: str = ""

    @property
    def has_equivalent(self) -> bool:
        """Whether it agrees at more than half of the sizes that it can express."""
        return 2 * len(self.differing) < self.pairs - len(self.declined)

    @property
    def is_identical(self) -> bool:
        """At the user's own shape, or else at every size."""
        everywhere = self.has_equivalent and not (self.differing or self.declined)
        return self.given == "identical" if self.given else everywhere


def _written(call: Interpolate | Pad, letters: Sequence[object] = ()) -> str:
    given = {f.name: getattr(call, f.name) for f in fields(call) if f.name != "size"}
    options = {k: v for k, v in given.items() if v is not None and (v or k != "antialias")}
    if isinstance(call, Pad):
        return spellings.written("F.pad", "x", options.pop("pad"), **options)
    size = (
        [f"size={call.size or spellings.listed(letters[2:])}"] if call.scale_factor is None else []
    )
    return spellings.written("F.interpolate", "x", *size, **options)


def _rank(call: Interpolate | Pad) -> int:
    if isinstance(call, Pad):
        padded = len(call.pad) // 2
        return max(padded, 4) if call.mode == "constant" else padded + 2
    lengths = [len(each) for each in (call.size, call.scale_factor) if isinstance(each, tuple)]
    ranks = resize.MODES[call.mode].ranks
    return 2 + lengths[0] if lengths else 4 if 4 in ranks else ranks[0]


def _case(call: Interpolate | Pad, shape: Shape, dtype: str) -> Case:
    return Case("pad" if isinstance(call, Pad) else "interpolate", dtype, shape, call)


def _cases(call: Interpolate | Pad, rank: int, dtype: str, limit: int) -> Iterator[Case]:
    """Every pair of widths; or, where the call itself sets the output, every input length."""
    lengths = range(1, limit + 1)
    if isinstance(call, Interpolate) and call.scale_factor is None:
        pairs = itertools.product(lengths, lengths)
        every = (replace(ResizeMode(call, rank).cases(*p)[0], dtype=dtype) for p in pairs)
    else:
        worked = len(call.pad) // 2 if isinstance(call, Pad) else rank - 2
        every = (_case(call, (1,) * (rank - worked) + (n,) * worked, dtype) for n in lengths)
    return (c for c in every if c.elements <= _MOST_ELEMENTS and _is_valid(c))


def _is_valid(case: Case) -> bool:
    return case.ruling.standing is Standing.VALID


def _judged(pool: Pool, cases: Iterable[Case]) -> list[tuple[Case, Judgement]]:
    def job(worker: Worker, batch: list[Case]) -> list[tuple[Case, Judgement]]:
        return list(zip(batch, worker.judge(batch), strict=True))

    every = list(cases)
    batches = (every[start : start + _BATCH] for start in range(0, len(every), _BATCH))
    return [each for batch in pool.each(job, batches) for each in batch]


def _outcome(judgement: Judgement) -> str:
    """An answer that a quirk excuses still differs from this PyTorch's."""
    words = {Verdict.PASS: "identical", Verdict.UNSUPPORTED: "declined"}
    return words.get(judgement.verdict, "differs")


def _pair(case: Case) -> Pair:
    return case.shape[-1], case.forward_shape[-1]


def _with_other_height(case: Case, tallest: Shape) -> Case:
    """With a scale, a long one. With a size, one that changes as the width does, and has no tie."""
    call, (n, m) = case.call, _pair(case)
    assert isinstance(call, Interpolate)
    if call.scale_factor is not None:
        return replace(case, shape=(*tallest[:-1], n))
    height, out = (5, 3) if m < n else (3, 5) if m > n else (3, 3)
    size = (*case.forward_shape[2:-2], out, m)
    return replace(case, shape=(*case.shape[:-2], height, n), call=replace(call, size=size))


def _also_oblong(pool: Pool, judged: list[tuple[Case, Judgement]]) -> list[tuple[Case, Judgement]]:
    """A square, or a height that stays, can hide what a library does when the two axes differ."""
    passed = [case for case, each in judged if _outcome(each) == "identical"]
    if not passed or passed[0].op == "pad" or len(passed[0].shape) < 4:
        return judged
    tallest = max(case.shape for case in passed)
    oblong = _judged(pool, (_with_other_height(case, tallest) for case in passed))
    worse = {_pair(case): (case, each) for case, each in oblong if _outcome(each) != "identical"}
    return [worse.get(_pair(case), (case, each)) for case, each in judged]


def _fault(source: Other, judged: list[tuple[Case, Judgement]]) -> str:
    differing = [(case, each) for case, each in judged if _outcome(each) == "differs"]
    if not (failing := [case for case, each in differing if each.fails]):
        return "PyTorch" if differing else ""
    some = failing[:: -(-len(failing) // _MOST_EXPLAINED)]
    known = {source.means_the_same(case) for case in some} - {None}
    return "" if not known else "library" if all(known) else "settings"


def _measured(
    start: Translation, pool: Pool, source: Other, cases: list[Case], own: Sequence[Case] = ()
) -> Translation:
    judged, given = _also_oblong(pool, _judged(pool, cases)), _judged(pool, own)

    def pairs(outcome: str) -> list[Pair]:
        return sorted(_pair(case) for case, each in judged if _outcome(each) == outcome)

    uncomputed = (each for _, each in judged if not each.computed)
    return replace(
        start,
        ran="library" if source.builtin else "preset",
        about=pool.offer.about.partition("; ")[2],
        torch=pool.installed.version,
        dtype=cases[0].dtype,
        rank=len(cases[0].shape),
        pairs=len(judged),
        differing=pairs("differs"),
        declined=pairs("declined"),
        reason=next((each.detail for each in uncomputed), ""),
        given="".join(_outcome(each) for _, each in given),
        fault=_fault(source, given) or _fault(source, judged),
    )


def _limit(library: str, source: Source, limit: int | None) -> int:
    return limit or (_COMPILED_LIMIT if source.builtin and BUILTINS[library].sample else _LIMIT)


def _letters(rank: int) -> list[object]:
    return ["n", "c", *"dhw"[5 - rank :]]


def _scales(library: str, call: Interpolate | Pad, shape: Shape) -> tuple[float, ...]:
    """A scale for each axis, if the library takes those and sizes cannot express the call."""
    if library not in spellings.SCALED or isinstance(call, Pad) or call.scale_factor is None:
        return ()
    return tuple(free_scales(call, shape) or ())


def _exported(library: str, call: Interpolate | Pad, scales: Sequence[float]) -> str:
    """What the ONNX exporter writes with dynamo, unless the translation has the same."""
    if library != "onnxruntime" or isinstance(call, Pad):
        return ""
    if call.mode in ("nearest-exact", "linear"):
        return "gathers"
    keeps_scale = call.scale_factor and not (call.antialias or call.recompute_scale_factor)
    if bool(keeps_scale) == bool(scales):
        return ""
    return "scales" if keeps_scale else "sizes"


def _spelled(library: str, call: Interpolate | Pad, rank: int, shape: Shape | None) -> str:
    """Raises Unsupported if the library has no such options."""
    if isinstance(call, Pad):
        if library not in spellings.PADS:
            raise Unsupported("opconform runs only its resize")
        return spellings.PADS[library](call, shape or (_ROOMY,) * rank)
    lengths = _letters(rank)
    if shape:
        lengths = list(call.out_shape(shape))
    elif call.size:
        lengths[2:] = call.out_shape((1,) * rank)[2:]
    preset = LIBRARIES[library].closest(call, False)
    if scales := _scales(library, call, shape or (_ROOMY,) * rank):
        return spellings.SCALED[library](preset, scales)
    return spellings.RESIZES[library](preset, LIBRARIES[library].own_shape(lengths, preset))


def to_library(
    library: str,
    call: Interpolate | Pad,
    shape: Shape | None,
    dtype: str,
    limit: int | None,
    options: RunOptions,
    ggml_lib: str | None = None,
) -> Translation:
    """Raises UsageError for a call that PyTorch itself refuses."""
    rank = len(shape) if shape else _rank(call)
    is_open = isinstance(call, Interpolate) and call.size is call.scale_factor is None
    if shape and is_open:
        raise UsageError("--shape needs a size or a scale_factor in the call")
    sized_call = replace(call, size=2) if isinstance(call, Interpolate) and is_open else call
    own = _case(sized_call, shape or (_ROOMY,) * rank, dtype)
    if not _is_valid(own):
        rule = rules()[own.ruling.rule]
        raise UsageError(f"PyTorch has no answer to this call: {rule.title} (rule {rule.id})")
    source = other(library, ggml_lib, scales=_scales(library, call, own.shape))
    start = Translation(library=library, pytorch=_written(call, _letters(rank)), settings="")
    try:
        start = replace(start, settings=_spelled(library, call, rank, shape))
    except Unsupported as error:
        return replace(start, reason=str(error))
    start = replace(start, exported=_exported(library, call, source.scales))
    if isinstance(call, Pad) and not source.builtin:
        need = BUILTINS[library].missing()
        raise UsageError(f"{start.settings} was not run: no preset covers pad, so it needs {need}")
    limit = _limit(library, source, limit)
    given = [own] if shape else []
    if shape and math.prod(map(max, shape, own.forward_shape)) > VAST:
        raise UsageError(f"at --shape the call needs more than {VAST:,} elements")
    if not (cases := list(_cases(call, rank, dtype, limit)) or given):
        raise UsageError(f"the call fits no small input up to length {limit}: give --shape")
    with options.pool(source) as pool:
        return _measured(start, pool, source, cases, given)


def from_library(
    library: str,
    fixed: Preset,
    dtype: str,
    limit: int | None,
    options: RunOptions,
    ggml_lib: str | None = None,
) -> Translation:
    """The PyTorch call that agrees at most of some small sizes is then run at all."""
    source, letters = other(library, ggml_lib, fixed=fixed), _letters(4)
    spelled = spellings.RESIZES[library](fixed, LIBRARIES[library].own_shape(letters, fixed))
    calls = [m.call for m in pytorch_calls() if m.rank == 4]
    with options.pool(source) as pool:

        def agreement(call: Interpolate) -> tuple[int, bool]:
            cases = (replace(ResizeMode(call, 4).cases(*p)[0], dtype=dtype) for p in _SCREENING)
            judged = _judged(pool, filter(_is_valid, cases))
            same_filter = resize.MODES[call.mode].filter in fixed.mode
            return sum(_outcome(each) == "identical" for _, each in judged), same_filter

        best = max(calls, key=agreement)
        if not (cases := list(_cases(best, 4, dtype, _limit(library, source, limit)))):
            raise UsageError(f"PyTorch does not resize {dtype}")
        start = Translation(library=library, pytorch=_written(best, letters), settings=spelled)
        return _measured(start, pool, source, cases)
