"""The verdict, and the tables that follow from it."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import scenarios
import speedirt as si

DIFFICULTY = np.resize([-1.5, 0, -0.5, -1], 20)


def simulate_exam(examinee_count=1200, guesser_rate=0.0, seed=0, theta=None):
    """Return responses to 20 items, and the true mean loss. The first `guesser_rate` guess the last six."""
    rng = np.random.default_rng(seed)
    theta = rng.normal(size=(examinee_count, 1)) if theta is None else theta
    probability = 0.2 + 0.8 * expit(theta - DIFFICULTY)
    speeded_probability = probability.copy()
    speeded_probability[: round(guesser_rate * examinee_count), -6:] = 0.2
    return (rng.random(probability.shape) < speeded_probability).astype(float), (
        probability - speeded_probability
    ).sum(1).mean()


@cache
def analyze_speeded():
    codes, loss = simulate_exam(guesser_rate=0.3)
    group = np.where(np.arange(len(codes)) < 600, "slow", "unspeeded")
    return si.analyze(si.Responses(codes, group=group), pass_score=12, seed=1), loss


@cache
def analyze_unspeeded():
    return si.analyze(simulate_exam(3000)[0], pass_score=12, seed=1)


def test_speeded_exam_recovers_the_effect_and_clean_parameters():
    analysis, loss = analyze_speeded()
    effect, late = analysis.effect, analysis.items.tail(6)
    assert analysis.verdict == "speeded"
    assert effect.lower < loss < effect.upper < 1.5 * loss
    assert effect.least <= effect.points_lost <= effect.most
    early = (analysis.items["clean_difficulty"] - DIFFICULTY).head(14).mean()
    assert abs((late["clean_difficulty"] - DIFFICULTY[-6:]).mean() - early) < 0.2
    assert late["difficulty_shift"].mean() > 0.5
    assert analysis.items["difficulty_shift"].head(14).abs().mean() < 0.2
    assert analysis.plain.model.core == analysis.speeded.model.core
    assert "fatigue" in analysis.caveats[0]


def test_speeded_examinees_and_groups_are_identified():
    analysis, loss = analyze_speeded()
    examinees = analysis.examinees
    assert (analysis.most_affected.index < 360).mean() >= 0.9
    assert examinees["theta_shift"][:360].mean() > 0.1 + examinees["theta_shift"][360:].mean()
    assert examinees["points_lost"].mean() == pytest.approx(analysis.effect.points_lost, abs=0.05)
    difference = analysis.groups.loc["unspeeded"]
    assert difference["difference"] == pytest.approx(-2 * loss, abs=0.3)
    assert examinees["p_failed_for_time"].sum() == pytest.approx(
        analysis.passing.loc["all", "failed_for_time"], rel=0.01
    )
    assert str(analysis.what_if(time_factor=1.5)) == str(
        si.checks.what_if(analysis.speeded, time_factor=1.5, pass_score=12)
    )


def test_an_unspeeded_test_shows_no_points_lost():
    analysis = analyze_unspeeded()
    assert analysis.verdict == "not speeded"
    assert analysis.harder_later.verdict == "not found"
    assert analysis.effect is analysis.speeded is analysis.passing is analysis.most_affected is None
    assert set(analysis.tables()) == {"items", "examinees", "comparison"}
    assert "points_lost" not in json.dumps(analysis.to_dict()) + "".join(analysis.examinees)


@pytest.mark.parametrize("shape", [(100, 20), (3000, 3), (5, 20), (2, 2)])
def test_small_samples_are_inconclusive(shape):
    codes = simulate_exam(3000)[0][: shape[0], : shape[1]]
    codes[:2] = [[0], [1]]
    assert si.analyze(codes, seed=1).verdict == "inconclusive"


def test_an_unknown_order_is_inconclusive():
    analysis = si.analyze(simulate_exam(guesser_rate=0.3)[0], order_known=False, seed=1)
    assert analysis.verdict == "inconclusive"
    assert "order" in analysis.reasons[0]
    with pytest.raises(ValueError, match="no what-if"):
        analysis.what_if(time_factor=2)
    assert not any(fit.model.uses_order for fit in analysis.fits.values())
    assert analysis.harder_later.gain is not None


@pytest.mark.slow
def test_skewed_ability_on_sorted_items_is_not_a_false_positive():
    data = si.Responses(scenarios.simulate_skewed_sorted(np.random.default_rng(3), 5000))
    statistic = si.Logistic("2pl-g").fit(data).deviance - si.GradualChange().fit(data, accuracy=1).deviance
    assert statistic > 50
    assert si.analyze(data, seed=1).verdict != "speeded"


@pytest.mark.slow
def test_position_independent_misfit_is_not_speededness():
    """The guessers' items are spread through the test, and two of them happen to end it."""
    order = [14, *range(5), 15, *range(5, 10), 16, *range(10, 14), 17, 18, 19]
    order[-3], order[3] = order[3], order[-3]
    finding = si.analyze(simulate_exam(3000, 0.3)[0][:, order], seed=1).findings[0]
    assert finding.gain > 25
    assert finding.verdict != "speeded"


