"""The likelihood-ratio test of a speeded model against the unspeeded one."""

import math
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.special import chdtrc

from speedirt._progress import Progress, open_progress_callback
from speedirt._validation import resolve_seed, to_native_threads, validate_integer
from speedirt.checks.refits import LikelihoodRatioRefitter, fit_without_warnings
from speedirt.data import Design
from speedirt.parallel import map_in_order
from speedirt.results import Fit
from speedirt.results.estimate import Estimate
from speedirt.specification import Specification
lazy from speedirt.models import Logistic

_STOPPING_COUNT = 20  # replicates above the statistic, at which p has a relative error of about 0.2
_MAX_ROWS = 100_000  # the null distribution has converged well before this size


@dataclass(frozen=True)
class SpeedednessTest:
    """The result of `speededness_test`.

    Attributes:
        statistic: The likelihood-ratio statistic against the unspeeded model, each at its mode.
        p: The p-value.
        method: "bootstrap", or "mixture", which is approximate.
        simulated: The bootstrap's statistics.
    """

    statistic: float
    p: float
    method: str
    simulated: tuple[float, ...] = ()

    def __repr__(self) -> str:
        description = (
            f"parametric bootstrap, {len(self.simulated)} replicates"
            if self.method == "bootstrap"
            else "approximate: binomial mixture of chi-squares"
        )
        return f"The speed terms gain {self.statistic:.1f} in deviance, p = {self.p:.3g} ({description})."


def _make_null_model(model: Specification, design: Design) -> Specification:
    """Return `model` without speededness, with its fixed values and priors of the other parameters."""
    names = Logistic(model.core, ability=model.ability).get_layout(design)
    fixed, priors = (
        None if given is None else {name: value for name, value in given.items() if name in names}
        for given in (model.fixed, model.priors)
    )
    return Logistic(model.core, fixed=fixed, priors=priors, ability=model.ability)


def speededness_test(
    result: Estimate,
    *,
    method: str = "bootstrap",
    replicates: int = 199,
    seed: int | None = None,
    executor: Executor | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> SpeedednessTest:
    """Test the result's model against the unspeeded model with the same item type.

    A small p-value says that the speed terms improve the fit, which other misfit can also cause. `analyze`
    distinguishes the two.

    Args:
        result: A fit or a posterior of a speeded model.
        method: "bootstrap" refits both models to data simulated from the unspeeded fit. It stops once 20
            replicates reach the statistic (Besag and Clifford's sequential p-value). "mixture" is the
            binomial mixture of chi-squares, which ignores that the speed parameters are unidentified under
            the null hypothesis.
        replicates: The maximum number of bootstrap replicates.
        seed: The seed of the replicates.
        executor: Any `concurrent.futures` executor. The result does not depend on it.
        threads: The number of threads. None uses all cores.
        progress: As in `Model.fit`.

    Returns:
        The likelihood-ratio statistic and its p-value.

    Raises:
        ValueError: For "mixture" with sampling weights, or with a family for which it rejects too often.

    Examples:
        >>> import speedirt as si
        >>> model = si.Hybrid("1pl", classes=3, chance=0.2)
        >>> known = model.at(difficulty=[-2, -1] * 6, theta_var=1, share=[0.6, 0.1, 0.3])
        >>> si.checks.speededness_test(model.fit(known.simulate(1000, seed=1)), replicates=9, seed=1).p
        0.1
    """
    model, data = result.model, result.data
    if method not in ("bootstrap", "mixture"):
        raise ValueError(f'method is {method!r}. Give "bootstrap" or "mixture".')
    if not any(parameter.unspeeded for parameter in result.parameter_layout):
        raise ValueError(
            f"{model.name} has no speed terms to test. Give a fit of a model such as GradualChange."
        )
    if method == "mixture" and data.weight_kind == "sampling":
        raise ValueError('Under sampling weights the statistic is not chi-square. Use method="bootstrap".')
    if method == "mixture" and not model.has_mixture_test:
        raise ValueError(
            f"The null distribution of {model.name} lies far above the mixture of chi-squares, "
            'so p would be too small. Use method="bootstrap".'
        )
    rng = np.random.default_rng(resolve_seed(seed))
    seeds = rng.integers(2**63, size=1 + validate_integer("replicates", replicates, 1, 10**6)).tolist()
    if method == "mixture":  # the chi-squares describe the maximum of the likelihood
        model = replace(model, priors=None)
    null_fit = fit_without_warnings(_make_null_model(model, data.design), data, threads, coarse=True)
    refits = LikelihoodRatioRefitter((model,), null_fit, data)
    statistic = refits.compute_observed(to_native_threads(threads))
    if method == "mixture":
        fit = result if isinstance(result, Fit) else fit_without_warnings(model, data, threads, coarse=True)
        parameter_count = fit.n_parameters - null_fit.n_parameters
        p = _compute_mixture_p(statistic, _count_random_effects(result), parameter_count)
        return SpeedednessTest(statistic, p, method)

    simulated: list[float] = []
    extreme_count = 0
    null_refits = refits.subsample_rows(_MAX_ROWS, seeds.pop(0))
    with (
        open_progress_callback(progress) as report,
        closing(map_in_order(null_refits.compute_simulated, seeds, executor, threads)) as statistics,
    ):
        for value in statistics:
            simulated.append(value)
            extreme_count += value >= statistic
            if extreme_count == _STOPPING_COUNT:
                return SpeedednessTest(statistic, extreme_count / len(simulated), method, tuple(simulated))
            if report:
                report("bootstrap", len(simulated) / replicates)
    return SpeedednessTest(statistic, (extreme_count + 1) / (replicates + 1), method, tuple(simulated))


def _count_random_effects(result: Estimate) -> int:
    """Count the random effects that the model adds. Each latent class but the first counts as one."""
    if result.model.has_classes:
        per_group = result.class_probabilities(result.data.take([0])).shape[1] - len(result.design.sections)
    else:
        per_group = result.simulate_with_traits(1, seed=0)[1].shape[1] - 1
    return per_group * (1 if result.model.shared_speed else len(result.design.groups))


def _compute_mixture_p(statistic: float, effect_count: int, parameter_count: int) -> float:
    """Each random effect has one parameter on a boundary. The other speed parameters count in full."""
    if statistic <= 0:
        return 1.0
    n = min(effect_count, parameter_count)
    weights = {parameter_count - k: math.comb(n, k) / 2**n for k in range(n + 1)}
    return float(sum(weight * chdtrc(degrees, statistic) for degrees, weight in weights.items() if degrees))
