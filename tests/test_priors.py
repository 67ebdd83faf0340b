"""The sampler's log prior, with its Jacobians, against a reference in SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit

import speedirt as si
from cases import REFERENCES, make_case
from speedirt import _core
from speedirt._bindings import to_native_responses

VARIANCE, CORRELATION = stats.invgamma(3, scale=3), stats.uniform(-1, 2)
HIERARCHICAL_PRIORS = {
    "difficulty": ("difficulty", lambda x: x, lambda x: 1),
    "discrimination": ("log_discrimination", np.log, lambda x: x),
    "guessing": ("logit_guessing", logit, lambda x: x * (1 - x)),
}
PRIORS = {
    "guessing": stats.beta(2, 5),
    "chance": stats.beta(2, 5),
    "omit": stats.beta(1, 3),
    "omit_speeded": stats.uniform(),
    "theta_var": VARIANCE,
    "theta_shape": stats.norm(0, 2),
    "eta_alpha": stats.lognorm(1, scale=np.exp(1.5)),
    "eta_beta": stats.lognorm(1, scale=np.exp(0.5)),
    "theta_eta_corr": CORRELATION,
    "theta_rate_corr": CORRELATION,
    "eta_rate_corr": CORRELATION,
    "tau_mean": stats.norm(),
    "tau_var": VARIANCE,
    "theta_tau_corr": CORRELATION,
    "rate": stats.gamma(3, scale=1 / 3),
    "switch_slope": stats.norm(0, 3),
    "speeded_difficulty": stats.gamma(1.5, scale=1 / 0.75),  # of the excess
    "speeded_share": stats.beta(1.5, 3),
    "speeded_theta_mean": stats.norm(),
    "speeded_theta_var": VARIANCE,
}
RATES = {
    "gradual": {"log_rate_mean": stats.norm(0, 1.5), "log_rate_var": stats.lognorm(1)},
    "harder-later": {"log_rate_mean": stats.norm(), "log_rate_var": VARIANCE},
}


def compute_reference_prior(model, design, values):
    """Return the log density of the free values, and those values."""
    priors, total, free = PRIORS | RATES.get(model.family, {}), 0, []
    for name, p in model.get_layout(design, sampled=True).items():
        if not p.estimated:
            continue
        x = values[name] - (values["difficulty"] if name == "speeded_difficulty" else 0)
        x = x[np.isfinite(x)][: 1 if p.common else None]
        if name == "share":
            total, x = total + stats.dirichlet.logpdf(x, np.ones(len(x))), x[1:]
        elif name in HIERARCHICAL_PRIORS and not p.common:
            prefix, transform, inverse_derivative = HIERARCHICAL_PRIORS[name]
            sd = np.sqrt(values[f"{prefix}_var"])
            total += np.sum(
                stats.norm.logpdf(transform(x), values[f"{prefix}_mean"], sd) - np.log(inverse_derivative(x))
            )
        else:
            total += priors.get(name, VARIANCE if name.endswith("_var") else stats.norm()).logpdf(x).sum()
        free.append(x)
    return total, np.concatenate(free)


@pytest.mark.parametrize("model", REFERENCES, ids=repr)
def test_the_sampling_prior_matches_the_reference(model):
    data = make_case(model, ["blanks"]).simulate()
    native = model.to_native(data.design), to_native_responses(data)
    size = len(_core._sampling_prior(*native, np.zeros(100))[1])
    differences = []
    for point in np.random.default_rng(0).normal(0, 0.7, (3, size)):
        density, gradient, values = _core._sampling_prior(*native, point)
        perturbed = [
            [_core._sampling_prior(*native, point + h * e) for h in (1e-5, -1e-5)] for e in np.eye(size)
        ]
        assert_allclose(gradient, [(upper[0] - lower[0]) / 2e-5 for upper, lower in perturbed], atol=1e-6)
        free = np.array(
            [
                [compute_reference_prior(model, data.design, result[2])[1] for result in pair]
                for pair in perturbed
            ]
        )
        jacobian = np.linalg.slogdet((free[:, 0] - free[:, 1]) / 2e-5)[1]
        differences.append(density - compute_reference_prior(model, data.design, values)[0] - jacobian)
    assert np.ptp(differences) < 1e-6


def test_a_replaced_prior_is_the_one_sampled():
    data = si.Logistic("1pl").at(difficulty=[-1, 0, 1], theta_var=1).simulate(30, seed=1)
    model = si.Logistic("1pl", priors={"difficulty": {"item1": si.Normal(2, 0.01)}})
    items = model.sample(data, seed=1, threads=1).items
    assert items.loc["item1", ["difficulty", "difficulty_se"]].tolist() == pytest.approx([2, 0.01], abs=0.003)
    assert items.loc["item2", "difficulty_se"] > 0.1
