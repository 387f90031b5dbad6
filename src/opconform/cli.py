"""The command line. Each module of `commands` defines one command."""

import atexit
import gc
import importlib
import pkgutil
import signal
import sys
import traceback
from typing import Any

import click

from opconform import __version__, commands
from opconform.errors import UsageError

# What --help lists. A command that is not here comes last, with the start of its own help.
_JOBS = {
    "Check a kernel": {
        "check": "Run it through generated cases, and explain each fault.",
        "sweep": "Try every pair of lengths, pad amount and small window.",
        "targets": "List the built-in targets, and what each one lacks here.",
    },
    "Check a model or an image pipeline": {
        "audit": "Find the calls of a model that change when it is exported.",
        "preprocess": "Find the step in which a port of a pipeline differs.",
    },
    "Match another library": {
        "identify": "Name the convention of a resize, from its code or output.",
        "probe": "Write a few small inputs that tell conventions apart.",
        "translate": "Turn a PyTorch call into a library's settings, or back.",
        "discrepancies": "Write a page on how each library differs from PyTorch.",
    },
    "Check a kernel in another language, or on a device": {
        "init": "Write a starter in C or Rust.",
        "vectors": "Export cases as files, for a device without Python.",
        "grade": "Judge the outputs that came back for those files.",
    },
    "Read results and rules": {
        "report": "Render saved runs, or merge their shards.",
        "diff": "Show what changed between two saved runs.",
        "spec": "Print the rules that findings cite.",
    },
}


class _Commands(click.Group):
    """Exit status 1 means that a target diverges, so nothing else may end with it."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listed = {name for job in _JOBS.values() for name in job}
        others = {n: c.get_short_help_str() for n, c in self.commands.items() if n not in listed}
        width = max(map(len, self.commands))
        for title, job in (_JOBS | {"Other commands": others}).items():
            if rows := [(n.ljust(width), text) for n, text in job.items() if n in self.commands]:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(50_000)  # cases are many small objects, and hold no cycles
        atexit.register(gc.freeze)  # nor need the interpreter search them on its way out
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (UsageError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(128 + signal.SIGINT)
        except Exception:
            click.echo(f"{traceback.format_exc()}This is a bug in opconform.", err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="opconform")
def main() -> None:
    """Does it do what PyTorch does, and if not, why?

    Ask that of a kernel, an exported model or a port of an image pipeline. It covers
    resize, pad, fill, pooling and grid_sample, forward and backward.

    Exit status 0: it conforms. 1: it diverges. 2: the command could not run.
    """


for _module in pkgutil.iter_modules(commands.__path__):
    main.add_command(importlib.import_module(f"{commands.__name__}.{_module.name}").command)
