"""The default priors of a fit."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import speedirt as si
from cases import REFERENCES, make_case
from exams import CORES
from speedirt import _core
from speedirt._bindings import to_native_responses

DIFFICULTY = np.resize([-1.5, 0.5, -0.5, 1, 0], 20)
DISCRIMINATION = np.resize([0.8, 1.2, 1.6], 20)
CORRELATION = stats.beta(3, 3, -1, 2)
# As docs/models.md states them.
DENSITIES = {
    "guessing": stats.beta(2, 5),
    "chance": stats.beta(2, 5),
    "omit": stats.beta(1, 3),
    "omit_speeded": stats.beta(2, 2),
    "theta_shape": stats.norm(0, 2),
    "eta_alpha": stats.lognorm(1.2, scale=np.exp(3)),
    "eta_beta": stats.lognorm(1.2, scale=np.exp(1.8)),
    "theta_eta_corr": CORRELATION,
    "theta_rate_corr": CORRELATION,
    "eta_rate_corr": CORRELATION,
    "tau_mean": stats.norm(0, 1.5),
    "tau_var": stats.invgamma(0.5, scale=1),
    "theta_tau_corr": stats.beta(3, 2.5, -1, 2),
    "rate": stats.gamma(2.5),
    "switch_slope": stats.norm(0, 3),
    "speeded_difficulty": stats.gamma(2, scale=1 / 0.7),
    "speeded_share": stats.beta(2, 4),
    "speeded_theta_mean": stats.norm(),
    "speeded_theta_var": stats.lognorm(0.7, scale=np.exp(0.5)),
}
RATE_DENSITIES = {
    "gradual": {"log_rate_mean": stats.norm(0.5, 2), "log_rate_var": stats.lognorm(1, scale=np.e)},
    "harder-later": {"log_rate_mean": stats.norm(0, 0.6), "log_rate_var": stats.gamma(2, scale=1 / 3)},
}


def compute_soft_uniform_logpdf(x, lower, upper):
    return -np.sum((6 * (x - np.clip(x, lower, upper)) / (upper - lower)) ** 2) / 2


def compute_shifted_normal_logpdf(x, mean, sd, shift_sd):
    return stats.multivariate_normal(np.full(len(x), mean), sd**2 * np.eye(len(x)) + shift_sd**2).logpdf(x)


def compute_documented_log_prior(model, layout, values):
    has_discrimination = layout["discrimination"].estimated
    origin, unit = values["theta_mean"], np.sqrt(values["theta_var"]) if has_discrimination else 1
    difficulty, discrimination = (values["difficulty"] - origin) / unit, values["discrimination"] * unit
    if layout["guessing"].estimated:
        total = compute_shifted_normal_logpdf(difficulty, 0, 2 if has_discrimination else 3, 0.4)
        total += compute_shifted_normal_logpdf(discrimination, 1.2, 0.8, 0.3) if has_discrimination else 0
    else:
        total = compute_soft_uniform_logpdf(difficulty * discrimination, -6, 6)
        if has_discrimination:
            total += compute_soft_uniform_logpdf(difficulty, -15, 15) + compute_soft_uniform_logpdf(
                discrimination, 0, 3
            )
    standardized = {
        "tau_mean": lambda x: (x - origin) / unit,
        "tau_var": lambda x: x / unit**2,
        "rate": lambda x: x * unit,
        "switch_slope": lambda x: x / unit,
        "speeded_difficulty": lambda x: x - values["difficulty"],
    } | ({"log_rate_mean": lambda x: x + np.log(unit)} if model.family == "harder-later" else {})
    for name, density in (DENSITIES | RATE_DENSITIES.get(model.family, {})).items():
        if name in layout and layout[name].estimated:
            x = standardized.get(name, np.asarray)(values[name])
            total += density.logpdf(x[np.isfinite(x)][: 1 if layout[name].common else None]).sum()
    return total


@pytest.mark.parametrize("model", [*REFERENCES, si.Hybrid("1pl-g", classes=3)], ids=repr)
def test_the_log_prior_and_its_derivatives_on_an_anchored_scale(model):
    case = make_case(model, ["blanks"])
    layout, known = model.get_layout(case.design), case.calibration.parameter_values
    native = model.to_native(case.design), to_native_responses(case.simulate())
    rng, differences = np.random.default_rng(0), []
    for scale in (1, 2.5, 5):  # the last reaches the tails of the flat priors
        shift = {"speeded_difficulty": known["difficulty"] * (scale - 1)} if model.has_classes else {}
        values = {name: known[name] * rng.uniform(0.9, 1.1) ** (name != "difficulty") for name in layout}
        values["difficulty"] = known["difficulty"] * scale
        values["discrimination"] = known["discrimination"] * (scale / 2) ** layout["discrimination"].estimated
        values |= {name: known[name] + offset for name, offset in shift.items() if name in layout}
        point = np.nan_to_num(np.concatenate([values[name] for name in layout]))
        density, gradient, information = _core._fit_prior(*native, point)
        differences.append(density - compute_documented_log_prior(model, layout, values))
        direction = rng.normal(size=len(point)) * np.abs(point)
        up, down = (_core._fit_prior(*native, point + step * direction) for step in (1e-6, -1e-6))
        assert gradient @ direction == pytest.approx((up[0] - down[0]) / 2e-6, rel=1e-5, abs=1e-6)
        assert_allclose(information @ direction, (down[1] - up[1]) / 2e-6, rtol=1e-4, atol=1e-5)
    assert np.ptp(differences) < 1e-8


@pytest.mark.parametrize("core", CORES)
def test_item_priors_depend_on_the_core_alone(core):
    data = si.Logistic("1pl").at(difficulty=DIFFICULTY[:8], theta_var=1).simulate(100, seed=1)
    unspeeded = si.Logistic(core).fit(data)
    assert unspeeded.priors
    assert all(prior in " ".join(unspeeded.summary().split()) for prior in unspeeded.priors)
    for family in si.GradualChange, si.HarderLater, si.Hybrid:
        assert set(unspeeded.priors) < set(family(core).fit(data).priors)
    assert si.Logistic(core, priors=None).fit(data).priors == []


@pytest.mark.parametrize("core", ["1pl", "2pl"])
def test_without_guessing_the_default_equals_maximum_likelihood_on_ordinary_items(core):
    data = si.Logistic("2pl").at(difficulty=DIFFICULTY, discrimination=DISCRIMINATION).simulate(600, seed=1)
    default, flat = (si.Logistic(core, priors=priors).fit(data).items for priors in ({}, None))
    assert_allclose(default, flat, atol=2e-3)


@pytest.mark.parametrize("core", ["2pl", "2pl-g", "3pl"])
def test_a_miskeyed_item_is_reported_and_a_hard_one_is_not(core):
    difficulty, discrimination = DIFFICULTY.copy(), DISCRIMINATION.copy()
    discrimination[6], difficulty[11] = -1, 6
    truth = si.Logistic("2pl-g").at(difficulty=difficulty, discrimination=discrimination, guessing=0.2)
    fit = si.Logistic(core).fit(truth.simulate(500, seed=1))
    assert fit.items.loc["item7", "discrimination"] < -0.4
    (problem,) = (problem for problem in fit.problems if "Check the key" in problem)
    assert "item7" in problem
    assert "item12" not in problem or core == "2pl"


@pytest.mark.parametrize("model", [si.Logistic("3pl"), si.HarderLater("2pl-g"), si.Hybrid("1pl-g")], ids=repr)
def test_the_priors_follow_the_scale_that_anchors_set(model):
    speed = {"tau_mean": 0, "tau_var": 0.5, "theta_tau_corr": 0.5, "rate": 2}
    truth = si.HarderLater("2pl-g").at(difficulty=DIFFICULTY, discrimination=1.3, guessing=0.2, **speed)
    data = truth.simulate(300, seed=1)
    anchors = {f"item{k + 1}": DIFFICULTY[k] for k in range(5)}
    origin, unit = 4, 1 if model.core == "1pl-g" else 2.5
    standard, rescaled = (
        replace(model, fixed={"difficulty": {item: a + b * value for item, value in anchors.items()}}).fit(
            data
        )
        for a, b in [(0, 1), (origin, unit)]
    )
    assert rescaled.deviance == pytest.approx(standard.deviance, abs=0.5)
    assert_allclose((rescaled.items["difficulty"] - origin) / unit, standard.items["difficulty"], atol=0.03)
    assert "relative to theta_mean" in rescaled.priors[-1]


def test_a_given_prior_replaces_the_default_and_stays_on_its_own_scale():
    data = si.Logistic("2pl").at(difficulty=DIFFICULTY, discrimination=DISCRIMINATION).simulate(200, seed=1)
    priors = {"difficulty": {"item3": si.Normal(2, 0.01)}, "discrimination": si.SoftUniform(0.9, 1.1)}
    fit = si.Logistic("2pl-g", fixed={"theta_mean": 3}, priors=priors).fit(data)
    assert fit.items.loc["item3", "difficulty"] == pytest.approx(2, abs=0.01)
    assert fit.items["discrimination"].between(0.85, 1.15).all()
    assert "difficulty[item3] ~ Normal(2, 0.01)" in fit.priors
