"""Special cases in which families coincide, and parameter recovery where the unspeeded model is biased."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import speedirt as si
from cases import make_case
from exams import MODEL, SPEED_PARAMETERS, get_speeded_fit, get_speeded_responses, make_true_parameters

EASY = np.resize([-2, 0, -1, -1.5], 20)
CORRELATIONS = {"theta_eta_corr": 0.5, "theta_rate_corr": -0.3, "eta_rate_corr": 0}
SHARE = [0.6, 0, 0, 0.1, 0, 0.1, 0, 0.2]
TAU = {"difficulty": np.linspace(-2, 1.5, 20), "tau_mean": 0, "tau_var": 0.5, "theta_tau_corr": 0.6}
MIXTURE = {"speeded_share": 0.3, "speeded_theta_mean": 0, "speeded_theta_var": 1, "speeded_difficulty": 2.5}
LAST, FIRST = slice(-5, None), slice(5)


def compute_loglik(model, data, **parameters):
    return model.at(**make_true_parameters() | parameters).person_loglik(data)


def test_gradual_change_with_no_speededness_is_the_unspeeded_model():
    data = get_speeded_responses().take(slice(100))
    unspeeded = si.Logistic("1pl-g").at(
        **{k: v for k, v in make_true_parameters().items() if k not in SPEED_PARAMETERS}
    )
    assert_allclose(compute_loglik(MODEL, data, log_rate_mean=-15), unspeeded.person_loglik(data), atol=1e-3)


def test_zero_correlations_are_the_independent_model():
    fit = si.GradualChange("1pl-g", correlated=True, fixed=dict.fromkeys(CORRELATIONS, 0)).fit(
        get_speeded_responses(), threads=1
    )
    assert fit.n_parameters == get_speeded_fit().n_parameters
    assert fit.deviance == pytest.approx(get_speeded_fit().deviance, abs=0.1)


def test_learning_is_speededness_in_reverse_order():
    codes, learning = get_speeded_responses().codes[:100], si.GradualChange("1pl-g", direction="learning")
    reversed_loglik = compute_loglik(
        learning, codes[:, ::-1], difficulty=make_true_parameters()["difficulty"][::-1]
    )
    assert_allclose(reversed_loglik, compute_loglik(MODEL, codes), atol=1e-6)


@pytest.mark.parametrize(
    "model", [si.Logistic(), si.GradualChange(), si.HarderLater(), si.Hybrid(classes=3)], ids=repr
)
def test_omission_rates_of_zero_are_the_two_outcome_model(model):
    binary, ternary = make_case(model), make_case(model, ["blanks"])
    ternary.parameters = {name: binary.parameters.get(name, 0 * v) for name, v in ternary.parameters.items()}
    codes = binary.simulate(50).codes
    actual, expected = (
        case.calibration.person_loglik(si.Responses.from_codes(codes, case.design))
        for case in (ternary, binary)
    )
    assert_allclose(actual, expected, atol=1e-3)


def test_one_class_hybrid_is_the_unspeeded_model():
    hybrid, unspeeded = (
        model.fit(get_speeded_responses(), threads=1) for model in (si.Hybrid(classes=1), si.Logistic())
    )
    assert hybrid.n_parameters == unspeeded.n_parameters
    assert hybrid.deviance == pytest.approx(unspeeded.deviance, abs=0.01)
    assert_allclose(hybrid.items[unspeeded.items.columns], unspeeded.items, atol=1e-3)


@pytest.mark.parametrize(
    ("model", "parameters", "affected"),
    [
        (si.GradualChange("1pl"), SPEED_PARAMETERS, LAST),
        (si.GradualChange("1pl", correlated=True), SPEED_PARAMETERS | CORRELATIONS, LAST),
        (si.GradualChange("1pl", direction="learning"), SPEED_PARAMETERS, FIRST),
        (si.GradualChange("1pl"), SPEED_PARAMETERS | {"omit": 0.2, "omit_speeded": 0.7}, LAST),
        (si.HarderLater("1pl"), TAU | {"rate": 2}, LAST),
        (si.HarderLater("1pl", person_rate=True), TAU | {"log_rate_mean": 1, "log_rate_var": 0.5}, LAST),
        (si.Hybrid("1pl", classes=8), {"share": SHARE, "chance": 0.1}, LAST),
        (
            si.Hybrid("1pl", classes=8, correlated=True),
            {"share": SHARE, "chance": 0.1, "switch_slope": -2},
            LAST,
        ),
        (si.MixtureRasch(), MIXTURE, LAST),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
def test_a_family_recovers_the_difficulties_that_the_unspeeded_model_inflates(model, parameters, affected):
    known = model.at(**{"difficulty": EASY, "theta_var": 1} | parameters)
    data, true_difficulty = known.simulate(4000, seed=1), known.items["difficulty"].iloc[affected]

    def compute_bias_and_se(fit):
        assert fit.converged, fit.problems
        labels = [f"difficulty[{item}]" for item in true_difficulty.index]
        bias = (fit.items["difficulty"] - true_difficulty).mean()
        return bias, np.sqrt(fit.covariance.loc[labels, labels].to_numpy().mean())

    bias, se = compute_bias_and_se(model.fit(data, threads=1))
    unspeeded_bias, unspeeded_se = compute_bias_and_se(si.Logistic("1pl").fit(data, threads=1))
    assert abs(bias) < 3.5 * se
    assert unspeeded_bias > max(10 * unspeeded_se, 2 * abs(bias))


def test_hybrid_chance_is_common_by_item_or_known():
    data = si.Hybrid("1pl").at(difficulty=EASY, theta_var=1, share=SHARE, chance=0.2).simulate(1000, seed=1)
    known, common, by_item = (
        si.Hybrid("1pl", classes=8, chance=chance).fit(data, threads=1) for chance in (0.2, "common", "item")
    )
    assert [fit.n_parameters - known.n_parameters for fit in (common, by_item)] == [1, 7]
    assert known.deviance >= common.deviance >= by_item.deviance
    assert (known.items["chance"].iloc[-7:] == 0.2).all()
    assert_allclose(
        common.class_probabilities().mean(), common.population["estimate"].filter(like="share"), atol=1e-3
    )


def test_shares_by_class_set_the_number_of_classes():
    known = si.Hybrid("1pl").at(difficulty=EASY, theta_var=1, chance=0.2, share={1: 0.3, 0: 0.7})
    assert known.population["estimate"].filter(like="share").to_dict() == {"share[0]": 0.7, "share[1]": 0.3}


def test_a_mixture_reports_when_its_starts_disagree():
    def get_fit_problems(*classes):
        exams = [
            si.Logistic("1pl")
            .at(difficulty=EASY + excess, theta_var=1)
            .simulate(examinee_count, seed=seed)
            .codes
            for seed, (examinee_count, excess) in enumerate(classes)
        ]
        return " ".join(si.MixtureRasch(first_speeded=11).fit(np.vstack(exams), threads=1).problems)

    # The data have two speeded classes that fail different items, so the model has an optimum for each.
    middle, end = np.repeat([0, 0, 4, 0], 5), np.repeat([0, 0, 0, 4], 5)
    assert "starts disagree" in get_fit_problems((1500, 0), (600, middle), (600, end))
    assert "starts disagree" not in get_fit_problems((1500, 0), (600, end))


def test_the_ordinal_constraints_hold_on_unspeeded_data():
    data = si.Logistic("1pl").at(difficulty=EASY, theta_var=1).simulate(500, seed=1)
    fit = si.MixtureRasch(first_speeded=12).fit(data, threads=1)
    items = fit.items
    excess = items["speeded_difficulty"] - items["difficulty"]
    assert (excess.iloc[11:] >= 0).all()
    assert (fit.implied_speed_loss[:11] == 0).all()


@pytest.mark.parametrize(
    ("make_invalid", "message"),
    [
        (lambda: si.Logistic("3pl", fixed={"guessing": np.nan}), "guessing has no value but NaN"),
        (lambda: si.Logistic(fixed={"difficulty": {"q1": np.nan}}), "difficulty has no value but NaN"),
        (lambda: si.Hybrid(chance=np.nan), "chance is nan"),
        (lambda: si.Hybrid(chance="each"), "chance is 'each'"),
        (lambda: si.Hybrid(classes=21).fit(get_speeded_responses()), "classes is 21"),
        (lambda: si.Hybrid(correlated="no"), "correlated is 'no'"),
        (lambda: si.GradualChange(direction="up"), "direction is 'up'"),
        (lambda: si.MixtureRasch(first_speeded=1), "first_speeded is 1"),
        (
            lambda: si.MixtureRasch().fit(si.Responses(get_speeded_responses().codes, unanswered="model")),
            "blanks",
        ),
    ],
)
def test_invalid_family_options_raise_specific_errors(make_invalid, message):
    with pytest.raises(ValueError, match=message):
        make_invalid()
