"""Likelihoods, scores and derivatives at known parameters, against the brute-force reference."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import speedirt as si
from exams import REFERENCE_MODELS, SPEED_PARAMETERS, simulate_responses
from reference import marginal
from speedirt import _core
from speedirt._bindings import to_native_responses

EXTREME = {
    "theta_var": [1, 0.05, 6],
    "eta_alpha": [2, 0.2, 9, 200],
    "eta_beta": [2, 0.07, 5, 30],
    "log_rate_mean": [0, -4, 2, 6],
    "log_rate_var": [1, 0.01, 6],
}


@st.composite
def generate_cases(sample, lengths=(1, 2, 5, 9, 17, 33), min_guessing=0.0):
    """A model, its parameters, and responses that end with a perfect and a zero score."""
    model = sample(st.sampled_from([si.GradualChange("3pl"), si.GradualChange("3pl"), si.Logistic("3pl")]))
    items = sample(st.sampled_from(lengths))
    rng = np.random.default_rng(sample(st.integers(0, 1000)))
    parameters = {
        "difficulty": rng.normal(0, sample(st.sampled_from([1, 3])), items),
        "discrimination": rng.uniform(*sample(st.sampled_from([(0.5, 2), (-1, 4)])), items),
        "guessing": min_guessing + rng.uniform(0, sample(st.sampled_from([0.4, 0])), items),
        "theta_mean": sample(st.sampled_from([0, -1.5])),
    }
    for name in ["theta_var", *(SPEED_PARAMETERS if model.uses_order else [])]:
        parameters[name] = sample(st.sampled_from(EXTREME[name]))
    codes = simulate_responses(parameters, sample(st.integers(1, 5)), model.family)
    codes = np.vstack([codes, np.ones(items, np.uint8), np.zeros(items, np.uint8)])
    missing = rng.random(codes.shape) < sample(st.sampled_from([0, 0.4]))
    missing[missing.all(axis=1)] = False
    codes[missing] = 3
    return model, parameters, si.Responses.from_codes(codes, [f"item{k + 1}" for k in range(items)])


@given(generate_cases())
def test_person_loglik(case):
    model, parameters, data = case
    expected = marginal.compute_person_loglik(REFERENCE_MODELS[model.family], parameters, data.codes)
    assert_allclose(model.at(**parameters).person_loglik(data), expected, atol=1e-3, rtol=0)


def make_nearly_impossible_case(item_count, **speed):
    """A perfect score with no guessing, where nearly every examinee stops attempting items early."""
    parameters = {"difficulty": np.zeros(item_count), "discrimination": np.ones(item_count)}
    parameters |= {"guessing": np.zeros(item_count), "theta_mean": 0, "theta_var": 1}
    parameters |= {"eta_alpha": 2, "eta_beta": 5, "log_rate_mean": 6, "log_rate_var": 0.01} | speed
    names = [f"item{k + 1}" for k in range(item_count)]
    data = si.Responses.from_codes(np.ones((1, item_count), np.uint8), names)
    return si.GradualChange("3pl"), parameters, data


@settings(max_examples=25)
@given(generate_cases())
@example(make_nearly_impossible_case(1))
@example(make_nearly_impossible_case(1, eta_beta=30))
@example(make_nearly_impossible_case(5, eta_beta=30, log_rate_var=1))
def test_scores(case):
    model, parameters, data = case
    expected = marginal.compute_scores(REFERENCE_MODELS[model.family], parameters, data.codes)
    for name, column in model.at(**parameters).score(data).items():
        # A hundredth of a posterior standard deviation, of a point, or of a probability.
        unit = expected.get(f"{name.removesuffix('_se')}_se", 1)
        assert_allclose((column - expected[name]) / unit, 0, atol=0.01, err_msg=name)


@given(generate_cases())
def test_speed_loss(case):
    model, parameters, _ = case
    expected = marginal.compute_speed_loss(REFERENCE_MODELS[model.family], parameters)
    assert_allclose(model.at(**parameters).items["speed_loss"], expected, atol=1e-4, rtol=0)


def compute_derivatives(model, data, parameters, center):
    """The log-likelihood, gradient and observed information, on the rule adapted to `center`."""
    native = model.to_native(data.design), to_native_responses(data)
    return _core._derivatives(*native, flatten_parameters(parameters), flatten_parameters(center), 1e-6)


def flatten_parameters(parameters):
    """`generate_cases` lists the parameters in the core's order."""
    return np.hstack(list(parameters.values()), dtype=float)


def perturb_both_ways(parameters, step):
    """A random direction, and the parameters a step along it each way. Positive ones move in proportion."""
    rng = np.random.default_rng(0)
    direction = {
        name: rng.normal(size=np.shape(value)) * (1 if name.endswith(("mean", "difficulty")) else value)
        for name, value in parameters.items()
    }
    perturbed = [{name: v + h * direction[name] for name, v in parameters.items()} for h in (step, -step)]
    return flatten_parameters(direction), perturbed


@settings(max_examples=20)
@given(generate_cases(lengths=(1, 2, 5, 9, 17), min_guessing=0.02))
def test_gradient_matches_differences_of_the_reference(case):
    model, parameters, data = case
    direction, perturbed = perturb_both_ways(parameters, 1e-3)
    upper, lower = (
        marginal.compute_person_loglik(REFERENCE_MODELS[model.family], point, data.codes).sum()
        for point in perturbed
    )
    gradient = compute_derivatives(model, data, parameters, parameters)[1]
    expected = (upper - lower) / 2e-3
    assert gradient @ direction == pytest.approx(expected, rel=1e-3, abs=1e-3 * data.n_examinees)


@settings(max_examples=20)
@given(generate_cases(lengths=(1, 2, 5, 9, 17), min_guessing=0.02))
def test_information_matches_differences_of_the_gradient(case):
    model, parameters, data = case
    direction, perturbed = perturb_both_ways(parameters, 1e-2)
    upper, lower = (compute_derivatives(model, data, point, point)[1] for point in perturbed)
    information = compute_derivatives(model, data, parameters, parameters)[2]
    # Weighted by the direction, so that every entry is on the scale of the log-likelihood.
    expected = direction * (lower - upper) / 2e-2
    assert np.linalg.norm(direction * (information @ direction) - expected) < 0.01 * np.linalg.norm(expected)
