"""opconform: does a kernel do what PyTorch does, and if not, why?"""

from opconform.api import assert_conforms, audit, check, suite
from opconform.errors import UsageError

__all__ = ["UsageError", "assert_conforms", "audit", "check", "suite"]
__version__ = "0.2.0"
