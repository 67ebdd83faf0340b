"""The files in `saved` were written by earlier releases. If one fails here, fix the code, not the file."""

import json
from pathlib import Path

import pandas as pd
import pytest

import speedirt as si
from test_cli import run_command

SAMPLE_DIRECTORY = Path(__file__).with_name("saved")
TOLERANCE = 2e-3  # for values that are computed by quadrature, not read from the file


def load_sample(name):
    return si.load(SAMPLE_DIRECTORY / f"{name}.speedirt")


def test_a_version_1_calibration_loads():
    calibration = load_sample("calibration-1")
    assert calibration.model == si.GradualChange("2pl-g", ability="flexible")
    assert (calibration.design.groups, calibration.design.sections) == (("f", "m"), ("x", "y"))
    assert (calibration.design.constructed, calibration.design.forms[1].items) == (("g",), [3, 2, 1, 6, 5, 4])
    assert calibration.items.loc["a", "difficulty"] == 0.4108850619643629
    assert calibration.items.loc["a", "speed_loss"] == pytest.approx(0.00648, abs=2e-4)
    assert calibration.population.loc["log_rate_var[m, y]", "estimate"] == 0.5602714933194296


def test_a_version_1_fit_loads():
    fit = load_sample("fit-1")
    assert fit.model.priors == {"chance": si.Beta(5, 17)}
    assert fit.model.fixed == {"difficulty": {"a": 0.4, "b": -0.7, "c": -1.4}}
    assert (fit.converged, fit.loglik, fit.n_parameters) == (True, -2444.323822324854, 21)
    assert fit.problems[0].startswith("Some anchors disagree")
    assert fit.anchor_drift["drifts"].to_dict() == {"a": False, "c": True, "b": False}
    assert fit.items.loc["e", "difficulty_se"] == 0.17341427884308497
    assert fit.covariance.loc["difficulty[d]", "difficulty[e]"] == 0.0090575954082034
    assert fit.points_lost_by_group().loc["m", "difference_se"] == pytest.approx(0.0722, abs=TOLERANCE)
    assert (fit.data.weight_kind, fit.data.weights[7]) == ("sampling", 1.5)
    assert fit.data.outcomes.loc["0007", :"d"].tolist() == ["not_presented", "wrong", "omitted", "right"]
    assert fit.score().loc["0007", "theta"] == pytest.approx(-0.2515, abs=TOLERANCE)


def test_a_version_1_posterior_and_its_calibration_load():
    posterior, calibration = load_sample("posterior-1"), load_sample("posterior_alone-1")
    assert (posterior.sampler, posterior.seed, posterior.converged) == ("gibbs", 2**63 + 1, False)
    assert posterior.draws["rate"][1, 9] == 1.3661546215738967
    assert posterior.population.loc["rate", "r_hat"] == 1.2955738174751996
    assert calibration.problems[0].startswith("NOT CONVERGED")
    for result in posterior, calibration:
        assert result.population.loc["rate", "se"] == 0.47165731290607443
        assert result.score(posterior.data).loc[0, "tau_se"] == pytest.approx(1.6372, abs=5 * TOLERANCE)


def test_a_version_1_analysis_loads():
    analysis = load_sample("analysis-1")
    (finding,) = analysis.findings
    assert (analysis.verdict, analysis.harder_later.verdict) == ("speeded", "not found")
    assert (finding.gain, finding.shuffled[0]) == (114.50671189391505, 27.152082026774224)
    assert (finding.effect.points_lost, finding.runs.decisive) == (0.8213272238966585, True)
    assert (len(analysis.fits), analysis.chosen.deviance) == (10, 5543.333644194348)
    assert analysis.chosen.data is analysis.data
    assert analysis.passing.loc["all", "failed"] == 162
    assert "Verdict: speeded" in analysis.summary()


def test_the_command_scores_with_an_analysis(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    analysis = load_sample("analysis-1")
    analysis.save("analysis")
    analysis.data.to_csv("exam.csv")
    assert (
        json.loads(run_command("score analysis exam.csv --out s.csv --json"))["model"]
        == analysis.chosen.model.name
    )
    assert pd.read_csv("s.csv")["theta"].tolist() == pytest.approx(analysis.chosen.score()["theta"].tolist())


def test_a_fit_of_version_1_keeps_its_priors_through_another_save(tmp_path):
    load_sample("fit-1").save(tmp_path / "resaved")
    for fit in load_sample("fit-1"), si.load(tmp_path / "resaved"):
        assert fit.priors == ["chance ~ Beta(5, 17)"]
        assert fit.estimated_model.fit(fit.data).priors == fit.priors
        assert fit.estimated_model.fit(fit.data).loglik == pytest.approx(fit.loglik, abs=0.02)
        assert fit.score().loc["0007", "p_speeded"] == pytest.approx(0.69537, abs=TOLERANCE)
        assert fit.loss_intervals()["points_lost_upper"].mean() == pytest.approx(0.427, abs=0.03)


def test_a_version_2_fit_loads():
    fit = load_sample("fit-2")
    assert (fit.loss_withheld, fit.loglik) == (False, -2444.3893154626194)
    assert "difficulty ~ SoftUniform(-6, 6)" in fit.priors
    assert fit.score().loc["0007", "p_speeded"] == pytest.approx(0.6967, abs=TOLERANCE)


@pytest.mark.parametrize("kind", ["calibration", "posterior", "posterior_alone", "analysis"])
def test_the_other_version_2_results_load(kind):
    assert type(load_sample(f"{kind}-2")) is type(load_sample(f"{kind}-1"))
    assert load_sample(f"{kind}-2").items.index.equals(load_sample(f"{kind}-1").items.index)


@pytest.mark.parametrize("priors", [{}, None])
def test_a_checkpoint_of_the_first_release_resumes_under_its_priors(priors, tmp_path):
    speed = {"eta_alpha": 3, "eta_beta": 2, "log_rate_mean": 1, "log_rate_var": 1}
    truth = si.GradualChange("1pl").at(difficulty=[-1, -0.5, 0, 0.5] * 3, theta_var=1, **speed)
    models = {"plain": si.Logistic("2pl-g", priors=priors), "gradual": si.GradualChange("1pl", priors=priors)}
    checkpoint = (SAMPLE_DIRECTORY / "study-1.db").copy_into(tmp_path)
    runs = si.study({"speeded": truth}, 200, models, replications=3, checkpoint=checkpoint).runs
    deviance = runs.set_index(["model", "replication"])["deviance"]
    assert deviance["plain"][[1, 2]].tolist() == [2777.2935375530897, 2797.292922304956]
    assert deviance["gradual"][[1, 2]].tolist() == [2766.7236202521985, 2763.100396219139]
    assert deviance["plain"][3] == pytest.approx(2831.092, abs=0.05)  # as 0.1.0 fitted it
