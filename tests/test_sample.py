"""Sampling, and the results of a `Posterior`."""

import os
import pickle
import signal
import sys
import threading
import time
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, ndtr

import speedirt as si
from cases import REFERENCES, make_case
from reference import harder_later
from speedirt.results.loo import compute_pointwise_loo

pytestmark = pytest.mark.filterwarnings("ignore::speedirt.ConvergenceWarning")
SHORT_RUN = {"chains": 2, "draws": 20, "warmup": 30, "seed": 1, "threads": 1}
HARDER_LATER = si.HarderLater("2pl")


@cache
def simulate_exam():
    return make_case(HARDER_LATER).calibration.simulate(200, seed=1)


@cache
def sample_unspeeded():
    return si.Logistic().sample(simulate_exam(), seed=1, threads=1)


@cache
def sample_briefly(model=HARDER_LATER):
    return model.sample(simulate_exam(), **SHORT_RUN)


@pytest.fixture
def arviz():
    with warnings.catch_warnings(action="ignore"):  # it warns about its next version
        return pytest.importorskip("arviz")


@pytest.mark.parametrize("model", REFERENCES, ids=repr)
def test_every_family_can_be_sampled_on_a_full_design(model):
    case = make_case(model, ["blanks", "forms", "groups", "constructed"])
    data = case.calibration.simulate(30, seed=1)
    posterior = model.sample(data, chains=1, draws=10, warmup=30, seed=1, threads=1)
    assert posterior.draws["difficulty"].shape == (1, 10, 7)
    assert (posterior.items["difficulty_se"] > 0).all()
    assert posterior.items.loc["g", "guessing"] == 0
    for table in (
        posterior.score(),
        posterior.plausible_values(n=2),
        posterior.dic(),
        posterior.population["estimate"],
    ):
        assert np.isfinite(table).all(axis=None)
    assert posterior.summary().startswith("NOT CONVERGED")


def test_sampling_continues_until_arviz_diagnostics_show_convergence():
    posterior = sample_unspeeded()
    assert posterior.converged
    for name in ("difficulty", "discrimination"):
        draws, axes = posterior.draws[name], {"chain_axis": 0, "draw_axis": 1}
        ess, r_hat = array_stats.ess(draws, method="bulk", **axes), array_stats.rhat(draws, **axes)
        assert ess.min() >= 400
        assert r_hat.max() <= 1.01
        assert_allclose(posterior.items[f"{name}_ess"], ess, rtol=0.01)
        assert_allclose(posterior.items[f"{name}_r_hat"], r_hat, atol=1e-6)
        assert_allclose(posterior.items[name], draws.mean((0, 1)))
        assert_allclose(posterior.item_intervals[f"{name}_upper"], np.quantile(draws, 0.975, (0, 1)))


def test_max_draws_stops_sampling_with_a_warning():
    with pytest.warns(si.ConvergenceWarning, match="max_draws"):
        posterior = si.Logistic().sample(simulate_exam(), max_draws=20, seed=1, threads=1)
    assert (posterior.converged, posterior.n_chains, posterior.n_draws) == (False, 4, 20)


def test_draws_depend_on_the_seed_and_not_on_threads():
    draws = sample_briefly().draws["rate"]
    assert_array_equal(
        HARDER_LATER.sample(simulate_exam(), **SHORT_RUN | {"threads": 3}).draws["rate"], draws
    )
    assert (HARDER_LATER.sample(simulate_exam(), **SHORT_RUN | {"seed": 2}).draws["rate"] != draws).all()
    assert (draws[0] != draws[1]).all()


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_returns_control_within_a_second(threads):
    stages, signal_times = {}, []

    def interrupt():
        while "chain 1" not in stages:
            time.sleep(0.01)
        signal_times.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    # A built-in callback runs no Python code, so only the core can notice the signal.
    with pytest.raises(KeyboardInterrupt):
        HARDER_LATER.sample(simulate_exam(), draws=5000, threads=threads, progress=stages.__setitem__)
    signal.signal(signal.SIGINT, previous_handler)
    assert time.monotonic() - signal_times[0] < 1
    assert max(fraction for stage, fraction in stages.items() if stage.startswith("chain")) < 1


def iterate_draws(posterior):
    layout = posterior.model.get_layout(posterior.design)
    for index in np.ndindex(posterior.n_chains, posterior.n_draws):
        values = {name: draws[index] for name, draws in posterior.draws.items() if name in layout}
        yield values, posterior.model.at(posterior.design, **values)


def compute_conditional_deviance(values, theta, tau):
    """One deviance for each draw. `theta` and `tau` are shaped (examinee, draw)."""
    unspeeded_probability = expit(values["discrimination"] * (theta[..., None] - values["difficulty"]))
    probability = unspeeded_probability * harder_later.compute_attempt_probability(
        values["difficulty"], tau, values["rate"]
    )
    return -2 * np.log(np.where(simulate_exam().codes[:, None] == 1, probability, 1 - probability)).sum(
        (0, 2)
    )


