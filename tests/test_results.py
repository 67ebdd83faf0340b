"""The methods of results: scoring, simulation, comparison, display and pickling."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

import speedirt as si
from exams import MODEL, REFERENCE_MODELS, get_speeded_fit, get_speeded_responses, make_true_parameters
from reference import marginal


def make_frame():
    return pd.DataFrame(
        get_speeded_responses().codes[:50], [f"s{k}" for k in range(50, 0, -1)], get_speeded_responses().items
    )


def make_named_calibration():
    return MODEL.at(
        **make_true_parameters()
        | {"difficulty": dict(zip(make_frame(), make_true_parameters()["difficulty"], strict=True))}
    )


def test_scores_keep_rows_and_match_items_by_name():
    scores = get_speeded_fit().score(make_frame().iloc[:, ::-1])
    traits = [f"{name}{suffix}" for name in ("theta", "eta", "log_rate") for suffix in ("", "_se")]
    assert list(scores) == [*traits, "points_lost", "p_speeded"]
    assert list(scores.index) == list(make_frame().index)
    assert_allclose(scores, get_speeded_fit().score().head(50), atol=1e-9)
    with pytest.raises(si.DataError, match="no parameters for item21"):
        make_named_calibration().score(make_frame().rename(columns={"item20": "item21"}))


def test_a_subset_of_items_keeps_its_positions():
    codes = get_speeded_responses().codes[:50].copy()
    codes[:, 12:] = 3
    expected = marginal.compute_person_loglik(REFERENCE_MODELS["gradual"], make_true_parameters(), codes)
    assert_allclose(make_named_calibration().person_loglik(make_frame().iloc[:, :12]), expected, atol=1e-3)


@pytest.mark.parametrize("changes", [{}, {"eta_alpha": 0.2, "eta_beta": 0.07, "log_rate_var": 6}])
def test_simulated_patterns_have_the_reference_probabilities(changes):
    parameters = make_true_parameters(5, theta_var=2, **changes)
    codes = MODEL.at(**parameters).simulate(100_000, seed=1).codes
    patterns, counts = np.unique(codes, axis=0, return_counts=True)
    expected = len(codes) * np.exp(
        marginal.compute_person_loglik(REFERENCE_MODELS["gradual"], parameters, patterns)
    )
    assert stats.chi2(2**5 - 1).sf(np.sum((counts - expected) ** 2 / expected)) > 1e-3


def test_a_simulation_depends_only_on_its_seed():
    simulate = get_speeded_fit().simulate
    assert_array_equal(simulate(5000, seed=1, threads=1).codes, simulate(5000, seed=1, threads=3).codes)
    assert (simulate(50, seed=1).codes != simulate(50, seed=2).codes).any()
    assert (simulate(50).codes != simulate(50).codes).any()


def test_known_parameters_must_be_complete():
    with pytest.raises(ValueError, match="needs a value for guessing, theta_var, eta_alpha"):
        MODEL.at(difficulty=[0, 1])


def test_compare_tabulates_information_criteria():
    fits = get_speeded_fit(), si.Logistic("1pl-g").fit(get_speeded_responses().codes[::-1])
    table = si.compare(*fits)
    deviance, parameter_count = np.array([-2 * fit.loglik for fit in fits]), np.array([26, 22])
    assert list(table.index) == ["GradualChange('1pl-g')", "Logistic('1pl-g')"]
    for name, penalty in [("aic", 2), ("bic", np.log(2000))]:
        criterion = deviance + penalty * parameter_count
        assert_allclose(table[name], criterion)
        assert_allclose(table[f"delta_{name}"], criterion - criterion[0])
    assert_allclose(table["deviance"], deviance)
    assert si.compare(fits[0], fits[0]).index.is_unique
    with pytest.raises(si.DataError, match="different responses"):
        si.compare(fits[0], si.Logistic().fit(get_speeded_responses().codes[1:]))


def test_summaries_start_with_convergence_and_contain_the_results():
    fit = get_speeded_fit()
    for output in (repr(fit), fit._repr_html_()):
        assert output.index("Converged") < output.index("GradualChange") < output.index("item20")
        assert f"{fit.deviance:.2f}" in output
        assert f"{fit.population.loc['eta_alpha', 'estimate']:.3f}" in output
        assert "Column order" in output


def test_html_escapes_names_in_tables_and_problems():
    table = make_frame().assign(item2=1).rename(columns={"item1": "<script>", "item2": "<img src=x>"})
    html = si.Logistic("1pl").fit(si.Responses(table, items=list(table)))._repr_html_()
    assert "<script" not in html
    assert "<img" not in html
    assert "&lt;script&gt;" in html
    assert "right on &lt;img" in html


def test_models_and_fits_round_trip_through_pickle():
    model = si.Logistic("3pl", fixed={"guessing": {"item1": 0}}, priors={"difficulty": si.Normal(0, 2)})
    assert pickle.loads(pickle.dumps(model)) == model != si.Logistic("3pl")
    copy = pickle.loads(pickle.dumps(get_speeded_fit()))
    assert copy.summary() == get_speeded_fit().summary()
    assert_frame_equal(copy.score(make_frame()), get_speeded_fit().score(make_frame()), check_exact=True)


def test_the_arrays_of_a_result_are_read_only():
    fit = get_speeded_fit()
    for values in (
        fit.parameter_values,
        fit.statistics["se"],
        fit.statistics["lower"],
        fit.perturbed_parameters,
    ):
        with pytest.raises(ValueError, match="read-only"):
            values["difficulty"][0] = 0
        with pytest.raises(TypeError, match="item assignment"):
            values["difficulty"] = None


def test_editing_a_table_does_not_change_the_result():
    fit = get_speeded_fit()
    expected, table = fit.items.copy(), fit.items
    table.iloc[0] = 0
    assert_frame_equal(fit.items, expected)


def test_problems_that_are_computed_on_first_use_survive_pickling():
    fit = si.Logistic("1pl").fit(get_speeded_responses().codes[:200, :2])
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.problems == fit.problems
    assert any("With 2 items" in problem for problem in copy.problems)
