"""Correct kernels that are written unlike ours must never be blamed.

Run it as `python -m benchmarks.false_alarms [KERNEL ...] [-- OPTION ...]`. The options are those of
`opconform check`, such as `--tier full` or `--tier none --search 60`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

_TESTS = Path(__file__).parents[1] / "tests"
_LINEAR = "(linear or bilinear or trilinear) and forward and not (antialias or uint8)"
_POOLS = ("Separable", "SummedArea", "Sliding", "Matrices", "DividesFirst")
_GRIDS = ("Float32", "NestedLerps", "ExtendedImage", "Polynomials", "DenseRows")
# Each with the calls that it was written for.
KERNELS = {
    "plain.Plain": "interpolate or pad or fill or full or full_like",
    "correct.Lerp": _LINEAR,
    "correct.ExactIntegers": "nearest or nearest-exact",
    "correct.NumpyPad": "pad and forward",
    "correct.DenseTorch": "(interpolate or pad) and forward",
    "pool_plain.PlainPool": "pool",
    **{f"pool_correct.{name}": "pool" for name in _POOLS},
    "grid_plain.PlainGrid": "grid_sample",
    **{f"grid_correct.{name}": "grid_sample" for name in _GRIDS},
}
_TARGET = """import sys
sys.path.insert(0, {tests!r})
from kernels import plain, {module}
globals().update(plain.functions({name}()))
"""


def _counts(name: str, options: list[str]) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as folder:
        target, saved = Path(folder, "target.py"), Path(folder, "run.json")
        target.write_text(_TARGET.format(tests=str(_TESTS), module=name.split(".")[0], name=name))
        words = ["check", str(target), "-k", KERNELS[name], "--json", str(saved), *options]
        subprocess.run([sys.executable, "-m", "opconform", *words], stdout=sys.stderr, check=False)
        counts: dict[str, int] = json.loads(saved.read_bytes())["targets"][0]["counts"]
        return counts


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    rows = []
    for name in words[:split] or KERNELS:
        counts = _counts(name, words[split + 1 :])
        blamed = sum(counts[each] for each in ("fail", "crash", "timeout", "not_run"))
        rows.append((name, counts["pass"] + counts["excused"], blamed))
    print(tabulate(rows, ("kernel", "pass or excused", "blamed"), "github", intfmt=","))
    return int(any(blamed for *_, blamed in rows))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
