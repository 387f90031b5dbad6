"""A pad kernel with faults that can be switched on, and selections small enough for a test."""

from click.testing import CliRunner

from opconform.cli import main

PADS = "int16 and (reflect or replicate or circular)"

KNOWN = 'if mode == "reflect" and x.ndim == 3: y = wrong()'
SPREAD = 'if mode == "reflect" and x.ndim >= 3: y = wrong()'
SECOND = 'if mode == "circular" and y.size: y = y[..., 1:]'
DECLINED = 'if mode == "replicate": raise NotImplementedError("no replicate")'
CRASH = 'if mode == "circular" and pad[-2:] == (0, 0): os.abort()'
HOSTILE = '<script>document.title="x"</script> ]]> ``` | @octocat [a](b) \x1b[31m \x00 \udc80 é'


def padding(*faults):
    lines = "".join(f"    {fault}\n" for fault in faults)
    return f"""
import os

def pad(x, pad, mode="constant", value=None):
    y = reference.pad(x, pad, mode, value)
    pad = tuple(pad)
    wrong = lambda: reference.pad(x, pad, "replicate")
{lines}    return y
"""


def linear(change):
    """A linear resize whose result `y` goes through this expression."""
    return f"""
def interpolate(x, **options):
    y = reference.interpolate(x, **options)
    return ({change}).astype(y.dtype)
"""


def save(folder, code, *words, name="my_kernels.py", command="check"):
    """Runs a kernel outside any one test, and gives the path of its saved run."""
    (folder / name).write_text(f"import numpy as np\nfrom opconform import reference\n{code}")
    saved = folder / f"{command}.json"
    line = [command, str(folder / name), *words, "--jobs", "1", "--json", str(saved)]
    done = CliRunner().invoke(main, line, catch_exceptions=False)
    assert done.exit_code in (0, 1), done.output
    return saved


def hostile_run(folder):
    """A run whose target has markup in its name, its errors and its reasons for declining."""
    code = padding(
        f"if mode == 'reflect': raise ValueError({HOSTILE!r})",
        f"if mode == 'circular': raise NotImplementedError({HOSTILE!r})",
    )
    return save(folder, code, "-k", PADS, name="<img src=x onerror=alert(1)> `a|b` [c](d).py")