@pytest.mark.extended
@pytest.mark.parametrize("same_ability", [True, False])
def test_each_section_has_its_own_verdict(same_ability):
    theta = np.random.default_rng(9).normal(size=(2, 2000, 1))
    first, loss = simulate_exam(2000, 0.3, 1, theta[0])
    second, _ = simulate_exam(2000, 0, 2, theta[0] if same_ability else 0.5 * theta[0] + 0.85 * theta[1])
    data = si.Responses(
        np.hstack([first, second]), sections={"timed": "item1:item20", "untimed": "item21:item40"}
    )
    analysis = si.analyze(data, seed=1)
    assert {f.section: f.verdict for f in analysis.findings} == {"timed": "speeded", "untimed": "not speeded"}
    assert analysis.verdict == "speeded"
    assert analysis.effect.points_lost == pytest.approx(loss, rel=0.25)
    assert analysis.items["speed_loss"][:20].sum() == pytest.approx(loss, rel=0.3)
    assert analysis.items["speed_loss"][20:].abs().sum() < 1e-3


@pytest.mark.parametrize("unanswered", ["wrong", "skip", pytest.param("model", marks=pytest.mark.slow)])
def test_unanswered_runs_are_evidence_however_blanks_are_scored(unanswered):
    codes, _ = simulate_exam()
    expected_loss = codes[:240, -6:].sum() / len(codes)
    codes[:240, -6:] = np.nan
    analysis = si.analyze(si.Responses(codes, unanswered=unanswered), seed=1)
    runs = analysis.findings[0].runs
    assert analysis.verdict == "speeded"
    assert runs.decisive
    assert runs.share == pytest.approx(0.2)
    assert runs.points == pytest.approx(expected_loss * 5 / 6, rel=0.15)  # a run's first item was reached
    assert analysis.effect.points_lost == pytest.approx(expected_loss, rel=0.3)


def test_trailing_runs_alone_can_determine_the_verdict():
    """The sample is too small for the likelihood-ratio statistic to be significant."""
    codes, _ = simulate_exam(150)
    codes[:, -2:] = np.where(np.arange(150)[:, None] < 120, np.nan, codes[:, -2:])
    analysis = si.analyze(si.Responses(codes, unanswered="wrong"), seed=1)
    assert analysis.verdict == "speeded"
    assert analysis.effect.models == ("unanswered runs",)
    assert analysis.speeded is None


def test_item_specific_omission_explains_trailing_runs():
    codes = scenarios.simulate_item_omissions(np.random.default_rng(0), 1000)[:, :20]
    codes = codes[:, np.argsort(np.isnan(codes).mean(0))]
    runs = si.analyze(si.Responses(codes, unanswered="skip"), seed=1).findings[0].runs
    assert runs.share > 0.03
    assert runs.by_chance == pytest.approx(runs.share, rel=0.5)
    assert not runs.decisive


def test_the_harder_later_pattern_has_its_own_finding():
    difficulty = np.random.default_rng(0).permutation(np.linspace(-2, 2, 20))
    speed = {"tau_mean": -0.5, "tau_var": 1.5, "theta_tau_corr": 0, "rate": 2}
    truth = si.HarderLater("1pl-g").at(difficulty=difficulty, guessing=0.1, theta_var=1, **speed)
    analysis = si.analyze(truth.simulate(3000, seed=1), seed=1)
    assert analysis.harder_later.verdict == "found"
    assert analysis.verdict != "speeded"


