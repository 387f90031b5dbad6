"""A toy family, whose operator has a result of another rank."""
