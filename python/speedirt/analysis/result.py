"""The result of `analyze`."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from speedirt import checks
from speedirt._late_binding import resolve_implementation
from speedirt.analysis import tables
from speedirt.analysis.findings import FOUND, INCONCLUSIVE, NOT_SPEEDED, SPEEDED, Effect, Finding
from speedirt.analysis.null_distribution import MIN_STATISTIC, MIN_STATISTIC_PER_EXAMINEE, SIGNIFICANCE_LEVEL
from speedirt.data import Responses
from speedirt.data.export import replace_atomically, write_table
from speedirt.data.messages import format_count, format_list
from speedirt.data.readers.base import FilePath
from speedirt.results import Fit
from speedirt.results.display import Displayable, ResultSummary

_MOST_AFFECTED_COUNT = 20
_JSON_ATTRIBUTES = "plain_model", "speeded_model", "pass_score", "order_known", "seed", "version", "methods"
_UNANSWERED_SENTENCES = {
    "wrong": "Unanswered items were scored wrong.",
    "skip": "Omitted items were left out, and items not reached were scored wrong.",
    "model": "Unanswered items were modelled as a third outcome.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Displayable):
    """The result of `analyze`: a verdict with its evidence, and the tables that follow from it.

    Attributes:
        data: The responses.
        findings: One `Finding` for each timed section.
        harder_later: The test of whether hard items are left unworked. It does not depend on item order,
            and does not enter the verdict.
        fits: Every model fitted to the full test, by label. All have a flexible ability density. A speeded
            model other than `speeded` has no standard errors, and its deviance is accurate to about 1.
        failures: The error message of each model that could not be fitted, by label.
        plain_model: The label of `plain` in `fits`.
        speeded_model: The label of `speeded` in `fits`, or None.
        pass_score: As given to `analyze`.
        order_known: As given to `analyze`.
        seed: The seed that reproduces the analysis.
        version: The version of speedirt that ran it.
        threads: The thread count for the tables, which are computed on first use. It is not saved.

    Examples:
        >>> import speedirt as si
        >>> data = si.Logistic("1pl").at(difficulty=[-1, 0, 1, 0, -1], theta_var=1).simulate(100, seed=1)
        >>> analysis = si.analyze(data, order_known=False, seed=1, progress=False)
        >>> analysis.verdict
        'inconclusive'
        >>> list(analysis.tables())
        ['items', 'examinees', 'comparison']
    """

    data: Responses
    findings: tuple[Finding, ...]
    harder_later: Finding
    fits: Mapping[str, Fit]
    failures: Mapping[str, str]
    plain_model: str
    speeded_model: str | None
    pass_score: float | None
    order_known: bool
    seed: int
    version: str
    threads: int | None = None

    @property
    def verdict(self) -> str:
        """The overall verdict: "speeded" if any section is, "not speeded" if all are, or "inconclusive"."""
        verdicts = {finding.verdict for finding in self.findings}
        return next(verdict for verdict in (SPEEDED, INCONCLUSIVE, NOT_SPEEDED) if verdict in verdicts)

    @property
    def reasons(self) -> tuple[str, ...]:
        """The grounds for the verdict, as sentences. A test with several sections has one entry for each."""
        if len(self.findings) == 1:
            return self.findings[0].reasons
        return tuple(f"Section {f.section}: {f.verdict}. {' '.join(f.reasons)}" for f in self.findings)

    @property
    def effect(self) -> Effect | None:
        """The mean points lost, over the speeded sections. None unless the verdict is "speeded"."""
        effects = [finding.effect for finding in self.findings if finding.effect]
        if len(effects) <= 1:
            return next(iter(effects), None)
        total = sum(effect.points_lost for effect in effects)
        return Effect(
            total,
            total - math.hypot(*(effect.points_lost - effect.lower for effect in effects)),
            total + math.hypot(*(effect.upper - effect.points_lost for effect in effects)),
            sum(effect.least for effect in effects),
            sum(effect.most for effect in effects),
            tuple(dict.fromkeys(model for effect in effects for model in effect.models)),
        )

    @property
    def plain(self) -> Fit:
        """The unspeeded fit: the one with the core of `speeded`, or else the best by AIC."""
        return self.fits[self.plain_model]

    @property
    def speeded(self) -> Fit | None:
        """The best model of time pressure. None unless such a model established the verdict "speeded"."""
        return None if self.speeded_model is None else self.fits[self.speeded_model]

    @property
    def chosen(self) -> Fit:
        """The fit to use: `speeded` if there is one, and otherwise `plain`."""
        return self.speeded or self.plain

    @property
    def caveats(self) -> tuple[str, ...]:
        """The limitations of the analysis and any failed or unconverged fits, as sentences."""
        sentences = [
            "Responses alone cannot tell time pressure from anything else that sets in late for some "
            "examinees: fatigue, fading effort, or a closing block on another topic or in another format. "
            "Response times, or a form with the items in another order, can."
        ]
        if self.order_known and not self.data.design.order_given:
            sentences.append("The columns were taken to be in the order in which examinees met the items.")
        if self.verdict == NOT_SPEEDED:
            sentences.append(
                "Time pressure that makes examinees hurry evenly, from the first item on, leaves no trace "
                "here."
            )
        if self.speeded:
            sentences.append(
                "Points lost compare each examinee with their own work earlier in the test. An ability is "
                "corrected only as far as the model holds, so it is no basis for changing an individual's "
                "result."
            )
        if self.harder_later.verdict == FOUND:
            sentences.append(
                "The harder-later pattern was found. Any points that it costs are not counted here."
            )
        if unconverged := [name for name, fit in self.fits.items() if not fit.converged]:
            sentences.append(f"Not converged, and so not to be relied on: {format_list(unconverged)}.")
        return (*sentences, *describe_failures(self.failures))

    @property
    def methods(self) -> str:
        """The methods paragraph for a technical report."""
        data, plain, chosen = self.data, self.plain, self.chosen
        tested_findings = [finding for finding in self.findings if finding.gain is not None]
        sentences = [
            f"The responses of {format_count(plain.n_examinees, 'examinee')} to "
            f"{format_count(data.n_items, 'item')} were analysed with speedirt {self.version}, with the "
            f"seed {self.seed}.",
            _UNANSWERED_SENTENCES[data.unanswered],
            f"Examinees had {data.weight_kind} weights." if data.weight_kind else "",
            "Models were fitted at the mode of the marginal posterior, with a flexible ability density of "
            f"seven smooth terms and these priors: {'; '.join(chosen.priors)}. The plain model was chosen "
            "by AIC from a one- and a two-parameter logistic model with common guessing, and the "
            "three-parameter model.",
        ]
        if tested_findings:
            thresholds = " or ".join(dict.fromkeys(f"{finding.material:.2g}" for finding in tested_findings))
            sentences.append(
                "Gradual process change (Goegebeur, De Boeck, Wollack and Cohen, 2008) and HYBRID "
                "(Yamamoto, 1995) were compared with the plain model of the same core"
                + (", in each timed section apart. " if len(self.findings) > 1 else ". ")
                + f"The larger gain in deviance counted as evidence if it exceeded {MIN_STATISTIC:g}, "
                f"{MIN_STATISTIC_PER_EXAMINEE:g} per examinee, the {1 - SIGNIFICANCE_LEVEL:.0%} point of its "
                "distribution in data simulated from the plain fit, and its largest value in k "
                "shuffled item orders by a factor of 1 + 8 / k. Unanswered runs at the ends of rows were "
                "compared with those expected from earlier omissions. A verdict of speeded also required a "
                f"mean loss of {thresholds} points, and one of not speeded that a loss of 2.5% of the items "
                "would probably have been found."
            )
        elif not self.order_known:
            sentences.append("The order of the items was unknown, so no model that depends on it was fitted.")
        if self.speeded_model and any(finding.verdict == SPEEDED for finding in self.findings):
            sentences.append(
                f"Clean parameters and corrected abilities (posterior means) are from {self.speeded_model}, "
                f"the best by AIC, and plain ones from {self.plain_model}. Intervals are 95%, by the delta "
                "method."
            )
        sentences.append("The leave-the-harder-till-later model (Chang, Tsai, Su and Lin) was tested apart.")
        if self.pass_score is not None:
            sentences.append(f"The pass score was {self.pass_score:g}.")
        return " ".join(filter(None, sentences))

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """The models, best first by AIC."""
        return tables.make_model_table(self.fits, include_losses=self.speeded is not None)

    @cached_property
    def items(self) -> pd.DataFrame:
        """Plain and clean item parameters. A `_shift` column is plain minus clean."""
        return tables.make_item_table(self.plain, self.speeded)

    @cached_property
    def examinees(self) -> pd.DataFrame:
        """Sum scores, and plain and corrected abilities. `theta_shift` is corrected minus plain."""
        table = tables.make_examinee_table(self.plain, self.speeded, self.threads)
        if self.speeded and self.pass_score is not None:
            table["p_failed_for_time"] = checks.pass_chances(
                self.speeded, self.pass_score, threads=self.threads
            ).to_numpy()
        return table

    @property
    def most_affected(self) -> pd.DataFrame | None:
        """The rows of `examinees` with the 20 largest losses. None without `speeded`."""
        return self.examinees.nlargest(_MOST_AFFECTED_COUNT, "points_lost") if self.speeded else None

    @cached_property
    def groups(self) -> pd.DataFrame | None:
        """Each group's mean points lost, and its difference from the first. Needs groups and `speeded`."""
        return self.speeded.points_lost_by_group() if self.speeded and self.data.design.groups[1:] else None

    @cached_property
    def passing(self) -> pd.DataFrame | None:
        """How many failed, and how many of them for lack of time. Needs `pass_score` and `speeded`."""
        if self.speeded is None or self.pass_score is None:
            return None
        return checks.failed_for_time(self.speeded, self.pass_score, threads=self.threads)

    @cached_property
    def completion(self) -> checks.Completion:
        """The completion rates, from `checks.completion`."""
        return checks.completion(self.data)

    def what_if(self, *, drop: Any = (), time_factor: Any = 1) -> checks.WhatIf:
        """Predict the effect of fewer items or more time under `chosen`, by `checks.what_if`.

        Args:
            drop: The items to remove: their names, a count from the end, or such counts by section.
            time_factor: The ratio of the new time limit to the old, or such ratios by section.

        Returns:
            Points lost, reliability and pass rates, as administered and in the scenario.

        Raises:
            ValueError: If `speeded` is None and the verdict is not "not speeded".
        """
        if self.speeded is None and self.verdict != NOT_SPEEDED:
            raise ValueError(
                "There is no what-if, because no model of time pressure was established or ruled out."
            )
        return checks.what_if(self.chosen, drop=drop, time_factor=time_factor, pass_score=self.pass_score)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Collect the tables that this analysis has.

        Returns:
            Each table, by name.
        """
        tables_by_name = {
            "items": self.items,
            "examinees": self.examinees,
            "most_affected": self.most_affected,
            "groups": self.groups,
            "passing": self.passing,
            "comparison": self.comparison,
            "completion": self.completion.summary if self.completion.has_blanks else None,
        }
        return {name: table for name, table in tables_by_name.items() if table is not None}

    def to_csv(self, folder: FilePath) -> None:
        """Write each of `tables()` to NAME.csv.

        Args:
            folder: The output directory. It is created if it does not exist.
        """
        Path(folder).mkdir(exist_ok=True)
        for name, table in self.tables().items():
            write_table(table, Path(folder) / f"{name}.csv")

    def to_dict(self) -> dict[str, Any]:
        """Convert the findings and every table but `examinees` to JSON's types.

        Returns:
            A dictionary that `json.dumps` accepts, with None for each non-finite number.
        """
        content: dict[str, Any] = {
            "verdict": self.verdict,
            "reasons": self.reasons,
            "effect": self.effect and asdict(self.effect),
            "sections": [asdict(finding) for finding in self.findings],
            "harder_later": asdict(self.harder_later),
            "caveats": self.caveats,
            "failures": dict(self.failures),
            "data": self.data.summary(),
        }
        content |= {name: getattr(self, name) for name in _JSON_ATTRIBUTES}
        for name, table in self.tables().items():
            if name != "examinees":
                content[name] = table.reset_index(allow_duplicates=True).to_dict("records")
        return dict(json.loads(json.dumps(content, default=str), parse_constant=lambda _: None))

    def to_json(self, path: FilePath) -> None:
        """Write `to_dict()` as JSON.

        Args:
            path: The output file.
        """
        _write_text(path, json.dumps(self.to_dict(), indent=2, ensure_ascii=False))

    def to_html(self, path: FilePath, *, title: str = "", what_if: checks.WhatIf | None = None) -> None:
        """Write the report, as one HTML file that needs no network.

        Args:
            path: The output file.
            title: The name of the test.
            what_if: A scenario from `what_if`, to replace the two default scenarios of a speeded test.
        """
        render = resolve_implementation("speedirt.report:render")
        _write_text(path, render(self, title=title, what_if=what_if, threads=self.threads))

    def save(self, path: FilePath) -> None:
        """Write the analysis, with its responses, for `speedirt.load`.

        Args:
            path: The output file.
        """
        resolve_implementation("speedirt.storage:save")(self, path)

    def _make_summary(self) -> ResultSummary:
        notes = []
        if effect := self.effect:
            interval = f" (95% interval {effect.lower:.1f} to {effect.upper:.1f})" if effect.upper > 0 else ""
            spread = f"; {effect.least:.1f} to {effect.most:.1f} across the models that fit about as well"
            notes.append(
                f"Mean points lost: {effect.points_lost:.1f}{interval}{spread if effect.models[1:] else ''}."
            )
        notes.append(
            f"Harder-later pattern: {self.harder_later.verdict}. {' '.join(self.harder_later.reasons)}"
        )
        tables_by_title = {"Groups": self.groups, "Passing": self.passing}
        return ResultSummary(
            f"Verdict: {self.verdict}.",
            self.reasons,
            [*notes, *self.caveats],
            {title: table for title, table in tables_by_title.items() if table is not None},
        )

    def summary(self) -> str:
        """Format the verdict, its reasons, the effect and the caveats.

        Returns:
            The text that `print` shows.
        """
        return repr(self)


def _write_text(path: FilePath, text: str) -> None:
    with replace_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def describe_failures(failures: Mapping[str, str]) -> list[str]:
    return [f"{model} could not be fitted. {message}" for model, message in failures.items()]
