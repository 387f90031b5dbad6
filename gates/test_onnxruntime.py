import opconform

test_pytorch = opconform.suite("onnxruntime", baseline="onnxruntime.toml")
