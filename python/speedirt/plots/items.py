"""Item parameters by position."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from speedirt.checks.predictive import compute_observed_proportions
from speedirt.data import Design
from speedirt.plots import axes
from speedirt.plots.axes import (
    BLACK,
    BLUE,
    COLORS,
    GREY,
    LITERAL_TEXT,
    MARKERS,
    PROBABILITY_LIMITS,
    VERMILION,
)
from speedirt.results import Calibration
from speedirt.results.estimate import Estimate

_MAX_JOINED_COUNT = 60  # lines join the points of at most this many items


def plot_by_position(
    ax: Axes | None,
    design: Design,
    label: str,
    series: "Sequence[tuple[str, pd.Series[float], str]]",
    joined: bool = True,
) -> Axes:
    """Plot each (name, values by item, colour) in `series` against item position."""
    is_single_form = len(design.forms) == 1
    x_label = "Position in the test" if is_single_form else "Mean position in the booklets"
    ax = axes.prepare_axes(ax, x_label, label)
    positions = axes.compute_item_positions(design)
    joined = joined and is_single_form and len(positions) <= _MAX_JOINED_COUNT
    # Outliers are clipped: an item with a discrimination near 0 can have a difficulty of 30.
    q1, median, q3 = pd.concat([values for _, values, _ in series]).quantile([0.25, 0.5, 0.75])
    y_min, y_max = min(q1 - 3 * (q3 - q1), median - 4), max(q3 + 3 * (q3 - q1), median + 4)
    for k, (name, item_values, color) in enumerate(series):
        values = item_values.reindex(positions.index)
        ax.plot(
            positions.to_numpy(),
            values.where(values.between(y_min, y_max)).to_numpy(),
            color=color,
            marker=MARKERS[k % len(MARKERS)],
            markersize=axes.get_marker_size(len(positions)),
            markerfacecolor="none" if k % 2 else color,
            markeredgewidth=0.8,
            linestyle=("--" if k % 2 else "-") if joined else "none",
            linewidth=0.9,
            label=name,
        )
        for limit, is_outlier, arrow in (y_min, values < y_min, "v"), (y_max, values > y_max, "^"):
            if is_outlier.any():
                x = positions[is_outlier].to_numpy()
                ax.plot(x, [limit] * len(x), arrow, color=color, markersize=5)
                ax.set_ylabel(f"{label}\n(triangles are off the scale)", **LITERAL_TEXT)
    axes.mark_sections(ax, axes.compute_section_ends(design))
    return ax


def _get_item_column(result: Calibration, parameter: str) -> "pd.Series[float]":
    items = result.items
    return items[axes.select_choice("item parameter", parameter, items)]


def item_estimates(
    *results: Calibration,
    parameter: str = "difficulty",
    labels: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot an item parameter by position, under one or more models.

    Args:
        *results: Fits, posteriors or calibrations with the same items.
        parameter: A column of `.items`.
        labels: A legend label for each result. By default, the models' names.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    if not results or (labels is not None and len(labels) != len(results)):
        raise ValueError(f"Give one or more results, and None or one label for each, not {labels=}.")
    names = labels or [result.model.name for result in results]
    series = [
        (name, _get_item_column(result, parameter), COLORS[k % len(COLORS)])
        for k, (name, result) in enumerate(zip(names, results, strict=True))
    ]
    ax = plot_by_position(ax, results[0].design, axes.format_axis_label(parameter), series)
    return axes.add_legend(ax, 1 if max(map(len, names)) > 22 else 2)


def item_shift(
    first: Calibration, second: Calibration, *, parameter: str = "difficulty", ax: Axes | None = None
) -> Axes:
    """Plot the difference between two models' estimates of an item parameter, by position.

    Args:
        first: The minuend. With an unspeeded model here, the plot shows the bias from time pressure.
        second: The subtrahend.
        parameter: A column of `.items`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    shift = _get_item_column(first, parameter) - _get_item_column(second, parameter)
    label = f"Difference in {axes.format_axis_label(parameter).lower()}"
    ax = plot_by_position(ax, first.design, label, [("", shift, BLUE)])
    ax.axhline(0, color=GREY, linewidth=0.8)
    return ax


def guessing(result: Estimate, *, ax: Axes | None = None) -> Axes:
    """Plot each item's guessing parameter and proportion correct. Where they meet, few solved the item.

    Args:
        result: A fit or posterior.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    observed = pd.Series(compute_observed_proportions(result.data), result.design.items)
    estimates = _get_item_column(result, "guessing")
    series = [("Proportion correct", observed, BLACK), ("Guessing", estimates, VERMILION)]
    ax = plot_by_position(ax, result.design, "Probability", series)
    ax.set_ylim(PROBABILITY_LIMITS)
    return axes.add_legend(ax)
