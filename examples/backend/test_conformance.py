import opconform

test_tiny = opconform.suite()
