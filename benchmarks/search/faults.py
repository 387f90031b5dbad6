"""The thirty faults, by name. They were written before the search, and are not to be changed."""

from benchmarks.search import copies, resizes
from benchmarks.search.fault import Fault

FAULTS = {
    name: each
    for module in (resizes, copies)
    for name, each in vars(module).items()
    if isinstance(each, Fault)
}
