"""A toy family, whose operator has two results."""
