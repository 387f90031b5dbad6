"""conda-forge's build of ggml, in the folder that GGML_LIB names, on Mesa's software device."""

import os

import pytest

pytestmark = pytest.mark.vulkan


@pytest.fixture
def check(cli, monkeypatch):
    # ggml passes over a software device unless it is named.
    monkeypatch.setenv("GGML_VK_VISIBLE_DEVICES", "0")
    chosen = ("--ggml-lib", os.environ["GGML_LIB"], "-k", "constant and float32")
    return lambda target: cli("check", target, *chosen, save=True)


def test_vulkan_mishandles_a_negative_zero_pad(check):
    outcome = check("ggml:vulkan")
    assert (outcome.status, outcome.causes) == (1, ["negative-pad"])
    assert "Vulkan0" in outcome.saved["targets"][0]["about"]
    assert "--ggml-lib" in outcome.findings[0]["replay"]


def test_the_cpu_backend_of_the_same_build_does_not(check):
    outcome = check("ggml")
    assert outcome.status == 0
    assert outcome.counts["pass"] > 150
    assert "ggml 0.12.0" in outcome.saved["targets"][0]["about"]
