"""A toy family, whose operator has two operands, and a gradient that is given both."""
