"""Anchors, their drift, and scoring from a calibration."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import speedirt as si
from cases import REFERENCES, make_case, make_order
from exams import MODEL, get_speeded_fit, get_speeded_responses, make_true_parameters
from reference import joint

ITEMS = list(get_speeded_responses().items)
BANK = pd.Series(make_true_parameters()["difficulty"], ITEMS)


def simulate_cohort(seed=1):
    """Ability has a higher mean and variance than on the bank's scale."""
    known = si.Logistic().at(difficulty=BANK, discrimination=1.2, theta_mean=0.5, theta_var=1.5)
    return known.simulate(2000, seed=seed)


def fit_with_anchors(core, anchors, data, **options):
    return si.Logistic(core, fixed={"difficulty": anchors}, **options).fit(data, threads=1)


def test_anchors_match_by_name_and_put_a_new_cohort_on_their_scale():
    anchors = BANK.iloc[[13, 2, 7, 0, 9]] + 1e-7
    fit = fit_with_anchors("2pl", anchors, simulate_cohort())
    assert fit.items.loc[anchors.index, "difficulty"].tolist() == anchors.tolist()
    assert_allclose((fit.population["estimate"] - [0.5, 1.5]) / fit.population["se"], 0, atol=3.5)


def test_correct_anchors_are_rarely_flagged():
    flags = [
        fit_with_anchors("2pl", BANK.iloc[::3], simulate_cohort(seed)).anchor_drift["drifts"].any()
        for seed in range(40)
    ]
    assert sum(flags) <= 3  # with two tests at the 1% level, more has a probability of about 0.01


def test_one_wrong_anchor_is_named():
    anchors = BANK.iloc[::3] - [0, 0, 0, 1, 0, 0, 0]
    fit = si.Logistic(fixed={"difficulty": anchors, "discrimination": {"item2": 1.2}}).fit(simulate_cohort())
    assert list(fit.anchor_drift.query("drifts").index) == ["item10"]
    assert "disagree with these responses: item10." in fit.summary()


def test_anchors_calibrated_under_time_pressure_drift_with_position():
    model = si.Hybrid("1pl", classes=8, chance=0.1)
    known = model.at(difficulty=BANK, theta_var=1, share=[0.5, 0, 0, 0, 0.2, 0, 0, 0.3])
    bank = si.Logistic("1pl").fit(known.simulate(4000, seed=1)).items["difficulty"]
    anchors = bank.iloc[[0, 1, 2, 3, 16, 17, 18, 19]]
    fit = si.Hybrid("1pl", classes=8, chance=0.1, fixed={"difficulty": anchors}).fit(
        known.simulate(4000, seed=2)
    )
    assert list(fit.anchor_drift.query("drifts").index) == ITEMS[16:]
    assert "drift with position" in " ".join(fit.problems)


def test_only_late_anchors_give_a_warning():
    fit = si.GradualChange("1pl-g", fixed={"difficulty": BANK.iloc[-4:] + 1}).fit(
        get_speeded_responses(), threads=1
    )
    assert "Add early anchors" in " ".join(fit.problems)


def test_drift_is_tested_under_a_prior_on_the_scale_and_with_equal_anchors():
    fit = fit_with_anchors("2pl", BANK.iloc[::4], simulate_cohort(), priors={"theta_mean": si.Normal(0, 1)})
    assert fit.anchor_drift["drifts"].tolist() == [False] * 5


@pytest.mark.parametrize("model", REFERENCES, ids=repr)
def test_with_everything_fixed_a_fit_has_a_likelihood_and_scores(model):
    case = make_case(model)
    data, given = case.simulate(20), {name: values.ravel() for name, values in case.parameters.items()}
    options = {k: v for k, v in vars(model).items() if k != "core" or model.family != "mixture-rasch"}
    fit = type(model)(**options | {"fixed": given}).fit(data, threads=1)
    assert (fit.converged, fit.n_parameters) == (True, 0)
    assert fit.loglik == pytest.approx(case.calibration.person_loglik(data).sum(), abs=0.025)
    assert_allclose(fit.score(), case.calibration.score(data), atol=0.01)


