"""Fits against those of other programs: R's mirt, and NumPy on a fine grid."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import speedirt as si
from exams import SPEED_PARAMETERS, extract_parameters
from reference import gradual_change, marginal

MODEL = si.GradualChange("1pl-g", priors=None)


def load_expected(directory, file_name, name):
    return json.loads((directory / "expected" / file_name).read_text())[name]


def read_exam(directory, name):
    path = directory / name
    key = path.with_stem(f"{path.stem}_key")
    return si.read(path, key=key if key.exists() else None, omitted=8 if path.stem == "sat12" else None)


def assert_agrees(estimate, se, expected, expected_se, *, max_z, se_rtol):
    assert_allclose((np.asarray(estimate) - expected) / expected_se, 0, atol=max_z)
    assert_allclose(se, expected_se, rtol=se_rtol)


@pytest.mark.parametrize("name", ["lsat7_rasch", "lsat7_2pl", "sat12_rasch", "sat12_2pl", "plain_2pl"])
def test_logistic_fits_agree_with_r_mirt(data_directory, name):
    expected = load_expected(data_directory, "r_mirt.json", name)
    fit = si.Logistic(expected["model"]).fit(read_exam(data_directory, expected["data"].split()[0]))
    items, tolerances = fit.items, {"max_z": 0.02, "se_rtol": 0.01}
    assert fit.converged
    assert fit.n_parameters == expected["n_params"]
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-3)
    assert_agrees(items["difficulty"], items["difficulty_se"], expected["b"], expected["se_b"], **tolerances)
    if expected["model"] == "Rasch":
        variance = fit.population.loc["theta_var", ["estimate", "se"]]
        assert_agrees(*variance, expected["var_theta"], expected["se_var_theta"], **tolerances)
    else:
        assert_agrees(
            items["discrimination"], items["discrimination_se"], expected["a"], expected["se_a"], **tolerances
        )
    scores = fit.score().head(10)
    assert_agrees(scores["theta"], scores["theta_se"], expected["eap"], expected["eap_se"], **tolerances)


@pytest.mark.parametrize("name", ["simulated/gradual_sample1.csv", "simulated/gradual_sample2.csv"])
def test_gradual_change_on_the_papers_designs(data_directory, name):
    expected = load_expected(data_directory, "gradual_1pl_g.json", name)
    data = read_exam(data_directory, name)
    fit = MODEL.fit(data)
    assert fit.converged
    assert fit.deviance == pytest.approx(expected["deviance"], abs=0.05)
    assert si.Logistic("1pl-g", priors=None).fit(data).deviance == pytest.approx(
        expected["plain_deviance"], abs=0.05
    )
    actual = {name: (row["estimate"], row["se"]) for name, row in fit.population.iterrows()}
    actual["difficulty"] = fit.items["difficulty"], fit.items["difficulty_se"]
    for parameter, estimate in expected["estimate"].items():
        assert_agrees(*actual[parameter], estimate, expected["se"][parameter], max_z=0.05, se_rtol=0.1)


@pytest.mark.parametrize(
    "name", ["real/nat_number_series.csv", pytest.param("real/jmetrik_exam56.csv", marks=pytest.mark.slow)]
)
def test_gradual_change_on_real_exams(data_directory, name):
    fit = MODEL.fit(read_exam(data_directory, name))
    assert fit.converged
    assert (
        fit.deviance <= load_expected(data_directory, "gradual_1pl_g.json", name)["deviance_at_most"] + 0.05
    )
    # The reference implementation would take minutes on all rows, so it checks every 200th.
    person_loglik = fit.person_loglik()
    assert fit.deviance == pytest.approx(-2 * person_loglik.sum(), abs=max(0.05, 1e-5 * fit.n_examinees))
    reference_loglik = marginal.compute_person_loglik(
        gradual_change, extract_parameters(fit), fit.data.codes[::200]
    )
    assert_allclose(person_loglik.iloc[::200], reference_loglik, atol=1e-3, rtol=0)


def test_3pl_without_priors_reaches_the_reference_deviance(data_directory):
    fit = si.Logistic("3pl", priors=None).fit(read_exam(data_directory, "simulated/plain_3pl.csv"))
    assert fit.converged
    assert fit.deviance == pytest.approx(92134.664, abs=2e-3)  # from the data directory's README
    assert (fit.items["guessing"] == 0).sum() == 7


def test_speed_parameters_are_unidentified_on_unspeeded_data(data_directory):
    data = read_exam(data_directory, "simulated/gradual_sample4.csv")
    fit = MODEL.fit(data)
    assert fit.converged
    assert fit.deviance <= si.Logistic("1pl-g", priors=None).fit(data).deviance
    # No start runs to max_iterations (500) along the flat ridge, with or without restarts.
    assert MODEL.fit(data, restarts=0).n_evaluations < 500
    assert fit.n_evaluations < 5000
    assert fit.unidentified == list(SPEED_PARAMETERS)
    assert all(name in " ".join(fit.problems) for name in SPEED_PARAMETERS)
    assert list(fit.population.index[fit.population["se"].isna()]) == list(SPEED_PARAMETERS)
    assert (fit.items["difficulty_se"] > 0).all()
