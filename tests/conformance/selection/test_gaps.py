"""What was offered or asked for and is not checked is never part of a silent pass."""

from pathlib import Path

MISNAMED = """
pad = reference.pad

def interpolate(x, output_size=None, mode="nearest"):
    return reference.interpolate(x, output_size, mode=mode)
"""
SOME = "-k", "int16 and (replicate or nearest)", "--jobs", 1
OWN = '[tool.opconform]\ncases = ["full:int16:3:value=1"]\nkeywords = "int16 and (full or reflect)"'


def test_a_function_that_can_take_no_call_is_an_error_that_names_the_parameter(cli, kernel):
    run = cli("check", kernel(MISNAMED), *SOME)
    assert run.status == 2
    assert "can take no call, since it has no parameter size (it has output_size)" in run.output
    assert cli("sweep", kernel(MISNAMED), "--max", 2, "--jobs", 1).status == 2
    assert cli("check", kernel(MISNAMED), "-k", "int16 and replicate", "--jobs", 1).status == 0
    mended = kernel(MISNAMED.replace("output_size", "size"), "mended.py")
    assert cli("check", mended, *SOME).status == 0


def test_under_a_baseline_of_the_first_edition_that_is_a_note(cli, kernel):
    path = kernel(MISNAMED)
    gate = "--baseline", "known.toml"
    cli("check", path, "-k", "int16 and replicate", *gate, "--update-baseline")
    assert cli("check", path, *SOME, *gate).status == 2
    Path("known.toml").write_text(
        Path("known.toml").read_text().replace("edition =", "# edition =")
    )
    run = cli("check", path, "-k", "int16 and replicate", "--case", "full:int8:1:value=1", *gate)
    assert run.status == 2  # no case at all is left
    cases = "--case", "pad:int16:2:pad=1,1", "--case", "full:int8:1:value=1"
    run = cli("check", path, *cases, *gate)
    assert run.status == 0
    assert "This is an error once the baseline is updated" in run.output


def test_an_own_case_of_an_operator_that_a_target_lacks(cli, kernel):
    Path("pyproject.toml").write_text(OWN)
    pads, fills = kernel("pad = reference.pad", "pads.py"), kernel("full = reference.full")
    alone = cli("check", pads, "--jobs", 1)
    assert alone.status == 2
    assert "no full for the case full:int16:3:value=1" in alone.output
    both = cli("check", pads, fills, "--jobs", 1)
    assert both.status == 0
    assert "Not checked: pads has no full for the case full:int16:3:value=1." in both.output
    assert cli("check", pads, "-k", "int16 and reflect", "--jobs", 1).status == 0


def test_a_misspelt_function_and_an_imported_one_are_pointed_out(cli, kernel):
    path = kernel("""
        from torch.nn.functional import pad

        def pad_backwards(grad_output, input_shape, pad): ...
        def pad_helper(): ...
    """)
    run = cli("check", path.name, "--array", "torch", "--case", "pad:int8:2:pad=1,1", save=True)
    assert run.saved["notes"] == [
        "pad in my_kernels.py is PyTorch's own function, imported under that name.",
        "Not checked: pad_backwards in my_kernels.py is no operator; did you mean pad_backward?",
    ]


def test_a_sweep_that_computed_nothing_or_lacks_a_named_mode_is_no_pass(cli, kernel):
    declines = kernel("def pad(x, pad, mode): raise NotImplementedError", "declines.py")
    run = cli("sweep", declines, "--max", 4, "--jobs", 1)
    assert (run.status, "computed no pair at all" in run.output) == (1, True)
    run = cli("sweep", kernel("pad = reference.pad"), "--mode", "reflect", "--mode", "bilinear")
    assert (run.status, "has no interpolate for --mode bilinear" in run.output) == (2, True)


def test_own_cases_that_need_another_kind_of_run_are_pointed_out(cli, kernel):
    resize = "resize:float32:2x2:convention=opencv:mode=linear:to=3,3"
    Path("pyproject.toml").write_text(OWN.replace("full:int16:3:value=1", resize))
    run = cli("check", kernel("pad = reference.pad"), "--jobs", 1)
    assert "Not checked: 1 of your cases, which run with --convention." in run.output


def test_shards_of_two_versions_of_a_target_are_not_merged(cli, kernel):
    for shard in (1, 2):
        path = kernel(f"__version__ = '1.{shard}'\nfull = reference.full")
        cli(
            "check", path, "-k", "int8 or int16", "--shard", f"{shard}/2", "--json", f"{shard}.json"
        )
    run = cli("report", "1.json", "2.json")
    assert (run.status, "version of the target" in run.output) == (2, True)


def test_a_pass_names_an_operator_that_was_never_computed(cli, kernel):
    path = kernel("""
        interpolate = None
        full = reference.full

        def pad(x, pad):
            raise NotImplementedError
    """)
    run = cli("check", path, "--case", "pad:int8:2:pad=1,1", "--case", "full:int8:2:value=1")
    assert "conforms on 1 case. It declined every valid call of pad." in run.output
    assert "my_kernels.py is not a function." in run.output
