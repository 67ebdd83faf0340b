"""The result of `Model.sample`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Final

import numpy as np
import pandas as pd

from speedirt._progress import Progress
from speedirt._types import FloatArray, ParameterValues
from speedirt.data import Responses
from speedirt.data.messages import format_count
from speedirt.results.calibration import freeze_values
from speedirt.results.display import ResultSummary
from speedirt.results.estimate import Estimate
from speedirt.results.loo import compute_pointwise_loo
from speedirt.specification import Specification

_SCORING_DRAW_COUNT = 1000  # more would add time and little precision
_PROPAGATION_DRAW_COUNT = 400
_BLOCK_ROWS = 5000  # examinees per block, so that memory does not grow as examinees x draws


def _summarize_draws(draws: ParameterValues, ess: ParameterValues) -> dict[str, ParameterValues]:
    """Compute means, SDs and 95% intervals. A fixed value has no finite `ess`, and stays exact."""

    def summarize(function: Callable[[FloatArray], FloatArray]) -> ParameterValues:
        return {name: np.where(np.isfinite(ess[name]), function(v), np.nan) for name, v in draws.items()}

    return {
        "estimate": {k: np.where(np.isfinite(ess[k]), v.mean((0, 1)), v[0, 0]) for k, v in draws.items()},
        "se": summarize(lambda values: values.std((0, 1))),
        "lower": summarize(lambda values: np.quantile(values, 0.025, (0, 1))),
        "upper": summarize(lambda values: np.quantile(values, 0.975, (0, 1))),
    }


def _thin_draws(draws: ParameterValues, names: Iterable[str], max_count: int) -> ParameterValues:
    """Select evenly spaced draws of the parameters `names` from all chains, as draw x label."""
    total = draws["difficulty"][..., 0].size
    rows = np.arange(min(max_count, total)) * total // min(max_count, total)
    return {name: draws[name].reshape(total, -1)[rows] for name in names}


class Posterior(Estimate):
    """Draws of the item and population parameters. Tables give their means, and standard deviations as `se`.

    Scores average over the draws, and `plausible_values` gives continuous draws of the examinees' traits.

    Attributes:
        converged: Whether R-hat is at most 1.01 and the bulk effective sample size is at least 400 for every
            parameter, and the sampler's diagnostics pass.
        sampler, seed: The sampler's name and the seed that it used.
        n_chains, n_draws: The number of chains, and of draws in each.
        n_divergent: The number of divergent transitions.
        quadrature_error: The variation over the posterior of the error in the sampled log-likelihood.
        chain_draws: Like `draws`, but with the fixed parameters too, and always as chain x draw x label.

    Examples:
        >>> import speedirt as si
        >>> data = si.Logistic("1pl").at(difficulty=[-1, 0, 1], theta_var=1).simulate(200, seed=1)
        >>> posterior = si.Logistic("1pl").sample(data, seed=1)
        >>> posterior.draws["difficulty"].shape == (4, posterior.n_draws, 3)
        True
        >>> list(posterior.loo().index)
        ['elpd_loo', 'se', 'p_loo', 'n_unreliable']
    """

    _is_sampled = True
    _diagnostics = "ess", "r_hat"

    def __init__(
        self, model: Specification, data: Responses, result: Mapping[str, Any], sampler: str, seed: int
    ) -> None:
        """Wrap the output of the C++ library.

        Args:
            model, data, result: As in `Estimate`.
            sampler, seed: The attributes.
        """
        self.sampler: Final = sampler
        self.seed: Final = seed
        self.n_chains: Final[int] = result["chains"]
        self.n_draws: Final[int] = result["length"]
        self.n_divergent: Final[int] = result["divergences"]
        shape = self.n_chains, self.n_draws, -1
        self.chain_draws: Final = freeze_values({k: v.reshape(shape) for k, v in result["draws"].items()})
        if "saved" not in result:  # a saved summary is kept, since another NumPy might round differently
            result = {**result, **_summarize_draws(self.chain_draws, result["ess"])}
        names = "estimate", "se", "lower", "upper", *self._diagnostics
        statistics = frozendict({name: freeze_values(result[name]) for name in names})
        # The layout has no hyperparameters, which scoring does not need.
        means = {name: result["estimate"][name] for name in model.get_layout(data.design)}
        draws = _thin_draws(self.chain_draws, means, _SCORING_DRAW_COUNT)
        result = {**result, "estimate": means}
        super().__init__(model, data, result, statistics=statistics, scoring_draws=draws)

    @property
    def draws(self) -> dict[str, FloatArray]:
        """Read-only arrays by parameter name: chain x draw for a scalar, or else chain x draw x label."""
        draws = {}
        for p in (p for p in self.parameter_layout if p.estimated):
            index = self.find_common_index(p) if p.common else 0 if p.labels == [""] else slice(None)
            draws[p.name] = self.chain_draws[p.name][..., index]
        return dict(freeze_values(draws))

    def propagate_uncertainty(self, function: Callable[[ParameterValues], FloatArray]) -> pd.DataFrame:
        draws = _thin_draws(self.chain_draws, self.parameter_values, _PROPAGATION_DRAW_COUNT)
        draw_count = len(draws["difficulty"])
        values = np.array([function({k: v[row] for k, v in draws.items()}) for row in range(draw_count)])
        lower, upper = np.quantile(values, [0.025, 0.975], axis=0)
        return pd.DataFrame({"estimate": values.mean(0), "se": values.std(0), "lower": lower, "upper": upper})

    def _sum_over_examinees(self, values: Any) -> float:
        return float(np.nansum(np.asarray(values) * (1 if self.data.weights is None else self.data.weights)))

    def _iterate_loglik_blocks(self, threads: int | None) -> Iterator[FloatArray]:
        """Yield the marginal log-likelihoods of blocks of rows, as draw x examinee."""
        for start in range(0, self.data.n_examinees, _BLOCK_ROWS):
            block = self.data.take(slice(start, start + _BLOCK_ROWS))
            loglik, _ = self._compute_by_examinee(
                self.native_calibration.loglik_by_draw, block, threads, False
            )
            yield loglik.reshape(-1, block.n_examinees)

    def dic(
        self, *, marginal: bool | None = None, threads: int | None = None, progress: Progress = None
    ) -> "pd.Series[float]":
        """Compute the deviance information criterion.

        Args:
            marginal: Whether to integrate the examinees' traits out. By default the deviance is conditional
                on them, as in Chang, Tsai, Su and Lin. A model with latent classes has only the marginal one.
            threads, progress: As in `Model.fit`.

        Returns:
            `dic`, `p_d`, `deviance_at_mean` and `mean_deviance`, where `dic` = `deviance_at_mean` + 2 `p_d`.
        """
        if self.model.has_classes if marginal is None else marginal:
            loglik = np.concatenate([block.mean(0) for block in self._iterate_loglik_blocks(threads)])
            at_means = self.person_loglik(threads=threads, progress=progress)
            terms = {"mean": -2 * loglik, "at_mean": -2 * at_means}
        else:
            method = self.native_calibration.conditional_deviance
            terms, _ = self._compute_by_examinee(method, None, threads, progress)
        mean, at_mean = self._sum_over_examinees(terms["mean"]), self._sum_over_examinees(terms["at_mean"])
        p_d = mean - at_mean
        return pd.Series({"dic": mean + p_d, "p_d": p_d, "deviance_at_mean": at_mean, "mean_deviance": mean})

    def loo_by_examinee(self, *, threads: int | None = None) -> pd.DataFrame:
        """Compute each examinee's term of `loo`.

        Args:
            threads: As in `Model.fit`.

        Returns:
            Each examinee's `elpd_loo`, `p_loo` and `pareto_k`. A `pareto_k` above 0.7 is unreliable.
        """
        blocks = []
        for loglik in self._iterate_loglik_blocks(threads):
            has_responses = (loglik < 0).any(0)
            blocks.append(np.full((loglik.shape[1], 3), np.nan))
            blocks[-1][has_responses] = compute_pointwise_loo(loglik.T[has_responses])
        return pd.DataFrame(np.vstack(blocks), self.data.index, ["elpd_loo", "p_loo", "pareto_k"])

    def loo(self, *, threads: int | None = None) -> "pd.Series[float]":
        """Compute Pareto-smoothed leave-one-examinee-out cross-validation, on the marginal likelihood.

        Args:
            threads: As in `Model.fit`.

        Returns:
            `elpd_loo` with its `se`, `p_loo`, and the number of unreliable terms, `n_unreliable`.
        """
        elpd, p_loo, pareto_k = self.loo_by_examinee(threads=threads).to_numpy().T
        total, p_total, unreliable = map(self._sum_over_examinees, (elpd, p_loo, pareto_k > 0.7))
        se = np.sqrt(self._sum_over_examinees((elpd - total / self.n_examinees) ** 2))
        return pd.Series({"elpd_loo": total, "se": se, "p_loo": p_total, "n_unreliable": unreliable})

    def to_arviz(self) -> Any:
        """Convert the draws for ArviZ.

        Returns:
            ArviZ's container, with the items and populations as coordinates.

        Raises:
            ImportError: If ArviZ is not installed.
        """
        try:
            import arviz
        except ImportError:
            raise ImportError("to_arviz() needs ArviZ. Install it with: pip install arviz") from None
        draws = self.draws
        vectors = [p for p in self.parameter_layout if p.name in draws and draws[p.name].ndim == 3]
        dims = {p.name: ["item" if p.of_item else f"{p.name}_entry"] for p in vectors}
        coords = {dims[p.name][0]: p.labels for p in vectors}
        return arviz.from_dict({"posterior": draws}, dims=dims, coords=coords)

    def _make_summary(self) -> ResultSummary:
        ess, r_hat = (np.concatenate(list(self.statistics[name].values())) for name in ("ess", "r_hat"))
        diagnostics = (
            f"{format_count(self.n_chains, 'chain')} of {self.n_draws:,} draws, seed {self.seed}. "
            f"R-hat is at most {np.fmax.reduce(r_hat):.3f}, and the effective sample size at least "
            f"{np.fmin.reduce(ess):.0f}. The tables give posterior means and SDs."
        )
        return self._make_estimate_summary("posterior", f"MCMC ({self.sampler})", diagnostics)
