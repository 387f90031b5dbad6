import opconform

test_pytorch = opconform.suite("torch")
