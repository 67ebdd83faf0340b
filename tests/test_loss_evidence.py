"""A fit reports no loss to time that its responses do not establish."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import speedirt as si
from exams import get_speeded_fit
from test_cli import run_command

SORTED_DIFFICULTY = np.linspace(-2, 2, 24)
UNSPEEDED = si.Logistic("2pl-g").at(difficulty=SORTED_DIFFICULTY, discrimination=1.5, guessing=0.25)
LOSS_COLUMNS = ["points_lost", "p_speeded"]


@cache
def fit_misspecified_core():
    return si.GradualChange("1pl").fit(UNSPEEDED.simulate(2000, seed=1))


@cache
def fit_uncertain_thresholds():
    speed = {"rate": 1, "tau_mean": 0.2, "tau_var": 0.5, "theta_tau_corr": 0.8}
    difficulty = np.random.default_rng(0).permutation(np.linspace(-2, 2, 40))
    truth = si.HarderLater("2pl").at(difficulty=difficulty, discrimination=1.4, **speed)
    return truth.model.fit(truth.simulate(1000, seed=1))


@pytest.mark.parametrize("examinee_count", [30, 1000])
@pytest.mark.parametrize(
    "model", [si.GradualChange(), si.HarderLater(), si.Hybrid(), si.MixtureRasch()], ids=repr
)
def test_an_unspeeded_exam_has_its_loss_withheld(model, examinee_count):
    fits = [model.fit(UNSPEEDED.simulate(examinee_count, seed=seed)) for seed in range(5)]
    withheld = [fit for fit in fits if fit.loss_withheld]
    assert len(withheld) >= 4  # the false-positive rate is a few percent
    fit = withheld[0]
    assert "no clear speededness" in fit.problems[0]
    scores = fit.score()
    assert scores[LOSS_COLUMNS].isna().all(axis=None)
    assert scores.drop(columns=LOSS_COLUMNS).notna().all(axis=None)
    assert fit.items["speed_loss"].isna().all()


def test_the_loss_is_withheld_if_a_richer_unspeeded_core_fits_as_well():
    fit = fit_misspecified_core()
    assert si.Logistic("1pl").fit(fit.data).deviance - fit.deviance > 30
    assert fit.implied_speed_loss.sum() > 0.5
    assert fit.loss_withheld
    assert "the plain model with the core 1pl-g" in fit.problems[0]


def test_unequal_discriminations_do_not_hide_a_real_loss():
    speed = {"eta_alpha": 9, "eta_beta": 2, "log_rate_mean": 2, "log_rate_var": 0.5}
    discrimination = np.resize([0.5, 1.2, 2.2], 24)
    truth = si.GradualChange("2pl").at(difficulty=[-0.5] * 24, discrimination=discrimination, **speed)
    data = truth.simulate(1500, seed=1)
    fit = si.GradualChange("1pl").fit(data)
    assert si.Logistic("2pl").fit(data).aic < fit.aic
    assert fit.score()["points_lost"].mean() == pytest.approx(truth.items["speed_loss"].sum(), rel=0.3)


def test_a_loss_whose_size_is_an_artifact_of_the_core_is_withheld():
    speed = {"eta_alpha": 20, "eta_beta": 1, "log_rate_mean": 4, "log_rate_var": 0.5}
    items = {"difficulty": np.linspace(-1.5, 0.5, 24), "discrimination": np.linspace(2.5, 0.7, 24)}
    truth = si.GradualChange("2pl").at(**items, **speed)
    fit = si.HarderLater("1pl").fit(truth.simulate(2000, seed=1))
    assert fit.implied_speed_loss.sum() > 2 * truth.items["speed_loss"].sum()
    assert fit.loss_withheld


def test_speed_parameters_that_are_all_fixed_need_no_evidence():
    fixed = {"eta_alpha": 9, "eta_beta": 2, "log_rate_mean": 0, "log_rate_var": 1}
    fit = si.GradualChange(fixed=fixed).fit(UNSPEEDED.simulate(200, seed=1))
    assert fit.score()["points_lost"].mean() > 0.1


def test_every_loss_estimate_is_withheld_with_the_scores():
    fit = fit_misspecified_core()
    assert fit.points_lost_by_group()["points_lost"].isna().all()
    assert fit.what_if(time_factor=1.2).table.xs("points_lost", level="measure").isna().all(axis=None)
    assert si.checks.failed_for_time(fit, 12)["failed_for_time"].isna().all()
    assert (fit.loss_intervals(fit.data.take([0])) == [0, np.inf, 0, 1]).all(axis=None)
    with pytest.raises(ValueError, match="no clear speededness"):
        si.plots.points_lost(fit)


@pytest.mark.parametrize("make_fit", [fit_misspecified_core, fit_uncertain_thresholds])
def test_copies_of_a_fit_report_the_same_losses(make_fit, tmp_path):
    fit = make_fit()
    data = fit.data.take(slice(20))
    fit.save(tmp_path / "fit")
    fit.without_responses().save(tmp_path / "calibration")
    for copy in si.load(tmp_path / "fit"), si.load(tmp_path / "calibration"), pickle.loads(pickle.dumps(fit)):
        pd.testing.assert_frame_equal(copy.score(data), fit.score(data), check_exact=True)
        pd.testing.assert_series_equal(copy.items["speed_loss"], fit.items["speed_loss"], check_exact=True)


def test_the_commands_withhold_the_loss(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit_misspecified_core().data.to_csv("exam.csv")
    printed = run_command("fit exam.csv --core 1pl --scores fitted.csv --save-calibration saved")
    assert "are withheld" in " ".join(printed.split())
    assert "points lost are withheld" in run_command("score saved exam.csv --out scored.csv")
    for name in "fitted.csv", "scored.csv":
        assert pd.read_csv(name)[LOSS_COLUMNS].isna().all(axis=None)


def test_p_speeded_is_averaged_over_parameter_uncertainty_only_where_it_dominates():
    def compute_scores(fit, values):
        return si.Calibration(fit.model, fit.design, values, False).score(fit.data.take(slice(10)))

    fit = fit_uncertain_thresholds()
    draws = {name: each.reshape(32, -1) for name, each in fit.error_draws.items()}
    by_draw = [compute_scores(fit, {name: each[k] for name, each in draws.items()}) for k in range(32)]
    scores, at_mode = fit.score().head(10), compute_scores(fit, fit.parameter_values)
    assert_allclose(scores["p_speeded"], sum(by_draw)["p_speeded"] / 32, atol=0.01)
    assert_allclose(scores["points_lost"], np.maximum(at_mode["points_lost"], scores["p_speeded"]), atol=1e-9)
    assert (scores["p_speeded"] - at_mode["p_speeded"]).abs().max() > 0.03
    assert_allclose(scores["theta"], at_mode["theta"], atol=1e-9)
    precise = get_speeded_fit()
    assert_allclose(precise.score().head(10), compute_scores(precise, precise.parameter_values), atol=1e-9)


def test_a_real_exam_that_only_gets_harder_has_no_loss(data_directory):
    fit = si.GradualChange().fit(si.read(data_directory / "real/psvtr.csv"))
    assert fit.loss_withheld
    assert "trusted" not in fit.summary()
