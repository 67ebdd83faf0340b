"""Fits with forms, sections, groups and weights, and the validation in `compare`."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import speedirt as si
from cases import make_order
from exams import MODEL, get_speeded_fit, get_speeded_responses, make_true_parameters

ITEMS = list(get_speeded_responses().items)
HYBRID = si.Hybrid("1pl", classes=5, chance=0.1)
RASCH = {"difficulty": make_true_parameters()["difficulty"], "theta_var": 1}


def make_frame(row_count=2000):
    return pd.DataFrame(get_speeded_responses().codes[:row_count], columns=ITEMS)


def assert_recovers(fit, calibration):
    assert fit.converged, fit.problems
    assert_allclose((fit.items - calibration.items)["difficulty"] / fit.items["difficulty_se"], 0, atol=4)
    z = ((fit.population - calibration.population)["estimate"] / fit.population["se"]).dropna()
    assert len(z)
    assert_allclose(z, 0, atol=4)


def test_an_item_has_one_difficulty_in_every_form():
    design = si.Design.of(ITEMS, order=make_order(A=ITEMS[:15], B=ITEMS[:4:-1]))
    calibration = MODEL.at(design, **make_true_parameters())
    fit = MODEL.fit(calibration.simulate(3000, seed=1), threads=1)
    assert fit.n_parameters == get_speeded_fit().n_parameters
    assert "Column order" not in fit.summary()
    assert_recovers(fit, calibration)


def test_forms_that_share_no_item_are_reported():
    design = si.Design.of(ITEMS, order=make_order(A=ITEMS[:10], B=ITEMS[10:]))
    fit = si.Logistic("1pl").fit(si.Logistic("1pl").at(design, **RASCH).simulate(400, seed=1))
    (note,) = fit.data.notes_on_design
    assert note in fit.problems


def test_each_section_has_its_own_loss():
    items = [f"q{k}" for k in range(30)]
    design = si.Design.of(items, sections={"a": "q0:q9", "b": "q10:q19", "c": "q20:q29"})
    calibration = HYBRID.at(design, difficulty=-1.5, theta_var=1, share=[0.6, 0.1, 0.1, 0.1, 0.1])
    data = calibration.simulate(3000, seed=1)
    fit, single_section = HYBRID.fit(data, threads=1), HYBRID.fit(data.codes, threads=1)
    assert_recovers(fit, calibration)
    assert (fit.items["speed_loss"].iloc[9::10] > 0.15).all()
    assert (fit.items["speed_loss"].iloc[::10] == 0).all()
    assert (single_section.items["speed_loss"].iloc[:20] == 0).all()


def test_unscored_items_keep_their_positions_and_enter_no_estimate():
    pilot = ["item3", "item20"]
    fit = MODEL.fit(si.Responses(make_frame().assign(item3=make_frame()["item1"]), unscored=pilot), threads=1)
    codes = np.where(np.isin(ITEMS, pilot), 3, get_speeded_responses().codes)
    not_presented = MODEL.fit(si.Responses.from_codes(codes, ITEMS), threads=1)
    assert fit.n_parameters == get_speeded_fit().n_parameters - 2
    assert fit.items.loc[pilot, "difficulty"].isna().all()
    assert fit.deviance == pytest.approx(not_presented.deviance, abs=0.1)
    assert_allclose(fit.person_loglik(make_frame(20)), not_presented.person_loglik().head(20), atol=0.01)


@pytest.mark.parametrize("model", [si.Logistic("3pl"), MODEL, si.Hybrid("1pl-g", classes=4)], ids=repr)
def test_constructed_items_have_no_guessing(model):
    fit = model.fit(si.Responses(make_frame(500), constructed="item1,item20"), threads=1)
    assert fit.items.loc[["item1", "item20"], "guessing"].tolist() == [0, 0]
    assert (
        fit.items.loc["item2", "guessing"]
        == fit.population["estimate"].get("guessing", fit.items["guessing"].iloc[1])
        > 0
    )


@cache
def fit_two_groups():
    design = si.Design.of(ITEMS, groups=["first", "second"])
    class_proportions = [0.8, 0.05, 0.05, 0.05, 0.05, 0.4, 0.1, 0.1, 0.1, 0.3]
    calibration = HYBRID.at(design, **RASCH, theta_mean={"first": 0, "second": -0.5}, share=class_proportions)
    return calibration, HYBRID.fit(calibration.simulate(4000, seed=1), threads=1)


def test_groups_have_separate_ability_and_speed_parameters():
    calibration, fit = fit_two_groups()
    assert_recovers(fit, calibration)
    actual, expected = fit.points_lost_by_group(), calibration.points_lost_by_group()
    assert_allclose((actual - expected)["points_lost"] / actual["points_lost_se"], 0, atol=4)
    assert actual.loc["second", "difference_lower"] > 0
    assert actual["points_lost"].mean() == pytest.approx(fit.items["speed_loss"].sum())
    assert "difference_lower" in fit.summary()
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()


def test_the_standard_error_of_a_group_difference_matches_its_sampling_sd():
    calibration, _ = fit_two_groups()
    fits = [HYBRID.fit(calibration.simulate(2000, seed=seed), threads=1) for seed in range(40)]
    rows = pd.DataFrame([fit.points_lost_by_group().loc["second"] for fit in fits])
    # The SD of 40 values has a relative error of 0.11.
    assert rows["difference"].std() == pytest.approx(rows["difference_se"].mean(), rel=0.35)


def test_groups_can_share_speed_parameters():
    _, separate = fit_two_groups()
    shared = si.Hybrid("1pl", classes=5, chance=0.1, shared_speed=True).fit(separate.data, threads=1)
    assert shared.n_parameters == separate.n_parameters - 4
    assert si.compare(separate, shared)["delta_bic"].iloc[1] > 0


def test_a_blank_group_is_a_group():
    fit = si.Logistic("1pl").fit(si.Responses(make_frame(400), group=["a", None] * 200))
    assert fit.n_examinees == 400
    assert {"theta_var[a]", "theta_var[(blank)]"} <= set(fit.population.index)


def test_a_group_with_no_weight_is_rejected():
    data = si.Responses(make_frame(600), group=["a", "b", "c"] * 200, weights=[1, 1, 0] * 200)
    with pytest.raises(si.DataError, match="Nobody in the group 'c'"):
        HYBRID.fit(data)


def make_weighted_and_expanded():
    weights, group = np.random.default_rng(0).integers(4, size=400), np.resize(["a", "b"], 400)
    rows = np.repeat(np.arange(400), weights)
    expanded = si.Responses(make_frame().iloc[rows].reset_index(drop=True), group=group[rows])
    return si.Responses(make_frame(400), group=group, weights=weights), expanded, rows


def test_frequency_weights_give_the_fit_of_the_expanded_rows():
    *data_sets, rows = make_weighted_and_expanded()
    weighted, expanded = (HYBRID.fit(data, threads=1) for data in data_sets)
    for get_output in (
        lambda fit: [fit.deviance, fit.aic, fit.bic, fit.n_examinees],
        lambda fit: fit.items.join(fit.item_intervals),
        lambda fit: fit.population,
        lambda fit: fit.covariance,
        lambda fit: fit.points_lost_by_group(),
        lambda fit: fit.simulate(50, seed=1).codes,
        lambda fit: si.checks.odds_ratios(fit, replicates=10, seed=1).pairs,
        lambda fit: si.checks.correlations(fit, si.Logistic().fit(fit.data)),
        si.checks.proportion_correct,
        si.checks.correlations,
    ):
        assert_allclose(get_output(weighted), get_output(expanded), rtol=1e-9, atol=1e-12)
    assert_allclose(weighted.score().iloc[rows], expanded.score(), atol=1e-9)
    assert si.compare(weighted, expanded)["delta_bic"].max() < 1e-9


@pytest.mark.filterwarnings("ignore::speedirt.ConvergenceWarning")
def test_frequency_weights_give_the_posterior_of_the_expanded_rows():
    model, settings = si.Logistic("1pl"), {"chains": 1, "draws": 100, "seed": 1, "threads": 1}
    weighted, expanded = (model.sample(data, **settings) for data in make_weighted_and_expanded()[:2])
    assert_frame_equal(weighted.items, expanded.items)
    assert_allclose(weighted.dic(), expanded.dic())
    assert_allclose(weighted.loo(), expanded.loo())


def test_sampling_weights_get_sandwich_errors():
    weights, table = np.random.default_rng(0).lognormal(3, 0.7, 500), make_frame(500).iloc[:, :5]
    model, data = si.Logistic("1pl"), si.Responses(table, weights=weights)
    fit = model.fit(data)
    estimate = np.append(fit.items["difficulty"], fit.population.loc["theta_var", "estimate"])
    steps = 0.01 * np.eye(6)

    def compute_score_vectors(point):
        perturbed = [point + h for step in steps for h in (step, -step)]
        loglik = np.array(
            [model.at(difficulty=v[:5], theta_var=v[5]).person_loglik(table) for v in perturbed]
        )
        return (loglik[::2] - loglik[1::2]) / 0.02 * weights

    inverse_hessian = np.linalg.inv(
        [
            (compute_score_vectors(estimate + h) - compute_score_vectors(estimate - h)).sum(1) / 0.02
            for h in steps
        ]
    )
    sandwich = (
        inverse_hessian
        @ compute_score_vectors(estimate)
        @ compute_score_vectors(estimate).T
        @ inverse_hessian
    )
    assert_allclose(fit.covariance, sandwich, rtol=0.01, atol=1e-5)
    assert fit.n_examinees == 500
    assert model.fit(si.Responses(table, weights=weights / 7)).bic == pytest.approx(fit.bic)
    with pytest.raises(ValueError, match="weights"):
        model.sample(data)


def make_responses_with_blanks(**options):
    return si.Responses(make_frame(200).mask(np.eye(200, 20, dtype=bool)), **options)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"unanswered": "model"}, "third outcome"),
        ({"unanswered": "skip"}, "treat unanswered items differently"),
        ({"items": "item1:item19"}, "only one has the items item20"),
        ({"unscored": "item2"}, "only one has the items item2"),
        ({"weights": [2] * 200}, "200 examinees and the other 400"),
        ({"weights": [0.5, 1.5] * 100}, "different weights"),
        ({"key": 0}, "scores differ"),
    ],
)
def test_compare_reports_why_likelihoods_are_not_comparable(options, reason):
    with pytest.raises(si.DataError, match=reason):
        si.compare(
            *(si.Logistic("1pl").fit(make_responses_with_blanks(**overrides)) for overrides in ({}, options))
        )
