import opconform

test_pytorch = opconform.suite("jax")
test_conventions = opconform.suite("jax", convention="all", sample=2000)
