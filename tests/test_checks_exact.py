"""The checks that need no data, and the probabilities of losing points, against brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import speedirt as si
from cases import REFERENCES, make_case
from exams import MODEL, get_speeded_fit, make_true_parameters
from reference import joint, patterns
from speedirt import checks

parametrize_models = pytest.mark.parametrize("model", REFERENCES, ids=repr)


def make_small_case(model, *features, items="abcde"):
    """The reference implementation supports class-specific abilities in a single section only."""
    has_class_abilities = model.family == "mixture-rasch" or (model.family == "hybrid" and model.correlated)
    sections = ["sections"] if "sections" in features and not has_class_abilities else []
    features = [each for each in features if each != "sections"] + sections
    return make_case(model, features, seed=3, items="abcdefg" if sections else items)


@parametrize_models
def test_proportions_by_position_pool_the_forms(model):
    case = make_small_case(model, "forms", "sections", "blanks", "groups")
    rows = []
    for form in case.design.forms:
        with np.errstate(invalid="ignore"):
            right, loss = joint.compute_item_means(
                REFERENCES[model], case.parameters, replace(case.design, forms=(form,))
            )
        rows += [
            (case.design.sections[s.part], position, right[item], right[item] + loss[item])
            for s in form.sections
            for item, position in zip(s.items, s.positions, strict=True)
        ]
    table = checks.proportion_by_position(case.calibration).set_index(["section", "position"])
    expected = pd.DataFrame(rows).groupby([0, 1]).mean()
    assert list(table.index) == list(expected.index)
    assert_allclose(table[["expected", "unhurried"]], expected, atol=5e-4)
    assert table["observed"].isna().all()


@parametrize_models
def test_reliability_matches_the_sum_over_all_patterns(model):
    case = make_small_case(model, "sections", "groups")
    table = checks.reliability(case.calibration, group="m")
    for row in table.index:
        theta, weight, sections = patterns.compute_pattern_probabilities(
            REFERENCES[model], case.parameters, case.design, 0, 1, row == "timed"
        )
        means = [(x == 1).sum(1) @ p for x, p in sections]
        within = sum((x == 1).sum(1) ** 2 @ p - mean**2 for (x, p), mean in zip(sections, means, strict=True))
        (of_theta, covariance), (_, between) = np.cov(theta, sum(means), aweights=weight, ddof=0)
        total = between + weight @ within
        expected = [covariance**2 / of_theta / total, between / total, weight @ sum(means), total**0.5]
        assert_allclose(
            table.loc[row, ["squared_correlation", "due_to_ability", "mean", "sd"]], expected, atol=2e-3
        )
    assert table.loc["unhurried", "apparent"] == pytest.approx(table.loc["unhurried", "due_to_ability"])


def test_apparent_reliability_counts_speed_as_true_score():
    known = MODEL.at(**make_true_parameters(30))
    data, traits = known.simulate_with_traits(40_000, seed=1, threads=1)
    x = np.arange(1, 31) / 30
    attempt = np.minimum(1 - (x - traits[["eta"]].to_numpy()), 1) ** np.exp(traits[["log_rate"]].to_numpy())
    true = (
        0.2
        + 0.8 * attempt / (1 + np.exp(make_true_parameters(30)["difficulty"] - traits[["theta"]].to_numpy()))
    ).sum(1)
    timed = checks.reliability(known).loc["timed"]
    assert timed["apparent"] == pytest.approx(true.var() / data.codes.sum(1).var(), abs=0.01)
    assert timed["apparent"] > timed["squared_correlation"] + 0.2


@parametrize_models
def test_information_is_that_of_the_patterns_with_speed_integrated_out(model, monkeypatch):
    case = make_small_case(model, "sections", "blanks", items="abcd")
    monkeypatch.setattr(joint, "Z", np.add.outer([-1.5, 0, 1], [-1e-4, 1e-4]).ravel())
    for column in ("timed", "unhurried"):
        theta, _, sections = patterns.compute_pattern_probabilities(
            REFERENCES[model], case.parameters, case.design, timed=column == "timed"
        )
        derivatives = [((p[:, 1::2] - p[:, ::2]) / (theta[1] - theta[0]), p[:, ::2]) for _, p in sections]
        expected = sum((derivative**2 / (p + 1e-300)).sum(0) for derivative, p in derivatives)
        actual = checks.information(case.calibration, theta[::2])[column]
        # The information that is lost to unknown speed is simulated.
        assert_allclose(actual, expected, rtol=0.06 if column == "timed" else 1e-3)


@parametrize_models
def test_loss_probabilities_match_the_reference_and_sum_to_points_lost(model):
    case = make_small_case(model, "forms", "sections", "blanks", "groups", "constructed")
    known, data = case.calibration, case.simulate()
    actual = np.transpose(
        [
            known.native_calibration.chance_of_losing(known.align_responses(data), [k] * 4, 1e-4, 1, None)
            for k in range(1, 8)
        ]
    )
    for row, *examinee in zip(actual, data.codes, data.form_of, data.group_of, strict=True):
        cumulative = patterns.compute_loss_distribution(
            REFERENCES[model], case.parameters, case.design, *examinee
        ).cumsum()
        assert_allclose(row, 1 - np.pad(cumulative, (0, 7), "edge")[:7], atol=1e-3)
    scores = known.score(data, threads=1)
    assert_allclose(actual[:, 0], scores["p_speeded"], atol=1e-3)
    assert_allclose(actual.sum(1), scores["points_lost"], atol=2e-3)


@pytest.mark.parametrize(
    "correlations", [{}, {"theta_eta_corr": 0.7, "theta_rate_corr": -0.4, "eta_rate_corr": -0.5}]
)
@pytest.mark.parametrize("shape", [(9, 2), (0.5, 0.3)])
def test_gradual_densities_are_normal_beta_and_lognormal(correlations, shape):
    values = (
        make_true_parameters(theta_var=1.7, eta_alpha=shape[0], eta_beta=shape[1], log_rate_var=0.6)
        | correlations
    )
    actual = checks.densities(si.GradualChange("1pl-g", correlated=bool(correlations)).at(**values))
    distributions = {
        "theta": stats.norm(0, 1.7**0.5),
        "eta": stats.beta(*shape),
        "lambda": stats.lognorm(0.6**0.5, 0, np.e),
    }
    assert list(actual) == list(distributions)
    for name, distribution in distributions.items():
        table = actual[name]
        assert_allclose(
            table["density"], distribution.pdf(table["value"]), rtol=0.03 if correlations else 2e-3, atol=1e-3
        )
        assert not table.attrs["discrete"]
        assert table["lower"].isna().all()


@parametrize_models
def test_densities_describe_simulated_examinees(model):
    case = make_small_case(model, "sections", "groups")
    section = case.design.sections[-1]
    data, traits = case.calibration.simulate_with_traits(40_000, seed=1, threads=1)
    for group, rows in ((None, slice(None)), ("m", data.group_of == 1)):
        for name, table in checks.densities(case.calibration, group=group, section=section).items():
            column = "log_rate" if name == "lambda" else name
            simulated = traits[column if column in traits else f"{column}[{section}]"][rows]
            simulated = np.exp(simulated) if name == "lambda" else simulated
            if table.attrs["discrete"]:
                assert_allclose(
                    table["density"], simulated.value_counts(normalize=True)[table["value"]], atol=0.012
                )
            else:
                inner = table[20:-20]
                proportion = simulated.between(*inner["value"].iloc[[0, -1]]).mean()
                assert np.trapezoid(inner["density"], inner["value"]) == pytest.approx(proportion, abs=0.01)
                mean = (simulated * simulated.between(*inner["value"].iloc[[0, -1]])).mean()
                assert np.trapezoid(inner["density"] * inner["value"], inner["value"]) == pytest.approx(
                    mean, abs=0.025
                )


def test_density_bands_follow_from_the_covariance():
    fit = get_speeded_fit()
    distributions = {
        "theta": (["theta_var"], lambda var: stats.norm(0, var**0.5)),
        "eta": (["eta_alpha", "eta_beta"], stats.beta),
        "lambda": (["log_rate_mean", "log_rate_var"], lambda m, var: stats.lognorm(var**0.5, 0, np.exp(m))),
    }
    for name, table in checks.densities(fit).items():
        names, distribution = distributions[name]
        estimate, values = fit.population.loc[names, "estimate"].to_numpy(), table["value"].to_numpy()
        derivatives = (
            np.array(
                [
                    distribution(*estimate + step).pdf(values) - distribution(*estimate).pdf(values)
                    for step in 1e-6 * np.eye(len(estimate))
                ]
            )
            / 1e-6
        )
        se = np.sqrt((derivatives * (fit.covariance.loc[names, names].to_numpy() @ derivatives)).sum(0))
        assert_allclose((table["upper"] - table["density"]) / 1.96, se, rtol=0.04, atol=0.01 * se.max())


def test_decay_curves_are_quantiles_of_the_attempt_probability():
    table = checks.decay_curves(MODEL.at(**make_true_parameters()))
    rng = np.random.default_rng(1)
    attempt = np.minimum(1 - np.arange(1, 21) / 20 + rng.beta(2, 2, (50_000, 1)), 1) ** rng.lognormal(
        1, 1, (50_000, 1)
    )
    assert list(table.index) == list(range(1, 21))
    assert_allclose(table["mean"], attempt.mean(0), atol=0.006)
    assert_allclose(table.iloc[:, 1:], np.quantile(attempt, [0.05, 0.25, 0.5, 0.75, 0.95], 0).T, atol=0.02)
    assert list(table) == ["mean", "q05", "q25", "q50", "q75", "q95"]


@parametrize_models
def test_mean_attempt_probability_matches_the_reference(model):
    case = make_small_case(model, "sections", "groups")
    _, weight, sections = joint.make_sections(REFERENCES[model], case.parameters, case.design, 0, 1)
    _, mass, attempt, *_ = sections[-1]
    table = checks.decay_curves(case.calibration, group="m", section=case.design.sections[-1])
    assert_allclose(table["mean"], weight @ mass @ attempt, atol=0.004)


def test_invalid_arguments_raise_specific_errors():
    known = make_small_case(si.Hybrid(classes=3), "sections", "groups").calibration
    with pytest.raises(ValueError, match=r"no group 'z'. The choices are f.* m"):
        checks.densities(known, group="z")
    with pytest.raises(ValueError, match="no section 'z'"):
        checks.decay_curves(known, section="z")
    with pytest.raises(ValueError, match="finite"):
        checks.information(known, [np.nan])
    with pytest.raises(ValueError, match="needs responses"):
        checks.item_fit(known)
