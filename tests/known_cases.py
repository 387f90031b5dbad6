"""What PyTorch 2.13 answers on x86-64, for small calls at which ports tend to go wrong."""

# fmt: off
# ruff: noqa: E501
from dataclasses import dataclass
from math import inf, nan

REFUSED = None


@dataclass
class Known:
    """Values are flat. With `at`, `gives` is that one element of a result of this `shape`."""

    id: str
    values: object
    gives: object
    at: tuple | None = None
    shape: tuple | None = None
    bits: int | None = None
    exact: bool = True


# Every kernel must give these.
REQUIRED = [
    Known("interpolate:float32:1x1x5:mode=nearest:size=3", range(5), [0, 1, 3]),
    Known("interpolate:float32:1x1x5:mode=nearest-exact:size=3", range(5), [0, 2, 4]),
    Known("interpolate:float32:1x1x26:mode=nearest:size=22", range(26), [0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12, 14, 15, 16, 17, 18, 20, 21, 22, 23, 24]),
    Known("interpolate:float32:1x1x14:mode=nearest-exact:size=23", range(14), [0, 0, 1, 2, 2, 3, 3, 4, 5, 5, 6, 6, 7, 8, 8, 9, 10, 10, 11, 11, 12, 13, 13]),
    Known("interpolate:float32:1x1x3:mode=nearest:scale=1.6", [0, 1, 2], [0, 0, 1, 1]),
    Known("interpolate:float32:1x1x3:mode=nearest:scale=1.6:recompute=true", [0, 1, 2], [0, 0, 1, 2]),
    Known("interpolate:float32:1x1x25:mode=nearest:scale=1.16", range(25), [0], at=(0, 0, 0), shape=(1, 1, 28)),
    Known("interpolate:float32:1x1x4:mode=linear:size=1:corners=false", [0, 1, 2, 3], [1.5]),
    Known("interpolate:float32:1x1x4:mode=linear:size=1:corners=true", [5, 1, 2, 3], [5]),
    Known("interpolate:float32:1x1x3:mode=linear:scale=1.3", [0, 10, 20], [0, 10, 20]),
    Known("interpolate:float32:1x1x1x3:mode=bicubic:scale=1.0,1.3", [0, 10, 20], [-0.6771993637084961, 5.602664947509766, 15.193021774291992], exact=False),
    Known("interpolate:float32:1x1x1x4:mode=bicubic:size=1,8", [0, 0, 1, 1], [0, -0.03515625, -0.10546875, 0.2265625, 0.7734375, 1.10546875, 1.03515625, 1]),
    Known("interpolate:float32:1x1x1x4:mode=bicubic:size=1,8:antialias=true", [0, 0, 1, 1], [0, -0.021897809579968452, -0.06870228797197342, 0.203125, 0.796875, 1.0687023401260376, 1.021897792816162, 0.9999999403953552], exact=False),
    Known("interpolate:float32:1x1x1x4:mode=bilinear:size=1,2:antialias=true", [0, 8, 16, 24], [5.714285850524902, 18.285715103149414], exact=False),
    Known("interpolate:float32:1x1x1x4:mode=bilinear:size=1,7:antialias=true:corners=true", [0, 1, 2, 3], [0, 0.25, 0.75, 1.25, 1.75, 2.25, 2.75]),
    Known("interpolate:float32:1x1x3:mode=area:size=2", [0, 1, 2], [0.5, 1.5]),
    Known("interpolate:uint8:1x1x2x2:mode=bilinear:size=1,1", [0, 1, 0, 0], [1]),
    Known("interpolate:uint8:1x1x2x4:mode=bicubic:size=1,3", [255, 0, 0, 255, 255, 255, 255, 255], [237, 128, 237]),
    Known("pad:float32:2x2:mode=constant:pad=1,0,0,1", [1, 2, 3, 4], [0, 1, 2, 0, 3, 4, 0, 0, 0]),
    Known("pad:float32:1x1x4:mode=reflect:pad=-1,3", [1, 2, 3, 4], [2, 3, 4, 3, 2, 1]),
    Known("pad:float32:1x1x4:mode=replicate:pad=-5,3", [1, 2, 3, 4], [4, 4]),
    Known("pad:float32:1x1x4:mode=constant:pad=-5,3", [1, 2, 3, 4], REFUSED),
    Known("pad:float32:1x1x4:mode=circular:pad=4,0", [1, 2, 3, 4], [1, 2, 3, 4, 1, 2, 3, 4]),
    Known("pad:float32:1x1x4:mode=circular:pad=-1,2", [1, 2, 3, 4], [2, 3, 4, 2, 3]),
    Known("pad:int64:1x1x1:mode=constant:pad=1,0:value=9007199254740993", [0], [9007199254740992, 0]),
    Known("pad:uint8:1x1x1:mode=constant:pad=1,0:value=-1", [0], REFUSED),
    Known("full:uint8:2:value=-1", None, [255, 255]),
    Known("full:uint8:2:value=-0.5", None, REFUSED),
    Known("full:int8:2:value=-2.9", None, [-2, -2]),
    Known("full:int32:2:value=nan", None, REFUSED),
    Known("full:float16:2:value=1.0004882821813226", None, [1, 1], bits=0x3C00),
    Known("full:float16:2:value=65519.0", None, REFUSED),
    Known("full:float32:2:value=3.4028235e+38", None, REFUSED),
    Known("full:float32:2:value=1152921573326323713", None, [1.1529216420458004e+18, 1.1529216420458004e+18], bits=0x5D800001),
    Known("full:float32:2:value=-0.0", None, [-0.0, -0.0], bits=0x80000000),
    Known("full:bfloat16:2:value=-nan", None, [nan, nan], bits=0x7FC0),
    Known("full:bool:2:value=0.5", None, [True, True]),
]

