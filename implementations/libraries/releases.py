"""The oldest release of each library that its preset describes. The extras allow none older."""

import re
from typing import NamedTuple


class Oldest(NamedTuple):
    title: str
    release: str
    earlier: str


# By the name of the target, which is also that of its extra.
OLDEST = {
    "onnxruntime": Oldest("ONNX Runtime", "1.27", "nearest breaks some ties the other way"),
    "opencv": Oldest("OpenCV", "5", "nearest-exact picks other sources"),
    "pillow": Oldest("Pillow", "13", "uint8 differs, as the two passes go in another order"),
}


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def preset_doubts(target: str, installed: str) -> tuple[str, ...]:
    """A note for a run against the preset, if the installed release is older than that."""
    title, release, earlier = OLDEST[target]
    if _numbers(installed) >= _numbers(release):
        return ()
    return (
        f"The preset describes {title} {release} and later, and this is {installed}, in which "
        f'{earlier}. To upgrade: pip install ".[{target}]"',
    )
