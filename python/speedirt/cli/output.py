"""The commands' JSON output, and the validation of their output paths."""

import json
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import fields
from importlib import import_module
from os.path import exists, expanduser, isfile, realpath, samefile
from pathlib import Path
from typing import Any

import click

from speedirt.cli.options import INPUT_PATH
from speedirt.results import Fit, Posterior


def serialize_result(result: Fit | Posterior, threads: int | None) -> dict[str, Any]:
    model = result.model
    names = ["converged", "problems", "n_examinees", "quadrature_error", "priors"]
    tables = {"population": result.population, "items": result.items}
    criteria = {}
    if isinstance(result, Fit):
        names += ["unidentified", "loss_withheld", "n_parameters", "loglik", "deviance", "aic", "bic"]
        if result.anchor_drift is not None:
            tables["anchor_drift"] = result.anchor_drift
    else:
        names += ["sampler", "seed", "n_chains", "n_draws", "n_divergent"]
        criteria = {
            "dic": result.dic(threads=threads).to_dict(),
            "loo": result.loo(threads=threads).to_dict(),
        }
    if len(result.design.groups) > 1:
        tables["groups"] = result.points_lost_by_group()
    return {
        "model": model.family,
        **{f.name: getattr(model, f.name) for f in fields(model) if f.name not in ("fixed", "priors")},
        "method": "mml" if isinstance(result, Fit) else "mcmc",
        **{name: getattr(result, name) for name in names},
        **criteria,
        "data": result.data.summary(),
        **{name: table.to_dict("index") for name, table in tables.items()},
    }


def print_json(content: dict[str, Any]) -> None:
    def replace_non_finite(value: object) -> object:  # JSON has no NaN
        if isinstance(value, dict):
            return {key: replace_non_finite(item) for key, item in value.items()}
        return None if isinstance(value, float) and not math.isfinite(value) else value

    click.echo(json.dumps(replace_non_finite(content), indent=2, allow_nan=False))


@contextmanager
def preload_report_libraries(out: Path | None, threads: int | None) -> Iterator[None]:
    """Import the report's libraries in a background thread, while the fits have released the GIL."""
    with ThreadPoolExecutor(1) as pool:
        for module in ("matplotlib.figure", "jinja2") if out and threads != 1 else ():
            pool.submit(import_module, module)
        yield


def validate_output_paths(outputs: Iterable[Path | None]) -> None:
    """Raise a usage error if an output would overwrite an input or another output, or has no directory.

    The inputs are the command's file arguments, and any file that an option such as --key names.
    """
    context = click.get_current_context()
    reserved_paths = []
    for parameter in context.command.params:
        if value := context.params.get(parameter.name or ""):
            is_text = parameter.type is click.STRING and isinstance(value, str)
            if parameter.type is INPUT_PATH or (is_text and isfile(expanduser(value))):
                reserved_paths.append(expanduser(value))
    for output in map(expanduser, filter(None, outputs)):
        for path in reserved_paths:
            is_hard_link = exists(output) and exists(path) and samefile(output, path)
            if is_hard_link or realpath(output) == realpath(path):
                raise click.UsageError(f"{output} is already a file of this command. Write to another name.")
        if not (directory := Path(output).parent).is_dir():
            raise click.UsageError(f"The directory {directory} does not exist. Create it first.")
        reserved_paths.append(output)