def make_frame(rows=30):
    return pd.DataFrame(get_speeded_responses().codes[:rows], columns=ITEMS)


def test_one_examinee_scores_as_among_many():
    assert_allclose(
        get_speeded_fit().score(make_frame().iloc[[7]]), get_speeded_fit().score().iloc[[7]], atol=1e-3
    )


def test_default_item_names_are_matched_if_the_data_uses_any():
    known = MODEL.at(**make_true_parameters())
    expected = known.score(make_frame())
    assert_allclose(known.score(make_frame().iloc[:, ::-1]), expected)
    assert_allclose(known.score(make_frame().add_prefix("new_")), expected)
    with pytest.raises(si.DataError, match="no parameters for item21"):
        known.score(make_frame().iloc[:, ::-1].rename(columns={"item3": "item21"}))


def test_a_new_unscored_item_at_the_end_is_ignored():
    known = si.Logistic("1pl").at(difficulty=BANK, theta_var=1)
    assert_allclose(
        known.score(si.Responses(make_frame().assign(item21=1), unscored="item21")), known.score(make_frame())
    )


@pytest.mark.parametrize("model", [si.GradualChange("3pl"), si.Hybrid(classes=3), si.HarderLater()], ids=repr)
def test_a_new_form_has_its_own_positions(model):
    case, form = make_case(model), list("gcae")
    table = pd.DataFrame([[1, 0, 1, 0], [0, 1, 1, 1]], columns=sorted(form))
    data = si.Responses(table, order=make_order(new=form))
    columns = [case.design.items.index(item) for item in table]
    parameters = {k: v[columns] if k in joint.ITEM_PARAMETERS else v for k, v in case.parameters.items()}
    expected = [row["loglik"] for row in joint.evaluate_examinees(REFERENCES[model], parameters, data)]
    assert_allclose(case.calibration.person_loglik(data), expected, atol=1e-3)


@cache
def simulate_with_design(*features):
    case = make_case(si.GradualChange("3pl"), features)
    return case.calibration, case.calibration.simulate(40, seed=1)


def test_rows_keep_their_form_and_group_when_scored_alone():
    known, data = simulate_with_design("forms", "groups", "sections", "blanks")
    expected = known.score(data)
    for row in range(4):
        assert_allclose(known.score(data.outcomes.iloc[[row]]), expected.iloc[[row]], atol=0.01)
    with pytest.raises(si.DataError, match="groups are f, m"):
        known.score(pd.DataFrame([[1] * 7], columns=data.items))


def test_sections_that_the_calibration_lacks_raise():
    with pytest.raises(si.DataError, match="the responses have x, y"):
        simulate_with_design()[0].score(simulate_with_design("sections")[1])


def test_an_ambiguous_form_raises():
    known, _ = simulate_with_design("forms")
    with pytest.raises(si.DataError, match="cannot be told"):
        known.score(pd.DataFrame({"b": [1], "c": [0]}))


def test_blanks_are_scored_as_the_calibration_treats_them():
    known, data = simulate_with_design("blanks")
    table = pd.DataFrame(data.codes, columns=data.items).replace(2, np.nan)[(data.codes != 2).any(1)]
    expected = known.person_loglik(data)[table.index]
    assert_allclose(known.person_loglik(table), expected, atol=1e-3)
    assert_allclose(known.person_loglik(si.Responses(table, unanswered="wrong")), expected, atol=1e-3)

    with pytest.raises(si.DataError, match="does not model blanks"):
        simulate_with_design()[0].person_loglik(data)
    skipped = known.person_loglik(si.Responses(table, unanswered="skip"))
    missing = si.Responses.from_codes(table.fillna(3), known.design)
    assert_allclose(skipped, known.person_loglik(missing), atol=1e-3)
