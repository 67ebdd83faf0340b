"""The sections on items, examinees and models."""

from collections.abc import Iterator

import pandas as pd

from speedirt import checks, plots
from speedirt.analysis.result import describe_failures
from speedirt.data.messages import format_list
from speedirt.plots.agreement import MAX_POINT_COUNT, draw_scatter
from speedirt.plots.axes import format_axis_label
from speedirt.report.blocks import Block, Bullets, Heading, Table, Text, format_interval, make_table
from speedirt.report.context import ReportContext

_MIN_HIGHLIGHTED_LOSS = 0.05  # in an item's proportion correct
_TRAIT_CAPTIONS = {
    "theta": ("Ability", "Its shape is estimated, so that skew is not mistaken for time pressure."),
    "eta": ("Where time starts to run short", "0 is the first item, and 1 the last."),
    "switch_point": (
        "Where examinees turn to guessing",
        "The last position that they work. Those at the end of the test never run short.",
    ),
    "lambda": (
        "How fast work then gives way",
        "At a high rate, the examinee turns to guessing almost at once.",
    ),
}


def build_items(context: ReportContext) -> Iterator[Block]:
    analysis, design = context.analysis, context.analysis.data.design
    plain, speeded = analysis.plain, analysis.speeded
    frame = analysis.items.reindex(context.positions.index).assign(position=context.positions)
    prefix = "clean" if speeded else "plain"
    is_affected = (frame["speed_loss"] >= _MIN_HIGHLIGHTED_LOSS).tolist() if speeded else []
    if speeded:
        yield Text(
            "A plain model takes the answers lost to time for wrong ones, so late items look harder than "
            "they are. The clean parameters are those with no time pressure. Use them to bank an item, to "
            "equate, or to move it to another position."
        )
        title, labels = "Difficulty, plain and clean", ["Clean", "Plain"]
        caption = "The plain model ignores time pressure, and the clean estimates allow for it."
        yield context.make_figure(title, caption, plots.item_estimates, speeded, plain, labels=labels)
        caption = "Plain less clean. Above zero, the plain model makes the item look too hard."
        yield context.make_figure("The shift in difficulty", caption, plots.item_shift, plain, speeded)
    else:
        yield Text("No model of time pressure was established, so these are the plain model's parameters.")
        caption = "Higher is harder."
        yield context.make_figure("Difficulty", caption, plots.item_estimates, plain, labels=["Plain model"])
        caption = "An item whose proportion correct is near the guessing level was solved by few."
        yield context.make_figure("Proportion correct and guessing", caption, plots.guessing, plain)
    columns = {
        "position": ("Mean position", ".1f") if design.forms[1:] else ("Position", ".0f"),
        "proportion_correct": ("Correct", ".1%"),
        "speed_loss": ("Lost to time", ".1%"),
        **({"plain_difficulty": ("Plain difficulty", ".2f")} if speeded else {}),
        f"{prefix}_difficulty": ("Clean difficulty" if speeded else "Difficulty", ".2f"),
        f"{prefix}_difficulty_se": ("SE", ".2f"),
        "difficulty_shift": ("Shift", "+.2f"),
    }
    if not analysis.order_known:
        del columns["position"]
    notes = []
    if any(is_affected):
        notes.append(f"Shaded rows lose {_MIN_HIGHLIGHTED_LOSS:.0%} or more of their answers to time.")
    for name, heading in ("discrimination", "Slope"), ("guessing", "Guessing"):
        if (values := frame[f"{prefix}_{name}"]).nunique() > 1:
            columns[f"{prefix}_{name}"] = f"Clean {heading.lower()}" if speeded else heading, ".2f"
        else:
            notes.append(f"{heading} is {values.max():.2f} for every item.")
    if design.unscored:
        notes.append(f"Not scored: {format_list(design.unscored)}.")
    title = f"Parameters of the {len(frame)} items"
    yield make_table(title, "Item", frame, columns, note=" ".join(notes), highlighted=is_affected)


