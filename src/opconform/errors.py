"""The ways in which something cannot be run."""

_KEPT_AT_EACH_END = 300


class UsageError(Exception):
    """Nothing can be judged: the message names the cause, and the command exits with 2."""


class Unsupported(NotImplementedError):
    """A target's signature or array library cannot express one case."""


class NotConverted(Unsupported):
    """An exporter or its runtime has refused a module."""

    PREFIX = "does not convert: "

    def __str__(self) -> str:
        return self.PREFIX + super().__str__()


class NotAnArray(Exception):
    """A target returned something else."""


class Stopped(Exception):
    """The run was told to stop before it had anything to report."""


def one_line(text: str) -> str:
    line = " ".join(text.split())
    if len(line) > 2 * _KEPT_AT_EACH_END:  # some libraries give the reason last
        return f"{line[:_KEPT_AT_EACH_END]} ... {line[-_KEPT_AT_EACH_END:]}"
    return line


def describe(error: BaseException) -> str:
    """The type and the message of an exception, in one line. Our own reasons need no type."""
    message = one_line(str(error))
    if isinstance(error, Unsupported):
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
