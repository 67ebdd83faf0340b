"""Reads a file through the data options that all commands share."""

import click

from speedirt.cli.options import data_options
from speedirt.data import read


def read_with_cli_options(path, **options):
    flags = [
        f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in options.items()
    ]
    command = click.command("show")(data_options(lambda **arguments: read(path, **arguments)))
    return command.main(flags, standalone_mode=False)
