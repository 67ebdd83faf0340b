"""Shorter tests and more time, against examinees who are simulated in the scenario itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import speedirt as si
from cases import FEATURES, make_case
from exams import MODEL, get_speeded_fit, make_true_parameters

KNOWN = MODEL.at(**make_true_parameters(eta_alpha=5, log_rate_mean=0.5))


def simulate_measures(kept, factor, pass_score):
    """Points lost, reliability, squared correlation and pass rate. The change point is eta * 20 items."""
    rng, n = np.random.default_rng(1), 100_000
    theta, eta, rate = rng.normal(size=(n, 1)), rng.beta(5, 2, (n, 1)), rng.lognormal(0.5, 1, (n, 1))
    logistic = expit(theta - make_true_parameters()["difficulty"][kept])
    probability = (
        0.2 + 0.8 * logistic * np.minimum(1 - np.arange(1, len(kept) + 1) / factor / 20 + eta, 1) ** rate
    )
    score = (rng.random(probability.shape) < probability).sum(1)
    return [
        (0.2 + 0.8 * logistic - probability).sum(1).mean(),
        probability.sum(1).var() / score.var(),
        np.corrcoef(score, theta[:, 0])[0, 1] ** 2,
        np.clip(score + 1 - pass_score, 0, 1).mean(),
    ]


@pytest.mark.parametrize(
    ("drop", "kept", "factor"),
    [((), range(20), 1.25), (5, range(15), 1), ("item2:item4", [0, *range(4, 20)], 1.1)],
)
def test_the_scenario_matches_a_direct_simulation(drop, kept, factor):
    result = KNOWN.what_if(drop=drop, time_factor=factor, pass_score=13)
    assert_allclose(result.table["now"], simulate_measures(range(20), 1, 13), atol=0.012)
    assert_allclose(
        result.table["scenario"], simulate_measures(kept, factor, result.pass_scores[""]), atol=0.012
    )
    assert_allclose(result.table["change"], result.table["scenario"] - result.table["now"])
    assert "constant pace" in repr(result)
    assert ("stays at 13" if drop == () else "13 becomes") in repr(result)


def test_the_pass_score_is_equated_by_true_score():
    # The dropped items are a copy of a fifth of the test.
    assert KNOWN.what_if(drop=4, pass_score=13).pass_scores[""] == pytest.approx(12.5 * 0.8 + 0.5, abs=1e-3)
    easy, hard = (KNOWN.what_if(drop=[item], pass_score=13).pass_scores[""] for item in ("item1", "item2"))
    assert 12 < easy < hard < 13


def test_a_switch_point_stays_fixed_in_items():
    known = si.Hybrid("1pl", chance=0.0).at(difficulty=[0] * 10, theta_var=1, share=[0.6, 0, 0, 0, 0.4])
    lost = [
        known.what_if(**options).table.loc[("all", "points_lost")]
        for options in ({"drop": 3}, {"drop": ["item1"]}, {"time_factor": 2})
    ]
    assert_allclose([row["now"] for row in lost], 0.4 * 4 * 0.5, atol=1e-4)
    assert_allclose([row["scenario"] for row in lost], [0.4 * 1 * 0.5, 0.4 * 3 * 0.5, 0], atol=1e-4)


def test_unscored_items_keep_their_positions():
    names = [f"q{k}" for k in range(10)]
    design = si.Design.of(names, unscored=names[:8])
    known = si.Hybrid("1pl", chance=0.0).at(design, difficulty=0, theta_var=1, share=[0.6, 0, 0, 0, 0.4])
    # Positions 9 and 10 become 6 and 6.67, and the class switches after 6 items.
    table = known.what_if(time_factor=1.5).table
    assert table.loc[("all", "points_lost"), "scenario"] == pytest.approx(0.4 * 0.5 * 2 / 3, abs=1e-4)
    with pytest.raises(ValueError, match="unscored"):
        known.what_if(drop="q1")


@pytest.mark.parametrize(
    "model", [si.GradualChange("3pl", correlated=True), si.Hybrid(classes=3), si.MixtureRasch()], ids=repr
)
def test_scenarios_apply_by_section_and_report_by_group(model):
    known = make_case(model, FEATURES).calibration
    lost = known.what_if(pass_score=4).table.xs("points_lost", level="measure")
    assert_allclose(lost["now"][["f", "m"]], known.points_lost_by_group()["points_lost"], atol=2e-3)
    assert_allclose(known.what_if(pass_score=4).table["change"], 0, atol=1e-9)
    x, y, both = (
        known.what_if(time_factor=factors).table.loc[("all", "points_lost"), "change"]
        for factors in ({"x": 1.5}, {"y": 1.5}, 1.5)
    )
    assert max(x, y) < 0
    assert x + y == pytest.approx(both)
    assert "1 item dropped from the end of y" in repr(known.what_if(drop={"y": 1}, pass_score=4))
    assert np.isfinite(known.what_if(drop="e:g", pass_score=4).table["scenario"]).all()
    with pytest.raises(ValueError, match="Say which loses items"):
        known.what_if(drop=1)


def test_pass_rates_convolve_the_sections():
    known = make_case(si.GradualChange("3pl"), FEATURES).calibration
    scores = (known.simulate(60_000, seed=1, threads=1).codes == 1).sum(1)
    rate = known.what_if(pass_score=3).table.loc[("all", "pass_rate"), "now"]
    assert rate == pytest.approx((scores >= 3).mean(), abs=0.006)


def test_intervals_are_those_of_the_delta_method():
    fit = get_speeded_fit()
    table = fit.what_if(drop=3, time_factor=1.1, pass_score=12).table.loc["all"]
    known = fit.points_lost_by_group().iloc[0]
    assert table.loc["points_lost", "now_upper"] == pytest.approx(known["points_lost_upper"], abs=0.02)
    # A model's pass rate is a little more precise than the observed proportion.
    rate = table.loc["pass_rate"]
    assert (
        0.7 < (rate["now_upper"] - rate["now"]) / (1.96 * np.sqrt(rate["now"] * (1 - rate["now"]) / 2000)) < 1
    )


def test_invalid_scenarios_and_unsupported_models_raise():
    for arguments, message in [
        ({"time_factor": 0.9}, "less time"),
        ({"time_factor": np.nan}, "new time over the old"),
        ({"time_factor": {"verbal": 2}}, "no section"),
        ({"drop": 20}, "leaves no item"),
        ({"drop": -1}, "an integer"),
        ({"drop": 1.5}, "an integer"),
        ({"drop": ["nothing"]}, "nothing"),
        ({"pass_score": 25}, "from 1 to 20"),
    ]:
        with pytest.raises(ValueError, match=message):
            KNOWN.what_if(**arguments)
    with pytest.raises(ValueError, match="position plays no part"):
        make_case(si.HarderLater()).calibration.what_if(drop=1)
    with pytest.raises(ValueError, match="reach rises"):
        make_case(si.GradualChange(direction="learning")).calibration.what_if(drop=1)


def test_names_are_escaped_in_html():
    design = si.Design.of(["<b>", "b", "c"], groups=["<i>", "all"])
    page = (
        si.Logistic("1pl")
        .at(design, difficulty=0, theta_var=1, theta_mean=0)
        .what_if(drop=["<b>"])
        ._repr_html_()
    )
    assert "<b>" not in page
    assert "<i>" not in page
    assert "all (group)" in page
