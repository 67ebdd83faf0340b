"""The goodness-of-fit section, on the chosen model."""

from collections.abc import Iterator

import numpy as np

from speedirt import checks, plots
from speedirt.checks.patterns import compute_row_counts
from speedirt.data.messages import format_count
from speedirt.report.blocks import Block, Text, make_table
from speedirt.report.context import MAX_CHECKED_EXAMINEE_COUNT, ReportContext

_REPLICATE_COUNT = 79  # with the observed value, a 2.5% tail is exactly 2 ranks of 80
_MAX_MISFIT_COUNT = 10


def build_introduction(context: ReportContext) -> Iterator[Block]:
    analysis = context.analysis
    sample_note = f" The checks of fit use a random sample of {MAX_CHECKED_EXAMINEE_COUNT:,} examinees."
    yield Text(
        f"These check {analysis.speeded_model or analysis.plain_model} against the responses."
        + sample_note * (context.checked_fit is not analysis.chosen)
    )


def build_item_fit(context: ReportContext) -> Iterator[Block]:
    check = context.tables["item_fit"] = checks.item_fit(context.checked_fit, threads=context.threads)
    flagged = check[check["misfit"]].sort_values("rmsd_net", ascending=False)
    yield Text(
        f"{len(flagged) or 'None'} of the {format_count(int(check['p'].count()), 'item')} that could be "
        f"tested {'misfit' if len(flagged) > 1 else 'misfits'}. An item misfits if its answers depart from "
        "the model beyond chance, and by more than 0.03 in proportion correct."
    )
    if len(flagged):
        columns = {
            "rmsd_net": ("Misfit", ".3f"),
            "chi_square": ("Chi-square", ".1f"),
            "df": ("df", "d"),
            "p_adjusted": ("Adjusted p", ""),
        }
        worst = flagged.head(_MAX_MISFIT_COUNT)
        p_values = [f"{p:.3f}" if p >= 0.001 else "< 0.001" for p in worst["p_adjusted"]]
        title = f"The {_MAX_MISFIT_COUNT} worst misfits" if len(flagged) > len(worst) else "Misfitting items"
        yield make_table(title, "Item", worst.assign(p_adjusted=p_values), columns)
    caption = "The root mean square gap between observed and predicted answers, less sampling noise."
    yield context.make_figure("Misfit by item", caption, plots.item_fit, context.checked_fit, check=check)


def build_item_curves(context: ReportContext) -> Iterator[Block]:
    fit, analysis = context.checked_fit, context.analysis
    curves = checks.item_curves(fit, replicates=_REPLICATE_COUNT, seed=analysis.seed, threads=context.threads)
    order = context.positions.index[context.positions.index.isin(curves["item"])]
    titles: dict[str, str] = {}
    if "item_fit" in context.tables:
        worst = context.tables["item_fit"].loc[order].dropna().sort_values(["misfit", "rmsd_net"]).tail(1)
        titles |= dict.fromkeys(worst.index, "The item that fits worst")
    if analysis.speeded:
        most_affected = analysis.items["speed_loss"].reindex(order).drop(list(titles)).nlargest(1)
        titles |= dict.fromkeys(most_affected.index, "An item that time costs most")
    for item, title in titles.items():
        caption = f"This is “{item}”. If the model fits, about 19 dots in 20 lie inside the envelope."
        yield context.make_figure(title, caption, plots.item_curve, fit, item, check=curves)


def build_odds_ratios(context: ReportContext) -> Iterator[Block]:
    fit = context.checked_fit
    check = checks.odds_ratios(
        fit, replicates=_REPLICATE_COUNT, seed=context.analysis.seed, threads=context.threads, progress=False
    )
    caption = (
        f"{check.n_extreme:,} of {len(check.pairs):,} pairs "
        f"({check.n_extreme / max(len(check.pairs), 1):.1%}) have an extreme odds ratio, and up to 5% would "
        "by chance. A patch marks items that share something that the model lacks."
    )
    yield context.make_figure("Item pairs", caption, plots.odds_ratios, fit, check=check)


def build_person_fit(context: ReportContext) -> Iterator[Block]:
    fit = context.checked_fit
    check = checks.person_fit(fit, seed=context.analysis.seed, threads=context.threads)
    if fit is context.analysis.chosen:
        context.tables["person_fit"] = check
    rate = np.average(check["misfit"], weights=compute_row_counts(fit.data))
    caption = f"{rate:.1%} of the examinees have an aberrant pattern of answers, and 1% would by chance."
    yield context.make_figure("Person fit", caption, plots.person_fit, fit, check=check)


def build_precision(context: ReportContext) -> Iterator[Block]:
    fit = context.analysis.chosen
    check = context.tables["reliability"] = checks.reliability(fit)
    caption = "Higher information means a smaller error in the ability estimate."
    yield context.make_figure("Test information", caption, plots.information, fit)
    measures = {
        "mean": "Mean",
        "sd": "Standard deviation",
        "sem": "Spread at equal ability",
        "apparent": "Reliability",
        "squared_correlation": "Squared correlation with ability",
    }
    columns, note = {"timed": ("As administered", ".2f")}, ""
    if context.analysis.speeded:
        columns["unhurried"] = "With no time pressure", ".2f"
        note = "Reliability counts speed as part of the true score, as coefficient alpha does."
    frame = check[list(measures)].rename(columns=measures).T
    yield make_table("The sum score", "", frame, columns, note=note)
