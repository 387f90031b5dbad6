"""In which step a port of an image pipeline differs from the original."""
