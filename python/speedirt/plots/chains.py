"""Trace plots of MCMC draws."""

import numpy as np
from matplotlib.axes import Axes

from speedirt.plots.axes import COLORS, add_legend, format_label, prepare_axes, select_choice
from speedirt.results import Posterior

_MAX_DRAW_COUNT = 2000


def trace(posterior: Posterior, parameter: str, entry: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot each chain's draws of a parameter, thinned to at most 2,000.

    Args:
        posterior: The result of `sample`.
        parameter: A key of `posterior.draws`.
        entry: The item, group or class of a vector parameter. By default, the first.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    draws = posterior.draws[select_choice("parameter", parameter, posterior.draws)]
    if draws.ndim == 3:
        labels = posterior.model.get_layout(posterior.design, sampled=True)[parameter].labels
        entry = select_choice(f"entry of {parameter} named", entry, labels)
        draws, parameter = draws[..., labels.index(entry)], f"{parameter}[{format_label(entry)}]"
    elif entry is not None:
        raise ValueError(f"entry is {entry!r}, but {parameter} is a scalar. Omit entry.")
    ax = prepare_axes(ax, "Draw", parameter)
    indices = np.arange(0, draws.shape[1], -(-draws.shape[1] // _MAX_DRAW_COUNT))
    for k, chain in enumerate(draws):
        color = COLORS[k % len(COLORS)]
        ax.plot(indices + 1, chain[indices], color=color, linewidth=0.6, alpha=0.8, label=f"Chain {k + 1}")
    return add_legend(ax, 4)
