"""The plot of a study."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from speedirt.plots import axes
from speedirt.results.fit import Z95
from speedirt.studies.replication import CRITERIA

_AXIS_LABELS = {"bias": "Bias", "rmse": "RMSE", "coverage": "Coverage of 95% intervals"}
_BOUNDS = {"bias": (-np.inf, np.inf), "rmse": (0, np.inf)}  # the others are proportions
_REFERENCE_VALUES = {"bias": 0, "rmse": 0, "coverage": 0.95}


def plot_study(
    runs: pd.DataFrame,
    by_kind: pd.DataFrame,
    selection: pd.DataFrame,
    statistic: str,
    kind: str | None,
    ax: Axes | None,
) -> Axes:
    """Implement `Study.plot`, given the study's tables."""
    statistic = axes.select_choice(
        "statistic", statistic, [*_AXIS_LABELS, *(name for name in CRITERIA if name in runs)]
    )
    if statistic in _AXIS_LABELS:
        kind = axes.select_choice("kind of parameter", kind, by_kind["kind"].unique())
        table, column = by_kind[by_kind["kind"] == kind], statistic
        label = f"{_AXIS_LABELS[statistic]}: {axes.format_label(kind)}"
    else:
        table, column = selection[selection["criterion"] == statistic], "rate"
        label = f"Proportion chosen by {CRITERIA[statistic]}"
    if table[column].isna().all():
        raise ValueError(f"No replication gives the {statistic} to draw.")
    ax = axes.prepare_axes(ax, "Examinees and generating model", label)
    if statistic in _REFERENCE_VALUES:
        ax.axhline(_REFERENCE_VALUES[statistic], color=axes.GREY, linewidth=0.8)

    # A block of sample sizes for each generating model. The empty tick after it separates the lines.
    truths, sizes = table["truth"].unique(), sorted(runs["examinees"].unique())
    models = runs["model"].cat.categories
    ticks = [(truth, size) for truth in truths for size in [*sizes, 0]]
    x = np.arange(len(ticks))
    offsets = (np.arange(len(models)) - (len(models) - 1) / 2) * min(0.12, 0.6 / len(models))
    for model, offset, color, marker in zip(models, offsets, cycle(axes.COLORS), cycle(axes.MARKERS[:5])):
        rows = table[table["model"] == model].set_index(["truth", "examinees"]).reindex(ticks)
        if rows[column].notna().any():
            margin = Z95 * rows[f"{column}_mcse"].fillna(0)
            bounds = np.clip([rows[column] - margin, rows[column] + margin], *_BOUNDS.get(statistic, (0, 1)))
            bars = abs(bounds - rows[column].to_numpy())
            label = axes.format_label(model, 36)
            ax.errorbar(x + offset, rows[column], bars, color=color, marker=marker, label=label)
    ax.set_xticks([k for k in x if ticks[k][1]], [f"{size:,}" for _, size in ticks if size])
    names = [axes.format_label(truth, max(10, 64 // len(truths))) for truth in truths]
    truth_axis = ax.secondary_xaxis("bottom")
    truth_axis.set_xticks(x[:: len(sizes) + 1] + (len(sizes) - 1) / 2, names, **axes.LITERAL_TEXT)
    is_crowded = len(sizes) * len(truths) > 8
    ax.tick_params("x", labelrotation=90 if is_crowded else 0)
    truth_axis.tick_params(length=0, pad=48 if is_crowded else 22)
    ax.xaxis.labelpad = 22
    ax.set_xlim(-0.6, len(ticks) - 1.4)
    return axes.add_legend(ax)
