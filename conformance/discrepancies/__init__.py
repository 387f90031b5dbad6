"""How other libraries differ from PyTorch, each finding confirmed."""
