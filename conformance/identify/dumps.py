"""Reading an array that someone saved. Nothing is unpickled, and nothing large is allocated."""

import math
import zipfile
from collections.abc import Collection
from pathlib import Path
from pickle import UnpicklingError

import numpy as np
from numpy.lib.format import open_memmap

from opconform.conformance.cases.ids import MAX_ELEMENTS, MAX_RANK
from opconform.conformance.identify import pictures
from opconform.errors import UsageError, describe
from opconform.spec.dtypes import DTYPES, Array, DType, Shape

MAX_BYTES = 2**30
_CONTAINERS = (".npz", ".pt", ".pth", ".safetensors")
# Raw bytes may have any name, so these are refused only where they cannot be read as raw.
_NOT_READ = (
    *(".avif", ".bmp", ".exr", ".gif", ".heic", ".pgm", ".ppm", ".svg", ".tif", ".tiff", ".webp"),
    *(".csv", ".json", ".tsv", ".txt", ".gz", ".zip", ".ckpt", ".pickle", ".pkl"),
    *(".gguf", ".h5", ".hdf5", ".mat", ".onnx", ".parquet", ".pb", ".xml", ".yaml", ".yml"),
)
_READ = ".npy, .npz, .pt, .safetensors, .png, .jpg, or raw bytes with --shape and --dtype"


def _split(text: str) -> tuple[Path, str | None]:
    """A file, and the name of an array in it after a colon."""
    place, _, name = text.rpartition(":")
    return (Path(place), name) if place.lower().endswith(_CONTAINERS) else (Path(text), None)


def is_raw(text: str) -> bool:
    return _split(text)[0].suffix.lower() not in (".npy", *_CONTAINERS, *pictures.SUFFIXES)


def _unreadable(path: Path, error: Exception) -> UsageError:
    cause = f"is truncated, or is not a plain array in the {path.suffix.lower()} format"
    return UsageError(f"cannot read {path}: it {cause} ({describe(error)})")


def _member(path: Path, names: Collection[str], wanted: str | None, role: str) -> str:
    """The named array; or else the only one, or the one called `input` or `output`."""
    if wanted is None and (len(names) == 1 or role in names):
        return role if role in names else next(iter(names))
    if wanted not in names:
        listed = ", ".join(sorted(names)[:8]) or "no array"
        raise UsageError(f"{path} holds {listed}; name the {role} as {path}:NAME")
    return str(wanted)


def mapped(path: Path) -> Array:
    """A .npy file. A header that claims a huge shape allocates nothing."""
    try:
        return np.asarray(open_memmap(path, "r"))
    except Exception as error:  # a damaged header fails in many ways
        raise _unreadable(path, error) from None


def _from_npz(path: Path, name: str | None, role: str) -> Array:
    with zipfile.ZipFile(path) as archive:
        members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
        member = members[_member(path, members, name, role)]
        if member.file_size > MAX_BYTES:
            raise UsageError(f"{path} unpacks to more than the limit of {MAX_BYTES >> 20} MiB")
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)


def _from_torch(path: Path, name: str | None, role: str) -> Array:
    import safetensors.torch
    import torch

    from opconform.implementations.loading.tensors import to_numpy

    if path.suffix.lower() == ".safetensors":
        loaded: object = safetensors.torch.load_file(path)
    else:
        try:
            # The format that PyTorch wrote before 1.6 is no archive, and cannot be mapped.
            loaded = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
        except UnpicklingError:
            what = "" if zipfile.is_zipfile(path) else "is in a legacy format, "
            raise UsageError(
                f"{path} {what}holds more than tensors, and is not unpickled"
            ) from None
        except Exception as error:
            if zipfile.is_zipfile(path) or isinstance(error, PermissionError):
                raise
            raise UsageError(
                f"cannot read {path}: it is truncated, or in a legacy format of PyTorch's that is "
                f"not read; save it again with torch.save ({describe(error)})"
            ) from None
    if isinstance(loaded, dict):
        tensors = {str(k): v for k, v in loaded.items() if isinstance(v, torch.Tensor)}
        loaded = tensors[_member(path, tensors, name, role)]
    if not isinstance(loaded, torch.Tensor):
        raise UsageError(f"{path} holds a {type(loaded).__name__}, not a tensor")
    return to_numpy(loaded)


def _from_raw(path: Path, shape: Shape | None, dtype: DType | None) -> Array:
    has_size = shape and dtype and path.stat().st_size == math.prod(shape) * dtype.itemsize
    if path.suffix.lower() in _NOT_READ and not has_size:
        raise UsageError(f"{path}: the {path.suffix.lower()} format is not read; use {_READ}")
    if shape is None or dtype is None:
        raise UsageError(f"{path} is taken for raw bytes, which need --shape and --dtype")
    size, needed = path.stat().st_size, math.prod(shape) * dtype.itemsize
    if size != needed:
        raise UsageError(
            f"{path} has {size:,} bytes, but shape {shape} of {dtype} needs {needed:,}: "
            f"it is {'truncated' if size < needed else 'too long'}, or the shape or dtype is wrong"
        )
    return np.fromfile(path, dtype).reshape(shape)


def _checked(path: Path, values: Array, shape: Shape | None, dtype: DType | None) -> Array:
    if values.size > MAX_ELEMENTS or values.ndim > MAX_RANK:
        raise UsageError(f"{path} has more than {MAX_ELEMENTS:,} elements or {MAX_RANK} axes")
    if shape not in (None, values.shape):
        raise UsageError(f"{path} has shape {values.shape}, but --shape says {shape}")
    native = values.dtype.newbyteorder("=")
    # NumPy saves a dtype that it has no name for, such as bfloat16, as opaque bytes.
    is_bits = native.type is np.void or native.kind == "u"
    if dtype is not None and is_bits and native.itemsize == dtype.itemsize:
        return np.ascontiguousarray(values, native).view(dtype)
    if native not in DTYPES.values():
        raise UsageError(
            f"{path} has the unknown dtype {values.dtype}; if it is bfloat16, say so with --dtype"
        )
    if dtype is not None and dtype != native:
        raise UsageError(f"{path} holds {native}, but --dtype says {dtype}")
    return values.astype(native, copy=False)


def load(text: str, role: str, shape: Shape | None = None, dtype: DType | None = None) -> Array:
    """Raises UsageError, with the cause, for a file that cannot be read as an array."""
    path, name = _split(text)
    if not path.is_file():
        raise UsageError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    suffix = path.suffix.lower()
    try:
        if is_raw(text):
            values = _from_raw(path, shape, dtype)
        elif suffix in pictures.SUFFIXES:
            values = pictures.read(path, role).values
        elif suffix == ".npy":
            values = mapped(path)
        else:
            values = (_from_npz if suffix == ".npz" else _from_torch)(path, name, role)
    except (UsageError, OSError):
        raise
    except Exception as error:  # a damaged file fails in many ways
        raise _unreadable(path, error) from None
    return _checked(path, values, shape, dtype)
