"""`preprocess` and `identify`, each beside its peer: `python -m benchmarks.preprocess`.

Every command runs from a cold start.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from tabulate import tabulate

from benchmarks.speed import KERNEL, command

PORTS = """
import numpy as np
from PIL import Image

def pipeline(x, resize):
    short = min(x.shape[:2])
    h, w = (length * 256 // short for length in x.shape[:2])
    top, left = (h - 224) // 2, (w - 224) // 2
    x = resize(x, (w, h))[top : top + 224, left : left + 224]
    return (x.transpose(2, 0, 1) / np.float32(255) - 0.5) / 0.5

def original(x):
    return pipeline(x, lambda x, size: np.asarray(Image.fromarray(x).resize(size)))

def port(x):
    import cv2
    return pipeline(x, cv2.resize)
"""


def main(folder: Path) -> Iterator[tuple[str, ...]]:
    def seconds(*words: object) -> float:
        return command(*map(str, words))[0]

    def row(name: str, ours: float, peer: str, theirs: float, most: float) -> tuple[str, ...]:
        return name, f"{ours:.1f} s", f"{peer}, {theirs:.1f} s", f"{ours / theirs:.2f}x", f"{most}x"

    def identify(x: np.ndarray, y: np.ndarray) -> float:
        np.save(folder / "x.npy", x)
        np.save(folder / "y.npy", y)
        return seconds("identify", "--input", folder / "x.npy", "--output", folder / "y.npy")

    def bare(x: np.ndarray) -> float:
        planes = [Image.fromarray(plane).resize((224, 224), Image.BILINEAR) for plane in x]
        return identify(x[None], np.array(planes)[None])

    (ports := folder / "ports.py").write_text(PORTS)
    verdict = seconds("preprocess", f"{ports}:port", "--like", f"{ports}:original")
    yield row("verdict", verdict, "numpy-kernel", seconds("check", KERNEL), 2)

    names: dict = {}
    exec(PORTS, names)
    random, sizes = np.random.default_rng(0), ((480, 640), (2160, 3840))
    images = (random.integers(0, 256, (*size, 3), np.uint8) for size in sizes)
    small, large = (identify(x, names["original"](x)[None]) for x in images)
    yield row("large-image", large, "480x640", small, 3)

    small, large = (bare(random.random((3, *size), np.float32)) for size in sizes)
    yield row("large-dump", large, "480x640", small, 3)
    yield row("zero-dump", bare(np.zeros((3, *sizes[0]), np.float32)), "random", small, 1)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        print(
            tabulate(main(Path(name)), ["row", "opconform", "peer", "ratio", "at most"], "github")
        )