def test_a_second_dimension_makes_harder_later_inconclusive():
    codes = scenarios.simulate_two_dimensions(np.random.default_rng(0), 2000)[:, :24]
    finding = si.analyze(codes, seed=1).harder_later
    assert finding.gain > finding.needed
    assert finding.verdict == "inconclusive"
    assert "second dimension" in finding.reasons[1]


@pytest.mark.slow
def test_frequency_weights_count_as_examinees():
    codes, _ = simulate_exam(300, 0.3)
    weighted = si.analyze(si.Responses(codes, weights=np.full(300, 3)), seed=1)
    repeated = si.analyze(np.repeat(codes, 3, axis=0), seed=1)
    assert weighted.verdict == repeated.verdict == "speeded"
    assert weighted.effect.points_lost == pytest.approx(repeated.effect.points_lost, abs=0.02)


def test_a_failed_fit_is_reported_and_the_analysis_continues(monkeypatch):
    def raise_error(self, design):
        raise RuntimeError("Injected failure.")

    monkeypatch.setattr(si.GradualChange, "to_native", raise_error)
    analysis = si.analyze(simulate_exam(guesser_rate=0.3)[0], seed=1)
    assert analysis.verdict == "speeded"
    assert analysis.speeded_model.startswith("Hybrid")
    assert any("GradualChange" in caveat and "Injected failure." in caveat for caveat in analysis.caveats)


def test_the_result_is_independent_of_threads_and_executor():
    codes, _ = simulate_exam(400, 0.3)
    serial = si.analyze(codes, seed=5, threads=1)
    with ThreadPoolExecutor(3) as executor:
        assert si.analyze(codes, seed=5, threads=2, executor=executor).to_dict() == serial.to_dict()
    assert pickle.loads(pickle.dumps(serial)).to_dict() == serial.to_dict()
    assert si.analyze(codes, seed=6).findings[0].shuffled != serial.findings[0].shuffled


def test_json_and_csv_exports_match_the_analysis(tmp_path):
    analysis, _ = analyze_speeded()
    analysis.to_json(tmp_path / "findings.json")
    analysis.to_csv(tmp_path / "tables")
    content = json.loads((tmp_path / "findings.json").read_text(), parse_constant=pytest.fail)
    assert content["effect"]["points_lost"] == analysis.effect.points_lost
    assert f"speedirt {si.__version__}, with the seed 1" in content["methods"]
    assert_allclose(pd.read_csv(tmp_path / "tables/items.csv", index_col=0), analysis.items)
    assert str(analysis).startswith("Verdict: speeded.")


def test_invalid_pass_score_and_constant_responses_raise():
    with pytest.raises(ValueError, match=r"pass_score.*from 1 to 20"):
        si.analyze(simulate_exam()[0], pass_score=60)
    with pytest.raises(si.DataError, match="Nothing can be estimated"):
        si.analyze(np.ones((50, 5)))


@pytest.mark.parametrize(
    ("name", "options", "is_speeded"),
    [
        ("nat_number_series", {}, True),
        pytest.param("jmetrik_exam56", {"key": "jmetrik_exam56_key.csv"}, True, marks=pytest.mark.slow),
        pytest.param(
            "timss2007_rus_math_scored",
            {
                "order": "timss2007_rus_math_order.csv",
                "id": "idstud",
                "form": "booklet",
                "not_reached": 6,
                "omitted": 9,
                "not_presented": "",
            },
            True,
            marks=pytest.mark.slow,
        ),
        pytest.param("ecpe", {}, False, marks=pytest.mark.slow),
        ("sat12", {"key": "sat12_key.csv", "omitted": 8}, False),
        pytest.param("psvtr", {}, False, marks=pytest.mark.slow),
    ],
)
def test_verdicts_on_real_exams(data_directory, monkeypatch, name, options, is_speeded):
    monkeypatch.chdir(data_directory / "real")
    assert (si.analyze(si.read(f"{name}.csv", **options), seed=1).verdict == "speeded") == is_speeded
