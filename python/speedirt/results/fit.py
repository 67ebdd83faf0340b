"""The result of `Model.fit`."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Final

import numpy as np
import pandas as pd

from speedirt import _core
from speedirt._bindings import to_native_responses, to_native_values
from speedirt._progress import Progress
from speedirt._types import FloatArray, ParameterValues
from speedirt._validation import to_native_threads
from speedirt.data import Responses
from speedirt.results.calibration import freeze_values
from speedirt.results.display import ResultSummary
from speedirt.results.estimate import Estimate
from speedirt.specification import Specification

Z95 = 1.959963984540054  # the 97.5% quantile of the standard normal distribution


class _ProfiledStatistics(Mapping[str, ParameterValues]):
    """The "se", "lower" and "upper" of a fit's `result`. The Wald bounds are profiled on first use."""

    def __init__(
        self, model: Specification, data: Responses, result: Mapping[str, Any], threads: int
    ) -> None:
        self.model, self.data, self.threads = model, data, threads
        self.estimate, self.unidentified = result["estimate"], result["unidentified"]
        self.wald = {name: freeze_values(result[name]) for name in ("se", "lower", "upper")}

    @cached_property
    def _bounds(self) -> dict[str, ParameterValues]:
        inputs = self.model.to_native(self.data.design), to_native_responses(self.data)
        initial = list(map(to_native_values, [self.estimate, *self.wald.values()]))
        result = _core.profile(*inputs, initial, self.unidentified, self.threads)
        return {bound: freeze_values(result[bound]) for bound in ("lower", "upper")}

    def __getitem__(self, statistic: str) -> ParameterValues:
        return (self._bounds if statistic in ("lower", "upper") else self.wald)[statistic]

    def __iter__(self) -> Iterator[str]:
        return iter(self.wald)

    def __len__(self) -> int:
        return len(self.wald)


