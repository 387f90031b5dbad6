"""Writing the script of each finding."""

from collections.abc import Sequence
from pathlib import Path

from opconform import files
from opconform.conformance.record import Run
from opconform.implementations.targets import Source


def write(folder: Path, sources: Sequence[Source], run: Run) -> None:
    """`sources` are in the order of the run's targets."""
    folder.mkdir(parents=True, exist_ok=True)
    for source, target in zip(sources, run.targets, strict=True):
        for number, finding in enumerate(target.findings, 1):
            path = folder / f"{source.name}-{number}-{finding.cause}.sh"
            files.write(path, f"{finding.replay}\n".encode())
