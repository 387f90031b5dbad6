"""Exporters with their runtimes, which take a PyTorch module where other targets take arrays."""