class Fit(Estimate):
    """The estimates at the posterior mode, with their uncertainty and convergence diagnostics.

    Attributes:
        converged: Whether the gradient is negligible, the Hessian is that of a maximum, and a finer
            quadrature rule confirms the deviance.
        unidentified: The parameters that the data do not determine. They have no standard errors.
        loglik: The log-likelihood at the estimates. It never includes a prior.
        quadrature_error: The change in deviance between the last two rules. `loglik` uses the finer one.
        anchor_drift: With three or more fixed difficulties, the distance of each from its free estimate.
        free_parameters: The labels of the rows of `covariance`.
        flat_covariance: `covariance` in row-major order. Empty without standard errors.
        perturbed_parameters: For the delta method: the estimates, moved along each independent axis of
            `covariance` by `perturbation_step` standard deviations.
        estimated_model: `model`, with explicit priors if the defaults have changed since the fit was saved.

    Examples:
        >>> import speedirt as si
        >>> data = si.Logistic("1pl").at(difficulty=[-1, 0, 1], theta_var=1).simulate(500, seed=1)
        >>> fit = si.Logistic("1pl").fit(data)
        >>> fit.items["difficulty"].idxmax(), list(fit.population.index)
        ('item3', ['theta_var'])
    """

    def __init__(
        self, model: Specification, data: Responses, result: Mapping[str, Any], threads: int = 0
    ) -> None:
        """Wrap the output of the C++ library.

        Args:
            model, data, result: As in `Estimate`.
            threads: The thread count for the profile-likelihood intervals. 0 means all cores.
        """
        self.loglik: Final[float] = result["loglik"]
        self.unidentified: Final[list[str]] = result["unidentified"]
        self.free_parameters: Final[tuple[str, ...]] = tuple(result["free"])
        self.flat_covariance: Final[FloatArray] = result["covariance"]
        self.flat_covariance.flags.writeable = False
        self.perturbed_parameters: Final = freeze_values(result["nearby"])
        self.perturbation_step: Final[float] = result.get("nearby_step", _core.NEARBY_STEP)
        self.estimated_model: Final[Specification] = result.get("estimated_model", model)
        self.anchor_drift: pd.DataFrame | None = result.get("anchor_drift")
        statistics: Mapping[str, ParameterValues]
        if "saved" not in result and self.flat_covariance.size and data.weight_kind != "sampling":
            statistics = _ProfiledStatistics(model, data, result, threads)
        else:
            statistics = frozendict({name: freeze_values(result[name]) for name in ("se", "lower", "upper")})
        options = {name: result[name] for name in ("error_draws", "loss_withheld")}
        super().__init__(model, data, result, statistics=statistics, **options)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return len(self.free_parameters)

    @property
    def deviance(self) -> float:
        """-2 `loglik`."""
        return -2 * self.loglik

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return self.deviance + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with `n_examinees` as the sample size."""
        return self.deviance + math.log(self.n_examinees) * self.n_parameters

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance of the free parameters, which is NaN where there is no standard error.

        It is the inverse of the observed information, or the sandwich estimate under sampling weights.
        """
        labels = list(self.free_parameters)
        matrix = self.flat_covariance.reshape(len(labels), -1) if self.flat_covariance.size else np.nan
        return pd.DataFrame(matrix, labels, labels)

    def score_intervals(
        self, data: object = None, *, threads: int | None = None, progress: Progress = None
    ) -> pd.DataFrame:
        """Compute 95% intervals of each examinee's continuous traits.

        They are posterior quantiles. Unlike the `_se` of `score`, they allow for error in the parameters.

        Args:
            data, threads, progress: As in `score`.

        Returns:
            A row for each examinee, with `theta_lower`, `theta_upper` and so on.

        Examples:
            >>> import speedirt as si
            >>> data = si.Logistic("1pl").at(difficulty=[-1, 0, 1], theta_var=1).simulate(500, seed=1)
            >>> list(si.Logistic("1pl").fit(data).score_intervals())
            ['theta_lower', 'theta_upper']
        """
        native, error = self._prepare_intervals(threads, use_draws=not self.model.has_classes)
        intervals, index = self._compute_by_examinee(native.score_intervals, data, threads, progress, error)
        return pd.DataFrame(intervals, index, copy=False)

    def loss_intervals(
        self, data: object = None, *, threads: int | None = None, progress: Progress = None
    ) -> pd.DataFrame:
        """Compute 95% intervals for the `points_lost` and `p_speeded` that the true parameters would give.

        Wide intervals mean that the speed parameters are too uncertain for those scores to be used.

        Args:
            data, threads, progress: As in `score`.

        Returns:
            A row for each examinee, with a `_lower` and an `_upper` column for each of the two scores.
        """
        native, error = self._prepare_intervals(threads, use_draws=True)
        intervals, index = self._compute_by_examinee(native.loss_intervals, data, threads, progress, error)
        return pd.DataFrame(intervals, index, copy=False)

    def _prepare_intervals(
        self, threads: int | None, use_draws: bool
    ) -> tuple[_core.Calibration, _core.FitError]:
        native, perturbed = self.make_native_calibration(self.parameter_values), self.perturbed_parameters
        # With standard errors, there are no perturbed values only if the speed parameters are unidentified.
        is_unidentified = bool(self.flat_covariance.size and self.unidentified and not perturbed)
        unspeeded = self.loss_withheld or is_unidentified
        if use_draws and any(p.unspeeded for p in self.parameter_layout) and not unspeeded:
            if not (draws := dict(self.error_draws)):  # a file of format 1 has none
                inputs = self.estimated_model.to_native(self.design), to_native_responses(self.data)
                estimate = to_native_values(self.parameter_values)
                draws = _core.laplace_draws(*inputs, estimate, to_native_threads(threads))
            native = native.with_draws(draws)
        return native, _core.FitError(to_native_values(perturbed), self.n_examinees, unspeeded)

    def propagate_uncertainty(self, function: Callable[[ParameterValues], FloatArray]) -> pd.DataFrame:
        # A parameter that is unidentified or at a bound is treated as known.
        table = super().propagate_uncertainty(function)
        if not self.perturbed_parameters:
            return table
        axis_count = len(self.perturbed_parameters["difficulty"]) // len(self.design.items)
        by_axis = {name: values.reshape(axis_count, -1) for name, values in self.perturbed_parameters.items()}
        values = np.array([function({k: v[axis] for k, v in by_axis.items()}) for axis in range(axis_count)])
        se = np.linalg.norm(values - table["estimate"].to_numpy(), axis=0) / self.perturbation_step
        return table.assign(se=se, lower=table["estimate"] - Z95 * se, upper=table["estimate"] + Z95 * se)

    def _make_summary(self) -> ResultSummary:
        criteria = (
            f"-2 log L {self.deviance:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}, with {self.n_parameters} "
            f"parameters. Quadrature error {self.quadrature_error:.2g}."
        )
        method = "the mode of the marginal posterior" if self.priors else "marginal maximum likelihood"
        notes = ["The log-likelihood does not include the priors."] if self.priors else []
        if self.data.weight_kind == "sampling":
            notes.append(
                "Under sampling weights, standard errors are sandwich estimates, "
                "and AIC and BIC are only a guide."
            )
        return self._make_estimate_summary("fit", method, *notes, criteria)