def test_conditional_dic_matches_a_monte_carlo_estimate():
    posterior, deviances, scores = sample_briefly(), [], 0
    for seed, (values, calibration) in enumerate(iterate_draws(posterior)):
        scores += calibration.score(simulate_exam()) / (posterior.n_chains * posterior.n_draws)
        traits = calibration.plausible_values(simulate_exam(), 50, seed=seed)
        deviances.append(
            compute_conditional_deviance(values, traits["theta"].to_numpy(), traits["tau"].to_numpy())
        )
    dic = posterior.dic()
    error = np.sqrt(np.var(deviances, axis=1).mean() / np.size(deviances))
    assert dic["mean_deviance"] == pytest.approx(np.mean(deviances), abs=4 * error)
    means = {name: draws.mean((0, 1)) for name, draws in posterior.draws.items()}
    (at_mean,) = compute_conditional_deviance(means, scores[["theta"]].to_numpy(), scores[["tau"]].to_numpy())
    assert dic["deviance_at_mean"] == pytest.approx(at_mean, abs=0.05)
    assert dic["dic"] == pytest.approx(2 * dic["mean_deviance"] - at_mean, abs=0.05)


def test_latent_classes_have_only_the_marginal_dic():
    posterior = sample_briefly(si.Hybrid(classes=3))
    mean = np.mean(
        [-2 * calibration.person_loglik(simulate_exam()).sum() for _, calibration in iterate_draws(posterior)]
    )
    assert posterior.dic()["mean_deviance"] == pytest.approx(mean, abs=0.05)
    assert posterior.dic()["p_d"] == pytest.approx(mean + 2 * posterior.person_loglik().sum(), abs=0.05)
    with pytest.raises(ValueError, match="only the marginal"):
        posterior.dic(marginal=False)


def test_loo_agrees_with_arviz(arviz):
    # The tail holds 3 sqrt(draws), which the two packages round differently unless it is an integer.
    posterior = si.Logistic("1pl").sample(simulate_exam(), **SHORT_RUN | {"draws": 200})
    loglik = np.reshape(
        [calibration.person_loglik(simulate_exam()) for _, calibration in iterate_draws(posterior)],
        (2, 200, -1),
    )
    groups = {"posterior": posterior.draws, "log_likelihood": {"examinee": loglik}}
    container = arviz.from_dict(groups)
    expected = arviz.loo(container, pointwise=True, reff=1)
    assert_allclose(
        posterior.loo()[["elpd_loo", "se", "p_loo"]], [*map(float, compute_loo_totals(expected))], atol=0.02
    )
    # They also differ where a repeated draw lies at the tail's edge.
    ordered = np.sort(loglik.reshape(400, -1), 0)
    is_untied = ordered[59] < ordered[60]
    assert is_untied.mean() > 0.5
    assert_allclose(
        posterior.loo_by_examinee()["pareto_k"][is_untied], expected.pareto_k[is_untied], atol=0.02
    )


def compute_loo_totals(loo):
    """From the pointwise values, since ArviZ's versions differ on n or n - 1 in the standard error."""
    pointwise, p_loo = (loo.loo_i, loo.p_loo) if hasattr(loo, "elpd_loo") else (loo.elpd_i, loo.p)
    return pointwise.sum(), np.sqrt(pointwise.size * pointwise.var()), p_loo


@pytest.mark.parametrize("draws", [5, 25])
def test_loo_from_too_few_draws_is_marked_unreliable(draws):
    loglik = np.log(np.resize([0.2, 0.4], (1, draws)))
    elpd, _, pareto_k = compute_pointwise_loo(loglik)[0]
    assert (elpd, pareto_k) == (pytest.approx(-np.log(np.exp(-loglik).mean())), np.inf)


def test_criteria_skip_empty_rows_and_do_not_depend_on_the_block_size(monkeypatch):
    data = si.Responses.from_codes(
        np.vstack([simulate_exam().codes, np.full((3, 7), 3)]), simulate_exam().design
    )
    padded, unpadded = si.Logistic("1pl").sample(data, **SHORT_RUN), sample_briefly(si.Logistic("1pl"))
    expected = unpadded.loo(), unpadded.dic(marginal=True), unpadded.dic()
    monkeypatch.setattr("speedirt.results.posterior._BLOCK_ROWS", 67)
    for actual, reference in zip(
        (padded.loo(), padded.dic(marginal=True), padded.dic()), expected, strict=True
    ):
        assert_allclose(actual, reference, atol=0.01)
    assert padded.loo_by_examinee().tail(3).isna().all(axis=None)


def test_each_chain_reports_its_progress():
    stages = {}
    si.Logistic("1pl").sample(simulate_exam(), **SHORT_RUN, progress=stages.__setitem__)
    assert {"chain 1", "chain 2"} <= stages.keys()