def build_examinees(context: ReportContext) -> Iterator[Block]:
    analysis = context.analysis
    if not analysis.speeded or analysis.most_affected is None:
        yield Text(
            "Points lost and corrected abilities are given only where a model of time pressure establishes "
            "that the test is speeded. The plain model's abilities are among the downloads."
        )
        return
    frame = analysis.examinees
    losses = frame["points_lost"]
    large_loss = max(2, round(context.mean_item_count / 8))
    speeded_rate = context.compute_mean(frame["p_speeded"])
    large_loss_rate = context.compute_mean((losses >= large_loss).where(losses.notna()))
    yield Text(
        f"An estimated {speeded_rate:.0%} of the examinees lost at least one point to time, and "
        f"{large_loss_rate:.0%} have an expected loss of {large_loss} or more. The corrected ability gives "
        "less weight to the answers that were probably rushed."
    )
    caption = "Each examinee's expected loss, given their answers."
    yield context.make_figure("Points lost", caption, plots.points_lost, analysis.speeded, scores=frame)
    caption = "Examinees above the line are underrated by the plain model."
    if len(frame) > MAX_POINT_COUNT:
        caption += " A random sample is drawn."
    x, y, labels = frame["plain_theta"], frame["corrected_theta"], ("Plain ability", "Corrected ability")
    yield context.make_figure("Ability, plain and corrected", caption, draw_scatter, x, y, labels)
    columns = {
        "group": ("Group", ""),
        "score": ("Score", ".0f"),
        "points_lost": ("Points lost", ".1f"),
        "plain_theta": ("Plain ability", ".2f"),
        "corrected_theta": ("Corrected ability", ".2f"),
        "corrected_theta_se": ("SE", ".2f"),
        "p_failed_for_time": ("Chance that time cost a pass", ".0%"),
    }
    heading, note = "Examinee", "These are estimates, and no basis for changing a result."
    if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
        heading, note = "Row", f"Rows are counted from 0. {note}"
    title, label_count = "The most affected examinees", 1 + ("group" in frame)
    yield make_table(title, heading, analysis.most_affected, columns, note=note, label_count=label_count)


def build_passing(context: ReportContext) -> Iterator[Block]:
    if (frame := context.analysis.passing) is not None:
        rows = []
        for name, row in frame.iterrows():
            interval = format_interval(row[["failed_for_time", "lower", "upper"]], ",.0f")
            rows.append([str(name), f"{row['examinees']:,.0f}", f"{row['failed']:,.0f}", interval])
        header = ["Group", "Examinees", "Failed", "Of them, for lack of time"]
        title = f"Failing, at a pass score of {context.analysis.pass_score:g}"
        yield Table(title, header, rows, "With 95% intervals.")


def build_groups(context: ReportContext) -> Iterator[Block]:
    if (frame := context.analysis.groups) is not None:
        rows = []
        for k, (name, row) in enumerate(frame.iterrows()):
            loss = format_interval(row[["points_lost", "points_lost_lower", "points_lost_upper"]])
            difference = format_interval(row[["difference", "difference_lower", "difference_upper"]], "+.2f")
            rows.append([str(name), loss, difference if k else ""])
        is_significant = ((frame["difference_lower"] > 0) | (frame["difference_upper"] < 0)).tolist()
        note = "With 95% intervals." + " A shaded group differs clearly from the first." * any(is_significant)
        header = ["Group", "Points lost", f"Difference from {frame.index[0]}"]
        yield Table("Points lost by group", header, rows, note, highlighted=is_significant)


def build_models(context: ReportContext) -> Iterator[Block]:
    analysis = context.analysis
    chosen_model = analysis.speeded_model or analysis.plain_model
    yield Text(
        "A lower AIC or BIC is a better fit. That alone does not show time pressure, because the speed "
        f"terms also absorb other misfit. The report uses {chosen_model}"
        + (f", and compares it with {analysis.plain_model}." if analysis.speeded else ".")
    )
    frame = analysis.comparison
    columns = {
        "n_parameters": ("Parameters", "d"),
        "deviance": ("Deviance", ",.1f"),
        "delta_aic": ("\N{GREEK CAPITAL LETTER DELTA}AIC", ",.1f"),
        "delta_bic": ("\N{GREEK CAPITAL LETTER DELTA}BIC", ",.1f"),
        "points_lost": ("Points lost", ".2f"),
        "converged": ("Converged", ""),
    }
    note = (
        "AIC and BIC are given as distances from the best. Logistic has no time pressure. In "
        "GradualChange, work gives way to guessing little by little, and in Hybrid all at once. In "
        "HarderLater, hard items go unworked. 1pl-g has one slope and one guessing level for all items, "
        "2pl-g a slope for each, and 3pl a slope and a guessing level for each."
    )
    formatted = frame.assign(converged=frame["converged"].map({True: "yes", False: "no"}))
    is_chosen = list(frame.index == chosen_model)
    yield make_table("The models", "Model", formatted, columns, note=note, highlighted=is_chosen)
    if analysis.failures:
        yield Bullets(describe_failures(analysis.failures))
    if analysis.chosen.problems:
        yield Heading(f"Cautions on {chosen_model}")
        yield Bullets(analysis.chosen.problems)


def build_populations(context: ReportContext) -> Iterator[Block]:
    analysis = context.analysis
    sections = [finding for finding in analysis.findings if finding.effect and analysis.speeded]
    for k, finding in enumerate(sections or analysis.findings[:1]):
        densities = checks.densities(analysis.chosen, section=finding.section)
        for trait in list(densities)[k > 0 :]:
            title, caption = _TRAIT_CAPTIONS.get(trait, (format_axis_label(trait), ""))
            title = title if trait == "theta" else context.format_title(title, finding)
            yield context.make_figure(title, caption, plots.density, analysis.chosen, trait, check=densities)
