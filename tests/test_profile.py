"""Profile-likelihood intervals, and the intervals of scores."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import speedirt as si
from speedirt import _core
from sweep import compute_shortfall

CHI_SQUARE_95, JOINT_95 = 3.841, 9.488
DIFFICULTY = np.resize([-1.5, 0, -1, 0.5], 16)
SPEED = {"eta_alpha": 4, "eta_beta": 2, "log_rate_mean": 1, "log_rate_var": 0.5}
GRADUAL = si.GradualChange("1pl").at(difficulty=DIFFICULTY, theta_var=1, **SPEED)
HYBRID = si.Hybrid("1pl").at(difficulty=DIFFICULTY, theta_var=1, share=[0.7, 0, 0, 0.1, 0.2], chance=0.15)
MIXTURE = si.MixtureRasch().at(
    difficulty=DIFFICULTY,
    speeded_difficulty=DIFFICULTY + 2.5,
    theta_var=1,
    speeded_share=0.3,
    speeded_theta_mean=0,
    speeded_theta_var=1,
)


HARDER_LATER = si.HarderLater("2pl").at(
    difficulty=np.random.default_rng(0).permutation(np.linspace(-2, 2, 40)),
    discrimination=np.resize([0.8, 1.1, 1.4, 1.7, 2], 40),
    rate=1,
    tau_mean=0.2,
    tau_var=0.5,
    theta_tau_corr=0.8,
)


def fit_simulated(truth, priors=None, **options):
    return replace(truth.model, priors=priors).fit(truth.simulate(2000, seed=1), **{"threads": 1} | options)


def compute_deviance_increase(fit, name, value):
    return replace(fit.model, fixed={name: value}).fit(fit.data, threads=1).deviance - fit.deviance


def compute_critical_value(fit):
    likelihood_ratio = (
        si.Logistic(fit.model.core, priors=None).fit(fit.data, threads=1).deviance - fit.deviance
    )
    return CHI_SQUARE_95 + (
        0 if fit.model.family == "hybrid" else (JOINT_95 - CHI_SQUARE_95) * JOINT_95 / likelihood_ratio
    )


@pytest.mark.parametrize(
    ("truth", "name", "key"),
    [
        (GRADUAL, "eta_alpha", None),
        (GRADUAL, "log_rate_mean", None),
        (HYBRID, "chance", None),
        (HYBRID, "share", "0"),
        (HYBRID, "share", "4"),
        (MIXTURE, "speeded_share", None),
    ],
)
def test_fixing_a_parameter_at_an_interval_endpoint_raises_the_deviance_by_the_critical_value(
    truth, name, key
):
    fit = fit_simulated(truth)
    for endpoint in fit.population.loc[f"{name}[{key}]" if key else name, ["lower", "upper"]]:
        assert compute_deviance_increase(fit, name, {key: endpoint} if key else endpoint) == pytest.approx(
            compute_critical_value(fit), abs=0.3
        )


def test_under_priors_an_interval_ends_where_the_penalized_deviance_has_risen_by_the_critical_value():
    data = si.Logistic("1pl-g").at(difficulty=DIFFICULTY, guessing=0.2, theta_var=1).simulate(2000, seed=1)
    fit = si.Logistic("1pl-g").fit(data)
    for endpoint in fit.population.loc["guessing", ["lower", "upper"]]:
        constrained = replace(fit.model, fixed={"guessing": endpoint}).fit(data)
        constrained.model = fit.model  # so that the prior of guessing counts
        assert compute_shortfall(constrained, fit) == pytest.approx(CHI_SQUARE_95, abs=0.3)


def test_a_speed_parameter_of_an_item_is_profiled_on_its_own_scale():
    fit = fit_simulated(MIXTURE)
    for endpoint in fit.item_intervals.loc[
        "item15", ["speeded_difficulty_lower", "speeded_difficulty_upper"]
    ]:
        assert compute_deviance_increase(fit, "speeded_difficulty", {"item15": endpoint}) == pytest.approx(
            compute_critical_value(fit), abs=0.3
        )
    # The data are consistent with a zero probability of the hardest item in the speeded class.
    assert compute_deviance_increase(fit, "speeded_difficulty", {"item16": 25}) < CHI_SQUARE_95
    assert fit.item_intervals.loc["item16", "speeded_difficulty_upper"] == 50


def test_an_estimate_at_a_bound_has_an_interval_from_that_bound():
    # Five of the classes are empty.
    fit = si.Hybrid("1pl", classes=8, priors=None).fit(HYBRID.simulate(2000, seed=1), threads=1)
    at_bound = fit.population.query("estimate == 0")
    assert len(at_bound) > 0
    for label, row in at_bound.iterrows():
        assert np.isnan(row["se"])
        assert row["lower"] == 0
        assert compute_deviance_increase(fit, "share", {label[6:-1]: row["upper"]}) == pytest.approx(
            CHI_SQUARE_95, abs=0.3
        )


def test_a_small_likelihood_ratio_statistic_raises_the_critical_value():
    fit = replace(HARDER_LATER.model, priors=None).fit(HARDER_LATER.simulate(1000, seed=8), threads=1)
    assert compute_critical_value(fit) > 5.5
    endpoint = fit.population.loc["tau_mean", "upper"]
    assert compute_deviance_increase(fit, "tau_mean", endpoint) == pytest.approx(
        compute_critical_value(fit), abs=0.4
    )


def test_a_withheld_loss_gives_speed_parameters_and_traits_their_full_range():
    data = si.Logistic("1pl").at(difficulty=DIFFICULTY, theta_var=1).simulate(500, seed=1)
    fit = GRADUAL.model.fit(data, threads=1)
    assert fit.population.loc["log_rate_mean", ["lower", "upper"]].tolist() == [-15, 15]
    assert (fit.score_intervals().iloc[:, 2:] == [0, 1, -np.inf, np.inf]).all(axis=None)
    assert (fit.loss_intervals() == [0, np.inf, 0, 1]).all(axis=None)


def test_the_interval_of_a_discrimination_is_symmetric_on_the_asinh_scale():
    fit = si.Logistic("2pl").fit(GRADUAL.simulate(300, seed=1), threads=1)
    discrimination, se = fit.items[["discrimination", "discrimination_se"]].to_numpy().T
    endpoints = np.arcsinh(fit.item_intervals.filter(like="discrimination").to_numpy().T)
    assert endpoints == pytest.approx(
        np.arcsinh(discrimination) + [[-1.96], [1.96]] * (se / np.hypot(1, discrimination)), abs=1e-4
    )


def test_an_interval_stays_inside_a_prior():
    model = si.GradualChange("1pl", priors={"log_rate_mean": si.Uniform(0.9, 1.1)})
    row = model.fit(GRADUAL.simulate(2000, seed=1), threads=1).population.loc["log_rate_mean"]
    assert [row["lower"], row["upper"]] == pytest.approx([0.9, 1.1], abs=1e-3)


def test_intervals_survive_saving_and_do_not_depend_on_threads(tmp_path):
    fit_simulated(GRADUAL).save(tmp_path / "fit.speedirt")
    fit = fit_simulated(GRADUAL, threads=2)
    copies = [si.load(tmp_path / "fit.speedirt"), pickle.loads(pickle.dumps(fit_simulated(GRADUAL)))]
    for other in [*copies, fit_simulated(GRADUAL).without_responses()]:
        pd.testing.assert_frame_equal(other.population, fit.population, check_exact=True)
        pd.testing.assert_frame_equal(other.item_intervals, fit.item_intervals, check_exact=True)
    pd.testing.assert_frame_equal(copies[0].score_intervals(), fit.score_intervals())
    pd.testing.assert_frame_equal(copies[0].loss_intervals(), fit.loss_intervals())


def test_score_intervals_allow_for_error_in_the_parameters():
    fit = fit_simulated(GRADUAL)
    intervals = fit.score_intervals()
    without_error = fit._compute_by_examinee(
        fit.native_calibration.score_intervals, None, 1, False, _core.FitError({}, 1, False)
    )[0]

    def compute_width_ratio(trait):
        widths = [each[f"{trait}_upper"] - each[f"{trait}_lower"] for each in (intervals, without_error)]
        return (widths[0] / widths[1]).mean()

    assert 1.0005 < compute_width_ratio("theta") < 1.05
    assert compute_width_ratio("log_rate") > 1.1
    assert (
        intervals.filter(like="eta_").drop(columns=["theta_lower", "theta_upper"]).stack().between(0, 1).all()
    )


@pytest.mark.parametrize(
    "truth", [GRADUAL, HARDER_LATER, HYBRID, MIXTURE], ids=lambda truth: truth.model.name
)
def test_loss_intervals_are_quantiles_of_the_scores_over_the_draws(truth):
    fit = fit_simulated(truth, priors={})
    codes = np.vstack([fit.data.codes[:6], np.full(fit.data.n_items, np.nan)])
    data = si.Responses(codes, unanswered="skip")
    draws = {name: each.reshape(32, -1) for name, each in fit.error_draws.items()}
    values = ({name: each[k] for name, each in draws.items()} for k in range(32))
    scores = [si.Calibration(fit.model, fit.design, each, False).score(data).iloc[:, -2:] for each in values]
    expected = np.quantile(scores, [0.025, 0.975], axis=0).transpose(1, 2, 0).reshape(-1, 4)
    actual = fit.loss_intervals(data).to_numpy()
    np.testing.assert_allclose(actual, expected, atol=0.02, rtol=0.01)
    assert np.isnan(actual[-1]).all()
    assert np.mean(actual[:-1, 3] - actual[:-1, 2]) > 0.04, "the width must exceed atol above"


def test_an_unspeeded_model_has_zero_loss():
    assert (si.Logistic("1pl").fit(fit_simulated(GRADUAL).data).loss_intervals() == 0).all(axis=None)


def test_classes_have_no_score_intervals_and_an_empty_row_has_none_at_all():
    codes = pd.DataFrame([[1, 0] * 8, [np.nan] * 16], columns=HYBRID.items.index)
    intervals = fit_simulated(HYBRID).score_intervals(si.Responses(codes, unanswered="skip"))
    assert list(intervals) == ["theta_lower", "theta_upper"]
    assert intervals.isna().all(axis=1).tolist() == [False, True]


def test_item_intervals_allow_for_speededness_that_is_not_established():
    """A slow decay displaces every difficulty, and a 2PL fits almost as well."""
    speed = {"tau_mean": -0.9, "tau_var": 0.4, "theta_tau_corr": 0.5, "rate": 0.35}
    truth = si.HarderLater("2pl").at(difficulty=np.linspace(-2, 0.3, 30), discrimination=1.1, **speed)
    fit = truth.model.fit(truth.simulate(1400, seed=1))
    assert fit.loss_withheld
    items = fit.items.join(fit.item_intervals)
    lower, upper = items["difficulty_lower"], items["difficulty_upper"]
    assert ((upper - lower) / (2 * 1.96 * items["difficulty_se"])).median() > 1.1
    assert truth.items["difficulty"].between(lower, upper).mean() >= 0.8
