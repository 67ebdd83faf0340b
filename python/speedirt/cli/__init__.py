"""The `speedirt` command. A subcommand's module is imported only when it runs, so `--help` is fast."""

import atexit
import gc
import warnings
from importlib import import_module
from typing import Any

import click

from speedirt._version import __version__
from speedirt.errors import ConvergenceWarning

__all__ = ["main", "run"]

# Each is the function of that name in the module of that name.
_COMMANDS = {
    "analyze": "Say whether a test is speeded, and write the report.",
    "fit": "Fit one model to a response file.",
    "score": "Apply a saved calibration to a response file.",
    "simulate": "Simulate an exam.",
    "demo": "Analyze a simulated exam.",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"speedirt.cli.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            # The printed summary already reports non-convergence.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ValueError, OSError) as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException(
                "There is not enough memory. Free some, or use fewer examinees, items or draws."
            ) from None


@click.group(
    cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="speedirt")
def main() -> None:
    """Item response models for timed tests."""


def run() -> None:
    """Run `main` as the entry point of a process."""
    # Nearly all objects belong to imported libraries, so collecting cycles only costs time, also at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    main(prog_name="speedirt")
