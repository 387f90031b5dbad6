"""A command that the user typed, as the words that start a program."""

import re
import shlex
import sys

# Quoted text, or a backslash with what follows it. The group marks one that can escape nothing.
_PIECES = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|(\\[\w.])|\\.""", re.DOTALL)


def words_of(command: str) -> list[str]:
    """As a shell splits it, with nothing expanded. Raises ValueError for an open quotation.

    On Windows a backslash is an ordinary character. Elsewhere it is one before a letter, a digit,
    `_` or `.`, so that a Windows path also reaches such a program as Wine.
    """
    if sys.platform == "win32":
        lexer = shlex.shlex(command, posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
        return list(lexer)
    return shlex.split(
        _PIECES.sub(lambda piece: "\\" + piece[0] if piece[1] else piece[0], command)
    )
