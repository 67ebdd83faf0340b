"""The summary at the top of the report, and the reasons for the verdict."""

import math
from collections.abc import Iterator

from speedirt import plots
from speedirt.analysis import Analysis, Finding
from speedirt.analysis.findings import FOUND, INCONCLUSIVE, NOT_SPEEDED, SPEEDED
from speedirt.data.messages import format_count, format_list
from speedirt.report.blocks import Block, Bullets, Fact, Heading, Text, format_number, make_table
from speedirt.report.context import ReportContext

_MOST_AFFECTED_ITEM_COUNT = 5
HEADLINES = {
    SPEEDED: "This test is speeded",
    NOT_SPEEDED: "This test is not speeded",
    INCONCLUSIVE: "The evidence is inconclusive",
}


def describe_scope(analysis: Analysis) -> str:
    design = analysis.data.design
    parts = [format_count(analysis.plain.n_examinees, "examinee"), format_count(len(design.items), "item")]
    units = {"booklet": design.forms, "timed section": design.sections, "group": design.groups}
    parts += [format_count(len(members), noun) for noun, members in units.items() if members[1:]]
    return " · ".join(parts)


def build_effect(context: ReportContext) -> Iterator[Block]:
    analysis, effect = context.analysis, context.analysis.effect
    if effect:
        spec = ".1f" if effect.points_lost >= 1 else ".2f"
        yield Fact(
            f"{effect.points_lost:{spec}} points",
            f"of {context.mean_item_count:.0f} are lost to time by the average examinee.",
        )
        sentences = []
        if math.isfinite(effect.upper):
            sentences.append(f"95% interval: {effect.lower:{spec}} to {effect.upper:{spec}}.")
        if analysis.speeded is None:
            sentences.append("This counts only the items left unanswered at the end.")
        elif (minimum := format(effect.least, spec)) != (maximum := format(effect.most, spec)):
            sentences.append(f"Models that fit about as well give {minimum} to {maximum}.")
        yield Text("\n".join(sentences), note=True)
    elif analysis.verdict == NOT_SPEEDED:
        min_loss = sum(finding.material or 0 for finding in analysis.findings)
        yield Fact("No material loss", "to time running out was found.")
        sentence = f"A loss counts as material from {min_loss:.2g} points for the average examinee."
        yield Text(sentence, note=True)
    else:
        yield Fact("No loss is estimated", "because these responses neither show nor rule out time pressure.")
        untested = (finding.reasons[0] for finding in analysis.findings if finding.gain is None)
        yield from (Text(reason, note=True) for reason in dict.fromkeys(untested))


def build_main_figure(context: ReportContext) -> Iterator[Block]:
    analysis = context.analysis
    if analysis.speeded:
        caption = "The shaded gap is what time costs, as a proportion of the answers."
        yield context.make_figure(
            "Where the points go", caption, plots.proportion_by_position, analysis.speeded
        )
    elif analysis.verdict == SPEEDED:
        yield _make_completion_figure(context)
    elif tested := [finding for finding in analysis.findings if finding.gain is not None]:
        # The section whose statistic is largest relative to its critical value.
        yield _make_evidence_figure(context, max(tested, key=lambda f: (f.gain or 0) / (f.needed or 1)))
    else:
        caption = "Harder and easier items show here too, so this picture decides nothing."
        yield context.make_figure(
            "Proportion correct", caption, plots.proportion_by_position, analysis.plain, pool=1
        )


