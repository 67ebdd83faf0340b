"""Estimation: cores, fixed values, priors, standard errors and convergence."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logit

import speedirt as si
from exams import (
    CORES,
    MODEL,
    REFERENCE_MODELS,
    SPEED_PARAMETERS,
    compute_exact_deviance,
    extract_parameters,
    get_speeded_fit,
    get_speeded_responses,
    make_true_parameters,
    simulate_responses,
)
from reference import marginal


@pytest.mark.extended
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("family", [si.Logistic, si.GradualChange])
def test_each_core_reaches_a_higher_likelihood_than_the_true_parameters(family, core):
    item_count = 10
    has_discrimination, guessing_count = (
        "1pl" not in core,
        {"3pl": item_count, "1pl-g": 1, "2pl-g": 1}.get(core, 0),
    )
    true_values = make_true_parameters(
        item_count,
        guessing=0.2 * bool(guessing_count),
        discrimination=np.linspace(1 + has_discrimination, 1, item_count),
    )
    codes = simulate_responses(true_values, 1500, family.family)
    fit = family(core, priors=None).fit(codes, restarts=0)
    assert fit.converged
    assert (
        fit.n_parameters
        == item_count
        + (item_count if has_discrimination else 1)
        + guessing_count
        + len(SPEED_PARAMETERS) * family.uses_order
    )
    assert fit.deviance == pytest.approx(compute_exact_deviance(fit), abs=0.05)
    assert (
        fit.loglik > marginal.compute_person_loglik(REFERENCE_MODELS[family.family], true_values, codes).sum()
    )


def test_estimates_are_within_their_standard_errors_of_the_truth():
    fit, true_values = get_speeded_fit(), make_true_parameters()
    assert (abs(fit.items["difficulty"] - true_values["difficulty"]) < 4 * fit.items["difficulty_se"]).all()
    for name, row in fit.population.iterrows():
        assert abs(row["estimate"] - true_values[name]) < 4 * row["se"], name


def test_covariance_matches_the_second_derivative_of_the_profile_likelihood():
    fit = get_speeded_fit()
    errors = [*fit.items["difficulty_se"], *fit.population["se"]]
    assert_allclose(np.sqrt(np.diag(fit.covariance)), errors)
    assert_array_equal(fit.covariance, fit.covariance.T)
    estimate, se = fit.population.loc["theta_var", ["estimate", "se"]]
    up, down = (
        si.GradualChange("1pl-g", fixed={"theta_var": estimate + step}).fit(get_speeded_responses())
        for step in (se, -se)
    )
    assert (up.deviance + down.deviance) / 2 - fit.deviance == pytest.approx(1, rel=0.1)
    derivative = (up.items["difficulty"] - down.items["difficulty"]).iloc[0] / (2 * se)
    assert fit.covariance.loc["difficulty[item1]", "theta_var"] == pytest.approx(derivative * se**2, rel=0.1)


def test_intervals_stay_inside_ranges_where_symmetric_ones_would_not():
    codes = simulate_responses(make_true_parameters(), 500)
    population = MODEL.fit(codes).population.drop("log_rate_mean").dropna()
    fit = si.Logistic("3pl").fit(codes)
    items = fit.items.join(fit.item_intervals)
    guessing = items[["guessing", "guessing_se", "guessing_lower", "guessing_upper"]]
    for table, upper_bound in [(population, np.inf), (guessing, 1)]:
        estimate, se, lower, upper = table.to_numpy().T
        assert (estimate < 1.96 * se).any(), "no symmetric interval would include 0"
        assert ((lower >= 0) & (lower < estimate) & (estimate < upper) & (upper < upper_bound)).all()
    assert (population["lower"].drop("guessing", errors="ignore") > 0).all()


def test_intervals_cover_low_guessing():
    """The prior and a flat likelihood both bias the estimate upward."""
    calibration = si.Logistic("3pl").at(difficulty=np.linspace(-2, 1, 30), discrimination=1.3, guessing=0.05)
    intervals = pd.concat(
        calibration.model.fit(calibration.simulate(1000, seed=seed)).item_intervals for seed in range(8)
    )
    assert intervals.eval("guessing_lower <= 0.05 <= guessing_upper").mean() > 0.9


def test_standard_errors_are_optional():
    fit = MODEL.fit(get_speeded_responses(), standard_errors=False)
    assert fit.deviance == pytest.approx(get_speeded_fit().deviance, abs=0.05)
    assert fit.population["se"].isna().all()
    assert fit.covariance.isna().all(axis=None)


def test_reaching_the_iteration_limit_warns():
    with pytest.warns(si.ConvergenceWarning, match="max_iterations"):
        fit = MODEL.fit(get_speeded_responses(), max_iterations=1)
    assert not fit.converged
    assert fit.summary().startswith("NOT CONVERGED")
    assert fit.deviance > get_speeded_fit().deviance


def test_skipped_responses_and_empty_rows_are_excluded_from_the_likelihood():
    table = simulate_responses(make_true_parameters(10), 800).astype(float)
    table[np.random.default_rng(0).random(table.shape) < 0.2] = np.nan
    table[0] = np.nan
    fit = MODEL.fit(si.Responses(table, unanswered="skip"))
    assert fit.n_examinees == 799
    assert fit.deviance == pytest.approx(compute_exact_deviance(fit), abs=0.05)
    assert list(np.flatnonzero(fit.score()["theta"].isna())) == [0]


def test_an_item_without_an_estimate_is_reported():
    codes = get_speeded_responses().codes.copy()
    codes[:, 2] = 1
    fit = MODEL.fit(codes)
    assert any("Everybody was right on item3" in problem for problem in fit.problems)
    assert list(fit.items.index[fit.items["difficulty"].isna()]) == ["item3"]


def test_fixed_values_are_kept_and_not_counted():
    fit = si.GradualChange("1pl-g", fixed={"guessing": {"item20": 0}, "eta_beta": 2}).fit(
        get_speeded_responses()
    )
    assert fit.n_parameters == get_speeded_fit().n_parameters - 1
    assert fit.items.loc["item20", "guessing"] == 0
    assert fit.population.loc["guessing", "estimate"] == fit.items.loc["item1", "guessing"] > 0
    assert fit.population.loc["eta_beta", "estimate"] == 2
    assert np.isnan(fit.population.loc["eta_beta", "se"])
    assert fit.deviance == pytest.approx(compute_exact_deviance(fit), abs=0.05)


@pytest.mark.parametrize(
    ("fixed", "free_names"),
    [
        ({"difficulty": {"item1": 0}}, ["theta_mean"]),
        ({"discrimination": {"item1": 2}}, ["theta_var"]),
        ({"difficulty": {"item1": 0, "item2": 1}}, ["theta_mean", "theta_var"]),
    ],
)
def test_anchor_items_change_only_the_scale(fixed, free_names):
    free, anchored = (
        si.Logistic().fit(get_speeded_responses()),
        si.Logistic(fixed=fixed).fit(get_speeded_responses()),
    )
    assert list(anchored.population.index) == free_names
    assert anchored.n_parameters == free.n_parameters
    assert anchored.deviance == pytest.approx(free.deviance, abs=0.05)


def test_every_parameter_can_be_fixed():
    fit = si.GradualChange("1pl-g", fixed=make_true_parameters(6) | {"theta_mean": 0}).fit(
        simulate_responses(make_true_parameters(6), 300)
    )
    assert fit.n_parameters == 0
    assert fit.deviance == pytest.approx(compute_exact_deviance(fit), abs=0.05)


@pytest.mark.parametrize(
    ("prior", "log_density"),
    [
        (si.Normal(0.3, 0.02), stats.norm(0.3, 0.02).logpdf),
        (si.LogNormal(-1, 0.1), stats.lognorm(0.1, scale=np.exp(-1)).logpdf),
        (si.LogitNormal(-1, 0.2), lambda c: stats.norm(-1, 0.2).logpdf(logit(c)) - np.log(c * (1 - c))),
        (si.Beta(30, 70), stats.beta(30, 70).logpdf),
        (si.Gamma(30, 100), stats.gamma(30, scale=0.01).logpdf),
        (si.InverseGamma(30, 9), stats.invgamma(30, scale=9).logpdf),
    ],
)
def test_the_estimate_is_the_posterior_mode_and_loglik_excludes_the_prior(prior, log_density):
    codes = simulate_responses(make_true_parameters(8), 400, "logistic")
    fit = si.Logistic("1pl-g", priors={"guessing": prior}).fit(codes)
    assert fit.deviance == pytest.approx(compute_exact_deviance(fit), abs=0.05)

    def compute_log_posterior(c):
        loglik = marginal.compute_person_loglik(
            REFERENCE_MODELS["logistic"], extract_parameters(fit) | {"guessing": c}, codes
        )
        return loglik.sum() + log_density(c)

    estimate, se = fit.population.loc["guessing", ["estimate", "se"]]
    assert compute_log_posterior(estimate) > max(
        compute_log_posterior(estimate + step * se) for step in (-0.05, 0.05)
    )


def test_a_uniform_prior_bounds_the_estimate():
    fit = si.GradualChange("1pl-g", priors={"eta_alpha": si.Uniform(5, 9)}).fit(get_speeded_responses())
    assert fit.population.loc["eta_alpha", "estimate"] == pytest.approx(5)
    assert any("limit" in problem and "eta_alpha" in problem for problem in fit.problems)


@pytest.mark.parametrize(
    ("core", "options", "message"),
    [
        ("4pl", {}, "no core '4pl'"),
        ("3pl", {"fixed": {"slope": 1}}, "no parameter 'slope'"),
        ("3pl", {"fixed": {"guessing": 1.5}}, "guessing is 1.5"),
        ("3pl", {"fixed": {"guessing": {"q99": 0}}}, "q99"),
        ("3pl", {"fixed": {"difficulty": [0, 1]}}, "2 values, where there are 20"),
        ("3pl", {"fixed": {"eta_beta": [1, 2]}}, "one value"),
        ("2pl", {"fixed": {"guessing": 0.2}}, "Choose a core"),
        ("2pl", {"priors": {"guessing": si.Beta(2, 5)}}, "does not estimate guessing"),
        ("3pl", {"priors": {"guessing": si.Beta(-1, 5)}}, "not a distribution"),
        ("3pl", {"priors": {"guessing": 0.2}}, "The prior on guessing"),
    ],
)
def test_invalid_model_options_raise_specific_errors(core, options, message):
    with pytest.raises(ValueError, match=message):
        si.GradualChange(core, **options).fit(get_speeded_responses())


def test_a_given_start_replaces_the_default_starts():
    best = get_speeded_fit()
    start = extract_parameters(best)
    refit = MODEL.fit(get_speeded_responses(), start=start)
    assert refit.deviance == pytest.approx(best.deviance, abs=0.05)
    assert refit.n_evaluations < best.n_evaluations / 2
    with pytest.raises(ValueError, match="no parameter 'eta'"):
        MODEL.fit(get_speeded_responses(), start={"eta": 1})
