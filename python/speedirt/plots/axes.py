"""The axes, colours, labels and legends that all plots share. Timed sections are concatenated on an axis."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
lazy from matplotlib import pyplot

from speedirt.data import Design
from speedirt.data.messages import format_list

# Okabe and Ito's palette. Series differ in line or marker too, for greyscale printing.
COLORS = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
BLUE, VERMILION, GREEN = COLORS[:3]
BLACK, GREY = "#222222", "#8A8A8A"
MARKERS = "osDPX*"
PROBABILITY_LIMITS = -0.02, 1.02
LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

_TRAIT_LABELS = {
    "theta": "Ability (theta)",
    "eta": "Change point (eta)",
    "lambda": "Rate of decay (lambda)",
    "tau": "Hardest item surely reached (tau)",
}


def prepare_axes(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    """Label and return `ax`, or the axes of a new figure if it is None."""
    if ax is None:
        ax = pyplot.subplots(layout="constrained")[1]
    ax.set_xlabel(x_label, **LITERAL_TEXT)
    ax.set_ylabel(y_label, **LITERAL_TEXT)
    return ax


def format_label(name: object, max_length: int = 28) -> str:
    """Format a user-supplied name as one line of at most `max_length` characters."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    return text if len(text) <= max_length else f"{text[: max_length // 2]}…{text[-(max_length // 2 - 1) :]}"


def format_axis_label(name: str) -> str:
    """Return the axis label of a trait or parameter, whose `name` may end in [group, section]."""
    stem, bracket, suffix = name.partition("[")
    label = _TRAIT_LABELS.get(stem, stem.replace("_", " ").capitalize())
    return f"{label} {format_label(bracket + suffix)}".strip()


def add_legend(ax: Axes, column_count: int = 2) -> Axes:
    """Add a legend above the axes, where it hides no data."""
    legend = ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.02),
        ncols=column_count,
        frameon=False,
        borderaxespad=0,
        borderpad=0,
        columnspacing=1.2,
        handlelength=1.6,
        handletextpad=0.5,
        labelspacing=0.25,
    )
    for text in legend.get_texts():
        text.set(**LITERAL_TEXT)
    return ax


def draw_band(ax: Axes, x: ArrayLike, lower: ArrayLike, upper: ArrayLike, label: str, **style: Any) -> None:
    if np.isfinite(np.asarray(lower, float)).any():
        style = {"color": BLUE, "alpha": 0.2, **style}
        ax.fill_between(x, lower, upper, linewidth=0, label=label, **style)


def use_integer_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))


def get_marker_size(point_count: int) -> float:
    return float(np.clip(26 / np.sqrt(max(point_count, 1)), 2, 5))


def select_choice(kind: str, requested: object, choices: Iterable[object]) -> str:
    """Return `requested` if it is among `choices`, or the first choice if it is None."""
    names = [str(choice) for choice in choices]
    if not names:
        raise ValueError(f"There is no {kind} to draw.")
    if requested is not None and str(requested) not in names:
        raise ValueError(f"There is no {kind} {requested!r}. Choose from {format_list(names)}.")
    return names[0] if requested is None else str(requested)


def compute_section_ends(design: Design) -> "pd.Series[int]":
    """Return the last position of each timed section on the concatenated axis."""
    lengths = np.zeros(len(design.sections), int)
    for section in (section for form in design.forms for section in form.sections):
        lengths[section.part] = max(lengths[section.part], section.length)
    return pd.Series(lengths.cumsum(), design.sections).astype(int)


def compute_item_positions(design: Design) -> "pd.Series[float]":
    """Return the scored items' positions, sorted. An item on several forms has its mean position."""
    starts = [0, *compute_section_ends(design)]
    placements = pd.DataFrame(
        (design.items[item], starts[section.part] + position)
        for form in design.forms
        for section in form.sections
        for item, position in zip(section.items, section.positions, strict=True)
    )
    return placements.groupby(0, sort=False)[1].mean().sort_values(kind="stable").rename_axis("item")


def mark_sections(ax: Axes, ends: "pd.Series[int]") -> None:
    use_integer_ticks(ax)
    if len(ends) > 1:
        for end in ends.iloc[:-1]:
            ax.axvline(end + 0.5, color=GREY, linewidth=0.8)
        names = [format_label(name, max(6, 40 // len(ends))) for name in ends.index]
        ax.xaxis.remove_overlapping_locs = False
        ax.set_xticks((ends + ends.shift(fill_value=0) + 1) / 2, names, minor=True, **LITERAL_TEXT)
        ax.tick_params("x", which="minor", length=0, pad=20)
