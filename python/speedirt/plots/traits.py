"""Plots of trait distributions, test information and examinee statistics."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from speedirt import checks
from speedirt.plots import axes
from speedirt.plots.axes import BLACK, BLUE, GREEN, VERMILION
from speedirt.results import Calibration
from speedirt.results.estimate import Estimate


def _to_log_density(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: table[name] * table["value"] for name in ("density", "lower", "upper")})


def density(
    result: Calibration,
    trait: str = "theta",
    *,
    group: object = None,
    section: object = None,
    truth: Calibration | None = None,
    check: Mapping[str, pd.DataFrame] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the population density of a trait, with its 95% band.

    Args:
        result: A fit, posterior or calibration.
        trait: A key of `checks.densities`, such as "theta", "eta" or "lambda".
        group: The group. By default, all groups together.
        section: The timed section. By default, the first.
        truth: The generating parameters of a simulation, whose density is added.
        check: The result of `checks.densities`. By default, it is run.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    tables = check or checks.densities(result, group=group, section=section)
    table = tables[axes.select_choice("trait", trait, tables)]
    discrete = table.attrs.get("discrete")
    ax = axes.prepare_axes(ax, axes.format_axis_label(trait), "Share of examinees" if discrete else "Density")
    if use_log_scale := trait == "lambda" and table["value"].max() > 30:
        table = _to_log_density(table)
        ax.set(xscale="log", ylabel="Density of its logarithm")
    value, lower, upper = table["value"], table["lower"], table["upper"]
    if discrete:
        ax.plot(value, table["density"], "o", color=BLUE, markersize=3.5, clip_on=False, label="Fitted")
        if lower.notna().any():
            ax.vlines(value, lower, upper, color=BLUE, linewidth=1, label="95% interval")
        axes.use_integer_ticks(ax)
    else:
        ax.plot(value, table["density"], color=BLUE, label="Fitted")
        axes.draw_band(ax, value, lower, upper, "95% band")
    if truth is not None:
        references = checks.densities(truth, group=group, section=section)
        reference = references[axes.select_choice("true trait", trait, references)]
        reference = _to_log_density(reference) if use_log_scale else reference
        ax.plot(reference["value"], reference["density"], "x" if discrete else ":", color=GREEN, label="True")
    # A density can be unbounded at an end of its support, so the axis is clipped.
    y_max = ax.get_ylim()[1]
    ax.set_ylim(0, y_max if discrete else min(y_max, 4 * table["density"].quantile(0.95)) or y_max)
    return axes.add_legend(ax, 3)


def information(result: Calibration, *, check: pd.DataFrame | None = None, ax: Axes | None = None) -> Axes:
    """Plot the test information function, with and without time pressure.

    Args:
        result: A fit, posterior or calibration.
        check: The result of `checks.information`. By default, it is run.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    table = (checks.information(result) if check is None else check).set_index("theta")
    ax = axes.prepare_axes(ax, axes.format_axis_label("theta"), "Test information")
    ax.plot(table["timed"], color=BLUE, label="As administered")
    if not np.allclose(table["timed"], table["unhurried"], rtol=1e-3):
        ax.plot(table["unhurried"], "--", color=VERMILION, label="With no time pressure")
    ax.set_ylim(bottom=0)
    return axes.add_legend(ax)


def _draw_histogram(ax: Axes, result: Estimate, values: "pd.Series[float]", edges: np.ndarray) -> None:
    is_valid = values.notna().to_numpy()
    weights = None if result.data.weights is None else result.data.weights[is_valid]
    counts = np.histogram(values[is_valid], edges, weights=weights)[0]
    ax.stairs(counts / counts.sum(), edges, fill=True, color=BLUE, alpha=0.75, label="Observed")
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.locator_params("y", steps=[1, 2, 5, 10])


def points_lost(result: Estimate, *, scores: pd.DataFrame | None = None, ax: Axes | None = None) -> Axes:
    """Plot a histogram of the examinees' expected points lost to time.

    Args:
        result: A fit or posterior.
        scores: The table from `result.score()`. By default, it is computed.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: If `result.loss_withheld` is true.
    """
    if result.loss_withheld:
        raise ValueError(f"There are no points lost to plot. {' '.join(result.problems)}")
    losses = (result.score() if scores is None else scores)["points_lost"]
    ax = axes.prepare_axes(ax, "Points lost to time", "Share of examinees")
    width = next((step for step in (0.1, 0.25, 0.5, 1, 2, 5) if losses.max() < 30 * step), 10)
    _draw_histogram(ax, result, losses, width * np.arange(losses.max() // width + 2))
    return ax


def person_fit(result: Estimate, *, check: pd.DataFrame | None = None, ax: Axes | None = None) -> Axes:
    """Plot a histogram of person-fit p-values, which are uniform if the model fits.

    Args:
        result: A fit or posterior.
        check: The result of `checks.person_fit`. By default, it is run with the seed 0.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    table = checks.person_fit(result, seed=0) if check is None else check
    ax = axes.prepare_axes(ax, "Person-fit p-value (low is aberrant)", "Share of examinees")
    _draw_histogram(ax, result, table["p"], np.linspace(0, 1, 21))
    ax.axhline(1 / 20, color=BLACK, linestyle="--", linewidth=1, label="If the model fits")
    return axes.add_legend(ax)
