"""opconform: does a resize, pad or fill kernel do what PyTorch does, and if not, why?"""

from opconform.api import assert_conforms, check, suite
from opconform.implementations.errors import UsageError

__all__ = ["UsageError", "assert_conforms", "check", "suite"]
__version__ = "0.1.0"
