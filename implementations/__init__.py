"""Our JAX and CuPy kernels, and the adapters for PyTorch and for users' code."""
