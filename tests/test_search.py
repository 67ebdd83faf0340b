"""The multistart search."""

import numpy as np
import pytest

import speedirt as si
from exams import MODEL, get_speeded_fit, get_speeded_responses
from random_exams import CORES, draw_log_uniform, draw_model, draw_truth, simulate_responses
from speedirt import _core
from speedirt._bindings import to_native_responses
from sweep import MARGIN, compute_shortfall

HYBRID_TRUTH = si.Hybrid("1pl").at(
    difficulty=np.linspace(-1, 0, 12), theta_var=4, share=[0.5, *[0.1] * 5], chance=0.01
)


@pytest.mark.parametrize("index", range(16))
def test_a_default_fit_converges_on_a_small_exam_from_another_model(index):
    rng = np.random.default_rng([1, index])
    truth = draw_truth(rng, draw_model(rng), 20, far=index % 2 == 1)
    fit = draw_model(rng).fit(simulate_responses(rng, truth, [30, 200][index % 4 // 2]))
    assert fit.converged
    assert fit.items["discrimination"].abs().max() < 5
    assert (fit.items["difficulty"] * fit.items["discrimination"]).abs().max() < 12


def test_restarts_default_to_zero_with_priors_and_twelve_without():
    assert MODEL.fit(get_speeded_responses(), restarts=0).n_evaluations == get_speeded_fit().n_evaluations
    flat = si.GradualChange("1pl-g", priors=None)
    default, zero, twelve = (
        flat.fit(get_speeded_responses(), restarts=count).n_evaluations for count in (None, 0, 12)
    )
    assert zero < default == twelve


@pytest.mark.filterwarnings("ignore::speedirt.ConvergenceWarning")
def test_restarts_escape_local_optima_of_the_default_starts():
    """A misspecified model with flat priors has many local optima."""
    model, improvements = si.HarderLater("2pl", priors=None), []
    for seed in range(6):
        data = (
            si.Logistic("2pl")
            .at(difficulty=np.linspace(-1, 1, 12), discrimination=1)
            .simulate(150, seed=seed)
        )
        default, restarted = (model.fit(data, restarts=count, standard_errors=False) for count in (0, 20))
        improvements.append(compute_shortfall(default, restarted))
    assert max(improvements) > 10 * MARGIN


def test_restarts_do_not_depend_on_threads():
    data = HYBRID_TRUTH.simulate(500, seed=1)
    serial, parallel = (si.MixtureRasch().fit(data, restarts=6, threads=threads) for threads in (1, 2))
    assert (serial.deviance, serial.n_evaluations) == (parallel.deviance, parallel.n_evaluations)


@pytest.mark.parametrize("family", [si.GradualChange, si.HarderLater, si.Hybrid])
def test_without_priors_a_speeded_model_fits_no_worse_than_the_unspeeded_model(family):
    data = si.Logistic("1pl").at(difficulty=np.linspace(-1, 1, 8), theta_var=1).simulate(400, seed=2)
    unspeeded = si.Logistic("1pl", priors=None).fit(data)
    assert family("1pl", priors=None).fit(data).deviance < unspeeded.deviance + 0.05


@pytest.mark.parametrize("priors", [{}, None])
def test_the_iteration_limit_is_not_reported_as_convergence_to_the_unspeeded_model(priors):
    with pytest.warns(si.ConvergenceWarning, match="max_iterations"):
        assert (
            not si.GradualChange("2pl", priors=priors)
            .fit(get_speeded_responses(), max_iterations=1)
            .converged
        )


def test_a_long_test_has_the_likelihood_and_standard_errors_of_a_precise_fit():
    """Its likelihoods are scaled against underflow, and its Hessian comes from a corrected coarse rule."""
    speed = {"eta_alpha": 6, "eta_beta": 2, "log_rate_mean": 1, "log_rate_var": 1}
    truth = si.GradualChange("1pl").at(difficulty=np.resize([-0.5, 0, 0.5], 210), theta_var=0.3, **speed)
    data = truth.simulate(300, seed=1)
    fit = truth.model.fit(data)
    person_loglik = fit.person_loglik()
    assert person_loglik.min() < -130
    assert fit.loglik == pytest.approx(person_loglik.sum(), abs=0.05)
    native = fit.model.to_native(fit.design), to_native_responses(data)
    values = np.concatenate([fit.parameter_values[parameter.name] for parameter in fit.parameter_layout])
    information = _core._derivatives(*native, values, values, 1e-3)[2] + _core._fit_prior(*native, values)[2]
    free = np.r_[:210, -5:0]  # the difficulties, theta_var and the speed parameters
    expected = np.sqrt(np.diag(np.linalg.inv(information[np.ix_(free, free)])))
    np.testing.assert_allclose(np.sqrt(np.diag(fit.covariance)), expected, rtol=0.15)


@pytest.mark.parametrize("restarts", [-1, 2.5, "many"])
def test_restarts_must_be_a_nonnegative_integer(restarts):
    with pytest.raises(ValueError, match="restarts"):
        MODEL.fit(get_speeded_responses(), restarts=restarts)


def test_the_search_escapes_an_optimum_with_most_discriminations_negative():
    """Nearly all examinees are at chance level, and the default starts all converge to a reflected scale."""
    rng = np.random.default_rng([7, 2, 25])
    model = si.HarderLater(str(rng.choice(CORES)))
    truth = draw_truth(rng, model, int(rng.integers(20, 41)), far=True)
    data = simulate_responses(rng, truth, round(draw_log_uniform(rng, 300, 2000)))
    fit = model.fit(data)
    start = {p.name: truth.parameter_values[p.name] for p in truth.parameter_layout if p.estimated}
    assert fit.items["discrimination"].median() > 0
    assert compute_shortfall(fit, model.fit(data, start=start)) < MARGIN
