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


class _Commands(click.Group):
    """Exit status 1 means that a target diverges, so nothing else may end with it."""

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
    """Does a kernel do what PyTorch does, and if not, why?

    It covers resize, pad, fill, pooling and grid_sample, forward and backward.

    Exit status 0: it conforms. 1: it diverges. 2: the command could not run.
    """


for _module in pkgutil.iter_modules(commands.__path__):
    main.add_command(importlib.import_module(f"{commands.__name__}.{_module.name}").command)
