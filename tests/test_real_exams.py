"""The designs of real testing programmes, and the leave-the-harder-till-later paper's analysis."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import speedirt as si


def read_timss(directory, **options):
    codes = {"omitted": 9, "not_reached": 6, "not_presented": ""}
    order = directory / "real/timss2007_rus_math_order.csv"
    path = directory / "real/timss2007_rus_math_scored.csv"
    return si.read(path, id="idstud", form="booklet", order=order, **codes, **options)


@pytest.mark.slow
def test_timss_speededness_shows_in_wrong_answers_alone(data_directory):
    data = read_timss(data_directory)
    fit = si.GradualChange().fit(data, threads=1)
    assert fit.converged
    assert si.compare(fit, si.Logistic("2pl-g").fit(data))["delta_bic"].iloc[1] > 0
    has_not_reached = (data.outcomes == "not_reached").any(axis=1).to_numpy()
    ranks = fit.score()["p_speeded"].groupby((data.codes == 1).sum(1)).rank(pct=True)
    assert (
        stats.mannwhitneyu(ranks[has_not_reached], ranks[~has_not_reached], alternative="greater").pvalue
        < 1e-6
    )


@pytest.mark.slow
def test_timss_with_blanks_modelled(data_directory):
    fit = si.GradualChange().fit(read_timss(data_directory, unanswered="model"), threads=1)
    assert fit.converged
    assert fit.population.loc["omit_speeded", "lower"] > fit.items["omit"].median()


@pytest.mark.slow
def test_pirls_with_its_weights_and_countries(data_directory):
    columns = {"id": "idstud", "group": "country", "weights": "studwgt", "items": "R31*,-*Z"}
    fit = si.GradualChange().fit(
        si.read(data_directory / "real/pirls2011_reader.csv", omitted=9, **columns), threads=1
    )
    assert (fit.converged, fit.n_examinees) == (True, 3480)
    assert "sandwich" in fit.summary()
    groups = fit.points_lost_by_group()
    assert list(groups.index) == ["AUT", "DEU", "FRA", "NLD"]
    assert (groups["points_lost_se"] > 0).all()


@pytest.mark.filterwarnings("ignore::speedirt.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "options"), [("mathexam14w", {"items": "quad:lagrange", "key": 2, "omitted": 0}), ("psvtr", {})]
)
def test_dic_of_the_four_models_in_the_harder_later_paper(data_directory, name, options):
    data = si.read(data_directory / f"real/{name}.csv", **options)
    models = [family(core) for family in (si.Logistic, si.HarderLater) for core in ("2pl", "3pl")]
    posteriors = [m.sample(data, chains=1, draws=25, warmup=25, seed=1, threads=1) for m in models]
    table = si.compare(*posteriors)
    assert list(table.index) == [model.name for model in models]
    assert np.isfinite(table.drop(columns="converged")).all(axis=None)
    # Only the unspeeded models have a log-concave likelihood in the traits, so p_D is near their number.
    assert table["p_d"].head(2).between(data.n_examinees / 3, 2 * data.n_examinees).all()
    for posterior in posteriors:
        n_parameters = sum(draws[0, 0].size for draws in posterior.draws.values())
        dic = posterior.dic(marginal=True)
        best = posterior.model.fit(data, standard_errors=False, restarts=0)
        assert 0 < dic["mean_deviance"] - best.deviance < 2 * n_parameters
        assert dic["p_d"] < 2 * n_parameters
        # On a curved ridge the posterior mean can fit worse than a typical draw.
        assert dic["p_d"] > 0 or isinstance(posterior.model, si.HarderLater)


@pytest.mark.slow
def test_fit_avoids_the_local_optimum_at_negative_correlation(data_directory):
    fit = si.HarderLater().fit(si.read(data_directory / "simulated/harder_later_3pl.csv"), threads=1)
    assert fit.converged
    assert fit.population.loc["theta_tau_corr", "estimate"] > 0


@pytest.mark.extended
def test_nuts_matches_the_reference_posterior(data_directory):
    expected = json.loads((data_directory / "expected/harder_later_3pl_posterior.json").read_text())
    posterior = si.HarderLater().sample(si.read(data_directory / "simulated/harder_later_3pl.csv"), seed=1)
    assert posterior.converged, posterior.problems
    for name, reference in expected.items():
        if name in posterior.items:
            mean, sd, ess = (posterior.items[name + suffix].to_numpy() for suffix in ("", "_se", "_ess"))
        else:
            mean, sd, ess = posterior.population.loc[name, ["estimate", "se", "ess"]]
        error = np.hypot(sd / np.sqrt(ess), reference["mcse"])
        assert_allclose((mean - reference["mean"]) / error, 0, atol=4, err_msg=name)
        assert_allclose(sd, reference["sd"], rtol=0.15, err_msg=name)


@pytest.mark.slow
def test_nuts_converges_with_a_heavy_tailed_discrimination(data_directory):
    data = si.read(data_directory / "real/mathexam14w.csv", items="quad:lagrange", key=2, omitted=0)
    posterior = si.HarderLater("2pl").sample(data, seed=4, max_draws=3000)
    assert posterior.converged
    assert posterior.draws["discrimination"].max() > 20
