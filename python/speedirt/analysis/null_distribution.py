"""Critical values and power of the likelihood-ratio statistic, by permutation and parametric bootstrap."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from speedirt.analysis.candidates import compute_mean_loss
from speedirt.checks.refits import LikelihoodRatioRefitter
from speedirt.models import GradualChange
from speedirt.parallel import map_in_order
from speedirt.results import Calibration

SIGNIFICANCE_LEVEL = 0.01
MIN_STATISTIC, MIN_STATISTIC_PER_EXAMINEE = 25.0, 0.005
_BATCH_SIZE = 4
_MAX_SHUFFLE_COUNT = 32
_MAX_SIMULATION_COUNT = 20
_MAX_SIMULATED_ROW_COUNT = 10_000
_Z80 = 0.84  # the standard normal quantile for a power of 80%
# The speed parameters of the simulation studies in Goegebeur, De Boeck, Wollack and Cohen (2008).
_POWER_PARAMETERS = {"eta_beta": [2], "log_rate_mean": [0], "log_rate_var": [1]}
_POWER_ITERATION_COUNT = 6


def get_min_statistic(examinee_count: int) -> float:
    """The statistic that misspecification alone can produce, which grows with the sample size."""
    return max(MIN_STATISTIC, MIN_STATISTIC_PER_EXAMINEE * examinee_count)


def _sum_statistics(simulated: tuple[float, ...]) -> float:
    """The floor on the mean keeps the tail from collapsing when every statistic is near 0."""
    return max(sum(simulated), 0.5 * len(simulated))


def compute_p_value(statistic: float, simulated: tuple[float, ...]) -> float:
    """Return the upper tail probability if the null distribution is exponential with an unknown mean.

    This gives a smooth p-value from few replicates. A chi-square on two or more degrees of freedom has a
    lighter tail.
    """
    return math.pow(1 + statistic / _sum_statistics(simulated), -len(simulated))


def compute_critical_value(simulated: tuple[float, ...]) -> float:
    """Return the statistic whose `compute_p_value` is SIGNIFICANCE_LEVEL."""
    return _sum_statistics(simulated) * (math.pow(SIGNIFICANCE_LEVEL, -1 / len(simulated)) - 1)


@dataclass(frozen=True)
class PowerSimulation:
    """The mean statistic in simulations in which the average examinee loses `points_lost` points."""

    points_lost: float
    statistic: float

    @property
    def lower_statistic(self) -> float:
        """The 20% quantile: the variance of a noncentral chi-square is about 4 times its mean."""
        return self.statistic - _Z80 * 2 * math.sqrt(self.statistic)


@dataclass(frozen=True)
class NullDistributionSampler:
    """Runs the refits. Seeds are drawn before each batch, so results do not depend on the executor."""

    refitter: LikelihoodRatioRefitter
    rng: np.random.Generator
    executor: Executor | None
    threads: int | None

    def _draw_seeds(self, count: int) -> list[int]:
        return list(self.rng.integers(2**63, size=count).tolist())

    def _run_batch(self, compute_statistic: Callable[[int], float]) -> tuple[float, ...]:
        seeds = self._draw_seeds(_BATCH_SIZE)
        return tuple(map_in_order(compute_statistic, seeds, self.executor, self.threads))

    def _subsample_rows(self) -> LikelihoodRatioRefitter:
        return self.refitter.subsample_rows(_MAX_SIMULATED_ROW_COUNT, *self._draw_seeds(1))

    def sample_shuffled(self, statistic: float, min_statistic: float) -> tuple[tuple[float, ...], float]:
        """Return the statistics under random item orders, and the critical value that they imply.

        A permutation can put the speeded items last again, so a close result gets more permutations and a
        smaller margin: from 3 times the maximum of 4, to 1.25 times the maximum of 32.
        """
        statistics: tuple[float, ...] = ()
        while True:
            statistics += self._run_batch(self.refitter.compute_shuffled)
            if statistic <= max(min_statistic, *statistics):
                return statistics, 2 * max(statistics)
            critical_value = (1 + 8 / len(statistics)) * max(statistics)
            if statistic > critical_value or len(statistics) == _MAX_SHUFFLE_COUNT:
                return statistics, critical_value

    def sample_simulated(
        self, should_stop: Callable[[tuple[float, ...]], bool], truth: Calibration | None = None
    ) -> tuple[float, ...]:
        """Return statistics on data simulated from `truth` (default: the null fit), until `should_stop`."""
        compute_statistic = partial(self._subsample_rows().compute_simulated, truth=truth)
        statistics = self._run_batch(compute_statistic)
        while len(statistics) < _MAX_SIMULATION_COUNT and not should_stop(statistics):
            statistics += self._run_batch(compute_statistic)
        return statistics

    def simulate_power(self, points_lost: float) -> PowerSimulation:
        """Simulate the null fit with gradual change added, at a mean loss of about `points_lost`."""
        null_fit, design = self.refitter.plain, self.refitter.data.design
        model = GradualChange(null_fit.model.core, ability=null_fit.model.ability)
        values = {**null_fit.parameter_values, **_POWER_PARAMETERS}
        if design.models_blanks:
            values["omit_speeded"] = [0.5]
        alpha = 8.0
        for _ in range(_POWER_ITERATION_COUNT):
            values["eta_alpha"] = [alpha]
            truth = Calibration(model, design, dict(values), True, null_fit.stratum_proportions)
            loss = max(compute_mean_loss(truth), 1e-9)
            # The loss is roughly proportional to alpha^-1.4.
            alpha = float(np.clip(alpha * (loss / points_lost) ** 0.7, 1, 500))
        subsample = self._subsample_rows()
        statistic = float(np.mean(self._run_batch(partial(subsample.compute_simulated, truth=truth))))
        return PowerSimulation(loss, statistic * max(1, null_fit.n_examinees / subsample.data.n_examinees))
