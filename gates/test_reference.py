import opconform

test_pytorch = opconform.suite("reference")
test_conventions = opconform.suite("reference", convention="all", sample=2000)
