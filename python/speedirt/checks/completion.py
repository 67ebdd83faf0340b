"""Completion statistics, from the unanswered items alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from speedirt.data import as_responses
from speedirt.data.codes import NOT_PRESENTED, NOT_REACHED, OMITTED


@dataclass(frozen=True, eq=False)
class Completion:
    """Weighted proportions of the examinees to whom a position, an item or a section was presented.

    Attributes:
        by_position: The columns `section`, `position` and `reached`, pooled over forms.
        by_item: `reached`, `omitted` and `not_reached`. An omitted item was reached.
        summary: By section: its `examinees`, and the proportions who `finished` by reaching every item and
            who reached `three_quarters` of its positions. With groups, by section and group.
        overall: `summary` with the groups pooled.
        has_blanks: False when no cell is unanswered. Blanks may then have been filled in or scored wrong
            beforehand, and proportions of 1 are uninformative.
    """

    by_position: pd.DataFrame
    by_item: pd.DataFrame
    summary: pd.DataFrame
    overall: pd.DataFrame
    has_blanks: bool

    def __repr__(self) -> str:
        if not self.has_blanks:
            return "No cell is unanswered, so the responses do not show how far examinees got."
        return self.summary.to_string(float_format="{:.3f}".format)


def completion(data: object) -> Completion:
    """Compute the classical completion statistics, which need no model.

    They do not depend on how `unanswered` scores the blanks.

    Args:
        data: `Responses`, or a table or array of scores with NaN for an unanswered item.

    Returns:
        The proportions who reached each position and item, and who finished each section.

    Examples:
        >>> import speedirt as si
        >>> blank = float("nan")
        >>> si.checks.completion([[1, 0, 1, 1], [1, 1, blank, blank]]).summary["finished"].tolist()
        [0.5]
    """
    data = as_responses(data)
    design = data.design
    weights = np.ones(data.n_examinees) if data.weights is None else data.weights
    item_rows, section_rows = [], []
    for k, form in enumerate(design.forms):
        rows = np.flatnonzero(data.form_of == k) if design.forms[1:] else slice(None)
        weight, group = weights[rows], data.group_of[rows]
        for section in form.sections:
            # Stopped before the last item; and early, before three quarters of the positions.
            started, stopped, early = flags = np.zeros((3, len(weight)), np.bool_)
            for item, position in zip(section.items, section.positions, strict=True):
                statuses = data.statuses[item, rows]
                presented = statuses != NOT_PRESENTED
                not_reached = statuses == NOT_REACHED
                started |= presented
                stopped |= not_reached
                if 4 * (position - 1) < 3 * section.length:
                    early |= not_reached
                totals = [
                    np.count_nonzero(mask) if data.weights is None else weight @ mask
                    for mask in (presented, statuses == OMITTED, not_reached)
                ]
                item_rows.append((section.part, position, item, *totals))
            by_group = np.array([np.bincount(group, weight * mask, len(design.groups)) for mask in flags])
            section_rows += [(section.part, g, *totals) for g, totals in enumerate(by_group.T)]

    columns = ["section", "position", "item", "presented", "omitted", "not_reached"]
    counts = pd.DataFrame(item_rows, columns=columns)
    positions = _compute_proportions(counts, ["section", "position"])[["reached"]].dropna().reset_index()
    items = _compute_proportions(counts, ["item"]).reindex(range(data.n_items))
    sections = pd.DataFrame(section_rows, columns=["section", "group", "examinees", "stopped", "early"])
    names = {"section": dict(enumerate(design.sections)), "group": dict(enumerate(design.groups))}
    overall = _summarize_sections(sections, ["section"], names)
    return Completion(
        positions.assign(section=positions["section"].map(names["section"])),
        items.set_axis(pd.Index(data.items, name="item")),
        _summarize_sections(sections, ["section", "group"], names) if design.groups[1:] else overall,
        overall,
        bool(counts[["omitted", "not_reached"]].to_numpy().any()),
    )


def _compute_proportions(counts: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    totals = counts.groupby(keys).sum()
    omitted, not_reached = (totals[kind] / totals["presented"] for kind in ("omitted", "not_reached"))
    return pd.DataFrame({"reached": 1 - not_reached, "omitted": omitted, "not_reached": not_reached})


def _summarize_sections(
    rows: pd.DataFrame, keys: list[str], names: dict[str, dict[int, str]]
) -> pd.DataFrame:
    totals = rows.groupby(keys).sum()
    for level in keys:
        totals = totals.rename(index=names[level], level=level)
    finished, three_quarters = (1 - totals[name] / totals["examinees"] for name in ("stopped", "early"))
    return totals[["examinees"]].assign(finished=finished, three_quarters=three_quarters)
