"""`speedirt fit`"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import pandas as pd

from speedirt.cli import options as flags
from speedirt.cli.output import print_json, serialize_result, validate_output_paths
from speedirt.data import read
from speedirt.data.export import write_table
from speedirt.results import Calibration, Fit, Posterior

_NOT_CONVERGED_EXIT_CODE = 3
_OPTIONS_BY_METHOD = {
    "mml": ("standard_errors", "accuracy", "max_iterations", "restarts"),
    "mcmc": ("sampler", "chains", "draws", "warmup", "max_draws"),
}


@click.command()
@click.argument("file", type=flags.INPUT_PATH)
@flags.data_options
@flags.model_options
@click.option(
    "--fixed",
    multiple=True,
    callback=flags.make_parameter_callback(flags.parse_numbers),
    help="A known value, as in guessing=0.2 or 'difficulty[q1]=-1'. May be repeated.",
)
@click.option(
    "--priors",
    multiple=True,
    callback=flags.make_parameter_callback(flags.parse_prior),
    help="A prior, as in guessing=beta:5,17. May be repeated.",
)
@click.option("--no-priors", is_flag=True, help="Remove every default prior: plain maximum likelihood.")
@click.option(
    "--method",
    type=click.Choice(["mml", "mcmc"]),
    default="mml",
    show_default=True,
    help="The mode of the marginal posterior, or draws from the posterior.",
)
@click.option("--standard-errors/--no-standard-errors", default=True, help="mml: whether to compute them.")
@click.option("--accuracy", type=float, help="mml: the error allowed in the deviance.  [default: 0.05]")
@click.option("--max-iterations", type=int, help="mml: for each start.  [default: 500]")
@click.option("--restarts", type=int, help="mml: random starts to add.  [default: 0; 12 with --no-priors]")
@click.option("--sampler", type=click.Choice(["nuts", "gibbs"]), help="mcmc.  [default: nuts]")
@click.option("--chains", type=int, help="mcmc.  [default: 4]")
@click.option("--draws", type=int, help="mcmc: per chain.  [default: until the chains converge]")
@click.option("--warmup", type=int, help="mcmc: draws per chain that tune the sampler.")
@click.option("--max-draws", type=int, help="mcmc: per chain, without --draws.  [default: 20000]")
@click.option("--save", type=flags.OUTPUT_PATH, help="Save the result, with the responses, to this file.")
@click.option("--save-calibration", type=flags.OUTPUT_PATH, help="Save the estimates without the responses.")
@click.option("--scores", type=flags.OUTPUT_PATH, help="Write each examinee's scores to this CSV file.")
@click.option("--item-table", type=flags.OUTPUT_PATH, help="Write the item table to this CSV file.")
@click.option("--class-probabilities", type=flags.OUTPUT_PATH, help="Write each examinee's to this CSV file.")
@click.option("--plausible-values", type=flags.OUTPUT_PATH, help="Write each examinee's to this CSV file.")
@click.option("--n-plausible", type=click.IntRange(1), default=5, show_default=True, help="For each trait.")
@flags.seed_option
@flags.threads_option
@flags.json_option
def fit(
    file: Path,
    fixed: dict[str, Any],
    priors: dict[str, Any],
    no_priors: bool,
    method: str,
    save: Path | None,
    save_calibration: Path | None,
    n_plausible: int,
    seed: int | None,
    threads: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a model to the responses in FILE. Exits with 3 if it does not converge."""
    if no_priors and priors:
        raise click.UsageError(
            "Give --priors or --no-priors, not both. --priors NAME=none removes one prior."
        )
    model = flags.make_model(options, fixed=fixed, priors=None if no_priors else priors)
    settings = {name: flags.pop_options(options, *names) for name, names in _OPTIONS_BY_METHOD.items()}
    for other_method in settings.keys() - {method}:
        flags.reject_options(settings[other_method], f"goes with --method {other_method}.")
    tables: dict[str, Callable[[Calibration], pd.DataFrame]] = {
        "scores": lambda fit: fit.score(threads=threads),
        "item_table": lambda fit: fit.items.join(fit.item_intervals),
        "class_probabilities": lambda fit: fit.class_probabilities(threads=threads).add_prefix("class_"),
        "plausible_values": lambda fit: fit.plausible_values(n=n_plausible, seed=seed, threads=threads),
    }
    outputs = flags.pop_options(options, *tables)
    if "class_probabilities" in outputs and not model.has_classes:
        raise click.UsageError("--class-probabilities needs --model hybrid or mixture-rasch.")
    validate_output_paths([save, save_calibration, *outputs.values()])

    data = read(file, **options)
    result: Fit | Posterior
    if method == "mml":
        result = model.fit(data, threads=threads, **settings[method])
    else:
        result = model.sample(data, seed=seed, threads=threads, **settings[method])
    if save:
        result.save(save)
    if save_calibration:
        result.without_responses().save(save_calibration)
    for name, path in outputs.items():
        write_table(tables[name](result), path, threads)
    if as_json:
        print_json(serialize_result(result, threads))
    else:
        click.echo(result.summary())
    if not result.converged:
        sys.exit(_NOT_CONVERGED_EXIT_CODE)
