"""The share of mutants that `quick` catches, beside the share that OpInfo's samples catch.

Run it as `python -m benchmarks.mutation [KERNEL ...]`. It forks, so it needs Linux. Standard error
has a line for each mutant, with the suites that caught it.
"""

import argparse
import gc
import random
import sys
import tomllib
import warnings
from collections import Counter
from pathlib import Path

import torch
from tabulate import tabulate

from benchmarks.mutation import opinfo
from benchmarks.mutation.mutants import SUBJECTS, Subject
from benchmarks.mutation.suites import SMALL, OfCase, OfCheck, Suite, as_judge
from opconform.conformance import matrix
from opconform.conformance.judging.witness import Witness
from opconform.spec.operators import OPERATORS

EQUIVALENT = Path(__file__).with_name("equivalent.toml")
_HEADERS = (
    "kernel",
    "equivalent",
    "other mutants",
    "quick catches",
    "OpInfo catches",
    "OpInfo calls",
)


def _suites(subject: Subject, witness: Witness, sample: int | None) -> tuple[Suite, Suite]:
    kernels = subject.original.load()
    cells = [cell for cell in matrix.cells() if OPERATORS[cell.op].family in subject.families]
    cases = [case for cell in cells for case in matrix.cases(cell)]
    if sample:
        small = [case for case in cases if case.elements <= SMALL]
        cases = random.Random(0).sample(small, min(sample, len(small)))
    checks = map(OfCheck, opinfo.checks(subject.families, thinned=True))
    return (
        Suite(map(OfCase, cases), subject.original, as_judge(kernels, witness)),
        Suite((each for each in checks if not each.fails(kernels)), subject.original, kernels),
    )


def _score(subject: Subject, witness: Witness, given: argparse.Namespace) -> Counter[str]:
    read = tomllib.loads(EQUIVALENT.read_text("utf-8"))
    equivalent = {line for group in read["group"] for line in group["lines"]}
    quick, peer = _suites(subject, witness, given.sample)
    only = given.only and given.only.read_text("utf-8")
    counts = Counter(calls=len(peer.known))
    gc.freeze()  # or each child's collector would copy all the pages of its parent
    for mutant in subject.mutants:
        if only and mutant.line not in only:
            continue
        if mutant.line in equivalent:
            counts["equivalent"] += 1
        elif (kernels := mutant.load()) is not None:
            caught = {"quick": quick.catches(mutant, as_judge(kernels, witness))}
            caught["opinfo"] = peer.catches(mutant, kernels)
            counts.update(["mutants", *(suite for suite in caught if caught[suite])])
            said = " ".join(suite if caught[suite] else "-" * len(suite) for suite in caught)
            print(said, mutant.file, mutant.line, file=sys.stderr, flush=True)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help=f"of {', '.join(SUBJECTS)}; by default all")
    parser.add_argument("--only", type=Path, help="a file with the lines of the mutants to try")
    parser.add_argument("--sample", type=int, help="try so many small cases, for a lower bound")
    given = parser.parse_args()
    if unknown := set(given.kernels) - SUBJECTS.keys():
        parser.error(f"no such kernel: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    witness, rows, missed = Witness(), [], 0
    assert witness.installed
    for name in given.kernels or SUBJECTS:
        counts = _score(SUBJECTS[name](), witness, given)
        missed, tried = missed + counts["mutants"] - counts["quick"], counts["mutants"]
        shares = (f"{counts[k]} ({counts[k] / max(tried, 1):.1%})" for k in ("quick", "opinfo"))
        rows.append((name, counts["equivalent"], tried, *shares, counts["calls"]))
    print(tabulate(rows, _HEADERS, "github"))
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
