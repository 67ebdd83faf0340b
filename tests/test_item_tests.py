import numpy as np
import pytest
from scipy.stats import chi2, norm

import speedirt as si
from speedirt.checks import likelihood_ratio_test, wald_test

DIFFICULTY = np.linspace(-1.5, 1.5, 10)
RASCH = si.Logistic("1pl").at(difficulty=DIFFICULTY, theta_var=1.5)
DATA = RASCH.simulate(1500, seed=1)
SPEED = {"eta_alpha": 3, "eta_beta": 2, "log_rate_mean": 1, "log_rate_var": 0.5}


def fit_model(core, data=DATA, family=si.Logistic, **options):
    return family(core, **options).fit(data, threads=1)


def test_wald_of_one_value_is_the_squared_z():
    result = fit_model("2pl")
    b, se = result.items.loc["item3", ["difficulty", "difficulty_se"]]
    test = wald_test(result, "difficulty", value={"item3": -0.5})
    assert (test.statistic, test.df) == (pytest.approx(((b + 0.5) / se) ** 2), 1)
    assert test.p == pytest.approx(2 * norm.sf(abs(b + 0.5) / se))
    listed = wald_test(result, "difficulty", ["item4", "item3"], value=[0, -0.5])
    named = wald_test(result, "difficulty", value={"item3": -0.5, "item4": 0})
    assert listed.statistic == pytest.approx(named.statistic)


def test_both_tests_agree_on_equal_discriminations():
    wald, ratio = (
        wald_test(fit_model("2pl"), "discrimination"),
        likelihood_ratio_test(fit_model("1pl"), fit_model("2pl")),
    )
    assert wald.df == ratio.df == 9
    assert wald.statistic == pytest.approx(ratio.statistic, rel=0.15)
    assert ratio.p == pytest.approx(chi2.sf(fit_model("1pl").deviance - fit_model("2pl").deviance, 9))
    assert wald_test(fit_model("1pl"), "difficulty", "item1:item3").p < 1e-6


@pytest.mark.extended
def test_size_is_near_the_level():
    p = []
    for seed in range(200):
        data = RASCH.simulate(600, seed=seed, threads=1)
        small, large = fit_model("1pl", data), fit_model("2pl", data)
        p.append([wald_test(small, "difficulty", value=DIFFICULTY).p, likelihood_ratio_test(small, large).p])
    assert np.mean(np.array(p) < 0.2, axis=0) == pytest.approx(0.2, abs=3 * np.sqrt(0.16 / 200))


def test_one_boundary_value_takes_the_mixture():
    data = si.Logistic("1pl-g").at(difficulty=DIFFICULTY, theta_var=1.5, guessing=0.05).simulate(1500, seed=2)
    single = likelihood_ratio_test(fit_model("1pl", data), fit_model("1pl-g", data))
    assert single.on_boundary
    assert single.p == pytest.approx(chi2.sf(single.statistic, 1) / 2)
    multiple = likelihood_ratio_test(fit_model("1pl", data), fit_model("2pl-g", data))
    assert multiple.p == pytest.approx(chi2.sf(multiple.statistic, [9, 10]).mean())
    inside = likelihood_ratio_test(
        fit_model("1pl-g", data, fixed={"guessing": 0.1}), fit_model("1pl-g", data)
    )
    assert not inside.on_boundary
    assert wald_test(fit_model("1pl-g", data), "guessing", value=0.1).df == 1
    with pytest.raises(ValueError, match="end of its range"):
        wald_test(fit_model("1pl-g", data), "guessing", value=0)
    with pytest.raises(ValueError, match="ends of their ranges"):
        likelihood_ratio_test(fit_model("2pl", data), fit_model("3pl", data, priors=None))


def test_nesting_by_fixed_values_groups_and_column_order():
    anchors = {"difficulty": {"item1": -1.5, "item10": 1.5}}
    assert likelihood_ratio_test(fit_model("1pl", fixed=anchors), fit_model("1pl")).df == 1
    grouped = si.Responses(DATA.outcomes, group=np.arange(1500) % 2)
    assert likelihood_ratio_test(fit_model("1pl"), fit_model("1pl", grouped)).df == 2
    reversed_columns = DATA.outcomes.iloc[:, ::-1]
    assert likelihood_ratio_test(fit_model("1pl", reversed_columns), fit_model("2pl")).df == 9


def test_within_a_speed_family():
    data = si.GradualChange("1pl").at(difficulty=[-1] * 16, theta_var=1, **SPEED).simulate(1500, seed=1)
    known = {"fixed": {"log_rate_var": 0.5}, "family": si.GradualChange}
    small = fit_model("1pl", data, **known)
    assert likelihood_ratio_test(small, fit_model("2pl", data, **known)).df == 15
    with pytest.raises(ValueError, match="speededness_test"):
        likelihood_ratio_test(fit_model("1pl", data), small)
    with pytest.raises(ValueError, match="not nested"):
        likelihood_ratio_test(small, fit_model("2pl", data, si.GradualChange, fixed={"log_rate_var": 1}))


def test_fits_with_default_priors_are_refitted_by_maximum_likelihood():
    default, flat = ([fit_model(core, priors=priors) for core in ("1pl-g", "2pl-g")] for priors in ({}, None))
    assert default[1].deviance > flat[1].deviance + 0.1
    assert likelihood_ratio_test(*default).statistic == pytest.approx(
        flat[0].deviance - flat[1].deviance, abs=0.02
    )
    assert wald_test(default[1], "difficulty").statistic == pytest.approx(
        wald_test(flat[1], "difficulty").statistic, rel=0.01
    )


WEIGHTED = si.Responses(DATA.outcomes, weights=np.linspace(0.5, 1.5, 1500))
INVALID_CALLS = {
    "priors=None": lambda: likelihood_ratio_test(
        fit_model("1pl"), fit_model("2pl", priors={"difficulty": si.Normal(0, 1)})
    ),
    "with priors": lambda: wald_test(fit_model("3pl", priors={"guessing": si.Beta(5, 17)}), "difficulty"),
    "sampling weights": lambda: likelihood_ratio_test(fit_model("1pl", WEIGHTED), fit_model("2pl", WEIGHTED)),
    "not nested": lambda: likelihood_ratio_test(fit_model("1pl-g"), fit_model("2pl")),
    "with fewer": lambda: likelihood_ratio_test(fit_model("2pl"), fit_model("1pl")),
    "different responses": lambda: likelihood_ratio_test(
        fit_model("1pl"), fit_model("2pl", RASCH.simulate(1500, seed=2))
    ),
    "model.fit": lambda: wald_test(RASCH, "difficulty"),
    "no item parameter": lambda: wald_test(fit_model("1pl"), "discrimination"),
    "at least 2": lambda: wald_test(fit_model("1pl"), "difficulty", "item1"),
    "a number for each": lambda: wald_test(fit_model("1pl"), "difficulty", "item1:item2", value={"item1": 0}),
    "no standard error": lambda: wald_test(
        si.Logistic(priors=None).fit(DATA, standard_errors=False), "difficulty"
    ),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_errors_name_their_cause(message):
    with pytest.raises(ValueError, match=message):
        INVALID_CALLS[message]()
