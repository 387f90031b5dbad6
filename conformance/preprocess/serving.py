"""The process of a port or an original. It is sent images, and decides nothing.

Each reply is a line of JSON, and then the bytes of an array if the line has a `shape`.
"""

import json
import os
import queue
import sys
import threading
from collections.abc import Callable
from importlib.util import find_spec
from types import FrameType
from typing import Any, BinaryIO

import numpy as np

from opconform.errors import NotAnArray, UsageError, describe
from opconform.implementations.loading.python_files import find_function

MOST_ELEMENTS = 2**26
_LIBRARIES = {"PIL": "pillow", "torch": "pytorch", "torchvision": "pytorch"}

Function = Callable[[Any], Any]


def _processor(name: str) -> tuple[Function, str]:
    if not (find_spec("transformers") and find_spec("PIL")):
        raise UsageError(
            f"{name} is not file.py:function, so it is taken for a Hugging Face image processor, "
            'which needs: pip install ".[transformers]"'
        )
    import transformers
    from PIL import Image

    try:
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise UsageError(
                f"{name} needs its remote code, which opconform never runs. If you trust that "
                "code, call it from a function of your own, and give that as file.py:function"
            ) from None
        raise UsageError(
            f"{name} is not file.py:function, and transformers loads no image processor from it "
            f"({describe(error)})"
        ) from None
    about = (
        f"{type(processor).__name__} of transformers {transformers.__version__}, "
        f"on its {getattr(processor, 'backend', 'own')} backend"
    )
    if not find_spec("torchvision"):
        about += ", since torchvision is not installed"
    if getattr(processor, "auto_map", None):
        about += "; its remote code was not run"

    def pixel_values(image: Any) -> Any:
        return processor(images=Image.fromarray(image), return_tensors="pt").get("pixel_values")

    return pixel_values, about


class _Watcher:
    """Sees whose resize a call uses, so that a fix can be written in that library."""

    library = ""

    def __call__(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call" and frame.f_code.co_name in ("resize", "interpolate"):
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            self.library = self.library or _LIBRARIES.get(package, "")
        elif event == "c_call" and function is getattr(sys.modules.get("cv2"), "resize", None):
            self.library = self.library or "opencv"


def _array(result: Any) -> tuple[Any, str]:
    """The values in a dtype of NumPy's own, and the name of the dtype that they had."""
    torch = sys.modules.get("torch")
    if torch and isinstance(result, torch.Tensor):
        name = str(result.dtype).removeprefix("torch.")
        result = (result.float() if name == "bfloat16" else result).numpy(force=True)
    elif hasattr(result, "__array__") and np.ndim(result):
        result = np.asarray(result)
        name = result.dtype.name
        result = result.astype(np.float32) if name == "bfloat16" else result
    else:
        what = "None" if result is None else f"a {type(result).__name__}"
        raise NotAnArray(f"returned {what}, not an array")
    if result.dtype.kind not in "iuf" or result.itemsize > 8:
        raise NotAnArray(f"returned an array of {name}, not of real numbers")
    if result.size > MOST_ELEMENTS:
        raise NotAnArray(f"returned more than the limit of {MOST_ELEMENTS:,} values")
    return result.astype(result.dtype.newbyteorder("="), order="C", copy=False), name


def _read(requests: BinaryIO, images: "queue.SimpleQueue[Any]") -> None:
    try:
        for line in requests:
            height, width = json.loads(line)
            content = requests.read(height * width * 3)
            images.put(np.frombuffer(content, np.uint8).reshape(height, width, 3).copy())
    finally:  # the parent is gone, perhaps while a function hangs
        os._exit(0)


def serve() -> None:
    """The arguments are a place and a function in it, or the name of an image processor."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    images: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read, args=[requests, images], daemon=True).start()
    encode = json.JSONEncoder().encode

    def send(content: bytes = b"", **said: object) -> None:
        replies.write(encode(said).encode() + b"\n" + content)
        replies.flush()

    place, *name = sys.argv[1:]
    del sys.argv[1:]
    try:
        function, about = (find_function(place, *name), "") if name else _processor(place)
    except UsageError as error:
        return send(refusal=str(error))
    except BaseException as error:
        return send(refusal=f"cannot load {place}: {describe(error)}")
    send(about=about)
    watcher, is_first = _Watcher(), bool(name)
    while True:
        image = images.get()
        try:
            sys.setprofile(watcher if is_first else None)
            result, is_first = function(image), False
            sys.setprofile(None)
            values, dtype = _array(result)
            form = {"shape": values.shape, "stored": values.dtype.name, "dtype": dtype}
            send(values.tobytes(), **form, library=watcher.library)
        except NotAnArray as error:
            send(refusal=str(error))
        except BaseException as error:
            send(error=f"raised {describe(error)}")
