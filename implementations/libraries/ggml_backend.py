"""One backend of any build of ggml, through its C interface. Every struct stays opaque."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_uint32, c_void_p
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from opconform.errors import Unsupported, UsageError


class Parameters(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


_P = c_void_p
# The result's type, and then the parameters'.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "ggml_version": (c_char_p,),
    "ggml_commit": (c_char_p,),
    "ggml_init": (_P, Parameters),
    "ggml_free": (None, _P),
    "ggml_new_tensor_1d": (_P, _P, c_int, c_int64),
    "ggml_view_4d": (_P, _P, _P, *[c_int64] * 4, *[c_size_t] * 4),
    "ggml_permute": (_P, _P, _P, *[c_int] * 4),
    "ggml_is_contiguous": (c_bool, _P),
    "ggml_interpolate": (_P, _P, _P, *[c_int64] * 4, c_uint32),
    "ggml_pad_ext": (_P, _P, _P, *[c_int] * 8),
    "ggml_pad_ext_circular": (_P, _P, _P, *[c_int] * 8),
    "ggml_pad_reflect_1d": (_P, _P, _P, c_int, c_int),
    "ggml_fill": (_P, _P, _P, c_float),
    "ggml_fill_inplace": (_P, _P, _P, c_float),
    "ggml_pool_1d": (_P, _P, _P, *[c_int] * 4),
    "ggml_pool_2d": (_P, _P, _P, *[c_int] * 5, c_float, c_float),
    "ggml_pool_2d_back": (_P, _P, _P, _P, *[c_int] * 5, c_float, c_float),
    "ggml_new_graph_custom": (_P, _P, c_size_t, c_bool),
    "ggml_build_forward_expand": (None, _P, _P),
    "ggml_backend_reg_name": (c_char_p, _P),
    "ggml_backend_reg_dev_count": (c_size_t, _P),
    "ggml_backend_reg_dev_get": (_P, _P, c_size_t),
    "ggml_backend_reg_get_proc_address": (_P, _P, c_char_p),
    "ggml_backend_dev_name": (c_char_p, _P),
    "ggml_backend_dev_description": (c_char_p, _P),
    "ggml_backend_dev_init": (_P, _P, c_char_p),
    "ggml_backend_supports_op": (c_bool, _P, _P),
    "ggml_backend_alloc_buffer": (_P, _P, c_size_t),
    "ggml_backend_buffer_get_base": (_P, _P),
    "ggml_backend_buffer_free": (None, _P),
    "ggml_backend_tensor_alloc": (c_int, _P, _P, _P),
    "ggml_backend_view_init": (c_int, _P),
    "ggml_backend_tensor_set": (None, _P, _P, c_size_t, c_size_t),
    "ggml_backend_tensor_get": (None, _P, _P, c_size_t, c_size_t),
    "ggml_backend_graph_compute": (c_int, _P, _P),
}
# The backends whose entry point is not named after their file.
_ENTRIES = {"vulkan": "vk", "hip": "cuda", "musa": "cuda"}
# Linux puts a version after the suffix, and macOS before it.
_LIBRARY = re.compile(r"libggml-(.+?)(?:\.so(?:\.\d+)*|(?:\.\d+)*\.dylib)")


def _libraries(folder: Path) -> dict[str, Path]:
    """By the part of their name after `libggml-`. A build tree spreads them over subfolders."""
    found: dict[tuple[str, Path], Path] = {}
    # Of one library's names in a folder, the shortest stands for the version that was built last.
    for path in sorted(folder.rglob("libggml-*"), key=lambda path: (len(path.name), path)):
        if (match := _LIBRARY.fullmatch(path.name)) and path.is_file():
            found.setdefault((match[1], path.parent), path)
    names = {name: path.resolve() for (name, _), path in sorted(found.items())}
    if "base" not in names:
        raise UsageError(
            f"{folder} has no libggml-base.so or .dylib: build ggml with -DBUILD_SHARED_LIBS=ON"
        )
    if len(names) < len({path.resolve() for path in found.values()}):
        raise UsageError(f"{folder} holds more than one build of ggml: name the folder of one")
    return names


def _registry(name: str, path: Path) -> int | None:
    """None for a build of the CPU backend that this processor cannot run."""
    library = ctypes.CDLL(str(path))
    if hasattr(library, "ggml_backend_score") and not library.ggml_backend_score():
        return None
    family = name.partition("-")[0]
    for symbol in ("ggml_backend_init", f"ggml_backend_{_ENTRIES.get(family, family)}_reg"):
        if hasattr(library, symbol):
            return int(ctypes.CFUNCTYPE(_P)((symbol, library))() or 0) or None
    return None


def _score(path: Path) -> int:
    with suppress(OSError, AttributeError):
        return int(ctypes.CDLL(str(path)).ggml_backend_score())
    return 0


class Backend:
    """`device` is a backend's name, such as vulkan, or one device's, such as CUDA1."""

    def __init__(self, device: str, folder: str | None) -> None:
        # Otherwise each failed assertion starts a debugger.
        os.environ["GGML_NO_BACKTRACE"] = "1"
        if folder is None:
            package = find_spec("ggml")
            assert package is not None
            folder = str(Path(package.origin or "").parent)
        paths = _libraries(Path(folder).resolve())
        try:
            self._base = ctypes.CDLL(str(paths.pop("base")), ctypes.RTLD_GLOBAL)
        except OSError as error:
            raise UsageError(f"cannot load ggml from {folder}: {error}") from None
        self._functions: dict[str, Any] = {}
        seen: list[str] = []
        found = next(self._devices(device.lower(), paths, seen), None)
        if found is None:
            known = "; ".join(seen) or "none"
            raise UsageError(f"the ggml in {folder} has no device {device}. It has: {known}")
        registry, handle = found
        self.handle = self("ggml_backend_dev_init", handle, None)
        if not self.handle:
            raise UsageError(f"ggml cannot start its device {device}")
        setter = self("ggml_backend_reg_get_proc_address", registry, b"ggml_backend_set_n_threads")
        self.set_threads = setter and ctypes.CFUNCTYPE(None, _P, c_int)(setter)
        description = self.text("ggml_backend_dev_description", handle).strip()
        self.device = f"{self.text('ggml_backend_dev_name', handle)} ({description})"

    def _devices(
        self, wanted: str, paths: dict[str, Path], seen: list[str]
    ) -> Iterator[tuple[int, int]]:
        """The registry and the handle of each match. The others are listed in `seen`."""
        names = [name for name in paths if wanted != "cpu" or name.startswith("cpu")]
        for name in sorted(names, key=lambda name: -_score(paths[name])):
            try:
                registry = _registry(name, paths[name])
            except OSError as error:
                seen.append(f"{paths[name].name}, which does not load ({error})")
                continue
            count = self("ggml_backend_reg_dev_count", registry) if registry else 0
            if not (registry and count):
                seen.append(f"{paths[name].name}, which finds no device")
                continue
            for index in range(count):
                handle = self("ggml_backend_reg_dev_get", registry, index)
                own = self.text("ggml_backend_dev_name", handle)
                # A registry may have another name than its file: Metal's is MTL, and HIP's ROCm.
                titles = (own, self.text("ggml_backend_reg_name", registry), name)
                if wanted in map(str.lower, titles):
                    yield registry, handle
                seen.append(own)

    def has(self, function: str) -> bool:
        return hasattr(self._base, function)

    def __call__(self, name: str, *arguments: Any) -> Any:
        if name not in self._functions:
            if not self.has(name):
                raise Unsupported(f"this build has no {name}")
            self._functions[name] = ctypes.CFUNCTYPE(*_PROTOTYPES[name])((name, self._base))
        return self._functions[name](*arguments)

    def text(self, name: str, *arguments: Any) -> str:
        return str(self(name, *arguments).decode(errors="replace"))

    @property
    def version(self) -> str:
        with suppress(Unsupported):
            return f"ggml {self.text('ggml_version')} (commit {self.text('ggml_commit')})"
        return "ggml of unknown version"
