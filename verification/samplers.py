"""Simulation-based calibration of both samplers (Talts, Betancourt, Simpson, Vehtari and Gelman, 2018).

Parameters are drawn from the priors, and responses from them. The rank of each true value among the posterior
draws is then uniform. The priors are written out here as the manual states them.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import chisquare, norm

import speedirt as si
from random_exams import draw_seed
from speedirt.model import Model
from tables import Row, parse_options, print_and_exit, run_replications

ITEM_COUNT, EXAMINEE_COUNT = 6, 80
RANK_COUNT, THINNING, BIN_COUNT = 40, 10, 8
FAMILYWISE_LEVEL = 0.01  # the probability that a correct sampler fails a row
ALL_SAMPLERS = "nuts", "gibbs"
MODELS = {
    "3PL": (si.Logistic("3pl"), ALL_SAMPLERS),
    "LHL-2PL": (si.HarderLater("2pl"), ALL_SAMPLERS),
    "Gradual change, 1PL-G": (si.GradualChange("1pl-g"), ALL_SAMPLERS),
    "HYBRID, 1PL": (si.Hybrid("1pl", classes=3), ["nuts"]),
    "Mixture Rasch": (si.MixtureRasch(first_speeded=5), ["nuts"]),
}


def draw_from_priors(model: Model, rng: np.random.Generator) -> tuple[dict, dict]:
    """The model's parameters, and the hyperparameters of the hierarchical priors."""
    hyperparameters = {}

    def draw_variance() -> float:
        return 3 / rng.gamma(3)

    def draw_hierarchical(name: str) -> np.ndarray:
        mean, var = rng.normal(), draw_variance()
        hyperparameters.update({f"{name}_mean": mean, f"{name}_var": var})
        return rng.normal(mean, var**0.5, ITEM_COUNT)

    values = {"difficulty": draw_hierarchical("difficulty")}
    if model.core in ("2pl", "3pl"):
        values["discrimination"] = np.exp(draw_hierarchical("log_discrimination"))
    else:
        values["theta_var"] = draw_variance()
    if model.core == "3pl":
        values["guessing"] = 1 / (1 + np.exp(-draw_hierarchical("logit_guessing")))
    elif model.core == "1pl-g":
        values["guessing"] = rng.beta(2, 5)
    speed = {
        "logistic": {},
        "harder-later": {
            "tau_mean": rng.normal(),
            "tau_var": draw_variance(),
            "theta_tau_corr": rng.uniform(-1, 1),
            "rate": rng.gamma(3) / 3,
        },
        "gradual": {
            "eta_alpha": rng.lognormal(1.5),
            "eta_beta": rng.lognormal(0.5),
            "log_rate_mean": rng.normal(0, 1.5),
            "log_rate_var": rng.lognormal(),
        },
        "hybrid": {"share": rng.dirichlet([1, 1, 1]), "chance": rng.beta(2, 5)},
        "mixture-rasch": {
            "speeded_share": rng.beta(1.5, 3),
            "speeded_theta_mean": rng.normal(),
            "speeded_theta_var": draw_variance(),
            "speeded_difficulty": values["difficulty"] + rng.gamma(1.5, size=ITEM_COUNT) / 0.75,
        },
    }
    return values | speed[model.family], hyperparameters


def compute_ranks(name: str, sampler: str, seed: int, replication: int) -> dict[str, int]:
    """Each true value's rank among the draws. A vector gives its last element, which is the most speeded."""
    model = MODELS[name][0]
    rng = np.random.default_rng([seed, list(MODELS).index(name), replication])
    while True:
        values, hyperparameters = draw_from_priors(model, rng)
        if np.max(values.get("discrimination", 1)) > 50:  # where the prior is truncated
            continue
        data = model.at(**values).simulate(EXAMINEE_COUNT, seed=draw_seed(rng), threads=1)
        # An item with constant responses would be dropped. Selecting on the data does not bias the posterior.
        if (data.outcomes.nunique() > 1).all():
            break
    draw_count = (RANK_COUNT - 1) * THINNING
    posterior = model.sample(
        data, sampler=sampler, chains=1, draws=draw_count, seed=replication + seed, threads=1
    )
    draws = {
        key: each[0, ::THINNING].reshape(RANK_COUNT - 1, -1)[:, -1] for key, each in posterior.draws.items()
    }
    return {
        key: int(np.sum(draws[key] < np.ravel(true_value)[-1]))
        for key, true_value in (values | hyperparameters).items()
    }


def compute_p_values(ranks: pd.DataFrame) -> pd.Series:
    """Tests each parameter's ranks against the uniform distribution's histogram, mean and variance."""
    centred = np.arange(RANK_COUNT) - (RANK_COUNT - 1) / 2
    tests = {}
    for name, column in ranks.items():
        tests[name, "histogram"] = chisquare(
            np.bincount(column * BIN_COUNT // RANK_COUNT, minlength=BIN_COUNT)
        ).pvalue
        for test_name, statistic in {"shift": centred, "width": centred**2}.items():
            z = (statistic[column].mean() - statistic.mean()) / statistic.std() * len(column) ** 0.5
            tests[name, test_name] = 2 * norm.sf(abs(z))
    return pd.Series(tests)


def generate_rows() -> Iterator[Row]:
    options = parse_options(__doc__, 200)
    for name, (_, samplers) in MODELS.items():
        for sampler in (each for each in samplers if options.only in f"{name}, {each}"):
            replicate = partial(compute_ranks, name, sampler, options.seed)
            ranks = pd.DataFrame(run_replications(replicate, options.replications, options.threads))
            p = compute_p_values(ranks)
            adjusted = min(1, p.min() * len(p))
            inside = ((ranks > 0) & (ranks < RANK_COUNT - 1)).mean(axis=1)
            coverage = f"{inside.mean():.3f} ± {inside.sem():.3f}"
            worst = "`{}`, {}".format(*p.idxmin())
            yield (
                [name, sampler, len(ranks), ranks.shape[1], coverage, worst, f"{adjusted:.2g}"],
                adjusted > FAMILYWISE_LEVEL,
            )


if __name__ == "__main__":
    print_and_exit(
        ["Model", "Sampler", "Data sets", "Parameters", "Inside 95%", "Worst test", "Adjusted p"],
        generate_rows(),
    )
