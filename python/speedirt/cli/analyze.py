"""`speedirt analyze`"""

from pathlib import Path
from typing import Any

import click

from speedirt import analysis
from speedirt.checks import WhatIf
from speedirt.cli import options as flags
from speedirt.cli.output import preload_report_libraries, print_json, validate_output_paths
from speedirt.data import read

TABLE_NAMES = "items", "examinees", "most_affected", "groups", "passing", "comparison", "completion"


def _parse_drop(text: str) -> int | str | dict[str, int]:
    """Parse --drop: an item count, counts by section, or item names."""
    if text.isdecimal():
        return int(text)
    pairs = [part.strip().rpartition("=") for part in text.split(",")]
    if all(section and count.isdecimal() for section, _, count in pairs):
        return {section: int(count) for section, _, count in pairs}
    return text


def _serialize_scenario(scenario: WhatIf) -> dict[str, Any]:
    by_group = scenario.table.groupby(level=0, sort=False)
    table = {group: rows.droplevel(0).to_dict("index") for group, rows in by_group}
    return {"description": scenario.description, "assumptions": scenario.assumptions, "table": table}


@click.command()
@click.argument("file", type=flags.INPUT_PATH)
@click.option("--out", type=flags.OUTPUT_PATH, help="Write the report to this HTML file.")
@click.option(
    "--tables",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    metavar="FOLDER",
    help="Write the tables to this directory, as CSV files.",
)
@click.option("--save", type=flags.OUTPUT_PATH, help="Save the analysis to this file, for speedirt.load.")
@click.option("--pass-score", type=float, help="The minimum passing sum score.")
@click.option("--order-unknown", is_flag=True, help="The columns are not in the order of the test.")
@click.option("--drop", help="What-if: items to drop, as names, a count from the end, or SECTION=COUNT.")
@click.option("--time-factor", type=click.FloatRange(1), help="What-if: a factor on the time limit.")
@flags.data_options
@flags.seed_option
@flags.threads_option
@flags.json_option
def analyze(
    file: Path,
    out: Path | None,
    tables: Path | None,
    save: Path | None,
    pass_score: float | None,
    order_unknown: bool,
    drop: str | None,
    time_factor: float | None,
    seed: int | None,
    threads: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Say whether the test in FILE is speeded, whom that affects, and what could be done."""
    if tables:
        tables = tables.expanduser()
        tables.mkdir(parents=True, exist_ok=True)  # the other outputs may go into it
    validate_output_paths([out, save, *(tables / f"{name}.csv" for name in TABLE_NAMES if tables)])
    data = read(file, **options)
    with preload_report_libraries(out, threads):
        result = analysis.analyze(
            data, pass_score=pass_score, order_known=not order_unknown, seed=seed, threads=threads
        )
    has_what_if, scenario = drop is not None or time_factor is not None, None
    if has_what_if and result.speeded:
        scenario = result.what_if(drop=_parse_drop(drop or ""), time_factor=time_factor or 1)
    elif has_what_if:
        click.echo("There is no what-if, because no model of time pressure was established.", err=True)
    if save:
        result.save(save)
    if tables:
        result.to_csv(tables)
    if out:
        result.to_html(out, title=file.name, what_if=scenario)
    if as_json:
        what_if = {"what_if": scenario and _serialize_scenario(scenario)} if has_what_if else {}
        print_json(result.to_dict() | what_if)
    else:
        footer = f"The report is in {out}." if out else "For the full report, add --out report.html."
        click.echo("\n\n".join(map(str, filter(None, [result.summary(), scenario, footer]))))
