import opconform

test_pytorch = opconform.suite("ggml", baseline="ggml.toml")
