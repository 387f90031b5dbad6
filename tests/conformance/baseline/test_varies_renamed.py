"""An entry with `varies` outlives the name of its cause, and still accepts no other fault."""

import re
from pathlib import Path

import pytest

FLAKY = """
def pad(x, pad, mode):
    y = reference.pad(x, pad, mode)
    if x.shape[-1] % {} == 0 and y.size:
        x[...] = 0
    {}
    return y
"""


@pytest.mark.slow
@pytest.mark.parametrize("edits", [["cause"], ["cause", "summary"]], ids=["cause", "and-summary"])
def test_a_renamed_cause(cli, kernel, edits):
    def gate(modulus, more="", *options):
        words = "-k", "int16 and replicate", "--baseline", "known.toml", "--jobs", 1
        return cli("check", kernel(FLAKY.format(modulus, more)), *words, *options)

    gate(2, "", "--update-baseline")
    text = Path("known.toml").read_text().replace('reason = ""', 'reason = "bug 7"\nvaries = true')
    for key in edits:
        text = re.sub(f"(?m)^{key} = .*", f'{key} = "of-old"', text)
    Path("known.toml").write_text(text)
    run = gate(3)
    assert run.status == 0, run.output
    assert "bug 7" in run.output
    assert gate(3, "if x.shape[-1] == 5: y = y[..., 1:]").status == 1
    gate(3, "", "--update-baseline")
    assert Path("known.toml").read_text().count("[[known]]") == 1
    assert 'cause = "input-modified"' in Path("known.toml").read_text()


def test_another_fault_in_the_very_same_cases_is_no_renaming(cli, kernel):
    def gate(result, *options):
        path = kernel(f"def full(shape, value, dtype): return {result}")
        return cli("check", path, "--case", "full:int8:3:value=1", "--baseline", "k.toml", *options)

    gate("np.ones(shape)", "--update-baseline")
    Path("k.toml").write_text(Path("k.toml").read_text().replace('reason = ""', "varies = true"))
    assert [gate("np.zeros(shape)").status, gate("None").status] == [0, 1]
