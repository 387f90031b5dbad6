"""How each outside system differs from PyTorch: its findings, confirmed, and its sweep."""

from dataclasses import dataclass, replace

from opconform.conformance import runner
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.diagnosis.finding import Finding
from opconform.conformance.discrepancies import standalone
from opconform.conformance.judging.calls import library_call
from opconform.conformance.judging.judge import Judge
from opconform.conformance.judging.judgement import Verdict
from opconform.conformance.results.record import Run
from opconform.conformance.selection.selection import Selection
from opconform.conformance.sweep.run import Sweep, sweep
from opconform.conformance.workers.worker import Worker
from opconform.implementations.loading.builtin import BUILTINS
from opconform.implementations.loading.source import Source

_ROUTES = [name for name, builtin in BUILTINS.items() if builtin.converts]
# The longest length of each sweep. JAX compiles for each shape, and torch.compile takes so long
# over one that it gets no sweep.
SYSTEMS = {
    "ggml": 64,
    "onnxruntime": 64,
    "opencv": 64,
    "pillow": 64,
    "scipy": 64,
    "acl": 64,
    "acl:opencl": 64,
    "dfdx": 64,
    "jax.image": 10,
    "numpy": 64,
    "torch:compile": 0,
    **dict.fromkeys(_ROUTES, 64),
}
# Their usual samples are too small to meet the rare sizes at which an index is rounded astray.
_SAMPLES = dict.fromkeys(["jax.image", *_ROUTES], 384)
_SWEPT = {
    "interpolate": ("nearest", "nearest-exact", "bilinear", "bicubic", "lanczos", "area"),
    "pad": ("constant", "reflect", "replicate", "circular"),
}


@dataclass(frozen=True)
class Discrepancy:
    """`confirmed` is whether `script`, which makes `call` without opconform, shows it too."""

    finding: Finding
    call: str
    script: str
    confirmed: bool


@dataclass(frozen=True)
class Survey:
    run: Run
    discrepancies: list[Discrepancy]
    sweep: Sweep | None


def _library_call(judge: Judge, id: str) -> str:
    """Made afresh, because a case that crashes leaves none in its finding."""
    return library_call(judge.target, parse_case(id))


def survey(
    system: str, selection: Selection, limit: int | None, options: runner.RunOptions
) -> Survey:
    source = Source(system)
    sample = selection.sample or _SAMPLES.get(system)
    run = runner.check([source], replace(selection, sample=sample), options)

    def confirm(worker: Worker, finding: Finding) -> Discrepancy:
        call = str(worker.run(_library_call, [finding.smallest])[0])
        # A failing example is shrunk to dense operands unless its fault needs their strides.
        text = standalone.script(
            system, parse_case(finding.smallest), call, strided=finding.verdict == Verdict.FAIL
        )
        return Discrepancy(finding, call, text, standalone.confirms(text, finding))

    findings = [each for each in run.targets[0].findings if each.verdict != Verdict.NOT_RUN]
    with options.pool(source) as pool:
        found = sorted(pool.each(confirm, findings), key=lambda each: findings.index(each.finding))
    longest = min(SYSTEMS[system], limit or SYSTEMS[system])
    checked = {cell.op for cell in run.targets[0].cells}
    names = [name for op, its_names in _SWEPT.items() if op in checked for name in its_names]
    swept = sweep(source, longest, options, names) if longest and names else None
    return Survey(run, found, swept)
