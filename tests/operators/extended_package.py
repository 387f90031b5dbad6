"""Runs commands and scripts, one for each line of standard input, with one import of PyTorch."""

import contextlib
import io
import json
import os
import runpy
import sys
import traceback

from click.testing import CliRunner

from opconform.cli import main


def run(words):
    if words[0] != "python":
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        return result.exit_code, result.output
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(words[1])
    return 0, printed.getvalue()


if __name__ == "__main__":
    # Workers inherit the standard streams, and must not get at the requests or the replies.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    for line in requests:
        folder, *words = json.loads(line)
        os.chdir(folder)
        try:
            reply = run(words)
        except Exception:
            reply = None, traceback.format_exc()
        print(json.dumps(reply), file=replies, flush=True)