def test_hybrid_converges_on_data_simulated_from_it():
    model, design = si.Hybrid("1pl", classes=4), si.Design.of("abcdefghijkl", groups="f,m")
    calibration = model.at(
        design, difficulty=-1, theta_mean=0, theta_var=1, chance=0.2, share=[0.7, 0.1, 0.1, 0.1]
    )
    posterior = model.sample(calibration.simulate(2000, seed=1), seed=1, threads=1)
    assert posterior.converged, posterior.problems


def test_to_arviz_labels_the_draws(arviz):
    posterior = sample_briefly(si.Hybrid(classes=3))
    actual = posterior.to_arviz().posterior
    assert_array_equal(actual["difficulty"].sel(item="c"), posterior.draws["difficulty"][..., 2])
    assert (actual["share"].shape, actual["chance"].dims) == ((2, 20, 3), ("chain", "draw"))


def test_to_arviz_raises_import_error_without_arviz(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(ImportError, match="pip install arviz"):
        sample_unspeeded().to_arviz()


def test_compare_posteriors():
    posteriors = sample_unspeeded(), sample_briefly(), sample_briefly(si.Hybrid(classes=3))
    table = si.compare(*posteriors)
    assert_allclose(table["dic"], [sample_unspeeded().dic()["dic"], sample_briefly().dic()["dic"], np.nan])
    assert_allclose(table["marginal_dic"], [each.dic(marginal=True)["dic"] for each in posteriors])
    assert_allclose(table["delta_elpd_loo"], table["elpd_loo"].max() - table["elpd_loo"])
    assert table["converged"].tolist() == [True, False, False]
    with pytest.raises(ValueError, match="all fits or all posteriors"):
        si.compare(sample_unspeeded(), si.Logistic().fit(simulate_exam()))


def test_a_posterior_round_trips_through_pickle():
    copy = pickle.loads(pickle.dumps(sample_briefly()))
    assert copy.summary() == sample_briefly().summary()
    assert_array_equal(copy.score(), sample_briefly().score())


def test_fixed_guessing_stays_fixed_in_every_draw():
    posterior = sample_briefly(si.HarderLater(fixed={"guessing": {"a": 0, "b": 0.1}}))
    assert posterior.items["guessing"].head(2).tolist() == [0, 0.1]
    assert (np.ptp(posterior.draws["guessing"], axis=(0, 1)) > 0).tolist() == [False] * 2 + [True] * 5


def test_odds_ratios_find_a_dependent_pair():
    table = pd.DataFrame(simulate_exam().codes, columns=simulate_exam().items)
    independent = si.checks.odds_ratios(sample_unspeeded(), replicates=400, seed=1)
    counts = pd.crosstab(table["a"], table["c"]).to_numpy() + 0.5
    assert independent.pairs.loc[("a", "c"), "observed"] == pytest.approx(
        np.diag(counts).prod() / np.diag(counts[::-1]).prod()
    )
    assert len(independent.pairs) == 21
    assert independent.n_extreme <= 3

    table["b"] = table["a"].where(table.index % 4 > 0, table["b"])
    actual = si.checks.odds_ratios(si.Logistic("1pl").sample(table, **SHORT_RUN), replicates=400, seed=1)
    assert actual.extreme.loc[("a", "b"), "p"] == 0
    assert actual.pairs.loc[("a", "b"), "z"] > 4 > independent.pairs["z"].abs().max()
    assert_allclose(ndtr(-independent.pairs["z"]), independent.pairs["p"], atol=0.1)


def test_odds_ratios_count_only_examinees_who_took_both_items():
    data = make_case(si.Logistic("3pl"), ["forms"]).calibration.simulate(400, seed=1)
    pairs = si.checks.odds_ratios(si.Logistic("1pl").fit(data), replicates=200, seed=1).pairs
    counts = pd.crosstab(*data.codes[data.form_of == 0, :2].T).to_numpy() + 0.5
    assert pairs.loc[("a", "b"), "observed"] == pytest.approx(
        np.diag(counts).prod() / np.diag(counts[::-1]).prod()
    )


def test_predicted_proportions_and_correlations():
    observed = simulate_exam().codes.mean(0)
    table = si.checks.proportion_correct(sample_unspeeded())
    assert_allclose(table["observed"], observed)
    exams = np.array([sample_unspeeded().simulate(500, seed=seed).codes.mean(0) for seed in range(400)])
    assert_allclose((table["predicted"] - exams.mean(0)) / (exams.std(0) / 20), 0, atol=4)
    within = si.checks.correlations(sample_unspeeded()).loc["proportion_correct", "difficulty"]
    assert within == pytest.approx(np.corrcoef(observed, sample_unspeeded().items["difficulty"])[0, 1])
    between = si.checks.correlations(sample_unspeeded(), sample_briefly())
    assert list(between.index) == ["theta", "difficulty", "discrimination"]
    assert between["theta"] == pytest.approx(
        sample_unspeeded().score()["theta"].corr(sample_briefly().score()["theta"])
    )