def build_key_facts(context: ReportContext) -> Iterator[Block]:
    analysis = context.analysis
    if analysis.findings[1:]:
        for finding in analysis.findings:
            lost = f", with {finding.effect.points_lost:.1f} points lost" if finding.effect else ""
            yield Fact(finding.section, f"is {finding.verdict}{lost}.")
    if analysis.speeded:
        speeded_rate = context.compute_mean(analysis.examinees["p_speeded"])
        yield Fact(f"{speeded_rate:.0%}", "of the examinees are estimated to have lost at least one point.")
        if analysis.passing is not None:
            row = analysis.passing.iloc[0]
            yield Fact(
                f"{row['failed_for_time']:,.0f}",
                f"of the {row['failed']:,.0f} who failed would probably have passed with enough time.",
            )
        shift = analysis.items["difficulty_shift"].reindex(context.positions.index)
        item_count = min(_MOST_AFFECTED_ITEM_COUNT, len(shift) // 2)
        most_affected = analysis.items["speed_loss"].nlargest(item_count).index
        yield Fact(
            format_number(shift[most_affected].median(), "+.2f"),
            f"is the median error in the difficulty of the {format_count(len(most_affected), 'item')} "
            "most affected, if time pressure is ignored.",
        )
    elif not analysis.findings[1:]:
        (finding,) = analysis.findings
        if finding.gain is not None and finding.needed is not None and not finding.effect:
            yield Fact(
                f"{finding.gain:,.0f}",
                f"is the gain in fit from allowing for time pressure. It takes {finding.needed:,.0f} "
                "to count as evidence.",
            )
            # The deciding reason is the last, except that one on unanswered runs follows it.
            yield Text(finding.reasons[-2 if finding.runs else -1], note=True)
        if analysis.completion.has_blanks and analysis.order_known:
            finished = analysis.completion.overall["finished"].iloc[0]
            yield Fact(f"{finished:.1%}", "of the examinees reached the last item.")
    if analysis.harder_later.verdict == FOUND:
        yield Text(
            "A separate finding: some examinees seem to leave the hard items unworked, wherever they stand."
        )
    if analysis.failures:
        failed = format_list(analysis.failures)
        yield Text(f"Could not be fitted: {failed}. The report uses the other models.", note=True)


def _make_evidence_figure(context: ReportContext, finding: Finding) -> Block:
    caption = (
        "How much the fit improves once time pressure is allowed for: in this test, with its items shuffled, "
        "and in simulated tests with no time pressure."
    )
    title = context.format_title("The evidence", finding)
    return context.make_figure(title, caption, plots.shuffled_order, finding)


def _make_completion_figure(context: ReportContext) -> Block:
    caption = (
        "From the unanswered items that end each row. Those who guess to the end count as having finished."
    )
    analysis = context.analysis
    return context.make_figure(
        "How far examinees got", caption, plots.completion, analysis.data, check=analysis.completion
    )


def build_reasons(context: ReportContext) -> Iterator[Block]:
    for finding in context.analysis.findings:
        if context.analysis.findings[1:]:
            yield Heading(f"{finding.section}: {finding.verdict}")
        yield Bullets(finding.reasons)


def build_evidence(context: ReportContext) -> Iterator[Block]:
    analysis = context.analysis
    caption = "The chance that an examinee still works an item properly, and does not guess or leave it."
    for finding in analysis.findings:
        if finding.gain is not None:
            yield _make_evidence_figure(context, finding)
        if analysis.speeded and finding.effect:
            title, section = context.format_title("When time runs short", finding), finding.section
            yield context.make_figure(title, caption, plots.decay_curves, analysis.speeded, section=section)


def build_completion(context: ReportContext) -> Iterator[Block]:
    completion = context.analysis.completion
    if not context.analysis.order_known:
        return
    if not completion.has_blanks:
        yield Text(repr(completion), note=True)
        return
    if completion.by_position["reached"].min() < 1:
        yield _make_completion_figure(context)
    columns = {
        "examinees": ("Examinees", ",.0f"),
        "three_quarters": ("Reached three quarters", ".1%"),
        "finished": ("Finished", ".1%"),
    }
    design = context.analysis.data.design
    summary = completion.summary.rename(index={"": "Whole test"}, level=0)
    label = "Section, group" if design.groups[1:] else "Section"
    if design.groups[1:] and not design.sections[1:]:
        summary, label = summary.droplevel(0), "Group"
    yield make_table("Completion", label, summary, columns)


def build_caveats(context: ReportContext) -> Iterator[Block]:
    analysis = context.analysis
    yield Heading(f"Leaving the harder items till later: {analysis.harder_later.verdict}")
    yield Text(
        "Examinees may skip hard items wherever they stand, and never get back to them. This does not "
        "depend on the order of the items, and does not enter the verdict. "
        f"{' '.join(analysis.harder_later.reasons)}"
    )
    yield Heading("What these responses cannot tell")
    yield Bullets(analysis.caveats)
