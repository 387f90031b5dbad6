"""Writing the script of each finding."""

import re
from collections.abc import Sequence
from pathlib import Path

from opconform import files, outputs
from opconform.conformance.cases.ids import parse_case
from opconform.conformance.diagnosis.finding import Finding
from opconform.conformance.reproducers.script import Order, script
from opconform.conformance.results.record import Run
from opconform.conformance.workers.pool import Pool
from opconform.conformance.workers.worker import Worker
from opconform.errors import UsageError
from opconform.implementations.loading.source import Source

_TIMEOUT = 600


def _scripts(source: Source, findings: Sequence[Finding], strict: bool) -> list[str]:
    def make(worker: Worker, finding: Finding) -> str:
        comments = [
            f"{source.name} {finding.op}: {finding.summary}",
            finding.example.call,
            finding.replay,
        ]
        case, said = parse_case(finding.smallest), list(filter(None, comments))
        # The target is run to size the tolerance, unless that would kill the worker.
        for survives in (True, False) if finding.verdict == "fail" else (False,):
            (made,) = worker.run(script, [Order(source, case, said, survives)])
            if isinstance(made, str):
                return made
        raise UsageError(f"cannot make the script of {finding.smallest}: the worker died")

    with Pool(source, 1, _TIMEOUT, strict=strict) as pool:
        return [next(pool.each(make, [finding])) for finding in findings]


def _can_be_shown(finding: Finding) -> bool:
    return finding.verdict != "not_run" and not parse_case(finding.smallest).is_vast


def write(folder: Path, sources: Sequence[Source], run: Run) -> list[Path]:
    """One script for each finding whose case ran and is not vast.

    `sources` are in the order of the run's targets.
    """
    written = []
    folder.mkdir(parents=True, exist_ok=True)
    for source, target in zip(sources, run.targets, strict=True):
        findings = [each for each in target.findings if _can_be_shown(each)]
        made = _scripts(source, findings, target.strict) if findings else []
        for number, (finding, text) in enumerate(zip(findings, made, strict=True), 1):
            name = re.sub(r"\W+", "_", f"repro_{target.name[:60]}_{number}_{finding.cause}")
            written.append(folder / f"{name}.py")
            outputs.check_replaceable("repro", written[-1], "script")
            files.write(written[-1], text.encode())
    return written
