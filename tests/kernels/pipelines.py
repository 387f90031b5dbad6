"""Image pipelines in the real libraries: faithful ports, and ports with one slip."""

from functools import partial

import cv2
import numpy as np
from PIL import Image, ImageOps

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BILINEAR, BICUBIC = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC


def pillow(x, size, filter=BICUBIC, **options):
    return np.asarray(
        Image.fromarray(np.ascontiguousarray(x)).resize(size[::-1], filter, **options)
    )


def opencv(x, size, flag=cv2.INTER_LINEAR):
    return cv2.resize(np.ascontiguousarray(x), size[::-1], interpolation=flag)


def pytorch(x, size, dtype="uint8", **options):
    import torch

    tensor = torch.from_numpy(x.astype(dtype)).permute(2, 0, 1)[None]
    options = {"mode": "bicubic", "antialias": True} | options
    return torch.nn.functional.interpolate(tensor, size, **options)[0].permute(1, 2, 0).numpy()


def short_side(h, w, side=256, whole=int):
    return (side, whole(side * w / h)) if h <= w else (whole(side * h / w), side)


def centre(slack):
    return slack // 2


def normalize(x, divisor=255, mean=MEAN, std=STD):
    return ((x / np.float32(divisor) - np.float32(mean)) / np.float32(std)).transpose(2, 0, 1)


def classifier(x, size=short_side, resize=pillow, anchor=centre, finish=normalize, side=224):
    """As the processors of DINOv2 and ResNet-50 do."""
    x = resize(x, size(*x.shape[:2]))
    top, left = (anchor(length - side) for length in x.shape[:2])
    return finish(x[top : top + side, left : left + side])


def vit(x, resize=partial(pillow, filter=BILINEAR), size=(224, 224)):  # noqa: B008
    return normalize(resize(x, size), mean=0.5, std=0.5)


def detr(x):
    short, long = sorted(x.shape[:2])
    side = 1333 * short / long if long / short * 800 > 1333 else 800
    size = (short, long) if round(side) == short else (round(side), int(side * long / short))
    return normalize(pillow(x, size if x.shape[0] <= x.shape[1] else size[::-1], BILINEAR))


def letterbox(x, value=114, anchor=centre, whole=round, resize=opencv, side=160, mode="constant"):
    """As YOLO's."""
    h, w = (whole(n * side / max(x.shape[:2])) for n in x.shape[:2])
    amounts = [(anchor(side - n), side - n - anchor(side - n)) for n in (h, w)]
    options = {"constant_values": value} if mode == "constant" else {}
    x = np.pad(resize(x, (h, w)), [*amounts, (0, 0)], mode, **options)
    return normalize(x, mean=0, std=1)


def boxed_vit(x):
    padded = ImageOps.pad(Image.fromarray(x), (224, 224), BILINEAR)
    return normalize(np.asarray(padded), mean=0.5, std=0.5)


def by_float_scale(h, w):
    """49 * (256 / 49) is a hair below 256."""
    scale = 256 / min(h, w)
    return int(h * scale), int(w * scale)


def tiled(x):
    x = normalize(pillow(x, (448, 448)))
    return x.reshape(3, 2, 224, 2, 224).transpose(1, 3, 0, 2, 4).reshape(4, 3, 224, 224)


def changed(**steps):
    return partial(classifier, **steps)


def torch_bilinear(x, size, **options):
    return pytorch(x, size, mode="bilinear", **options)


def cropped_first(x):
    side = min(x.shape[:2])
    top, left = (centre(length - side) for length in x.shape[:2])
    return classifier(x[top : top + side, left : left + side], size=partial(short_side, side=224))


def padded_first(x):
    slacks = [max(x.shape[:2]) - length for length in x.shape[:2]]
    amounts = [(centre(slack), slack - centre(slack)) for slack in slacks]
    return letterbox(np.pad(x, [*amounts, (0, 0)], constant_values=114))


def by_factor(x, size):
    factor = 160 / max(x.shape[:2])
    return cv2.resize(x, None, fx=factor, fy=factor)


def truncating(x, size):
    return torch_bilinear(x, size, dtype="float32").astype(np.uint8)


# By name: the port, its original, and the steps in which they differ.
SLIPS = {
    "long side rounded": (changed(size=partial(short_side, whole=round)), classifier, "size"),
    "short side 224": (changed(size=partial(short_side, side=224)), classifier, "size"),
    "square before the crop": (changed(size=lambda h, w: (256, 256)), classifier, "size"),
    "float scale": (changed(size=by_float_scale), classifier, "size"),
    "opencv": (changed(resize=partial(opencv, flag=cv2.INTER_CUBIC)), classifier, "filter"),
    "opencv area": (partial(vit, resize=partial(opencv, flag=cv2.INTER_AREA)), vit, "filter"),
    "no antialias": (partial(vit, resize=partial(torch_bilinear, antialias=False)), vit, "filter"),
    "float resize": (partial(vit, resize=partial(torch_bilinear, dtype="float32")), vit, "filter"),
    "bilinear": (changed(resize=partial(pillow, filter=BILINEAR)), classifier, "filter"),
    "nearest": (changed(resize=partial(opencv, flag=cv2.INTER_NEAREST)), classifier, "filter"),
    "hamming": (changed(resize=partial(pillow, filter=Image.HAMMING)), classifier, "filter"),
    "crop rounded": (changed(anchor=lambda slack: round(slack / 2)), classifier, "crop"),
    "crop at the corner": (changed(anchor=lambda slack: 0), classifier, "crop"),
    "letterbox black": (partial(letterbox, value=0), letterbox, "pad"),
    "letterbox at the corner": (partial(letterbox, anchor=lambda slack: 0), letterbox, "pad"),
    "letterbox truncated": (partial(letterbox, whole=int), letterbox, "size"),
    "bgr": (lambda x: classifier(x[..., ::-1]), classifier, "channels"),
    "hwc": (lambda x: classifier(x).transpose(1, 2, 0), classifier, "channels"),
    "over 256": (changed(finish=partial(normalize, divisor=256)), classifier, "normalize"),
    "other mean": (changed(finish=partial(normalize, mean=0.5)), classifier, "normalize"),
    "letterbox for a stretch": (boxed_vit, vit, "size pad"),
    "stretch for a crop": (changed(size=lambda h, w: (224, 224)), classifier, "size crop"),
    "crop first": (cropped_first, changed(size=partial(short_side, side=224)), "crop"),
    "pad first": (padded_first, letterbox, "pad"),
    "edge for a colour": (partial(letterbox, mode="edge"), letterbox, "pad"),
    "scale factor": (partial(letterbox, resize=by_factor), letterbox, "filter"),
    "truncated to uint8": (partial(vit, resize=truncating), vit, "filter"),
    "transposed": (lambda x: vit(x).transpose(0, 2, 1), vit, "channels"),
    "reshaped": (lambda x: vit(x).transpose(1, 2, 0).reshape(3, 224, 224), vit, "channels"),
    "not normalized": (changed(finish=lambda x: x.transpose(2, 0, 1)), classifier, "normalize"),
    "tiles": (tiled, classifier, "unexplained"),
}
FAITHFUL = {
    "pytorch for pillow": (changed(resize=pytorch), classifier),
    "pytorch bilinear for pillow": (partial(vit, resize=torch_bilinear), vit),
    "float16 with a batch": (lambda x: classifier(x)[None].astype(np.float16), classifier),
    "rounded floats for opencv": (
        partial(letterbox, resize=lambda x, size: np.rint(opencv(np.float32(x), size))),
        letterbox,
    ),
}
