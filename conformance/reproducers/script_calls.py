"""The lines of a reproducer that make a case's operands, and call the target or PyTorch."""

import textwrap
from collections.abc import Iterator, Mapping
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
from opconform.spec.dtypes import Array, DType, is_integral, name_of
from opconform.spec.operators import OPERATORS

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


def dtype_literal(dtype: DType) -> str:
    name = name_of(dtype)
    return f"np.dtype({name!r})" if hasattr(np, name) else f"np.dtype(ml_dtypes.{name})"


def dtype_in(case: Case, dtype: DType) -> str:
    """A script has the case's own dtype in a variable."""
    return "dtype" if name_of(dtype) == case.dtype else dtype_literal(dtype)


def _values(case: Case, name: str, x: Array) -> str:
    """Large inputs are made anew, with values of the same kind."""
    dtype = dtype_in(case, x.dtype)
    if x.size <= MOST_LITERALS:
        return array_literal(x, dtype)
    if case.operands()[name].data == "constant":
        return f"np.full({x.shape}, {_literal(x.flat[0].item())}, {dtype})"
    low, high = (0, 120) if is_integral(x.dtype) else (-1, 1)
    # Each operand has its own seed, so that no two are equal.
    seed = list(case.operands()).index(name)
    return f"np.random.default_rng({seed}).uniform({low}, {high}, {x.shape}).astype({dtype})"


def _view(guarded: Guarded, values: str) -> str:
    geometry = guarded.geometry
    return f"view({values}, {geometry.strides}, {geometry.offset}, {guarded.buffer.size})"


def _listed(leading: list[Any], keywords: dict[str, Any]) -> str:
    named = (f"{name}={_literal(value)}" for name, value in keywords.items())
    return ", ".join([*map(_literal, leading), *named])


def _of_kind(value: Any, table: str) -> _Code:
    """A dataclass, looked up in a table with a public name so that the script survives upgrades."""
    module, _, name = table.rpartition(".")
    options = {key: getattr(each, "value", each) for key, each in asdict(value).items()}
    kind = f"importlib.import_module({module!r}).{name}[{value.name!r}]"
    return _Code(f"{kind}({_listed([], options)})")


def _arguments(
    signature: Signature, case: Case, operands: Mapping[str, str], dtype: str = "dtype"
) -> tuple[list[Any], dict[str, Any]]:
    leading, keywords = arguments(signature, case, {n: _Code(code) for n, code in operands.items()})
    names = OPERATORS[signature.operator].leading
    for field in fields(case.operator.call):
        if table := field.metadata.get("public"):
            place = names.index(field.name)
            leading[place] = _of_kind(leading[place], table)
    return [_Code(dtype) if isinstance(each, np.dtype) else each for each in leading], keywords


def _open_signature(operator: str) -> Signature:
    return Function(operator, lambda *leading, **keywords: None).signature


def _leaves(case: Case) -> dict[str, str]:
    """The variable that is differentiated, for each forward operand."""
    return {name: f"{name}_leaf" for name in OPERATORS[case.operator.gradient_of].operands}


def _differentiated(case: Case, call: str, hold: str) -> Iterator[str]:
    """Leaves a gradient for each forward operand in `gradients`.

    `call` is made on the leaves, and `hold` is the code that hands an array to the library.
    """
    leaves = _leaves(case)
    variables = {name: name for name in case.operands()}
    at = [hold.format(variables.get(name, f"np.ones({case.shape}, dtype)")) for name in leaves]
    grad = hold.format("grad_output")
    listed = ", ".join(leaves.values())
    if len(OPERATORS[case.operator.gradient_of].results) > 1:
        call = f"first({call})"
    if hold == _HOLDERS["jax"]:
        yield f"backward = jax.vjp(lambda {listed}: {call}, {', '.join(at)})[1]"
        yield f"gradients = backward({grad})"
        return
    for leaf, values in zip(leaves.values(), at, strict=True):
        yield f"{leaf} = {values}.requires_grad_()"
    yield f"gradients = torch.autograd.grad({call}, [{listed}], {grad})"
    yield "gradients = [each.clone() for each in gradients]"


