"""What an audit sees of a model, and the models that it refuses."""

import tomllib

import pytest

NET = """
class Block(nn.Module):
    def forward(self, x):
        return F.pad(x, (1, 0))[..., 1:]

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(2, 2, 3, padding=1, padding_mode="circular")
        self.blocks = nn.Sequential(Block(), Block())
        self.table = nn.Parameter(torch.randn(1, 9, 2))
        self.script = torch.jit.trace(nn.AdaptiveAvgPool2d(2), torch.ones(1, 2, 6, 6))
        self.spare = nn.Upsample(scale_factor=2)

    def forward(self, image, sound, flag):
        x = self.blocks(self.stem(image))
        grid = self.table.reshape(1, 3, 3, 2)
        table = F.interpolate(grid.permute(0, 3, 1, 2), x.shape[2:], mode="bicubic")
        spectrum = torch.stft(sound, 8, window=torch.ones(8), return_complex=True).abs()
        written = torch.full((1, 2, 6, 6), 0.5)
        written += x
        sampled = F.grid_sample(written, grid, align_corners=False)
        pooled = F.max_pool2d(-x if flag else x, 2, return_indices=True)
        rest = self.script(x), F.pixel_shuffle(x.repeat(1, 2, 1, 1), 2)
        return {"all": [table, spectrum, sampled, pooled, rest]}

def model():
    return Net(), {"image": torch.randn(1, 2, 6, 6), "sound": torch.randn(20), "flag": False}
"""


@pytest.fixture(scope="module")
def seen(audit):
    return audit("--on", "reference", net=NET)


def test_each_distinct_call_of_each_line_is_listed_once_in_order(seen):
    assert [(c["op"], c["module"], c["line"], c["times"], c["inside"]) for c in seen.calls] == [
        ("pad", "stem", "net.py:19", 1, ""),
        ("pad", "blocks.0", "net.py:7", 2, ""),
        ("interpolate", "", "net.py:21", 1, ""),
        ("pad", "", "net.py:22", 1, "stft"),
        ("full", "", "net.py:23", 1, ""),
        ("grid_sample", "", "net.py:25", 1, ""),
        ("max_pool2d", "", "net.py:26", 1, ""),
        ("adaptive_avg_pool2d", "script", "net.py:27", 1, "TorchScript"),
    ]
    assert seen.calls[0]["case"] == "pad:float32:1x2x6x6:mode=circular:pad=1,1,1,1"
    assert seen.calls[3]["case"] == "pad:float32:1x1x20:mode=reflect:pad=4,4"


def test_a_call_keeps_its_strides_and_a_view_of_a_parameter_is_a_parameter(seen):
    resize = seen.calls[2]
    assert (resize["shape"], resize["strides"]) == ([1, 2, 3, 3], [18, 1, 6, 2])
    assert "layout=channels-last" in resize["case"]
    assert [call["parameters"] for call in seen.calls] == [[], [], ["x"], [], [], ["grid"], [], []]


def test_what_could_not_be_seen_is_said(seen):
    assert "did not run on the example: spare." in seen.output
    assert "as part of the whole model: pixel_shuffle." in seen.output
    assert "source lines inside TorchScript" in seen.output


def test_right_kernels_pass_and_get_the_calls_as_settings(seen):
    assert (seen.status, seen.route["model"]) == (0, "same")
    assert {call["verdict"] for call in seen.calls} == {"pass"}
    printed = seen.output[seen.output.index("[tool.opconform]") : seen.output.rindex("]") + 1]
    assert set(tomllib.loads(printed)["tool"]["opconform"]["cases"]) >= {
        call["case"] for call in seen.calls
    }


ODD = """
import enum, numpy as np
Mode = enum.StrEnum("Mode", ["bilinear"])

class Scripted(nn.Module):
    def forward(self, x):
        y = F.interpolate(x, scale_factor=1.5, mode="bicubic", antialias=True)
        return F.grid_sample(y, x.permute(0, 2, 3, 1), "nearest", "border", True)

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.exported = torch.jit.trace(Scripted(), torch.ones(1, 2, 4, 4))

    def forward(self, x):
        return (
            F.interpolate(input=x, scale_factor=2, mode=Mode.bilinear, align_corners=True),
            F.interpolate(x[..., ::2], size=np.array([3, 5]).tolist()),
            F.max_pool2d(x.expand(3, -1, -1, -1), [np.int64(2)], [], ceil_mode=True),
            torch.constant_pad_nd(x, [1, 0], -1.5),
            x.new_full((2,), 3, dtype=torch.int8),
            x.clone().fill_(torch.tensor(2.0)),
            self.exported(x),
        )

def model():
    return Net(), [torch.randn(1, 2, 4, 4)]
"""


def test_a_call_has_one_id_however_it_is_written(audit):
    done = audit("--on", "torch", net=ODD)
    assert [call["case"] for call in done.calls] == [
        "interpolate:float32:1x2x4x4:mode=bilinear:scale=2.0,2.0:corners=true",
        "interpolate:float32:1x2x4x2:mode=nearest:size=3,5:layout=stepped",
        "max_pool2d:float32:3x2x4x4:kernel_size=2,2:ceil_mode=true:layout=broadcast",
        "pad:float32:1x2x4x4:mode=constant:pad=1,0:value=-1.5",
        "full:int8:2:value=3",
        "fill_:float32:1x2x4x4:value=2.0",
        "interpolate:float32:1x2x4x4:mode=bicubic:scale=1.5,1.5:corners=false:antialias=true",
        "grid_sample:float32:1x2x6x6:mode=nearest:grid=1x4x4x2:grid.layout=planar"
        ":grid.data=around:padding_mode=border:align_corners=true",
    ]
    assert done.status == 0


def test_a_model_with_no_such_call_says_so(audit):
    done = audit("--on", "torch", net="def model(): return nn.Linear(2, 2), torch.ones(2)")
    assert (done.status, done.calls) == (0, [])
    assert "makes no call of an operator that opconform knows" in done.output


BAD = """
def raises():
    return nn.Linear(2, 2), (undefined,)
def no_module():
    x = torch.ones(2)
    return "net", (x,)
def refused():
    return nn.Linear(2, 2), (torch.ones(3),)
class Picky(nn.Module):
    def forward(self, x):
        return x.view(1, 1, 4, 4)
def picky():
    return Picky(), (torch.ones(1, 1, 4, 4),)
def dies():
    import os; os.abort()
"""


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("net.py:raises", ["NameError", "net.py:6: return nn.Linear(2, 2), (undefined,)"]),
        ("net.py:no_module", ["returned str, tuple", 'net.py:9: return "net", (x,)']),
        ("net:refused", ["refuses the example inputs", "cannot be multiplied", "net.py:11"]),
        (
            "net.py:picky --shape 5x5",
            ["refuses the shape (1, 1, 5, 5)", "net.py:14: return x.view"],
        ),
        ("net.py:dies", ["SIGABRT"]),
        ("net.py:absent", ["net.py has no absent"]),
        ("net.pt", ["names no function"]),
        ("net.py:picky --shape 0x4", ["is not positive lengths"]),
        ("net.py:picky --tolerance nan", ["finite number"]),
        ("net.py:picky --fix net.py", ["--fix would overwrite net.py"]),
    ],
)
def test_what_cannot_be_audited_is_exit_2_with_the_users_own_line(audit, words, said):
    model, *rest = words.split()
    done = audit("--on", "torch", *rest, model=model, net=BAD)
    assert (done.status, done.saved) == (2, None)
    assert all(each in done.output for each in said), done.output
