import numpy as np
import pytest
import torch

EXACT = """
    def interpolate(x, size):
        rows, columns = (np.arange(m) * n // m for n, m in zip(x.shape[2:], size))
        return x[:, :, rows][..., columns]
"""


@pytest.mark.slow
def test_dfdx_diverges_only_where_a_length_of_one_stays(cli):
    run = cli(
        "sweep",
        "dfdx-model",
        "--max",
        64,
        "--mode",
        "nearest",
        "--mode",
        "bilinear+corners",
        save=True,
    )
    assert run.status == 1
    modes = run.saved["modes"]
    assert modes["nearest"]["pairs"] == modes["bilinear+corners"]["pairs"] == 4096
    assert modes["nearest"]["diverging"] == []
    assert modes["bilinear+corners"]["diverging"] == [[1, 1]]
    assert modes["nearest"]["unsupported"] == 64 * 63 // 2
    assert cli("check", "dfdx-model", "--case", modes["bilinear+corners"]["example"]).status == 1


def test_pairs_that_a_quirk_excuses_diverge_but_are_marked(cli, kernel):
    def differs(n, m):
        ramp = torch.arange(float(n)).expand(1, 1, 2, n)
        theirs = torch.nn.functional.interpolate(ramp, (2, m))[0, 0, 0]
        return theirs.tolist() != list(np.arange(m) * n // m)

    expected = [[n, m] for n in range(1, 49) for m in range(1, 49) if differs(n, m)]
    run = cli("sweep", kernel(EXACT), "--max", 48, "--mode", "nearest", save=True)
    nearest = run.saved["modes"]["nearest"]
    assert run.status == 0
    assert [26, 22] in expected
    assert nearest["diverging"] == nearest["excused"] == expected


def test_without_a_mode_it_does_all_modes_of_every_family(cli):
    run = cli("sweep", "reference", "--max", 2, save=True)
    assert run.status == 0
    wanted = {"nearest-exact", "bicubic+antialias", "trilinear+corners", "area", "circular"}
    wanted |= {"max_pool3d+ceil+indices", "adaptive_avg_pool1d", "grid_sample/bicubic+border"}
    assert wanted <= run.saved["modes"].keys()


def test_a_wrong_wrap_is_found_by_length_and_amount(cli, catalogued):
    run = cli(
        "sweep",
        catalogued("WRONG['wraps_only_once'].make()"),
        "--max",
        5,
        "--mode",
        "circular",
        save=True,
    )
    pairs = run.saved["modes"]["circular"]["diverging"]
    assert [2, 3] in pairs
    assert all(amount > length for length, amount in pairs)


def test_it_survives_crashes(cli, kernel):
    path = kernel("""
        import os

        def interpolate(x, size):
            if x.shape[-1] == 3 and size[-1] > 4:
                os.abort()
            return reference.interpolate(x, size)
    """)
    run = cli("sweep", path, "--max", 6, "--mode", "nearest", save=True)
    nearest = run.saved["modes"]["nearest"]
    assert run.status == 1
    assert (nearest["pairs"], nearest["crashed"]) == (36, [[3, 5], [3, 6]])


def test_a_sweep_that_computes_nothing_does_not_pass(cli, kernel):
    assert cli("sweep", "dfdx-model", "--max", 3, "--mode", "area").status == 1
    lacking = cli("sweep", kernel(EXACT), "--max", 3)
    assert lacking.status == 2
    assert "no mode parameter" in lacking.output


def test_the_right_bits_do_not_excuse_a_view_or_a_changed_input(cli, kernel):
    path = kernel("""
        def interpolate(x, size):
            y = x if x.shape[-1] == size[-1] == 2 else reference.interpolate(x, size)
            if (x.shape[-1], size[-1]) == (3, 2):
                x[...] = 0
            return y
    """)
    run = cli("sweep", path, "--max", 4, "--mode", "nearest", save=True)
    assert run.saved["modes"]["nearest"]["diverging"] == [[2, 2], [3, 2]]


def test_a_death_that_needs_earlier_pairs_is_not_lost(cli, kernel):
    path = kernel("""
        import os

        def interpolate(x, size):
            if not os.path.exists("died"):
                open("died", "w").close()
                os.abort()
            return reference.interpolate(x, size)
    """)
    run = cli("sweep", path, "--max", 3, "--mode", "nearest", "--jobs", 1, save=True)
    assert (run.status, run.saved["modes"]["nearest"]["crashed"]) == (1, [[1, 3]])
