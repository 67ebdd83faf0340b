"""Plots of speededness: by item position, and the evidence for a verdict."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from speedirt import checks
from speedirt._validation import validate_integer
from speedirt.data import Design, as_responses
from speedirt.plots import axes
from speedirt.plots.axes import BLACK, BLUE, GREEN, GREY, PROBABILITY_LIMITS, VERMILION
from speedirt.results import Calibration
lazy from speedirt.analysis import Finding

_POSITION_LABEL = "Position in the test"
_MAX_UNPOOLED_COUNT = 60


def _iterate_sections(ax: Axes, design: Design, table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, str]]:
    """Yield each section's rows indexed by axis position, and a label prefix.

    The prefix is "_" after the first section, which keeps repeated labels out of the legend.
    """
    ends = axes.compute_section_ends(design)
    axes.mark_sections(ax, ends)
    starts = ends.shift(fill_value=0)
    for k, (name, rows) in enumerate(table.groupby("section", sort=False)):
        yield rows.set_index(rows["position"] + starts[str(name)]), "_" * (k > 0)


def proportion_by_position(
    result: Calibration,
    *,
    truth: Calibration | None = None,
    pool: int | None = None,
    check: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot observed and expected proportion correct by position, and shade the loss to time pressure.

    Args:
        result: A fit, posterior or calibration.
        truth: The generating parameters of a simulation, whose expected proportions are added.
        pool: The number of adjacent positions to average. By default, 1 for up to 60 positions.
        check: The result of `checks.proportion_by_position`. By default, it is run.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> import speedirt as si
        >>> model = si.Logistic("1pl")
        >>> fit = model.fit(model.at(difficulty=[-1, 0, 1, 0], theta_var=1).simulate(200, seed=1))
        >>> ax = si.plots.proportion_by_position(fit, ax=Figure().add_subplot())
        >>> [line.get_label() for line in ax.lines]
        ['Observed', 'Model']
    """
    table = checks.proportion_by_position(result) if check is None else check
    default_step = 1 if len(table) <= _MAX_UNPOOLED_COUNT else 5 * -(-len(table) // 100)
    step = default_step if pool is None else validate_integer("pool", pool, 1)

    def pool_positions(rows: pd.DataFrame) -> pd.DataFrame:
        keys = [rows["section"], (rows["position"] - 1) // step]
        return rows.groupby(keys, sort=False).mean(numeric_only=True).droplevel(1).reset_index()

    table = pool_positions(table)
    ax = axes.prepare_axes(ax, _POSITION_LABEL + f" (means of {step})" * (step > 1), "Proportion correct")
    is_speeded = (table["unhurried"] - table["expected"]).max() > 1e-6
    for rows, prefix in _iterate_sections(ax, result.design, table):
        if table["observed"].notna().any():
            size = axes.get_marker_size(len(table))
            ax.plot(rows["observed"], "o", color=BLACK, markersize=size, zorder=3, label=f"{prefix}Observed")
        ax.plot(rows["expected"], color=BLUE, linewidth=1.3, label=f"{prefix}Model")
        if is_speeded:
            label = f"{prefix}With no time pressure"
            ax.plot(rows["unhurried"], "--", color=VERMILION, linewidth=1.3, label=label)
            label = f"{prefix}Lost to time"
            axes.draw_band(ax, rows.index, rows["expected"], rows["unhurried"], label, color=VERMILION)
    if truth is not None:
        true_table = pool_positions(checks.proportion_by_position(truth))
        for rows, prefix in _iterate_sections(ax, result.design, true_table):
            ax.plot(rows["expected"], ":", color=GREEN, label=f"{prefix}True")
    ax.set_ylim(0, 1.02)
    return axes.add_legend(ax)


def decay_curves(
    result: Calibration,
    *,
    group: object = None,
    section: object = None,
    check: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the probability of attempting the item at each position: its mean and quantiles over examinees.

    Args:
        result: A fit, posterior or calibration.
        group: The group. By default, all groups together.
        section: The timed section. By default, the first.
        check: The result of `checks.decay_curves`. By default, it is run.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    table = checks.decay_curves(result, group=group, section=section) if check is None else check
    x_label = "Position in the section" if result.design.sections[1:] else _POSITION_LABEL
    ax = axes.prepare_axes(ax, x_label, "Chance of working the item")
    ax.plot(table["mean"], color=BLACK, label="Mean")
    if "q50" in table:
        ax.plot(table["q50"], "--", color=BLUE, label="Median examinee")
    quantile_columns = sorted(
        (name for name in table.columns if name != "mean"), key=lambda name: -abs(float(name[1:]) - 50)
    )
    for k, (first, second) in enumerate(zip(quantile_columns[::2], quantile_columns[1::2], strict=False)):
        label = f"Middle {abs(float(first[1:]) - float(second[1:])):g}%"
        axes.draw_band(ax, table.index, table[first], table[second], label, alpha=min(0.14 + 0.16 * k, 0.6))
    ax.set_ylim(PROBABILITY_LIMITS)
    axes.use_integer_ticks(ax)
    return axes.add_legend(ax)


def completion(data: object, *, check: checks.Completion | None = None, ax: Axes | None = None) -> Axes:
    """Plot the proportion of examinees who reached each position, inferred from trailing unanswered items.

    Args:
        data: `Responses`, or a scored array or DataFrame.
        check: The result of `checks.completion`. By default, it is run.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    responses = as_responses(data)
    table = (check or checks.completion(responses)).by_position
    ax = axes.prepare_axes(ax, _POSITION_LABEL, "Examinees who reached it")
    size = axes.get_marker_size(len(table)) - 1
    for rows, _ in _iterate_sections(ax, responses.design, table):
        ax.plot(rows["reached"], "o-", color=BLUE, linewidth=1.3, markersize=size)
    y_min = min(0.9, table["reached"].min())
    ax.set_ylim(max(0, y_min - 0.15 * (1 - y_min)), 1 + 0.04 * (1 - y_min))
    ax.locator_params("y", steps=[1, 2, 5, 10])
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def shuffled_order(finding: Finding, *, ax: Axes | None = None) -> Axes:
    """Plot the observed likelihood-ratio statistic beside those of shuffled orders and unspeeded simulations.

    Args:
        finding: An element of `Analysis.findings`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: If `finding.gain` is None.
    """
    if finding.gain is None:
        raise ValueError(f"finding.gain is None, as no models were compared. {' '.join(finding.reasons)}")
    ax = axes.prepare_axes(ax, "Responses that the models were fitted to", "Improvement in fit (deviance)")
    series = [
        ("This test", (finding.gain,), VERMILION, "D", 8),
        ("Order shuffled", finding.shuffled, BLUE, "o", 5),
        ("Unspeeded", finding.simulated, GREY, "s", 4.5),
    ]
    series = [entry for entry in series if entry[1]]
    for k, (_, statistics, color, marker, size) in enumerate(series):
        offsets = (np.arange(len(statistics)) - (len(statistics) - 1) / 2) * min(0.09, 0.7 / len(statistics))
        ax.plot(k + offsets, statistics, marker, color=color, markersize=size, clip_on=False, zorder=3)
    ax.annotate(f"{finding.gain:,.0f}", (0, finding.gain), (9, 0), textcoords="offset points", va="center")
    ax.set_xticks(range(len(series)), [entry[0] for entry in series])
    ax.set_xlim(-0.5, len(series) - 0.4)
    ax.set_ylim(0, 1.12 * max(1, finding.needed or 0, *(max(entry[1]) for entry in series)))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    if finding.needed is None:
        return ax
    label = f"Needed as evidence: {finding.needed:,.0f}"
    ax.axhline(finding.needed, color=BLACK, linestyle="--", linewidth=1, label=label)
    return axes.add_legend(ax)
