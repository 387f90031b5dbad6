import safetensors.torch
import torch

FILES = "--input", "x.safetensors", "--output", "x.safetensors"


def tensors():
    x = torch.rand(1, 3, 8, 9, generator=torch.Generator().manual_seed(0)).bfloat16()
    return {"input": x, "output": torch.nn.functional.interpolate(x, (13, 5), mode="bilinear")}


def test_bfloat16_is_never_taken_for_float16(cli):
    safetensors.torch.save_file(tensors(), "x.safetensors")
    run = cli("identify", *FILES, "--dtype", "f16")
    assert (run.status, "holds bfloat16, but --dtype says float16" in run.output) == (2, True)
    for options in ((), ("--dtype", "bf16")):
        run = cli("identify", *FILES, *options, "--json", "found.json")
        assert (run.status, run.output.split()[0]) == (0, "bfloat16")


def test_a_file_in_pytorchs_older_format_is_read(cli):
    torch.save(tensors(), "x.pt", _use_new_zipfile_serialization=False)
    assert "mode='bilinear'" in cli("identify", "--input", "x.pt", "--output", "x.pt").output
