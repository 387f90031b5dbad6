"""The ways in which something cannot be run."""

_KEPT_AT_EACH_END = 300


class UsageError(Exception):
    """Nothing can be judged: the message names the cause, and the command exits with 2."""


class Unsupported(NotImplementedError):
    """A target's signature or array library cannot express one case."""


class NotAnArray(Exception):
    """A target returned something else."""


class Stopped(Exception):
    """The run was told to stop before it had anything to report."""


def describe(error: BaseException) -> str:
    """The type and the message of an exception, in one line. Our own reasons need no type."""
    message = " ".join(str(error).split())
    if len(message) > 2 * _KEPT_AT_EACH_END:  # some libraries give the reason last
        message = f"{message[:_KEPT_AT_EACH_END]} ... {message[-_KEPT_AT_EACH_END:]}"
    if isinstance(error, Unsupported):
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
