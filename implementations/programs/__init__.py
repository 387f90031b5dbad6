"""Kernels in other languages, driven over standard input and output."""
