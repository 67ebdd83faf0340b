"""The six panels of Figures 3 to 6 and 8 in Goegebeur, De Boeck, Wollack and Cohen (2008)."""

from pathlib import Path

from matplotlib.figure import Figure

import speedirt as si


def save_panels(path: Path, title: str, truth: si.Calibration, speeded: si.Fit, unspeeded: si.Fit) -> None:
    """Draw the panels for two fits of data that was simulated from `truth`, and write them to `path`."""
    figure = Figure((14, 8), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots(2, 3)
    si.plots.proportion_by_position(speeded, truth=truth, pool=1, ax=axes[0, 0])
    si.plots.item_estimates(speeded, unspeeded, ax=axes[0, 1])
    si.plots.item_shift(unspeeded, speeded, ax=axes[0, 2])
    fitted, true = si.checks.densities(speeded), si.checks.densities(truth)
    for ax, trait in zip(axes[1], ["theta", "eta", "lambda"], strict=True):
        si.plots.density(speeded, trait, truth=truth if trait in true else None, check=fitted, ax=ax)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
