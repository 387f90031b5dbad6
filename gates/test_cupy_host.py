import opconform

test_pytorch = opconform.suite("cupy-host")
test_conventions = opconform.suite("cupy-host", convention="all", sample=2000)
