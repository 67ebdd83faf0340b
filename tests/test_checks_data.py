"""The checks of a result against its data: their size, their power, and every design."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import speedirt as si
from cases import FEATURES, make_case
from exams import MODEL, get_speeded_fit, get_speeded_responses, make_true_parameters, simulate_responses
from speedirt import checks
from speedirt.checks import misfit, patterns, strata, uncertainty

SINGLE_THREAD = {"threads": 1}
SEEDED = {"seed": 1, "threads": 1}
MODELS = [
    si.Logistic("2pl"),
    si.GradualChange("1pl-g"),
    si.HarderLater("1pl"),
    si.Hybrid(classes=3),
    si.MixtureRasch(),
]


def fit_quietly(model, data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", si.ConvergenceWarning)
        return model.fit(data, threads=1, **options)


@cache
def fit_complex_design(model):
    """Forms, sections, groups, modelled blanks, missing responses, and a row with no response."""
    case = make_case(model, FEATURES, items="abcdefghijklmnop")
    data = case.calibration.simulate(3000, **SEEDED)
    codes = np.where(np.random.default_rng(1).random(data.codes.shape) < 0.03, 3, data.codes)
    codes[0] = 3
    return fit_quietly(model, si.Responses.from_codes(codes, case.design, data.form_of, data.group_of))


def run_all_checks(result, pass_score=8):
    return [
        checks.proportion_by_position(result),
        *checks.densities(result).values(),
        checks.decay_curves(result),
        checks.item_curves(result, replicates=20, **SEEDED),
        checks.item_fit(result, **SINGLE_THREAD),
        checks.information(result),
        checks.reliability(result),
        checks.failed_for_time(result, pass_score, **SINGLE_THREAD),
    ]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_data_from_the_model_passes_every_check_on_every_design(model):
    fit = fit_complex_design(model)
    by_position = checks.proportion_by_position(fit)
    assert_allclose(by_position["observed"], by_position["expected"], atol=0.025)
    curves = checks.item_curves(fit, **SEEDED)
    assert 0.9 < curves["observed"].between(curves["lower"], curves["upper"]).mean() < 1
    items = checks.item_fit(fit, **SINGLE_THREAD)
    assert not items["misfit"].any()
    assert 0.6 < items["chi_square"].sum() / items["df"].sum() < 1.35
    examinees = checks.person_fit(fit, **SEEDED)
    assert examinees.iloc[0, :2].isna().all()
    assert_allclose([(examinees["p"] <= p).mean() for p in (0.05, 0.5)], [0.05, 0.5], atol=0.025)
    table, probabilities = (
        checks.failed_for_time(fit, 8, **SINGLE_THREAD),
        checks.pass_chances(fit, 8, **SINGLE_THREAD),
    )
    assert list(table.index) == ["all", "f", "m"]
    assert table.loc["all", "examinees"] == 2999
    assert table.loc["m", "failed_for_time"] == pytest.approx(probabilities[fit.data.group_of == 1].sum())
    assert table["failed_for_time"].between(table["lower"], table["upper"]).all()


@pytest.mark.parametrize("model", MODELS[1:4], ids=repr)
def test_leave_one_out_probabilities_equal_likelihood_ratios(model):
    fit = fit_complex_design(model)
    stratum = strata.tabulate_strata(fit, 1e-5)[-1]
    rows = patterns.Patterns.from_result(fit).find_rows(stratum.form, stratum.group)[:30]
    jacobians = [np.zeros((len(stratum.theta), 1, len(s.items)), np.float32) for s in stratum.sections]
    actual = misfit._LeaveOneOutPredictor(stratum, jacobians).compute(fit.data.codes[rows])[:, 0]
    for item in (1, 9):
        logliks = []
        for code in (1, 3):
            codes = fit.data.codes[rows]
            codes[:, item] = code
            data = si.Responses.from_codes(codes, fit.design, fit.data.form_of[rows], fit.data.group_of[rows])
            logliks.append(fit.person_loglik(data, **SINGLE_THREAD).to_numpy())
        presented = fit.data.codes[rows, item] != 3
        assert_allclose(actual[presented, item], np.exp(logliks[0] - logliks[1])[presented], atol=2e-3)


def test_node_replicates_have_the_second_moments_of_the_continuous_simulator():
    fit = fit_complex_design(si.Hybrid(classes=3))
    layout = patterns.Patterns.from_result(fit).take_rows(np.tile(np.arange(3000), 10))
    replicate = layout.make_simulator(strata.tabulate_strata(fit))(np.random.default_rng(1))
    data = si.Responses.from_codes(layout.codes, fit.design, layout.form_index, layout.group_index)
    reference = fit.native_calibration.replicate(fit.align_responses(data), 1, 1, None)[0].reshape(
        replicate.shape
    )
    assert ((replicate == 3) == (layout.codes == 3)).all()
    pairs = [np.hstack([codes == 1, codes == 2]).astype(float) for codes in (replicate, reference)]
    assert_allclose(*(each.T @ each / len(each) for each in pairs), atol=0.015)


@pytest.mark.parametrize("model", MODELS[:4], ids=repr)
def test_node_posteriors_match_direct_enumeration_and_the_scores(model):
    fit = fit_complex_design(model)
    stratum = strata.tabulate_strata(fit, 1e-5)[-1]
    rows = patterns.Patterns.from_result(fit).find_rows(stratum.form, stratum.group)[1:20]
    codes = fit.data.codes[rows]
    nodes = strata.to_native_nodes(stratum.weight, stratum.sections)
    posteriors, mean_loglik = si._core.NodePosterior(nodes).compute(codes)
    logliks = []  # [section][examinee, t, s]
    for s in stratum.sections:
        p = s.attempt * s.unspeeded[:, :, None] + (1 - s.attempt) * s.speeded[:, :, None]
        one_hot = codes[:, s.items] == np.arange(len(p))[:, None, None]
        logliks.append(np.einsum("opi,otsi->pts", one_hot, np.log(np.maximum(p, 1e-9))))
    joints = [s.weight * np.exp(loglik) for s, loglik in zip(stratum.sections, logliks, strict=True)]
    ability = stratum.weight * np.prod([joint.sum(2) for joint in joints], axis=0)
    ability /= ability.sum(1, keepdims=True)
    expected = [joint * (ability / joint.sum(2))[..., None] for joint in joints]
    for actual, posterior in zip(posteriors, expected, strict=True):
        assert_allclose(actual.T, posterior.reshape(len(rows), -1), atol=1e-5)
    terms = [(p * loglik).sum((1, 2)) for p, loglik in zip(expected, logliks, strict=True)]
    assert_allclose(mean_loglik, sum(terms), atol=1e-4)
    assert_allclose(ability @ stratum.theta, fit.score(**SINGLE_THREAD)["theta"].iloc[rows], atol=1e-3)


def test_native_nodes_reject_inconsistent_shapes():
    (stratum,) = strata.tabulate_strata(get_speeded_fit())
    with pytest.raises(ValueError, match="shapes of a section's tables"):
        strata.to_native_nodes(stratum.weight[1:], stratum.sections)
    nodes, codes = strata.to_native_nodes(stratum.weight, stratum.sections), np.zeros((3, 19), np.uint8)
    with pytest.raises(ValueError, match="a column for each item"):
        nodes.draw_responses(1, codes)
    with pytest.raises(ValueError, match="a column for each item"):
        si._core.NodePosterior(nodes).compute(codes)


@pytest.mark.parametrize("df", [1, 2, 7, 8])
def test_chi_square_tail(df):
    for x in (0, 0.3, 9, 200):
        assert misfit._compute_chi_square_tail(x, df) == pytest.approx(stats.chi2.sf(x, df), rel=1e-9)


@pytest.mark.parametrize("core", ["1pl", "2pl"])
def test_item_fit_has_nominal_size_with_estimated_parameters(core):
    known = si.Logistic("1pl").at(difficulty=np.linspace(-2.5, 2, 15), theta_var=1)
    fits = (
        fit_quietly(si.Logistic(core), known.simulate(800, seed=k, **SINGLE_THREAD), standard_errors=False)
        for k in range(40)
    )
    p = np.concatenate([checks.item_fit(fit, **SINGLE_THREAD)["p"] for fit in fits])
    assert 0.025 < (p < 0.05).mean() < 0.08
    assert stats.kstest(p, "uniform").pvalue > 0.001


def test_item_fit_flags_a_misfitting_item_and_the_bootstrap_agrees():
    codes = simulate_responses(
        make_true_parameters(discrimination=np.where(np.arange(20) == 5, 0.15, 1)), 2000
    )
    fit = fit_quietly(si.GradualChange("1pl-g", priors=None), codes)
    table = checks.item_fit(fit, replicates=60, **SEEDED)
    assert list(table.index[table["misfit"]]) == ["item6"]
    assert_allclose(table["p_bootstrap"], table["p"], atol=0.2)
    assert not checks.item_fit(fit, material=0.3, **SINGLE_THREAD)["misfit"].any()
    # Two of the five points are near the envelope, so its Monte Carlo error must be small.
    curve = checks.item_curves(fit, replicates=1000, **SEEDED).query("item == 'item6'")
    assert (~curve["observed"].between(curve["lower"], curve["upper"])).sum() >= 5


def test_person_fit_flags_random_patterns_but_not_speeded_examinees():
    values = make_true_parameters(
        40, difficulty=np.resize([-2.5, 1.5, -1.5, 0.5], 40), guessing=0.1, eta_alpha=9
    )
    data, traits = MODEL.at(**values).simulate_with_traits(2000, **SEEDED)
    codes = data.codes.copy()
    codes[:40] = np.random.default_rng(1).random((40, 40)) < 0.5
    flagged = checks.person_fit(fit_quietly(MODEL, codes, standard_errors=False), **SEEDED)["misfit"]
    assert flagged[:40].mean() > 0.75
    assert flagged[40:].mean() < 0.015
    assert flagged[40:][traits["eta"][40:] < 0.65].mean() < 0.04


def test_uniform_abilities_widen_the_middle_of_the_envelope_and_narrow_its_ends():
    widths = []
    for abilities in ("population", "uniform"):
        table = checks.item_curves(get_speeded_fit(), abilities=abilities, **SEEDED)
        widths.append((table["upper"] - table["lower"]).to_numpy().reshape(20, -1).mean(0))
    assert widths[1][0] < widths[0][0] / 1.5
    assert widths[1][6] > widths[0][6]
    with pytest.raises(ValueError, match="uniform"):
        checks.item_curves(get_speeded_fit(), abilities="normal")


def test_failures_for_time_match_a_coupled_unspeeded_simulation():
    rng, values = np.random.default_rng(2), make_true_parameters()
    logistic = stats.logistic.cdf(rng.normal(size=(4000, 1)) - values["difficulty"])
    attempt = np.minimum(1 - np.arange(1, 21) / 20 + rng.beta(2, 2, (4000, 1)), 1) ** rng.lognormal(
        1, 1, (4000, 1)
    )
    uniforms = rng.random(logistic.shape)
    timed, unspeeded = uniforms < 0.2 + 0.8 * logistic * attempt, uniforms < 0.2 + 0.8 * logistic
    actual = (timed.sum(1) < 12) & (unspeeded.sum(1) >= 12)
    fit = fit_quietly(MODEL, timed.astype(int))
    row, probabilities = (
        checks.failed_for_time(fit, 12, **SINGLE_THREAD).loc["all"],
        checks.pass_chances(fit, 11.5, **SINGLE_THREAD),
    )
    assert row["failed"] == (timed.sum(1) < 12).sum()
    assert row["lower"] < actual.sum() < row["upper"]
    by_probability = (
        pd.DataFrame({"p": probabilities, "actual": actual}).groupby(np.ceil(4 * probabilities)).mean()
    )
    assert_allclose(by_probability["p"], by_probability["actual"], atol=0.08)
    for invalid in (0, 0.6, 21, "12", True, np.nan):
        with pytest.raises(ValueError, match="number of right answers"):
            checks.failed_for_time(fit, invalid)


def test_failures_have_no_interval_without_standard_errors():
    fit = fit_quietly(MODEL, get_speeded_responses().codes[:500], standard_errors=False)
    assert checks.failed_for_time(fit, 12, **SINGLE_THREAD)[["lower", "upper"]].isna().all(axis=None)


def test_the_interval_of_failures_is_near_the_full_delta_method():
    fit = get_speeded_fit()
    settings = fit.align_responses(fit.data), (12 - fit.data.codes.sum(1).astype(int)).tolist(), 0.02, 1, None
    se = uncertainty.estimate_uncertainty(
        fit, lambda at: at.chance_of_losing(*settings).sum(keepdims=True), probe_count=99, max_draws=0
    ).se
    probabilities, row = (
        checks.pass_chances(fit, 12, **SINGLE_THREAD),
        checks.failed_for_time(fit, 12, **SINGLE_THREAD).loc["all"],
    )
    expected = 1.96 * np.sqrt(se[0] ** 2 + (probabilities * (1 - probabilities)).sum())
    assert row["upper"] - row["failed_for_time"] == pytest.approx(expected, rel=0.1)


def test_frequency_weights_equal_repeated_rows_and_sampling_weights_are_scale_invariant():
    codes, counts = get_speeded_responses().codes[:500], np.random.default_rng(1).integers(0, 4, 500)
    model = replace(
        MODEL,
        fixed={name: make_true_parameters()[name] for name in ("eta_alpha", "eta_beta", "log_rate_var")},
    )
    pairs = [
        (si.Responses(codes, weights=counts), np.repeat(codes, counts, axis=0)),
        [si.Responses(codes, weights=scale * counts, weight_kind="sampling") for scale in (1, 70)],
    ]
    for pair in pairs:
        # Any difference in the estimates can flip a simulated response, and so shift an envelope.
        fits = [fit_quietly(model, data, accuracy=1e-5) for data in pair]
        for first, second in zip(*(run_all_checks(fit, 12) for fit in fits), strict=True):
            assert_frame_equal(first, second, rtol=0.02, atol=1e-3)


def test_an_all_correct_item_is_excluded_but_counts_in_scores():
    codes = get_speeded_responses().codes[:800]
    without, with_item = (
        fit_quietly(si.Logistic("1pl"), each) for each in (codes, np.column_stack([codes, [1] * 800]))
    )
    assert np.isnan(checks.item_fit(with_item, **SINGLE_THREAD)["p"].iloc[-1])
    assert len(checks.proportion_by_position(with_item)) == 20
    assert_allclose(checks.reliability(with_item)["mean"], checks.reliability(without)["mean"] + 1)
    assert_allclose(checks.failed_for_time(with_item, 13), checks.failed_for_time(without, 12))
    rates = [fit.what_if(pass_score=score).table["now"] for fit, score in ((with_item, 13), (without, 12))]
    assert_allclose(*rates)


def test_results_do_not_depend_on_the_threads():
    for check in (checks.item_curves, checks.item_fit, checks.person_fit):
        assert_frame_equal(*(check(get_speeded_fit(), seed=1, threads=threads) for threads in (1, 2)))


@pytest.mark.filterwarnings("ignore::speedirt.ConvergenceWarning")
def test_checks_of_a_posterior_agree_with_those_of_a_fit():
    model = si.Hybrid("1pl", classes=4, chance=0.2)
    known = model.at(difficulty=np.resize([-2, 0, -1], 12), theta_var=1, share=[0.5, 0.1, 0.2, 0.2])
    data = known.simulate(3000, **SEEDED)
    results = fit_quietly(model, data), model.sample(data, chains=1, draws=300, **SEEDED)
    for compute in (
        lambda result: checks.proportion_by_position(result)["unhurried"],
        lambda result: checks.densities(result)["switch_point"],
        lambda result: checks.decay_curves(result)["mean"],
        lambda result: checks.item_curves(result, **SEEDED).eval("observed - expected"),
        lambda result: checks.item_fit(result, **SINGLE_THREAD)["rmsd"],
        lambda result: checks.person_fit(result, **SEEDED)["misfit"].mean(),
        checks.information,
        checks.reliability,
        lambda result: checks.failed_for_time(result, 8, **SINGLE_THREAD) / 3000,
        lambda result: result.what_if(drop=2, pass_score=8).table,
    ):
        assert_allclose(*map(compute, results), atol=0.08, rtol=0.05)
    assert_frame_equal(*(each.what_if(drop=2).table for each in (results[1], results[1].without_responses())))
