"""opconform: does a resize, pad or fill kernel do what PyTorch does, and if not, why?"""

__version__ = "0.1.0"
