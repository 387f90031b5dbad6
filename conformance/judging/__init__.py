"""Calling the target, asking the spec and PyTorch, and deciding the verdict."""
