"""`speedirt simulate`"""

from pathlib import Path
from typing import Any

import click

from speedirt.cli import options as flags
from speedirt.cli.examples import make_example_calibration, make_example_design
from speedirt.cli.output import print_json, validate_output_paths
from speedirt.data.export import write_table
from speedirt.data.limits import MAX_FORM_ITEMS


@click.command()
@flags.model_options
@click.option("-n", "--examinees", type=click.IntRange(1), default=2000, show_default=True)
@click.option(
    "--items", type=click.IntRange(1, MAX_FORM_ITEMS), help="How many: item1, item2 and so on.  [default: 40]"
)
@flags.design_options
@click.option("--groups", help="Their names, with commas between them.")
@click.option(
    "--set",
    "overrides",
    multiple=True,
    callback=flags.make_parameter_callback(flags.parse_numbers),
    help="A parameter, as in eta_alpha=2, difficulty=-1,0,1 or 'theta_mean[b]=0.5'. May be repeated.",
)
@click.option("--out", type=flags.OUTPUT_PATH, required=True, help="The CSV file for the responses.")
@click.option("--traits", type=flags.OUTPUT_PATH, help="Write the examinees' true traits to this CSV file.")
@flags.seed_option
@flags.threads_option
@flags.json_option
def simulate(
    examinees: int,
    items: int | None,
    overrides: dict[str, Any],
    out: Path,
    traits: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Simulate an exam, and print the parameters that were used."""
    validate_output_paths([out, traits])
    model = flags.make_model(options)
    design_settings = flags.pop_options(options, "groups", *flags.DESIGN_OPTION_NAMES)
    design = make_example_design(model, items, overrides, design_settings)
    truth = make_example_calibration(model, design, overrides)
    responses, true_traits = truth.simulate_with_traits(examinees, **options)
    responses.to_csv(out)
    if traits:
        write_table(true_traits, traits)
    if as_json:
        tables = {"population": truth.population.to_dict("index"), "items": truth.items.to_dict("index")}
        print_json({"file": str(out), **tables})
    else:
        code_note = " Omitted is 9, and not reached 6." if design.models_blanks else ""
        click.echo(f"Wrote {examinees:,} examinees to {out}.{code_note}\n\n{truth.summary()}")
