"""Degenerate and invalid data, which must give an error or a warning rather than a wrong result."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit, logsumexp
from scipy.stats import norm

import speedirt as si
from exams import (
    MODEL,
    compute_exact_deviance,
    get_speeded_fit,
    get_speeded_responses,
    make_true_parameters,
    simulate_responses,
)
from speedirt.cli import main

MODELS = [si.Logistic("1pl"), si.Logistic(), si.Logistic("3pl"), MODEL, si.Hybrid(), si.MixtureRasch()]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def make_exam():
    return pd.DataFrame(get_speeded_responses().codes.astype(float), columns=get_speeded_responses().items)


def set_cells(frame, rows, columns, value):
    frame.loc[rows, columns] = value
    return frame


@pytest.fixture
def run_fit_command(tmp_path):
    """Return a function that runs `speedirt fit` on a table, and returns the exit status and output."""

    def run_command(frame, *flags):
        frame.to_csv(tmp_path / "exam.csv", index_label="id")
        arguments = ["fit", str(tmp_path / "exam.csv"), "--core", "1pl-g", "--threads", "1", *map(str, flags)]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        return result.exit_code, " ".join(result.output.split())

    return run_command


@pytest.mark.parametrize(
    ("table", "key", "phrases"),
    [
        (lambda: make_exam() + 1, None, ["Values seen: 1, 2.", "--key 2"]),
        (lambda: set_cells(make_exam(), 5, "item2", 9), None, ["Values seen: 0, 1, 9.", "--omitted 9"]),
        (lambda: set_cells(make_exam(), 5, "item2", -99), None, ["-99", "--omitted"]),
        (
            lambda: set_cells(make_exam(), slice(999), slice("item5"), np.nan),
            None,
            ["--order", "--unanswered"],
        ),
        (
            lambda: set_cells(make_exam(), slice(None), slice("item9", None), np.nan),
            None,
            ["--order", "--unanswered"],
        ),
        (make_exam, "1" * 19, ["19 values, but there are 20 items"]),
        (lambda: make_exam().rename(index={8: 7}), None, ["Duplicate IDs in id: 7."]),
        (lambda: make_exam().rename(columns={"item3": "item2"}), None, ["Duplicate item names: item2."]),
        (lambda: make_exam()[:1], None, ["Nothing can be estimated"]),
        (lambda: make_exam()[:100].add_prefix("s", axis=0).T, None, ["labelled like items", "transpose"]),
    ],
)
def test_errors_match_in_python_and_on_the_command_line(run_fit_command, table, key, phrases):
    with pytest.raises(si.DataError) as error:
        MODEL.fit(si.Responses(table().rename_axis("id").reset_index(), key=key))
    status, output = run_fit_command(table(), *(["--key", key] if key else []))
    assert status == 1
    assert [phrase for phrase in phrases if phrase not in str(error.value) or phrase not in output] == []


@pytest.mark.parametrize(
    ("value", "phrase"),
    [(1, "Everybody was right on"), (0, "Nobody was right on"), (np.nan, "Nobody answered")],
)
def test_a_constant_item_keeps_its_position_and_changes_no_other_estimate(run_fit_command, value, phrase):
    table = make_exam().assign(item3=value)
    fit = MODEL.fit(si.Responses(table, not_presented=""))
    order = pd.DataFrame({"position": range(1, 21), "item": table.columns})
    reduced_fit = MODEL.fit(si.Responses(table.drop(columns="item3"), order=order))
    assert any(f"{phrase} item3" in problem for problem in fit.problems)
    assert_allclose(fit.items["difficulty"].drop("item3"), reduced_fit.items["difficulty"], atol=0.01)
    assert_allclose(fit.population["estimate"], reduced_fit.population["estimate"], rtol=0.01)
    assert f"{phrase} item3" in run_fit_command(table, "--not-presented", "")[1]


@each_model
@pytest.mark.parametrize("reversed_items", [["item1"], ["item1", "item2", "item3", "item5"]])
def test_a_reversed_item_is_named_and_the_scale_does_not_flip(model, reversed_items):
    table = make_exam()
    table[reversed_items] = 1 - table[reversed_items]
    fit = model.fit(table)
    warnings = " ".join(problem for problem in fit.problems if "Check the key" in problem)
    assert [item for item in table if any(item + end in warnings for end in ",.: ")] == reversed_items
    assert np.corrcoef(fit.score()["theta"], table.drop(columns=reversed_items).sum(axis=1))[0, 1] > 0


def test_a_miskeyed_item_is_named_on_the_command_line(run_fit_command):
    wrong = np.random.default_rng(0).choice(list("BCD"), get_speeded_responses().codes.shape)
    answers = pd.DataFrame(
        np.where(get_speeded_responses().codes, "A", wrong), columns=get_speeded_responses().items
    )
    assert "do worse on item2. Check the key." in run_fit_command(answers, "--key", "AB" + "A" * 18)[1]
    assert "Check the key" not in run_fit_command(answers, "--key", "A" * 20)[1]


def test_miskey_detection_uses_weights_and_missing_cells():
    patterns, counts = np.unique(
        simulate_responses(make_true_parameters(5), 5000, "logistic"), axis=0, return_counts=True
    )
    table = np.vstack([patterns, patterns]).astype(float)
    table[:, 1] = 1 - table[:, 1]
    table[: len(patterns), 0] = np.nan
    fit = si.Logistic("1pl").fit(si.Responses(table, weights=np.tile(counts, 2), not_presented=""))
    assert fit.problems == ["Examinees who do well on the other items do worse on item2. Check the key."]


def test_an_empty_row_is_absent_but_a_not_reached_row_is_counted(run_fit_command, tmp_path):
    table = make_exam().reindex([-1, *range(2000)])
    fit = MODEL.fit(table)
    assert (fit.loglik, fit.n_examinees) == (get_speeded_fit().loglik, 2000)
    assert fit.data.absent.tolist() == fit.score()["theta"].isna().tolist() == [True] + [False] * 2000
    assert (
        "1 examinee with no answers, treated as absent"
        in run_fit_command(table, "--scores", tmp_path / "s.csv")[1]
    )
    assert pd.read_csv(tmp_path / "s.csv")["theta"].isna().tolist() == fit.data.absent.tolist()

    not_reached_fit = MODEL.fit(si.Responses(table.fillna(6), not_reached=6))
    assert (not_reached_fit.loglik, not_reached_fit.n_examinees) == (MODEL.fit(table.fillna(0)).loglik, 2001)


@each_model
def test_perfect_and_zero_scores_are_finite(model):
    scores = model.fit(set_cells(set_cells(make_exam(), 0, slice(None), 1), 1, slice(None), 0)).score()
    assert np.isfinite(scores.to_numpy(float)).all()
    assert scores["theta"][1] < 0 < scores["theta"][0]


@each_model
@pytest.mark.parametrize(
    ("table", "phrase"),
    [
        (lambda codes: codes[:, :1], "at most 1 parameter can"),
        (lambda codes: codes[:, :2], "at most 3 parameters can"),
        (lambda codes: codes[:30].T, "transpose the table"),
    ],
)
@pytest.mark.filterwarnings("ignore::speedirt.errors.ConvergenceWarning")
def test_insufficient_data_is_reported(model, table, phrase):
    fit = model.fit(table(get_speeded_responses().codes), threads=1)
    assert any(phrase in problem for problem in fit.problems)
    assert np.isfinite(fit.score()["theta"]).all()


def test_a_shuffled_index_with_gaps_is_kept(run_fit_command, tmp_path):
    labels = np.random.default_rng(0).permutation(6000)[:2000]
    scores = MODEL.fit(make_exam().set_axis(labels)).score()
    assert_frame_equal(scores, get_speeded_fit().score().set_axis(labels))
    run_fit_command(make_exam().set_axis(labels), "--scores", tmp_path / "s.csv")
    assert_array_equal(pd.read_csv(tmp_path / "s.csv")["id"], labels)


def test_narrow_posteriors_of_a_very_long_test_are_accurate():
    random = np.random.default_rng(0)
    difficulty = random.normal(size=1500)
    codes = random.random((60, 1500)) < expit(random.normal(size=(60, 1)) - difficulty)
    fit = si.Logistic("1pl", fixed={"difficulty": difficulty}).fit(codes, threads=1)
    mean, variance = fit.population.loc[["theta_mean", "theta_var"], "estimate"]
    theta, step = np.linspace(-6, 6, 2401, retstep=True)
    logit = theta - difficulty[:, None]
    joint = codes @ logit - np.logaddexp(0, logit).sum(0) + norm(mean, variance**0.5).logpdf(theta)
    marginal = logsumexp(joint, axis=1, keepdims=True)
    posterior = np.exp(joint - marginal)
    scores, means = fit.score(threads=1), posterior @ theta
    assert fit.converged
    assert fit.loglik == pytest.approx((marginal + np.log(step)).sum(), abs=0.05)
    assert_allclose(scores["theta"], means, atol=0.002)
    assert_allclose(scores["theta_se"], np.sqrt(posterior @ theta**2 - means**2), rtol=0.03)


def test_pair_counts_of_many_examinees_do_not_overflow():
    codes = simulate_responses(make_true_parameters(3), 150_000, "logistic")
    pairs = si.checks.odds_ratios(si.Logistic("1pl").fit(codes), replicates=2, seed=1, threads=1).pairs
    (n00, n01), (n10, n11) = pd.crosstab(codes[:, 0], codes[:, 2]).to_numpy() + 0.5
    assert n11 > 2**16
    assert pairs.loc[("item1", "item3"), "observed"] == pytest.approx(n11 * n00 / (n10 * n01))


def test_the_iteration_limit_returns_the_likelihood_of_its_parameters(run_fit_command):
    table, iteration_limit = make_exam().iloc[:500, :8], 2
    with pytest.warns(si.ConvergenceWarning):
        fit = MODEL.fit(table, max_iterations=iteration_limit)
    assert not fit.converged
    assert fit.deviance == pytest.approx(compute_exact_deviance(fit), abs=0.05)
    status, output = run_fit_command(table, "--max-iterations", iteration_limit, "--json")
    assert (status, json.loads(output)["converged"], json.loads(output)["loglik"]) == (3, False, fit.loglik)


def test_fits_from_several_threads_agree():
    models = [MODEL, si.Logistic(), si.Hybrid()] * 2
    with ThreadPoolExecutor(len(models)) as pool:
        fits = list(
            pool.map(lambda model: model.fit(get_speeded_responses(), threads=2), models, timeout=120)
        )
    for model, fit in zip(models, fits, strict=True):
        assert_frame_equal(fit.items, model.fit(get_speeded_responses(), threads=1).items, check_exact=True)
