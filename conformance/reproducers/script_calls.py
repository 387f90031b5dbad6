"""The lines of a reproducer that make a case's input, and call the target or PyTorch with it."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from opconform.conformance.cases.buffers import Guarded
from opconform.conformance.cases.case import Case
from opconform.conformance.judging.calls import arguments, destination, make_inputs
from opconform.implementations.loading import python_files
from opconform.implementations.loading.functions import Function, Signature
from opconform.implementations.loading.source import Source
from opconform.implementations.loading.targets import Offer
from opconform.spec.dtypes import Array, is_integral
from opconform.spec.resize.by_convention import ByConvention

MOST_LITERALS = 400
_HOLDERS = {"torch": "tensor({})", "jax": "jax.numpy.asarray({})", "cupy": "on_gpu({})"}


class _Code(str):
    """Text that stands in a call as it is."""

    def __repr__(self) -> str:
        return str(self)


def _literal(value: Any) -> str:
    if isinstance(value, complex):
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    negative_nan = isinstance(value, float) and np.isnan(value) and np.signbit(value)
    return "-nan" if negative_nan else repr(value)


def array_literal(values: Array, dtype: str = "dtype") -> str:
    numbers = values.ravel().tolist()
    if values.dtype == np.float32:  # its own shortest digits, not those of a float64
        numbers = [float(str(each)) for each in values.ravel()]
    text = f"np.array({_literal(numbers)}, {dtype}).reshape({values.shape})"
    return textwrap.fill(text, 90, subsequent_indent="    ", break_on_hyphens=False)


def _values(case: Case, x: Array) -> str:
    """Large inputs are made anew, with values of the same kind."""
    if x.size <= MOST_LITERALS:
        return array_literal(x)
    if case.data == "constant":
        return f"np.full({x.shape}, {_literal(x.flat[0].item())}, dtype)"
    low, high = (0, 120) if is_integral(x.dtype) else (-1, 1)
    return f"np.random.default_rng(0).uniform({low}, {high}, {x.shape}).astype(dtype)"


def _view(guarded: Guarded, values: str) -> str:
    geometry = guarded.geometry
    return f"view({values}, {geometry.strides}, {geometry.offset}, {guarded.buffer.size})"


def _listed(leading: list[Any], keywords: dict[str, Any]) -> str:
    named = (f"{name}={_literal(value)}" for name, value in keywords.items())
    return ", ".join([*map(_literal, leading), *named])


def _arguments(signature: Signature, case: Case, x: str) -> tuple[list[Any], dict[str, Any]]:
    leading, keywords = arguments(signature, case, dict.fromkeys(("x", "grad_output"), _Code(x)))
    leading = [_Code("dtype") if isinstance(each, np.dtype) else each for each in leading]
    if isinstance(case.call, ByConvention):
        setting = case.call.convention
        options = {name: getattr(v, "value", v) for name, v in asdict(setting).items()}
        leading[-1] = _Code(f"SETTINGS[{setting.name!r}]({_listed([], options)})")
    return leading, keywords


def loading(source: Source, operator: str) -> Iterator[str]:
    """Leaves the target's function in `kernel`."""
    name = source.function or operator
    if source.is_file:
        path = Path(source.place).resolve()
        package = python_files.package_of(path)
        yield f"sys.path.insert(0, {str((package or path).parent)!r})"
        if package:
            module = ".".join([package.name, *python_files.inside(package, path)])
            yield f"kernel = importlib.import_module({module!r}).{name}"
        else:
            yield f"kernel = runpy.run_path({str(path)!r})[{name!r}]"
    elif source.builtin or source.command is not None:
        yield f"kernel = {source!r}.module().{operator}"
    else:
        yield f"sys.path.insert(0, {str(Path.cwd())!r})"
        yield f"kernel = importlib.import_module({source.place!r}).{name}"


def target_call(offer: Offer, case: Case, name: str) -> Iterator[str]:
    """Leaves the input in `values` and `x`, any destination in `out`, and the result in `name`."""
    library, signature = offer.library.partition(":")[0], offer.signatures[case.op]
    held, automatic = _HOLDERS.get(library, "{}").format, signature.operator != case.op
    inputs = make_inputs(case)
    if x := next(iter(inputs.values()), None):
        yield f"values = {_values(case, x.view)}"
        yield f"x = {_view(x, 'values')}"
    leading, keywords = _arguments(signature, case, "leaf" if automatic else held("x"))
    written = None
    if out := destination(offer, case):
        yield f"out = {_view(out, f'np.full({case.result_shape}, 85, dtype)')}"
        written, keywords["out"] = "out", _Code("written")
    elif case.operator.in_place and offer.mutable:
        written, leading[0] = "x", _Code("written")
    defaults = {slot: _Code(text) for slot, text in signature.slots.items()}
    call = f"kernel({_listed(*signature.arranged(leading, keywords, defaults))})"
    at = _values(case, inputs["x"].view) if "x" in inputs else f"np.ones({case.shape}, dtype)"
    if automatic and library == "jax":
        yield f"backward = jax.vjp(lambda leaf: {call}, jax.numpy.asarray({at}))[1]"
        call = f"backward({held('x')})[0]"
    elif automatic:
        yield f"leaf = tensor({at}).requires_grad_()"
        call = f"torch.autograd.grad({call}, leaf, tensor(x))[0].clone()"
    if written:
        yield from (f"written = {held(written)}", call)
    yield f"{name} = array({'written' if written else call})"


def pytorch_call(case: Case) -> Iterator[str]:
    """Leaves PyTorch's result in `expected`."""
    dtype = f"torch.{case.dtype}"
    every = {field: getattr(case.call, field.name) for field in fields(case.operator.call)}
    given = {field.name: value for field, value in every.items() if value is not field.default}
    if case.operator.family == "fill":
        value = _literal(given["value"])
        yield f"expected = array(torch.full({case.shape}, {value}, dtype={dtype}))"
        return
    yield f"dense = torch.from_numpy(x.flatten().view(np.uint8)).view({dtype}).reshape(x.shape)"
    first = _Code("leaf" if case.operator.backward else "dense")
    call = f"torch.{case.operator.pytorch}({_listed([first], given)})"
    if case.operator.backward:
        yield f"leaf = torch.ones({case.shape}, dtype={dtype}, requires_grad=True)"
        call = f"torch.autograd.grad({call}, leaf, dense)[0]"
    yield f"expected = array({call})"


def reference_call(case: Case) -> str:
    """For a result that is too large to write out, and that PyTorch does not have."""
    takes_anything = Function(case.op, lambda *leading, **keywords: None).signature
    return f"expected = reference.{case.op}({_listed(*_arguments(takes_anything, case, 'x'))})"
