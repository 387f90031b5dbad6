"""The ways in which something cannot be run."""


class UsageError(Exception):
    """Nothing can be judged: the message names the cause, and the command exits with 2."""


class Unsupported(NotImplementedError):
    """A target's signature or array library cannot express one case."""


class NotAnArray(Exception):
    """A target returned something else."""


class Stopped(Exception):
    """The run was told to stop before it had anything to report."""


def describe(error: BaseException) -> str:
    """The type and the first line of an exception. Our own reasons need no type."""
    first = str(error).strip().partition("\n")[0][:300]
    if isinstance(error, Unsupported):
        return first
    return f"{type(error).__name__}: {first}" if first else type(error).__name__
