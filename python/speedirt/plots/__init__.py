"""Figures. Each function draws on `ax`, or on a new figure, and returns the axes.

A plot of a function in `speedirt.checks` runs it, unless its result is passed as `check`.

Examples:
    >>> from matplotlib.figure import Figure
    >>> import speedirt as si
    >>> truth = si.Logistic("1pl").at(difficulty=[-1, 0, 1], theta_var=1)
    >>> si.plots.item_estimates(truth, ax=Figure().add_subplot()).get_ylabel()
    'Difficulty'
"""

from speedirt.plots.agreement import estimates
from speedirt.plots.chains import trace
from speedirt.plots.items import guessing, item_estimates, item_shift
from speedirt.plots.misfit import item_curve, item_fit, odds_ratios
from speedirt.plots.speededness import completion, decay_curves, proportion_by_position, shuffled_order
from speedirt.plots.traits import density, information, person_fit, points_lost

__all__ = [
    "completion",
    "decay_curves",
    "density",
    "estimates",
    "guessing",
    "information",
    "item_curve",
    "item_estimates",
    "item_fit",
    "item_shift",
    "odds_ratios",
    "person_fit",
    "points_lost",
    "proportion_by_position",
    "shuffled_order",
    "trace",
]
