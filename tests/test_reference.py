"""The reference is the oracle for the compiled core, so it is itself checked against independent results."""

import itertools
import json

import numpy as np
import pytest
from scipy import integrate, special, stats

from reference import gradual_change, logistic, marginal

ITEMS = {
    "difficulty": np.array([-1.0, 0.5, -0.3]),
    "discrimination": np.array([0.8, 2, 1.3]),
    "guessing": 0.1,
}
ABILITY = {"theta_mean": 0.3, "theta_var": 1.5}
PATTERNS = np.array(list(itertools.product([0, 1], repeat=3)), dtype=np.uint8)


def make_population(*values):
    return dict(zip(["eta_alpha", "eta_beta", "log_rate_mean", "log_rate_var"], values, strict=True))


SPEEDS = {
    "paper": make_population(2, 2, 0, 1),
    "u-shaped": make_population(0.2, 0.07, 5, 4),
    "extreme": make_population(0.02, 0.02, 8, 100),
    "concentrated": make_population(1000, 600, 2, 0.001),
}
each_population = pytest.mark.parametrize("population", SPEEDS.values(), ids=SPEEDS)


def compute_adaptive_scores(population, pattern):
    """The likelihood and posterior means from the paper's formulas, by SciPy's adaptive rule in eta."""
    alpha, beta, mean, var = population.values()
    z = np.linspace(-9, 11, 121)
    weight = stats.norm.pdf(z) * (z[1] - z[0])
    theta = (ABILITY["theta_mean"] + np.sqrt(ABILITY["theta_var"]) * z)[:, None]
    rate = np.exp(mean + np.sqrt(var) * z)
    x, c = np.array([1, 2, 3]) / 3, ITEMS["guessing"]
    unspeeded = special.expit(ITEMS["discrimination"] * (theta[..., None] - ITEMS["difficulty"]))

    def integrand(eta):
        p = c + (1 - c) * unspeeded * np.minimum(1, 1 - (x - eta)) ** rate[:, None]
        likelihood = np.prod(p, axis=2, where=pattern == 1) * np.prod(1 - p, axis=2, where=pattern == 0)
        lost = (c + (1 - c) * unspeeded - p) / (1 - p) * (pattern == 0)
        values = [1, theta, theta**2, eta, eta**2, rate, rate**2, lost.sum(2), 1 - np.prod(1 - lost, axis=2)]
        density = eta ** (alpha - 1) * (1 - eta) ** (beta - 1) / special.beta(alpha, beta)
        return density * np.array([weight @ (likelihood * value) @ weight for value in values])

    sums = integrate.quad_vec(integrand, 0, 1, points=x[:-1], epsrel=1e-9)[0]
    means = sums[1:] / sums[0]
    expected = {"points_lost": means[6], "p_speeded": means[7]}
    for name, (first, second) in zip(["theta", "eta", "rate"], means[:6].reshape(3, 2), strict=True):
        expected |= {name: first, f"{name}_se": np.sqrt(second - first**2)}
    return np.log(sums[0]), expected


@pytest.mark.parametrize(
    ("population", "pattern"),
    [(make_population(2, 3, 0, 1), [1, 0, 0]), (make_population(1, 2, 4, 0.5), [0, 3, 1])],
)
def test_agrees_with_adaptive_quadrature(population, pattern):
    parameters, codes = ITEMS | ABILITY | population, np.array([pattern], dtype=np.uint8)
    loglik, expected = compute_adaptive_scores(population, codes[0])
    scores = marginal.compute_scores(gradual_change, parameters, codes)
    assert marginal.compute_person_loglik(gradual_change, parameters, codes)[0] == pytest.approx(
        loglik, abs=1e-7
    )
    assert {name: scores[name][0] for name in expected} == pytest.approx(expected, rel=1e-6)


@each_population
def test_patterns_average_to_the_population(population):
    parameters = ITEMS | ABILITY | population
    alpha, beta, mean, var = population.values()
    weight = np.exp(marginal.compute_person_loglik(gradual_change, parameters, PATTERNS))
    scores = marginal.compute_scores(gradual_change, parameters, PATTERNS)
    assert weight.sum() == pytest.approx(1, abs=1e-7)
    assert weight @ PATTERNS == pytest.approx(marginal.compute_proportion_correct(gradual_change, parameters))
    loss = marginal.compute_speed_loss(gradual_change, parameters)
    assert weight @ scores["points_lost"] == pytest.approx(loss.sum())
    assert weight @ scores["eta"] == pytest.approx(alpha / (alpha + beta))
    assert weight @ (scores["log_rate"] ** 2 + scores["log_rate_se"] ** 2) == pytest.approx(mean**2 + var)
    assert weight @ scores["rate"] == pytest.approx(np.exp(mean + var / 2))


@pytest.mark.extended
@each_population
def test_a_finer_rule_changes_nothing(population):
    rng = np.random.default_rng(1)
    parameters = {"difficulty": rng.normal(-1, 1, 12), "discrimination": 2} | population
    codes = marginal.simulate(gradual_change, parameters, 8, rng)
    coarse, fine = (marginal.compute_person_loglik(gradual_change, parameters, codes, f) for f in (1, 1.5))
    assert coarse == pytest.approx(fine, abs=1e-7)


@pytest.mark.parametrize(
    ("family", "population"), [(logistic, {}), *((gradual_change, each) for each in SPEEDS.values())]
)
def test_simulated_patterns_follow_their_probabilities(family, population):
    parameters, n = ITEMS | ABILITY | population, 100_000
    codes = marginal.simulate(family, parameters, n, np.random.default_rng(2))
    weight = np.exp(marginal.compute_person_loglik(family, parameters, PATTERNS))
    assert stats.chisquare(np.bincount(codes @ [4, 2, 1]), n * weight / weight.sum()).pvalue > 1e-3


@pytest.mark.parametrize("name", ["simulated/gradual_sample1.csv", "simulated/gradual_sample2.csv"])
@pytest.mark.slow
def test_matches_the_deviance_of_another_program(data_directory, name):
    expected = json.loads((data_directory / "expected/gradual_1pl_g.json").read_text())[name]
    codes = np.loadtxt(data_directory / name, delimiter=",", skiprows=1, dtype=np.uint8)
    deviance = -2 * marginal.compute_person_loglik(gradual_change, expected["estimate"], codes).sum()
    assert deviance == pytest.approx(expected["deviance"], abs=0.05)
