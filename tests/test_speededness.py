"""The likelihood-ratio test for speededness, and flexible ability."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import speedirt as si
from exams import MODEL, get_speeded_fit, get_speeded_responses
from speedirt.checks import speededness_test

pytestmark = pytest.mark.filterwarnings("ignore::speedirt.ConvergenceWarning")
UNSPEEDED = si.Logistic("1pl-g").at(difficulty=np.resize([-1, 0], 8), guessing=0.2, theta_var=1)


def test_the_statistic_is_the_difference_in_deviance():
    test = speededness_test(get_speeded_fit(), replicates=9, seed=1)
    expected = si.Logistic("1pl-g").fit(get_speeded_responses()).deviance - get_speeded_fit().deviance
    assert test.statistic == pytest.approx(expected, abs=1)
    assert test.p == 0.1
    assert len(test.simulated) == 9


@pytest.mark.slow
def test_p_is_about_uniform_without_speededness_and_the_bootstrap_stops_early():
    model = si.Hybrid("1pl-g")
    tests = [
        speededness_test(model.fit(UNSPEEDED.simulate(300, seed=k)), replicates=39, seed=k) for k in range(40)
    ]
    p = np.array([test.p for test in tests])
    assert 0.35 < p.mean() < 0.7
    assert (p <= 0.1).sum() <= 9
    assert all(len(test.simulated) == round(20 / test.p) for test in tests if test.p > 0.6)


def test_the_mixture_is_labelled_approximate():
    test = speededness_test(MODEL.fit(get_speeded_responses().take(slice(150))), method="mixture")
    assert test.statistic > 0
    assert test.p == pytest.approx(stats.chi2.sf(test.statistic, [2, 3, 4]) @ [0.25, 0.5, 0.25])
    assert "approximate" in str(test)


@pytest.mark.extended
@pytest.mark.parametrize(
    "model", [si.MixtureRasch(), si.HarderLater("2pl", fixed={"rate": 1, "difficulty": {"item1": 0}})]
)
def test_the_result_does_not_depend_on_the_executor(model):
    fit = model.fit(UNSPEEDED.simulate(300, seed=1))
    with ProcessPoolExecutor(2) as executor:
        assert speededness_test(fit, replicates=4, seed=1, executor=executor) == speededness_test(
            fit, replicates=4, seed=1
        )


@pytest.mark.parametrize("model", [si.MixtureRasch(), si.HarderLater("1pl")])
def test_the_mixture_raises_for_a_family_in_which_it_rejects_too_often(model):
    with pytest.raises(ValueError, match=r"too small.*bootstrap"):
        speededness_test(model.fit(UNSPEEDED.simulate(300, seed=1)), method="mixture")


@pytest.mark.extended
def test_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    fit = MODEL.fit(UNSPEEDED.simulate(300, seed=1))
    settings = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        actual = speededness_test(fit, replicates=4, seed=1, executor=client.get_executor())
    assert actual == speededness_test(fit, replicates=4, seed=1)


def test_invalid_arguments_raise():
    with pytest.raises(ValueError, match="no speed terms"):
        speededness_test(si.Logistic().fit(get_speeded_responses()))
    with pytest.raises(ValueError, match="bootstrap"):
        speededness_test(get_speeded_fit(), method="exact")
    with pytest.raises(ValueError, match="flexible"):
        si.Logistic(ability="skewed")


def test_flexible_ability_recovers_a_skewed_population():
    rng = np.random.default_rng(0)
    theta, difficulty = 1.5 * (3 - rng.gamma(3, size=(8000, 1))) / np.sqrt(3), np.linspace(-3, 2, 30)
    data = si.Responses(rng.random((8000, 30)) < expit(theta - difficulty))
    fit = si.Logistic("1pl", ability="flexible").fit(data)
    simulated = fit.simulate_with_traits(100_000, seed=1)[1]["theta"]
    assert fit.converged
    assert fit.aic < si.Logistic("1pl").fit(data).aic - 300
    assert stats.skew(simulated) == pytest.approx(stats.skew(theta.ravel()), abs=0.2)
    assert simulated.mean() == pytest.approx(0, abs=0.02)
    assert simulated.var() == pytest.approx(fit.population.loc["theta_var", "estimate"], rel=0.03)
    assert np.abs(fit.items["difficulty"] - difficulty).max() < 0.15


def test_flexible_ability_can_be_sampled_by_nuts_alone():
    model, data = si.Logistic("1pl", ability="flexible"), UNSPEEDED.simulate(200, seed=1)
    assert model.sample(data, chains=1, draws=30, warmup=30, seed=1).draws["theta_shape"].shape == (1, 30, 7)
    with pytest.raises(ValueError, match="flexible"):
        model.sample(data, sampler="gibbs")
