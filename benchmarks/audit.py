"""Audits of real models: `python -m benchmarks.audit [time | faults | alarms [MODEL...]]`.

`time` sets an audit of DETR beside exporting and running it once. `faults` looks for the known ones
of DINOv2 and UperNet. `alarms` audits six small models, all of whose calls are right, on every
built-in route. They need the extras onnx, openvino and transformers.
"""

import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from tabulate import tabulate

from opconform.implementations.loading.builtin import BUILTINS

MODELS = Path(__file__).parents[1] / "examples" / "models"
SMALL = ("segformer", "depth_anything", "rt_detr", "mask2former", "swin", "sam")
MOST_TIMES_AS_LONG = 2

# What a user does without opconform.
_PEER = """
import os, runpy, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime, torch
net, inputs = runpy.run_path(sys.argv[1])["model"]()
exported = torch.onnx.export(net.eval(), kwargs=inputs, dynamo=True, verbose=False)
session = onnxruntime.InferenceSession(exported.model_proto.SerializeToString())
session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
"""


def timed(*words: object) -> tuple[float, float]:
    """The seconds from a cold start, and those of the processor, in all of its processes."""
    began, used = time.perf_counter(), {}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, *map(str, words)], **quiet)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for each in (process, *process.children(recursive=True)):
                used[each.pid] = sum(each.cpu_times()[:2])
        time.sleep(0.2)
    assert process.returncode == 0 or "audit" in words
    return time.perf_counter() - began, sum(used.values())


def audit(model: str, *routes: str, more: str = "") -> tuple[tuple[float, float], list[dict]]:
    with TemporaryDirectory() as folder:
        saved = Path(folder, "audit.json")
        on = [word for route in routes for word in ("--on", route)]
        seconds = timed(
            "-m", "opconform", "audit", MODELS / model, *on, *more.split(), "--json", saved
        )
        return seconds, json.loads(saved.read_text())["routes"]


def against_one_export() -> bool:
    peer = timed("-c", _PEER, MODELS / "detr.py")
    ours, (route,) = audit("detr.py:model", "onnx/onnxruntime")
    assert [call["blame"] for call in route["calls"] if call["verdict"] != "pass"] == ["runtime"]
    ratios = [a / b for a, b in zip(ours, peer, strict=True)]
    rows = [("export and run once", *peer), ("audit", *ours), ("ratio", *ratios)]
    print(tabulate(rows, ["DETR on onnx/onnxruntime", "seconds", "CPU seconds"], floatfmt=".2f"))
    return ratios[0] <= MOST_TIMES_AS_LONG


def with_faults() -> bool:
    are_found = True
    for name, on, more, side in (
        ("dinov2", "onnx/openvino", "", "runtime"),
        ("upernet", "onnx/onnxruntime", "--shape 1x3x256x256", "exporter"),
    ):
        (route,) = audit(f"vision.py:{name}", on, more=more)[1]
        wrong = [call for call in route["calls"] if call["verdict"] != "pass"]
        are_found &= route["model"] == "differs" and {call["blame"] for call in wrong} == {side}
        print(name, on, [(each["inputs"], each["error"]) for each in route["outputs"]])
        for call in wrong:
            print(" ", call["line"], call["words"], call["blame"], call["why"]["summary"], sep="  ")
    return are_found


def without_alarms(names: list[str]) -> bool:
    routes, are_quiet = [name for name, each in BUILTINS.items() if each.converts], True
    for name in names or SMALL:
        for route in audit(f"vision.py:{name}", *routes)[1]:
            verdicts, (whole,) = (
                Counter(call["verdict"] for call in route["calls"]),
                route["outputs"],
            )
            are_quiet &= route["model"] != "differs" and verdicts.keys() <= {
                "pass",
                "not_converted",
            }
            said = whole["detail"][:100] if whole["error"] is None else f"{whole['error']:.1e}"
            print(
                f"{name:15} {route['name']:24} {dict(verdicts)}  {route['model']}  {said}",
                flush=True,
            )
    return are_quiet


if __name__ == "__main__":
    chosen, *names = sys.argv[1:] or ["time"]
    parts = {
        "time": against_one_export,
        "faults": with_faults,
        "alarms": lambda: without_alarms(names),
    }
    sys.exit(not parts[chosen]())
