"""`speedirt demo`"""

from pathlib import Path

import click

from speedirt.analysis import analyze
from speedirt.cli import options as flags
from speedirt.cli.examples import make_example_calibration
from speedirt.cli.output import preload_report_libraries, validate_output_paths
from speedirt.models import GradualChange
from speedirt.specification import make_placeholder_design

_ITEM_COUNT, _EXAMINEE_COUNT, _PASS_SCORE = 40, 2000, 24


@click.command()
@click.option("--out", type=flags.OUTPUT_PATH, help="Write the report to this HTML file.")
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True)
@flags.threads_option
def demo(out: Path | None, seed: int, threads: int | None) -> None:
    """Simulate a speeded exam, analyze it, and compare the findings with the truth."""
    validate_output_paths([out])
    design = make_placeholder_design(_ITEM_COUNT)
    truth = make_example_calibration(GradualChange("1pl-g"), design, {"eta_alpha": 2, "eta_beta": 2})
    data = truth.simulate(_EXAMINEE_COUNT, seed=seed)
    with preload_report_libraries(out, threads):
        analysis = analyze(data, pass_score=_PASS_SCORE, seed=seed, threads=threads)
    plain, clean = (fit.items["difficulty"].tail(5).mean() for fit in (analysis.plain, analysis.chosen))
    click.echo(
        f"{analysis.summary()}\n\n"
        f"This exam was simulated with a true mean loss of {truth.items['speed_loss'].sum():.1f} points, "
        "and every difficulty -1.\n"
        f"A plain model puts the last five items at {plain:+.2f}, and this analysis at {clean:+.2f}.\n"
    )
    if out:
        analysis.to_html(out, title="a simulated exam")
    click.echo(f"The report is in {out}." if out else "To see the report, run: speedirt demo --out demo.html")
