"""Plots of the fit of items, and of local dependence between item pairs."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from speedirt import checks
from speedirt.plots import axes
from speedirt.plots.axes import BLACK, BLUE, LITERAL_TEXT, PROBABILITY_LIMITS, VERMILION
from speedirt.plots.items import plot_by_position
from speedirt.results.estimate import Estimate

# Beyond either limit, the ticks show item numbers.
_MAX_NAME_COUNT = 16
_MAX_NAME_LENGTH = 6


def item_curve(
    result: Estimate, item: str, *, check: pd.DataFrame | None = None, ax: Axes | None = None
) -> Axes:
    """Plot an item's empirical response curve, with its 95% bootstrap envelope.

    Args:
        result: A fit or posterior.
        item: The item's name.
        check: The result of `checks.item_curves`. By default, it is run with the seed 0.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    table = checks.item_curves(result, seed=0) if check is None else check
    rows = table[table["item"] == axes.select_choice("curve for the item", item, table["item"].unique())]
    ax = axes.prepare_axes(ax, "Estimated ability", f"Proportion correct on {axes.format_label(item, 14)}")
    ax.plot(rows["ability"], rows["observed"], "o", color=BLACK, markersize=4, zorder=3, label="Observed")
    ax.plot(rows["ability"], rows["expected"], color=BLUE, label="Model")
    axes.draw_band(ax, rows["ability"], rows["lower"], rows["upper"], "95% envelope")
    ax.set_ylim(PROBABILITY_LIMITS)
    return axes.add_legend(ax, 3)


def item_fit(result: Estimate, *, check: pd.DataFrame | None = None, ax: Axes | None = None) -> Axes:
    """Plot each item's RMSD from the model, net of sampling error, and label the worst misfit.

    Args:
        result: A fit or posterior.
        check: The result of `checks.item_fit`. By default, it is run.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    table = checks.item_fit(result) if check is None else check
    rmsd, flagged = table["rmsd_net"], table["misfit"]
    series = [("Fits", rmsd.mask(flagged), BLUE), ("Misfits", rmsd.where(flagged), VERMILION)]
    ax = plot_by_position(
        ax, result.design, "Misfit in proportion correct", series[: 1 + flagged.any()], joined=False
    )
    y_max = max(0.06, 1.15 * rmsd.max())
    ax.set_ylim(-0.03 * y_max, y_max)
    if flagged.any():
        ax.lines[1].set(markersize=5.5, markerfacecolor=VERMILION)
        worst_item = str(rmsd[flagged].idxmax())
        x = axes.compute_item_positions(result.design)[worst_item]
        is_right_half = x > sum(ax.get_xlim()) / 2
        ax.annotate(
            axes.format_label(worst_item, 18),
            (x, rmsd[worst_item]),
            (-5 if is_right_half else 5, 3),
            textcoords="offset points",
            ha="right" if is_right_half else "left",
            size="small",
            **LITERAL_TEXT,
        )
        axes.add_legend(ax)
    return ax


def odds_ratios(result: Estimate, *, check: checks.OddsRatios | None = None, ax: Axes | None = None) -> Axes:
    """Mark the item pairs with an extreme odds ratio. Unmodelled speededness forms a block at the last items.

    Args:
        result: A fit or posterior.
        check: The result of `checks.odds_ratios`. By default, it is run with the seed 0.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    check = check or checks.odds_ratios(result, seed=0)
    design = result.design
    items = pd.Index(design.items) if design.forms[1:] else axes.compute_item_positions(design).index
    matrix = np.full((len(items), len(items)), np.nan)
    for pairs, color_index in (check.pairs, 0), (check.extreme, np.where(check.extreme["p"] < 0.5, 1, 2)):
        first, second = (items.get_indexer(pairs.index.get_level_values(k)) for k in (0, 1))
        matrix[first, second] = matrix[second, first] = color_index
    show_names = len(items) <= _MAX_NAME_COUNT and all(len(item) <= _MAX_NAME_LENGTH for item in items)
    label = "Item" if show_names else "Item number"
    ax = axes.prepare_axes(ax, label, label)
    edges = 0.5, len(items) + 0.5
    palette = ListedColormap(["#E8E8E8", VERMILION, BLUE])
    ax.imshow(
        matrix, palette, vmin=0, vmax=2, origin="lower", extent=edges * 2, interpolation="none", aspect="auto"
    )
    if show_names:
        ticks, names = range(1, len(items) + 1), list(map(axes.format_label, items))
        ax.set_xticks(ticks, names, rotation=90, size="small", **LITERAL_TEXT)
        ax.set_yticks(ticks, names, size="small", **LITERAL_TEXT)
    else:
        axes.use_integer_ticks(ax)
    ax.grid(False)
    for color, name in (VERMILION, "Stronger than predicted"), (BLUE, "Weaker"):
        ax.plot([], [], "s", color=color, label=name)
    return axes.add_legend(ax)
