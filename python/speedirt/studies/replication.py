"""One run of a study: simulate a data set, fit a model, and return picklable numbers."""

import hashlib
import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from speedirt._types import FloatArray
from speedirt.errors import ConvergenceWarning
from speedirt.parallel import check_cancelled
from speedirt.results import Fit, Posterior
from speedirt.results.fit import Z95
from speedirt.studies.pairing import Pairing

CRITERIA = {"aic": "AIC", "bic": "BIC", "marginal_dic": "the marginal DIC"}
STATISTICS = "estimate", "se", "lower", "upper"
ERROR_TERMS = "count", "error", "square", "intervals", "covered"
_TASK_OPTIONS: dict[str, Any] = {"threads": 1, "progress": check_cancelled}


class RunKey(NamedTuple):
    truth: str
    examinees: int
    model: str
    replication: int


@dataclass(frozen=True)
class StudySettings:
    """The options that determine the results. The field names are keys of the checkpoint format."""

    seed: int
    method: str
    options: Mapping[str, Any]
    abilities: bool

    def derive_seed(self, *identity: str | int) -> int:
        digest = hashlib.sha256(json.dumps([self.seed, *identity]).encode()).digest()
        return int.from_bytes(digest[:8]) >> 1

    def derive_data_seed(self, key: RunKey) -> int:
        """Derive a seed that ignores `key.model`, so that all models are fitted to the same responses."""
        return self.derive_seed(key.truth, key.examinees, key.replication)


@dataclass(frozen=True)
class RunResult:
    """The result of one run. The field names are keys of the checkpoint format."""

    converged: bool = False
    problems: str = ""
    criteria: dict[str, float] = field(default_factory=dict)
    estimates: FloatArray = field(default_factory=lambda: np.empty((0, len(STATISTICS))))  # a row per target
    traits: dict[str, list[float]] = field(default_factory=dict)  # ERROR_TERMS, summed over examinees
    error: str = ""


def compute_error_terms(
    true: FloatArray, estimate: FloatArray, lower: FloatArray, upper: FloatArray
) -> FloatArray:
    """Compute a row of ERROR_TERMS for each estimate."""
    error = estimate - true
    is_known = ~np.isnan(error)
    error, has_interval = np.where(is_known, error, 0), is_known & (lower <= upper)
    return np.column_stack([is_known, error, error**2, has_interval, (lower <= true) & (true <= upper)])


def run_replication(task: tuple[RunKey, Pairing, StudySettings]) -> RunResult:
    key, pairing, settings = task
    _mute_convergence_warnings()
    seed = settings.derive_data_seed(key)
    data, traits = pairing.truth.simulate_with_traits(key.examinees, seed=seed, **_TASK_OPTIONS)
    result: Fit | Posterior
    if settings.method == "fit":
        result = pairing.model.fit(data, **settings.options, **_TASK_OPTIONS)
        criteria = {"deviance": result.deviance, "aic": result.aic, "bic": result.bic}
    else:
        result = pairing.model.sample(
            data, seed=settings.derive_seed(*key), **settings.options, **_TASK_OPTIONS
        )
        criteria = {"marginal_dic": float(result.dic(marginal=True, **_TASK_OPTIONS)["dic"])}
    trait_sums = _sum_trait_errors(result, traits, pairing) if settings.abilities else {}
    estimates = _collect_estimates(result, pairing)
    return RunResult(result.converged, " ".join(result.problems), criteria, estimates, trait_sums)


def _mute_convergence_warnings() -> None:
    """Ignore those of this module's calls, since they are recorded. `catch_warnings` is not thread-safe."""
    if not warnings.filters or warnings.filters[0][::2] != ("ignore", ConvergenceWarning, 0):
        warnings.filterwarnings("ignore", category=ConvergenceWarning, module=__name__)


def _collect_estimates(result: Fit | Posterior, pairing: Pairing) -> FloatArray:
    tables = {}
    for p in result.parameter_layout:
        table = np.column_stack([result.get_statistic(statistic, p) for statistic in STATISTICS])
        tables[p.name] = table[[result.find_common_index(p)]] if p.common else table
    rows = [tables[target.kind][target.label_index] / target.divisor for target in pairing.targets]
    return np.reshape(rows, (-1, len(STATISTICS)))


def _sum_trait_errors(
    result: Fit | Posterior, traits: pd.DataFrame, pairing: Pairing
) -> dict[str, list[float]]:
    scores = result.score(**_TASK_OPTIONS)
    intervals = result.score_intervals(**_TASK_OPTIONS) if isinstance(result, Fit) else pd.DataFrame()
    sums = {}
    for k in range(0, scores.shape[1] - 2, 2):  # each trait is followed by its standard error
        name = scores.columns[k]
        if name == "theta" or (pairing.shares_traits and name in traits):
            mean, sd = scores.iloc[:, k : k + 2].to_numpy().T
            trait, bracket, section = name.partition("[")
            lower, upper = (
                intervals.get(trait + suffix + bracket + section, mean + sign * Z95 * sd)
                for suffix, sign in [("_lower", -1), ("_upper", 1)]
            )
            estimates = np.array([mean, lower, upper]) / (pairing.unit if name == "theta" else 1)
            sums[name] = compute_error_terms(traits[name].to_numpy(), *estimates).sum(0).tolist()
    return sums
