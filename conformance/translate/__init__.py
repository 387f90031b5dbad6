"""A PyTorch call in another library's words, or the reverse."""