# The spec allows these, and other answers too.
ALLOWED = [
    Known("interpolate:float64:1x1x26:mode=nearest:size=22", range(26), [0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 13, 14, 15, 16, 17, 18, 20, 21, 22, 23, 24]),
    Known("interpolate:float64:1x1x1x26:mode=nearest:size=1,22", range(26), [0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12, 14, 15, 16, 17, 18, 20, 21, 22, 23, 24]),
    Known("interpolate:float32:1x1x1x2:mode=nearest-exact:size=87,41", [0, 1], [0], at=(0, 0, 0, 20), shape=(1, 1, 87, 41)),
    Known("interpolate:float32:1x1x1x2:mode=nearest-exact:size=88,41", [0, 1], [1], at=(0, 0, 0, 20), shape=(1, 1, 88, 41)),
    Known("interpolate:float32:1x1x3:mode=nearest:scale=1.3", [0, 1, 2], [0, 0, 1]),
    Known("interpolate:float32:1x1x1x3:mode=nearest:scale=1.0,1.3", [0, 1, 2], [0, 1, 2]),
    Known("interpolate:float32:1x1x3:mode=nearest:scale=2.3", [0, 1, 2], [0, 0, 0, 1, 1, 2]),
    Known("interpolate_backward:float32:1x1x3:mode=nearest:scale=1.3", [1, 2, 4], [1, 2, 4]),
    Known("interpolate:int32:1x1x2:mode=nearest:size=4", [0, 1], REFUSED),
    Known("interpolate:float32:1x1x3:mode=linear:size=3", [1, inf, 3], [1, nan, 3]),
    Known("interpolate:float32:1x1x2:mode=linear:size=4", [1, inf], [nan, inf, inf, inf]),
    Known("interpolate:float32:1x1x2x1:mode=bilinear:size=4,1:antialias=true", [0, 8], [0, 0, 0, 0]),
    Known("interpolate:float16:1x1x1x4:mode=bilinear:size=1,2:antialias=true", [0, 1, 2, 3], REFUSED),
    Known("interpolate:bfloat16:1x1x2:mode=linear:size=4:corners=true", [256, 0], [256, 170, 85, 0]),
    Known("interpolate:uint8:1x3x2x1:mode=bilinear:size=1,1", range(6), REFUSED),
    Known("pad:float32:1x1x4:mode=reflect:pad=4,0", [1, 2, 3, 4], REFUSED),
    Known("pad:float32:1x1x4:mode=circular:pad=5,0", [1, 2, 3, 4], REFUSED),
    Known("pad:float32:1x1x4:mode=circular:pad=-2,3", [1, 2, 3, 4], REFUSED),
    Known("pad:float32:4:mode=reflect:pad=1,1", [1, 2, 3, 4], REFUSED),
    Known("full:int64:2:value=9.223372036854776e+18", None, [-9223372036854775808, -9223372036854775808]),
    Known("full:float16:1:value=70000.0", None, [inf], bits=0x7C00),
    Known("full:float8_e4m3fn:1:value=inf", None, [448], bits=0x7E),
]
