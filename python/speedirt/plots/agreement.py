"""The estimates of one model against those of another."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from speedirt.errors import DataError
from speedirt.plots.axes import BLUE, GREY, format_axis_label, prepare_axes, select_choice
from speedirt.results.estimate import Estimate

MAX_POINT_COUNT = 1500


def draw_scatter(
    x: "pd.Series[float]", y: "pd.Series[float]", labels: tuple[str, str], ax: Axes | None
) -> Axes:
    """Plot `y` against `x` with the identity line. Beyond MAX_POINT_COUNT, plot a seeded random sample."""
    ax = prepare_axes(ax, *labels)
    pairs = np.column_stack([x, y])
    pairs = pairs[np.isfinite(pairs).all(1)]
    if len(pairs) > MAX_POINT_COUNT:
        pairs = np.random.default_rng(0).choice(pairs, MAX_POINT_COUNT, replace=False)
    size, alpha = (3, 0.35) if len(pairs) > 250 else (5, 0.8)
    ax.plot(*pairs.T, "o", color=BLUE, markersize=size, alpha=alpha, markeredgewidth=0)
    centre = float(pairs.mean()) if len(pairs) else 0
    ax.axline((centre, centre), slope=1, color=GREY, linewidth=0.8)
    return ax


def estimates(first: Estimate, second: Estimate, name: str = "theta", *, ax: Axes | None = None) -> Axes:
    """Plot the estimates of one model against those of another.

    Args:
        first: The fit or posterior on the horizontal axis.
        second: The fit or posterior on the vertical axis.
        name: A column of `.score()` or of `.items`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        DataError: If `name` is a score, and the results have different examinees.
    """
    if name in first.items:
        x, y = first.items.align(second.items, "inner", axis=0)
    elif first.data.index.equals(second.data.index):
        x, y = first.score(), second.score()
    else:
        raise DataError("The two results have different examinees. Fit both to the same data.")
    select_choice("estimate common to both models named", name, x.columns.intersection(y.columns))
    label = format_axis_label(name)
    return draw_scatter(
        x[name], y[name], (f"{label}\n{first.model.name}", f"{label}\n{second.model.name}"), ax
    )
