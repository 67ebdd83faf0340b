"""The base class of a fit and a posterior."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Final

from speedirt.data import Responses
from speedirt.data.screening import screen_responses
from speedirt.results.calibration import Calibration
from speedirt.results.display import ResultSummary
from speedirt.specification import Specification


def _collect_problems(problems: list[str], data: Responses, *arguments: Any) -> list[str]:
    return [*problems, *data.notes_on_design, *screen_responses(data, *arguments)]


class Estimate(Calibration):
    """A calibration that was estimated from responses.

    Attributes:
        data: The responses.
        n_examinees: The number with at least one response in the likelihood. Frequency weights count.
        n_evaluations: The number of evaluations of the likelihood.
        priors: The priors that were used, as text.
    """

    def __init__(
        self, model: Specification, data: Responses, result: Mapping[str, Any], **options: Any
    ) -> None:
        """Store what fits and posteriors have in common.

        Args:
            model, data: What was estimated.
            result: The output of the C++ library. That of a saved file has the key "saved".
            **options: Further arguments of `Calibration`.
        """
        options |= {"unanswered": data.unanswered, "stratum_proportions": result["shares"]}
        super().__init__(model, data.design, result["estimate"], data.named_items, **options)
        self._problems = problems = list(result["problems"])
        self.data = data
        self.converged: Final[bool] = result["converged"]
        self.quadrature_error: Final[float] = result["quadrature_error"]
        self.n_examinees: Final[int] = result["examinees"]
        self.n_evaluations: Final[int] = result["evaluations"]
        self.priors: Final[list[str]] = result["priors"]
        if "saved" not in result:
            # Screening the data costs a tenth of a small fit, and refits never read it.
            items = self.parameter_values["discrimination"], "difficulty" in (model.fixed or ())
            self._problems = partial(_collect_problems, problems, data, self.n_examinees, *items)

    def without_responses(self) -> Calibration:
        """Drop the examinees' labels and responses.

        Returns:
            A calibration with the same estimates, uncertainty and `problems`, which gives the same scores.
        """
        statistics = {
            statistic: {name: self.statistics[statistic][name] for name in self.parameter_values}
            for statistic in ("se", "lower", "upper")
        }
        warning = [] if self.converged else ["NOT CONVERGED: do not trust these estimates."]
        return Calibration(
            self.model,
            self.design,
            self.parameter_values,
            self.named_items,
            self.stratum_proportions,
            unanswered=self.data.unanswered,
            statistics=statistics,
            scoring_draws=self.scoring_draws,
            error_draws=self.error_draws,
            loss_withheld=self.loss_withheld,
            problems=warning + self.problems,
        )

    def _resolve_responses(self, data: object) -> Responses:
        return self.data if data is None else super()._resolve_responses(data)

    def _make_estimate_summary(self, result_type: str, method: str, *notes: str) -> ResultSummary:
        if not self.converged:
            headline = f"NOT CONVERGED: do not trust this {result_type}."
        elif self.problems:
            headline = "Converged, with cautions:"
        else:
            headline = "Converged. That does not show that the model describes the responses."
        facts = [f"Model: {self.model.name}, by {method}.", *self.data.summary().splitlines()]
        if self.model.uses_order and not self.design.order_given:
            facts.append("Column order is taken as the order of the test.")
        facts += [f"Priors: {'; '.join(self.priors)}."] if self.priors else []
        facts += [f"Fixed: {', '.join(self.model.fixed)}."] if self.model.fixed else []
        tables = self._make_display_tables()
        if len(self.design.groups) > 1 and "speed_loss" in tables.get("Items", ()):
            columns = ["points_lost", "points_lost_se", "difference", "difference_lower", "difference_upper"]
            tables = {"Groups": self.points_lost_by_group()[columns].dropna(axis=1, how="all")} | tables
        return ResultSummary(headline, self.problems, [*facts, *notes], tables)
