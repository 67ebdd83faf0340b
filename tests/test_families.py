"""Every family at known parameters, on every kind of design, against its reference."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import speedirt as si
from cases import FEATURES, REFERENCES, generate_cases, make_case
from reference import joint
from speedirt import _core
from speedirt._bindings import to_native_responses

each_model = pytest.mark.parametrize("model", REFERENCES, ids=repr)
few_examples = settings(max_examples=5, phases=[Phase.generate])


def list_columns(name, section, suffixes=("", "_se")):
    return [f"{name}{suffix}[{section}]" if section else name + suffix for suffix in suffixes]


@each_model
@few_examples
@given(st.data())
def test_likelihood_and_scores(model, source):
    case = source.draw(generate_cases(model))
    calibration, data = case.calibration, case.simulate()
    rows, scores = case.evaluate_reference(data), calibration.score(data)
    assert_allclose(calibration.person_loglik(data), [row["loglik"] for row in rows], atol=1e-3, rtol=0)
    for name in ("points_lost", "p_speeded"):
        assert_allclose(scores[name], [row[name] for row in rows], atol=0.01, err_msg=name)
    for (_, actual), row in zip(scores.iterrows(), rows, strict=True):
        assert len(actual) == 2 * len(row["traits"]) + 2
        for trait, (values, weights) in row["traits"].items():
            mean = weights @ values
            sd = np.sqrt(weights @ (values - mean) ** 2)
            tolerance = 0.01 * sd + 1e-4
            assert_allclose(actual[list_columns(*trait)], [mean, sd], atol=tolerance, err_msg=str(trait))
    if model.has_classes:
        expected = [np.concatenate([w for _, w in list(row["traits"].values())[1:]]) for row in rows]
        assert_allclose(calibration.class_probabilities(data), expected, atol=1e-3)


@each_model
@settings(few_examples, max_examples=3)
@given(st.data())
def test_score_intervals_are_posterior_quantiles(model, source):
    case = source.draw(generate_cases(model))
    calibration, data = case.calibration, case.simulate()
    actual = calibration._compute_by_examinee(
        calibration.native_calibration.score_intervals, data, 1, False, _core.FitError({}, 1, False)
    )[0]
    for k, row in enumerate(case.evaluate_reference(data)):
        for trait, (values, weights) in list(row["traits"].items())[: 1 if model.has_classes else None]:
            bounds = [actual[name][k] for name in list_columns(*trait, ("_lower", "_upper"))]
            expected = joint.compute_interval(values, weights)
            error = (0.005 if trait[0] == "theta" else 0.03) * np.ptp(expected)
            assert_allclose(bounds, expected, atol=error, rtol=0, err_msg=str(trait))


@each_model
@few_examples
@given(st.data())
def test_speed_loss(model, source):
    case = source.draw(generate_cases(model))
    right, loss = joint.compute_item_means(REFERENCES[model], case.parameters, case.design)
    assert_allclose(case.calibration.items["speed_loss"], loss, atol=1e-4, rtol=0)
    assert_allclose(case.calibration.native_calibration.proportion_correct(), right, atol=1e-4, rtol=0)


@each_model
@pytest.mark.parametrize("features", [["blanks"], ["sections"]], ids="".join)
def test_pattern_probabilities_sum_to_one_and_simulation_follows_them(model, features):
    case = make_case(model, features, items="abcd" if "blanks" in features else "abcdefg")
    outcomes, items = 2 + case.design.models_blanks, len(case.design.items)
    patterns = si.Responses.from_codes(list(itertools.product(range(outcomes), repeat=items)), case.design)
    probability = np.exp(case.calibration.person_loglik(patterns))
    assert probability.sum() == pytest.approx(1, abs=1e-3)
    codes = case.calibration.simulate(40_000, seed=1).codes
    counts = np.bincount(codes @ outcomes ** np.arange(items)[::-1], minlength=len(probability))
    assert stats.chisquare(counts, len(codes) * probability / probability.sum()).pvalue > 1e-4


def flatten_parameters(case):
    return np.concatenate([values.ravel() for values in case.parameters.values()])


def compute_derivatives(case, data):
    native = case.model.to_native(case.design), to_native_responses(data)
    return _core._derivatives(*native, flatten_parameters(case), flatten_parameters(case), 1e-6)


def perturb_both_ways(case, step):
    """Steps along the line to other random parameters, on which every constraint holds."""
    features = {"blanks": case.design.models_blanks, "constructed": case.design.constructed}
    features |= {"groups": case.design.groups[1:], "sections": case.design.sections[1:]}
    other = make_case(case.model, [name for name, is_present in features.items() if is_present], seed=1001)
    perturbed = [
        replace(case, parameters={k: v + h * (other.parameters[k] - v) for k, v in case.parameters.items()})
        for h in (step, -step)
    ]
    return flatten_parameters(other) - flatten_parameters(case), perturbed


@each_model
@few_examples
@given(st.data())
def test_gradient_matches_differences_of_the_reference(model, source):
    case = source.draw(generate_cases(model))
    data, (direction, perturbed) = case.simulate(), perturb_both_ways(case, 1e-3)
    upper, lower = (sum(row["loglik"] for row in point.evaluate_reference(data)) for point in perturbed)
    derivative = compute_derivatives(case, data)[1] @ direction
    assert derivative == pytest.approx((upper - lower) / 2e-3, rel=1e-3, abs=1e-3 * data.n_examinees)


@pytest.mark.extended
@pytest.mark.parametrize(
    "model",
    [pytest.param(m, marks=[pytest.mark.slow] * getattr(m, "person_rate", False)) for m in REFERENCES],
    ids=repr,
)
@few_examples
@given(st.data())
def test_information_matches_differences_of_the_gradient(model, source):
    check_information(source.draw(generate_cases(model)))


@pytest.mark.extended
@pytest.mark.parametrize(("features", "seed"), [((), 0), (FEATURES, 213)])
def test_information_at_steep_personal_rates(features, seed):
    check_information(make_case(si.HarderLater(person_rate=True), features, seed))


def check_information(case):
    data, (direction, perturbed) = case.simulate(), perturb_both_ways(case, 1e-2)
    upper, lower = (compute_derivatives(point, data)[1] for point in perturbed)
    expected = direction * (lower - upper) / 2e-2
    actual = direction * (compute_derivatives(case, data)[2] @ direction)
    assert np.linalg.norm(actual - expected) < 0.01 * np.linalg.norm(expected)


@each_model
def test_plausible_values_have_the_moments_of_the_scores(model):
    case, n = make_case(model, ["blanks", "forms", "groups"]), 4000
    data = case.simulate()
    scores, values = case.calibration.score(data), case.calibration.plausible_values(data, n, seed=1)
    for trait in values.columns.unique("trait"):
        deviation = values[trait].sub(scores[trait], axis=0)
        for residual in (deviation, (deviation**2).sub(scores[f"{trait}_se"] ** 2, axis=0)):
            # The last term is for a class so rare that it is never drawn.
            tolerance = 4.5 * residual.std(axis=1) / np.sqrt(n) + 5 / n
            assert (residual.mean(axis=1).abs() < tolerance).all(), trait
    assert values["theta"].iloc[0].nunique() == n


def test_plausible_values_are_independent_on_a_long_test():
    """Ability and speed are strongly correlated in this posterior, so a Markov chain would mix slowly."""
    speed = {"eta_alpha": 2, "eta_beta": 2, "log_rate_mean": 1, "log_rate_var": 1}
    calibration = si.GradualChange("1pl-g").at(difficulty=[-1] * 150, guessing=0.2, theta_var=1, **speed)
    data = calibration.simulate(1000, seed=1)
    scores, values = calibration.score(data), calibration.plausible_values(data, 9, seed=1)
    for trait in ("theta", "eta", "log_rate"):
        z = values[trait].sub(scores[trait], axis=0).div(scores[f"{trait}_se"], axis=0).to_numpy()
        assert np.mean(z**2) == pytest.approx(1, abs=0.07)
        assert np.mean(z[:, 1:] * z[:, :-1]) == pytest.approx(0, abs=0.04)
