"""Each plot draws the values of its result, and changes no matplotlib setting."""

import io
from functools import cache
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import speedirt as si
from cases import make_order
from exams import MODEL, get_speeded_fit, get_speeded_responses, make_true_parameters, simulate_responses
from speedirt import checks, plots
from speedirt.analysis import Finding
from speedirt.cli.examples import make_example_calibration
from speedirt.specification import make_placeholder_design


@cache
def get_unspeeded_fit():
    return si.Logistic("1pl-g").fit(get_speeded_responses())


@cache
def get_posterior():
    with pytest.warns(si.ConvergenceWarning):
        return si.Logistic("1pl").sample(
            simulate_responses(make_true_parameters(5), 100), chains=2, draws=30, warmup=30, seed=1
        )


@pytest.fixture
def ax():
    return Figure().add_subplot()


def get_lines(ax):
    return {line.get_label(): line for line in ax.lines}


def get_texts(ax):
    """Return the texts of the rendered figure. Mathtext would be split into single characters."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(buffer, format="svg")
    return [text.text for text in ElementTree.fromstring(buffer.getvalue()).findall(".//{*}text")]


FINDING = Finding("", "speeded", (), gain=90, needed=25, shuffled=(1, 12), simulated=(0, 2, 3))
ARGUMENTS_BY_PLOT = {
    "completion": lambda: (get_speeded_responses(),),
    "decay_curves": lambda: (get_speeded_fit(),),
    "density": lambda: (get_speeded_fit(), "lambda"),
    "information": lambda: (get_speeded_fit(),),
    "item_curve": lambda: (get_speeded_fit(), "item20"),
    "item_fit": lambda: (get_unspeeded_fit(),),
    "person_fit": lambda: (get_unspeeded_fit(),),
    "points_lost": lambda: (get_speeded_fit(),),
    "proportion_by_position": lambda: (get_speeded_fit(),),
    "shuffled_order": lambda: (FINDING,),
    "estimates": lambda: (get_unspeeded_fit(), get_speeded_fit()),
    "guessing": lambda: (get_speeded_fit(),),
    "item_estimates": lambda: (get_unspeeded_fit(), get_speeded_fit()),
    "item_shift": lambda: (get_unspeeded_fit(), get_speeded_fit()),
    "odds_ratios": lambda: (get_posterior(),),
    "trace": lambda: (get_posterior(), "difficulty"),
}


@pytest.mark.parametrize("name", plots.__all__)
def test_a_plot_labels_and_returns_its_axes_and_changes_no_setting(name, ax):
    before = matplotlib.rcParams.copy()
    assert getattr(plots, name)(*ARGUMENTS_BY_PLOT[name](), ax=ax) is ax
    assert {*ax.get_xlabel().splitlines(), *ax.get_ylabel().splitlines()} <= set(get_texts(ax))
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    assert matplotlib.rcParams.copy() == before


def test_without_axes_a_plot_makes_its_own_figure():
    from matplotlib import pyplot

    first, second = plots.guessing(get_speeded_fit()), plots.guessing(get_speeded_fit())
    assert first.figure is not second.figure
    pyplot.close(first.figure)
    pyplot.close(second.figure)


def test_item_plots_draw_the_item_table(ax):
    plain, clean = (fit.items["difficulty"] for fit in (get_unspeeded_fit(), get_speeded_fit()))
    drawn = get_lines(
        plots.item_estimates(get_unspeeded_fit(), get_speeded_fit(), labels=["plain", "clean"], ax=ax)
    )
    assert_array_equal(drawn["clean"].get_xydata(), np.column_stack([range(1, 21), clean]))
    ax.clear()
    assert_allclose(
        plots.item_shift(get_unspeeded_fit(), get_speeded_fit(), ax=ax).lines[0].get_ydata(), plain - clean
    )
    drawn = get_lines(plots.guessing(get_speeded_fit(), ax=ax))
    assert_allclose(drawn["Proportion correct"].get_ydata(), get_speeded_responses().codes.mean(0))
    assert_allclose(drawn["Guessing"].get_ydata(), get_speeded_fit().items["guessing"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"order": make_order(A=list("dcba"))}, [(1, 3), (2, 2), (3, 1), (4, 0)]),
        ({"order": make_order(A=list("abcd"), B=list("bdca"))}, [(1.5, 1), (2.5, 0), (3, 2), (3, 3)]),
        ({"sections": {"one": "c:d", "two": "a:b"}, "unscored": "d"}, [(1, 2), (3, 0), (4, 1)]),
    ],
)
def test_items_are_plotted_at_their_positions(options, expected, ax):
    calibration = si.Logistic("1pl").at(si.Design.of("abcd", **options), difficulty=[0, 1, 2, 3], theta_var=1)
    assert sorted(map(tuple, plots.item_estimates(calibration, ax=ax).lines[0].get_xydata())) == expected


def test_estimates_pairs_each_examinee_or_item_with_itself(ax):
    for name, table in ("theta", si.Fit.score), ("difficulty", si.Fit.items.fget):
        ax.clear()
        drawn = plots.estimates(get_unspeeded_fit(), get_speeded_fit(), name, ax=ax).lines[0].get_xydata()
        pairs = set(zip(table(get_unspeeded_fit())[name], table(get_speeded_fit())[name], strict=True))
        assert len(drawn) == min(len(table(get_unspeeded_fit())), 1500)
        assert set(map(tuple, drawn)) <= pairs


def test_a_trace_has_each_chain_of_the_entry(ax):
    drawn = get_lines(plots.trace(get_posterior(), "difficulty", "item3", ax=ax))
    assert_array_equal(drawn["Chain 2"].get_ydata(), get_posterior().draws["difficulty"][1, :, 2])


def test_the_odds_ratio_map_marks_the_extreme_pairs(ax):
    check = checks.odds_ratios(get_unspeeded_fit(), replicates=100, seed=1)
    matrix = plots.odds_ratios(get_unspeeded_fit(), check=check, ax=ax).images[0].get_array()
    assert (matrix > 0).sum() == 2 * check.n_extreme > 0
    for pair, row in check.extreme.iterrows():
        stronger = row["observed"] > row["predicted"]
        assert matrix[tuple(map(get_speeded_responses().items.index, pair))] == (1 if stronger else 2)


def test_positions_are_cumulative_across_sections(ax):
    data = si.Responses(
        get_speeded_responses().codes[:300], sections={"$a$": "item1:item8", "b": "item9:item20"}
    )
    plots.proportion_by_position(si.Logistic("1pl").fit(data), ax=ax)
    observed = np.vstack([line.get_xydata() for line in ax.lines if line.get_label().endswith("Observed")])
    assert_allclose(observed, np.column_stack([range(1, 21), data.codes.mean(0)]))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["Observed", "Model"]
    assert "$a$" in get_texts(ax)


def test_the_gap_to_the_unspeeded_curve_is_the_speed_loss(ax):
    drawn = get_lines(
        plots.proportion_by_position(get_speeded_fit(), truth=MODEL.at(**make_true_parameters()), ax=ax)
    )
    unspeeded, model, true = (drawn[name].get_ydata() for name in ("With no time pressure", "Model", "True"))
    assert_allclose(unspeeded - model, get_speeded_fit().items["speed_loss"], atol=1e-3)
    assert 0 < np.abs(true - model).max() < 0.04


def test_a_long_test_is_pooled(ax):
    calibration = si.Logistic("1pl").at(difficulty=np.linspace(-2, 2, 170), theta_var=1)
    unpooled = checks.proportion_by_position(calibration)[["position", "expected"]].to_numpy()
    drawn = get_lines(plots.proportion_by_position(calibration, ax=ax))["Model"].get_xydata()
    assert_allclose(drawn, unpooled.reshape(17, 10, 2).mean(1))
    assert "means of 10" in ax.get_xlabel()


def test_an_outlier_is_marked_and_clipped(ax):
    calibration = si.Logistic("1pl").at(difficulty=[-1, 0, 1, 0, 0.5, -0.5, 25], theta_var=1)
    assert plots.item_estimates(calibration, ax=ax).get_ylim()[1] < 5
    assert (ax.lines[1].get_marker(), list(ax.lines[1].get_xdata())) == ("^", [7])
    assert "off the scale" in ax.get_ylabel()


def test_decay_follows_the_papers_formula(ax):
    parameters = make_true_parameters(eta_alpha=900, eta_beta=900, log_rate_mean=np.log(2), log_rate_var=1e-4)
    position, attempt_probability = get_lines(plots.decay_curves(MODEL.at(**parameters), ax=ax))[
        "Median examinee"
    ].get_data()
    assert_allclose(attempt_probability, np.minimum(1, (1.5 - position / 20) ** 2), atol=0.005)
    assert {"Middle 90%", "Middle 50%"} <= set(get_texts(ax))


def test_a_density_has_its_band_and_the_truth(ax):
    drawn = get_lines(
        plots.density(get_speeded_fit(), "eta", truth=MODEL.at(**make_true_parameters()), ax=ax)
    )
    eta, density = drawn["True"].get_data()
    assert_allclose(density, 6 * eta * (1 - eta), atol=0.01)
    assert_allclose(drawn["Fitted"].get_ydata(), checks.densities(get_speeded_fit())["eta"]["density"])
    assert "95% band" in get_texts(ax)


@pytest.mark.parametrize("family", [si.Logistic, si.HarderLater, si.Hybrid, si.MixtureRasch])
def test_every_family_can_be_drawn(family, ax):
    model = family() if family is si.MixtureRasch else family("1pl")
    calibration = make_example_calibration(model, make_placeholder_design(8), {})
    for trait in checks.densities(calibration):
        ax.clear()
        assert np.isfinite(get_lines(plots.density(calibration, trait, ax=ax))["Fitted"].get_ydata()).all()
    for plot, line in (plots.decay_curves, "Mean"), (plots.proportion_by_position, "Model"):
        assert len(get_lines(plot(calibration, ax=ax))[line].get_ydata()) == 8


def test_histograms_count_weights(ax):
    codes, weights = get_speeded_responses().codes[:200], np.resize([1, 4], 200)
    fit = MODEL.fit(si.Responses(codes, weights=weights), standard_errors=False)
    losses = np.resize([0.5, 5], 200)
    drawn = plots.points_lost(fit, scores=pd.DataFrame({"points_lost": losses}), ax=ax).patches[0].get_data()
    assert_allclose(drawn.values[drawn.values > 0], [0.2, 0.8])


def test_shuffled_order_shows_every_statistic_and_the_critical_value(ax):
    drawn = [list(line.get_ydata()) for line in plots.shuffled_order(FINDING, ax=ax).lines]
    assert drawn == [[90], [1, 12], [0, 2, 3], [25, 25]]


def test_names_are_not_parsed_as_mathtext(ax):
    names = ["$a^2$", "$\\no$", "<b>", "_x", "Жук"]
    fit = si.Logistic("1pl").fit(
        pd.DataFrame(simulate_responses(make_true_parameters(5), 100), columns=names)
    )
    assert set(names) <= set(get_texts(plots.odds_ratios(fit, ax=ax)))
    ax.clear()
    assert set(names[:2]) <= set(get_texts(plots.item_estimates(fit, fit, labels=names[:2], ax=ax)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.item_estimates(get_unspeeded_fit(), parameter="slope"), "Choose from difficulty"),
        (lambda: plots.estimates(get_unspeeded_fit(), get_speeded_fit(), "eta"), "Choose from theta"),
        (lambda: plots.estimates(get_unspeeded_fit(), get_posterior()), "different examinees"),
        (lambda: plots.density(get_unspeeded_fit(), "eta"), "Choose from theta"),
        (lambda: plots.shuffled_order(Finding("", "inconclusive", ("No order.",))), "No order"),
        (lambda: plots.trace(get_posterior(), "difficulty", "q9"), "Choose from item1"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(ValueError, match=message):
        call()
