"""`speedirt score`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import pandas as pd

from speedirt.cli import options as flags
from speedirt.cli.output import print_json, validate_output_paths
from speedirt.data import read_in_blocks
from speedirt.data.export import write_table
from speedirt.data.messages import format_count, format_list
from speedirt.results import Calibration
from speedirt.results.estimate import Estimate
from speedirt.storage import load

_MAX_BLOCK_CELL_COUNT = 2_000_000  # rows x the calibration's items
_MAX_BLOCK_ROW_COUNT = 50_000
_MEAN_COLUMNS = ["theta", "points_lost"]


def _load_calibration(path: Path) -> Calibration:
    loaded = load(path)
    result: Calibration = loaded if isinstance(loaded, Calibration) else loaded.chosen
    return result.without_responses() if isinstance(result, Estimate) else result


@click.command()
@click.argument("calibration_path", metavar="CALIBRATION", type=flags.INPUT_PATH)
@click.argument("file", type=flags.INPUT_PATH)
@flags.data_options
@click.option("--out", type=flags.OUTPUT_PATH, required=True, help="The CSV file for the scores.")
@flags.threads_option
@flags.json_option
def score(
    calibration_path: Path, file: Path, out: Path, threads: int | None, as_json: bool, **options: Any
) -> None:
    """Score the responses in FILE with CALIBRATION, which is any saved result.

    FILE is read a block at a time, so it can be of any length. Blanks are treated as they were in the
    calibration, unless --unanswered is given.
    """
    validate_output_paths([out])
    calibration = _load_calibration(calibration_path)
    options["unanswered"] = options["unanswered"] or calibration.unanswered
    items = calibration.design.items
    block_row_count = min(_MAX_BLOCK_ROW_COUNT, _MAX_BLOCK_CELL_COUNT // len(items))
    row_count = scored_count = 0
    sums = pd.Series(0.0, _MEAN_COLUMNS)
    items_not_in_file: list[str] = []

    def score_blocks() -> Iterator[pd.DataFrame]:
        nonlocal row_count, scored_count, sums, items_not_in_file
        for block in read_in_blocks(file, rows=block_row_count, **options):
            scores = calibration.score(block, threads=threads, progress=False)
            if not row_count and block.named_items and not set(block.items).isdisjoint(items):
                items_not_in_file = [item for item in items if item not in block.items]
            row_count += len(scores)
            scored_count += int(scores["theta"].count())
            sums += scores.loc[scores["theta"].notna(), _MEAN_COLUMNS].sum(skipna=False)
            yield scores

    write_table(score_blocks(), out, threads)
    means = sums / scored_count
    if as_json:
        content: dict[str, Any] = {
            "file": str(out),
            "model": calibration.model.name,
            "problems": calibration.problems,
            "n_rows": row_count,
            "n_scored": scored_count,
            "items_not_in_file": items_not_in_file,
        }
        print_json(content | {f"mean_{name}": means[name] for name in _MEAN_COLUMNS})
        return
    examinees = format_count(row_count, "examinee")
    lines = [f"Wrote the scores of {examinees} to {out}, by {calibration.model.name}."]
    if scored_count:
        loss = "are withheld" if calibration.loss_withheld else f"{means['points_lost']:.2f}"
        lines.append(f"Mean theta is {means['theta']:.2f}, and mean points lost {loss}.")
    if empty_count := row_count - scored_count:
        lines.append(f"{format_count(empty_count, 'row')} with no answers, and so with no scores.")
    if items_not_in_file:
        lines.append(f"Not in the file, and so taken as not presented: {format_list(items_not_in_file)}.")
    if calibration.problems:
        lines += ["The calibration has cautions:", *(f"- {problem}" for problem in calibration.problems)]
    click.echo("\n".join(lines))
