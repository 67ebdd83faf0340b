"""The subsampling approximations that apply only to large samples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import speedirt as si
from speedirt import _core
from speedirt._bindings import to_native_responses


@pytest.mark.slow
def test_the_optimum_and_its_standard_errors_match_the_full_sample():
    model = si.GradualChange("1pl-g")
    population = {"theta_var": 1, "eta_alpha": 2, "eta_beta": 2, "log_rate_mean": 0, "log_rate_var": 1}
    data = model.at(difficulty=[-1] * 40, guessing=0.2, **population).simulate(200_000, seed=3)
    fit = model.fit(data)
    assert fit.converged

    names = [name for name in model.get_layout(data.design) for _ in fit.parameter_values[name]]
    values = np.concatenate([fit.parameter_values[name] for name in model.get_layout(data.design)])
    native = model.to_native(data.design), to_native_responses(data)
    _, gradient, information = _core._derivatives(*native, values, values, 3e-3)
    common_names = ["guessing", *population]
    jacobian = np.column_stack(
        [
            *np.eye(len(names))[np.equal(names, "difficulty")],
            *(np.equal(names, name) for name in common_names),
        ]
    )
    covariance = np.linalg.inv(jacobian.T @ information @ jacobian)
    actual = np.r_[fit.items["difficulty_se"], fit.population.loc[common_names, "se"]]
    assert_allclose(actual, np.sqrt(np.diag(covariance)), rtol=0.03)
    deviance_tolerance = 0.05 * 200_000 / 5000
    assert gradient @ jacobian @ covariance @ jacobian.T @ gradient < deviance_tolerance