def converting(source: Source, case: Case) -> Iterator[str]:
    """Leaves in `kernel` a function that exports the call, and runs that."""
    if source.is_file:
        place = str(Path(source.place).resolve())
        source = Source(":".join(filter(None, [place, source.function])))
    yield f"kernel = {source!r}.module().function({case.op!r}, {case.parameters!r})"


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


def _traced(case: Case, call: str, hold: str) -> str:
    """A forward call on operands of the same names, made as automatic differentiation makes it."""
    names = ", ".join(case.operator.operands)
    held = [hold.format(name) for name in case.operator.operands]
    if hold == _HOLDERS["jax"]:
        return f"jax.vjp(lambda {names}: {call}, {', '.join(held)})[0]"
    return f"(lambda {names}: {call})({', '.join(f'{each}.requires_grad_()' for each in held)})"


def target_call(
    offer: Offer, case: Case, name: str, count: int, *, traced: bool = False
) -> Iterator[str]:
    """Leaves each operand under its own name, and any destination in `out`.

    `count` results are read into `name`: one as an array, several as a list of them. With 0,
    that has whatever was returned. With `traced`, gradients of a forward call are asked for.
    """
    library, signature = offer.library.partition(":")[0], offer.signatures[case.op]
    hold, automatic = _HOLDERS.get(library, "{}").format, signature.operator != case.op
    inputs = make_inputs(case)
    for operand, guarded in inputs.items():
        yield f"values = {_values(case, operand, guarded.view)}"
        yield f"{operand} = {_view(guarded, 'values')}"
    held = {operand: operand if traced else hold(operand) for operand in inputs}
    leading, keywords = _arguments(signature, case, _leaves(case) if automatic else held)
    written = None
    if out := destination(offer, case):
        yield f"out = {_view(out, f'np.full({case.result_shape}, 85, dtype)')}"
        written, keywords["out"] = "out", _Code("written")
    elif case.operator.in_place and offer.mutable:
        written, leading[0] = "x", _Code("written")
    defaults = {slot: _Code(text) for slot, text in signature.slots.items()}
    call = f"kernel({_listed(*signature.arranged(leading, keywords, defaults))})"
    if automatic:
        yield from _differentiated(case, call, _HOLDERS[library])
        call = "gradients" if count > 1 else "gradients[0]"
    elif traced:
        call = _traced(case, call, _HOLDERS[library])
    elif written:
        yield from (f"written = {hold(written)}", f"returned = {call}")
        call = "written"
    read = {0: call, 1: f"array({call})"}.get(count, f"arrays({call}, {count})")
    yield f"{name} = {read}"


def pytorch_call(case: Case, index: str) -> Iterator[str]:
    """Leaves PyTorch's result in `expected`. `index` picks it from several, or is empty."""
    operator, dtype = case.operator, f"torch.{case.dtype}"
    held = {name: f"dense({name})" for name in case.operands()}
    if not operator.reads_values:
        held = dict.fromkeys(held, f"torch.empty({case.shape}, dtype={dtype})")
    signature = _open_signature(operator.gradient_of or case.op)
    operands = _leaves(case) if operator.backward else held
    leading, keywords = _arguments(signature, case, operands, dtype)
    if not operator.operands:  # PyTorch takes the dtype by name
        keywords["dtype"] = leading.pop()
    call = f"torch.{operator.pytorch}({_listed(leading, keywords)})"
    if operator.backward:
        yield from _differentiated(case, call, "dense({})")
        call, index = "gradients", index or "[0]"
    yield f"expected = array({call}{index})"


def reference_call(case: Case, index: str) -> str:
    """For a result that is too large to write out, and that PyTorch does not have."""
    given = _arguments(_open_signature(case.op), case, {name: name for name in case.operands()})
    return f"expected = reference.{case.op}({_listed(*given)}){index}"
