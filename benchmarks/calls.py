"""The calls that the benchmarks of our CUDA kernels make."""

# (function, input shape, arguments), at the sizes of real models
CALLS = [
    ("interpolate", (8, 256, 40, 40), {"scale_factor": 2.0}),
    ("interpolate", (8, 64, 128, 128), {"size": (256, 256), "mode": "bilinear"}),
    ("interpolate", (8, 768, 37, 37), {"size": (16, 16), "mode": "bicubic"}),
    ("pad", (8, 320, 64, 64), {"pad": (1, 1, 1, 1), "mode": "circular"}),
    ("pad", (64, 1, 480000), {"pad": (200, 200), "mode": "reflect"}),
    ("avg_pool2d", (32, 256, 56, 56), {"kernel_size": 2}),
    ("max_pool2d", (32, 64, 112, 112), {"kernel_size": 3, "stride": 2, "padding": 1}),
    ("adaptive_avg_pool2d", (32, 2048, 7, 7), {"output_size": 1}),
    ("full_like", (64, 1024, 1024), {"value": 1.5}),
]
