"""End-to-end tests of the Gibbs sampler. cpp/tests/gibbs.cpp tests each move."""

import json
import time

import numpy as np
import pandas as pd
import pytest

import speedirt as si
from exams import make_true_parameters, simulate_responses

pytestmark = pytest.mark.filterwarnings("ignore::speedirt.ConvergenceWarning")


def summarize_parameter(posterior, name):
    values = posterior.draws[name]
    table = posterior.items if name in posterior.items else posterior.population
    ess = table[f"{name}_ess"].to_numpy() if name in table else table.loc[name, "ess"]
    if values.ndim == 2:  # a common value is listed under every item
        ess = np.nanmax(ess)
    sd = values.std((0, 1))
    return {"mean": values.mean((0, 1)), "sd": sd, "mcse": sd / np.sqrt(ess)}


def assert_posteriors_agree(posterior, expected):
    for name, reference in expected.items():
        actual = summarize_parameter(posterior, name)
        error = np.nan_to_num(np.hypot(actual["mcse"], reference["mcse"]))  # a fixed value has none
        np.testing.assert_array_equal(np.isnan(actual["mean"]), np.isnan(reference["mean"]), err_msg=name)
        assert not np.any(np.abs(actual["mean"] - reference["mean"]) > 4 * error), name
        np.testing.assert_allclose(actual["sd"], reference["sd"], rtol=0.15, err_msg=name)


def sample_briefly(model, data, **options):
    return model.sample(
        data, sampler="gibbs", **{"draws": 10, "warmup": 20, "seed": 1, "threads": 1} | options
    )


def assert_same_draws(first, second):
    for name, values in first.draws.items():
        np.testing.assert_array_equal(values, second.draws[name], err_msg=name)


def make_small_exam():
    return pd.DataFrame(simulate_responses(make_true_parameters(10), 200), columns=list("abcdefghij")).astype(
        float
    )


@pytest.mark.slow
def test_matches_the_reference_harder_later_posterior(data_directory):
    data = si.read(data_directory / "simulated/harder_later_3pl.csv")
    posterior = si.HarderLater("3pl").sample(data, sampler="gibbs", seed=1)
    assert posterior.converged
    assert_posteriors_agree(
        posterior, json.loads((data_directory / "expected/harder_later_3pl_posterior.json").read_text())
    )


@pytest.mark.extended
@pytest.mark.parametrize(
    "model",
    [
        si.Logistic("2pl", fixed={"difficulty": {"a": -1}}, priors={"discrimination": si.Gamma(4, 4)}),
        pytest.param(si.GradualChange("1pl-g"), marks=pytest.mark.slow),
    ],
    ids=["logistic", "gradual"],
)
def test_matches_nuts(model):
    table = pd.DataFrame(simulate_responses(make_true_parameters(16), 600), columns=list("abcdefghijklmnop"))
    table = table.mask(np.random.default_rng(1).random(table.shape) < 0.1)
    data = si.Responses(table, unanswered="skip", unscored=["d"])
    # The standard deviation of a skewed posterior needs more draws than the stopping rule gives.
    nuts = model.sample(data, draws=2000, seed=1)
    gibbs = model.sample(data, sampler="gibbs", draws=4000, seed=1)
    assert nuts.converged
    assert gibbs.converged
    assert_posteriors_agree(gibbs, {name: summarize_parameter(nuts, name) for name in nuts.draws})


def test_one_seed_gives_the_same_draws_at_any_thread_count():
    first = sample_briefly(si.HarderLater(), make_small_exam())
    assert_same_draws(first, sample_briefly(si.HarderLater(), make_small_exam(), threads=3))
    assert not np.array_equal(
        first.draws["rate"], sample_briefly(si.HarderLater(), make_small_exam(), seed=2).draws["rate"]
    )


def test_frequency_weights_give_the_draws_of_the_expanded_file():
    table = make_small_exam()
    counts = np.resize([1, 3, 0, 2], len(table))
    weighted = si.Responses(table.assign(n=counts), weights="n", weight_kind="frequency")
    expanded = table.loc[table.index.repeat(counts)].reset_index(drop=True)
    assert_same_draws(
        sample_briefly(si.GradualChange(), weighted), sample_briefly(si.GradualChange(), expanded)
    )


@pytest.mark.parametrize("core", ["1pl", "1pl-g", "2pl", "2pl-g", "3pl"])
@pytest.mark.parametrize("family", [si.Logistic, si.GradualChange, si.HarderLater])
def test_constructed_and_excluded_items(family, core):
    data = si.Responses(make_small_exam().assign(c=1.0), constructed=["e"])
    items = sample_briefly(family(core), data).items
    assert items.loc["e", "guessing"] == 0
    assert np.isnan(items.loc["c", "difficulty"])
    assert (items["difficulty_se"].drop("c") > 0).all()


def make_exam_with_halves():
    return make_small_exam().assign(half=np.resize(["x", "y"], 200))


def make_two_form_responses():
    order = [
        (form, k + 1, item)
        for form, items in [("x", "abcdefghij"), ("y", "jihgfedcba")]
        for k, item in enumerate(items)
    ]
    return si.Responses(
        make_exam_with_halves(), form="half", order=pd.DataFrame(order, columns=["half", "position", "item"])
    )


@pytest.mark.parametrize(
    ("model", "make_data", "feature"),
    [
        (si.Hybrid(), make_small_exam, "hybrid"),
        (si.MixtureRasch(), make_small_exam, "mixture-rasch"),
        (si.GradualChange(correlated=True), make_small_exam, "correlated"),
        (
            si.Logistic(),
            lambda: si.Responses(make_small_exam().mask(np.eye(200, 10, dtype=bool)), unanswered="model"),
            "blanks",
        ),
        (si.Logistic(), lambda: si.Responses(make_exam_with_halves(), group="half"), "groups"),
        (si.Logistic(), make_two_form_responses, "forms"),
        (
            si.Logistic(),
            lambda: si.Responses(make_small_exam(), sections={"x": list("abcde"), "y": list("fghij")}),
            "sections",
        ),
        (
            si.Logistic(),
            lambda: si.Responses(make_small_exam().assign(n=10**6), weights="n", weight_kind="frequency"),
            "weights",
        ),
    ],
)
def test_unsupported_features_raise_before_any_computation(model, make_data, feature):
    stages = []
    with pytest.raises(ValueError, match=f'{feature}.*"nuts"'):
        sample_briefly(model, make_data(), progress=lambda stage, _: stages.append(stage))
    assert not stages


@pytest.mark.extended
def test_a_large_run_is_cancelled_within_a_second():
    data = si.Responses(make_small_exam().assign(n=500), weights="n", weight_kind="frequency")
    interrupt_times = []

    def interrupt(stage, _):
        if stage.startswith("chain"):
            interrupt_times.append(time.monotonic())
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sample_briefly(si.HarderLater(), data, warmup=1000, threads=2, chains=2, progress=interrupt)
    assert time.monotonic() - interrupt_times[0] < 1
