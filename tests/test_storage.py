"""Saved results round-trip exactly, and loading an invalid file raises an error that names it."""

import enum
import io
import json
import pickle
import zipfile
from dataclasses import is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, cached_property
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal

import speedirt as si
from cases import FEATURES, REFERENCES, make_case
from exams import MODEL, get_speeded_fit, get_speeded_responses
from reports import get_analysis

pytestmark = pytest.mark.filterwarnings("ignore::speedirt.ConvergenceWarning")


def assert_deep_equal(actual, expected):
    """Compare every attribute recursively, so that one which is added but not saved fails here."""
    if isinstance(expected, si.Calibration | si.Responses) or is_dataclass(expected):
        assert type(actual) is type(expected)
        actual, expected = (
            {k: v for k, v in vars(x).items() if not isinstance(getattr(type(x), k, None), cached_property)}
            for x in (actual, expected)
        )
    if isinstance(expected, pd.DataFrame):
        assert_frame_equal(actual, expected, check_exact=True)
    elif isinstance(expected, pd.Index):
        assert_index_equal(actual, expected, exact=True)
    elif isinstance(expected, np.ndarray):
        assert_array_equal(actual, expected, strict=True)
    elif hasattr(expected, "keys"):
        assert actual.keys() == expected.keys()
        for key in expected:
            assert_deep_equal(actual[key], expected[key])
    elif isinstance(expected, list | tuple):
        assert type(actual) is type(expected)
        for pair in zip(actual, expected, strict=True):
            assert_deep_equal(*pair)
    else:
        assert actual == expected or (actual != actual and expected != expected)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.speedirt"


def save_and_reload(result, path):
    result.save(path)
    loaded = si.load(path)
    assert_deep_equal(loaded, result)
    assert_deep_equal(pickle.loads(pickle.dumps(loaded)), result)
    return loaded


@cache
def make_small_fit():
    return si.Logistic("1pl").fit(si.Responses(get_speeded_responses().codes[:200, :5]), threads=1)


@cache
def make_posterior():
    data = make_case(si.HarderLater()).calibration.simulate(80, seed=1)
    return si.HarderLater("2pl").sample(
        data, sampler="gibbs", chains=2, draws=10, warmup=10, seed=2**64 - 1, threads=1
    )


@pytest.mark.parametrize("model", REFERENCES, ids=repr)
def test_every_model_and_design_round_trips(model, path):
    case = make_case(model, FEATURES)
    loaded = save_and_reload(case.calibration, path)
    assert loaded.model == model
    assert_deep_equal(loaded.score(case.simulate()), case.calibration.score(case.simulate()))
    assert_deep_equal(loaded.simulate(9, seed=1), case.calibration.simulate(9, seed=1))


def test_fixed_values_and_priors_round_trip(path):
    priors = {"guessing": {"a": si.Beta(5, 17), "b": None}, "discrimination": si.LogNormal(0, 0.5)}
    fixed = {"difficulty": np.array([0.1, np.nan, 1 / 3]), "guessing": {"c": np.float32(0.2)}}
    for model in si.Logistic("3pl", fixed=fixed, priors=priors), si.Logistic("3pl", priors=None):
        save_and_reload(
            model.at(difficulty={"a": 0.1, "b": 0, "c": 1 / 3}, discrimination=1, guessing=0.2, theta_var=1),
            path,
        )


def test_a_loaded_fit_gives_identical_results(path):
    case = make_case(si.Hybrid(classes=3), FEATURES)
    outcomes = case.calibration.simulate(400, seed=1).outcomes
    data = si.Responses(outcomes, weights=np.resize([0.5, 1.5, 0], 400))
    anchored = si.Logistic("1pl", fixed={"difficulty": {"item1": -2, "item2": 0, "item3": 2}}).fit(
        get_speeded_responses()
    )
    assert anchored.anchor_drift["drifts"].any()
    for fit in (
        case.model.fit(data, threads=1),
        anchored,
        get_speeded_fit(),
        si.Logistic().fit(data, standard_errors=False),
    ):
        loaded = save_and_reload(fit, path)
        assert loaded.summary() == fit.summary()
        for member in "covariance", "item_intervals":
            assert_deep_equal(getattr(loaded, member), getattr(fit, member))
        for method in "score", "points_lost_by_group":
            assert_deep_equal(getattr(loaded, method)(), getattr(fit, method)())
        assert_deep_equal(loaded.data.outcomes, fit.data.outcomes)
        assert si.compare(loaded, fit)["delta_aic"].tolist() == [0, 0]


def test_a_loaded_posterior_gives_identical_results(path):
    loaded = save_and_reload(make_posterior(), path)
    assert loaded.summary() == make_posterior().summary()
    assert_deep_equal(loaded.draws, make_posterior().draws)
    assert_deep_equal(loaded.plausible_values(seed=1), make_posterior().plausible_values(seed=1))
    assert_series_equal(loaded.dic(), make_posterior().dic(), check_exact=True)


@pytest.mark.parametrize("name", ["booklets", "small"])
def test_a_loaded_analysis_gives_identical_results(name, path):
    loaded = save_and_reload(get_analysis(name), path)
    assert loaded.to_dict() == get_analysis(name).to_dict()
    assert_deep_equal(loaded.tables(), get_analysis(name).tables())
    assert (
        sum(
            array.startswith("arrays/") and b"|u1" in content[:64]
            for array, content in read_members(path).items()
        )
        == 1
    )


@pytest.mark.parametrize("make_result", [get_speeded_fit, make_posterior])
def test_without_responses_gives_identical_scores(make_result, path):
    result = make_result()
    loaded = save_and_reload(result.without_responses(), path)
    assert type(loaded) is si.Calibration
    assert_deep_equal(loaded.score(result.data), result.score())
    assert_deep_equal(loaded.items, result.items[loaded.items.columns])
    assert ("NOT CONVERGED" in loaded.summary()) != result.converged


def test_without_responses_saves_no_examinee_data(path):
    table = pd.DataFrame(make_small_fit().data.codes, [f"secret{k // 2}" for k in range(200)])
    fit = si.Logistic("1pl").fit(table)
    fit.save(path)
    assert b"secret7" in read_members(path)["speedirt.json"]
    fit.without_responses().save(path)
    (document,) = read_members(path).values()
    assert b"secret" not in document


DAYS = pd.date_range("2024-03-30", periods=4)
INDEXES = [
    pd.RangeIndex(9, 1, -2, name="row"),
    pd.Index([7, 7, -3, 2**62], name=0),
    pd.Index([1, 2, 3, 2**64 - 1], "uint64", name=("a", 1)),
    pd.Index([0.1, np.nan, np.inf, 2], "float32"),
    pd.Index([True, False, True, True]),
    pd.Index(["007", "=1+1", 'é"\n\ud800', None], object),
    pd.Index(["a", None, "NA", "nan"]),
    pd.Index(["a", None, "b", "c"], "string"),
    pd.Index([1, None, 2**60 + 1, 4], "Int64"),
    pd.Index([1, "1", (1, ("b", None)), 1.5], tupleize_cols=False),
    pd.Index([(1, 2), (1, 3), (2, 2), (2, 3)], tupleize_cols=False),
    pd.Index([date(2024, 2, 29), time(1, 2), Decimal("1.10"), UUID(int=5)]),
    pd.Index([b"\xff", datetime(2024, 1, 2, 3), timedelta(seconds=1.5), pd.NA]),
    pd.CategoricalIndex(["b", None, "a", "b"], ["c", "b", "a"], ordered=True, name="kind"),
    DAYS,
    DAYS.tz_localize("Europe/Berlin").as_unit("s"),
    DAYS.tz_localize("-03:30").where([True, False, True, True]),
    DAYS - DAYS[1],
    DAYS.to_period("D").where([True, False, True, True]),
    pd.interval_range(0, 1, 4, closed="left"),
    pd.MultiIndex.from_arrays(
        [["a", "a", None, "b"], DAYS, pd.Categorical([1, 2, 1, 2])], names=["x", None, 3]
    ),
]


def fit_with_index(index):
    return si.Logistic("1pl").fit(
        pd.DataFrame([[0, 1, 0], [1, 0, 0], [1, 1, 0], [0, 1, 1]], index), threads=1
    )


@pytest.mark.parametrize("index", INDEXES, ids=lambda index: f"{type(index).__name__}-{index.dtype}")
def test_every_index_type_round_trips(index, path):
    assert_index_equal(save_and_reload(fit_with_index(index), path).score().index, index, exact=True)


def test_labels_of_a_user_defined_class_are_saved_as_text(path):
    with pytest.warns(UserWarning, match="Seat are saved as text"):
        fit_with_index(pd.Index(list(enum.Enum("Seat", "A B C D")))).save(path)
    assert si.load(path).data.index[0] == "Seat.A"


def test_an_interrupted_write_preserves_the_existing_file(path, monkeypatch):
    def interrupt_write(member, *_, **__):
        member.write(b"half")
        raise KeyboardInterrupt

    make_small_fit().save(path)
    monkeypatch.setattr(np.lib.format, "write_array", interrupt_write)
    with pytest.raises(KeyboardInterrupt):
        get_speeded_fit().save(path)
    assert list(path.parent.iterdir()) == [path]
    assert_deep_equal(si.load(path), make_small_fit())


def test_a_failed_write_preserves_the_existing_file(path):
    resource = pytest.importorskip("resource")
    fit, original_limit = get_speeded_fit(), resource.getrlimit(resource.RLIMIT_FSIZE)
    make_small_fit().save(path)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, original_limit[1]))
    try:
        with pytest.raises(OSError, match=path.name):
            fit.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limit)
    assert list(path.parent.iterdir()) == [path]
    assert_deep_equal(si.load(path), make_small_fit())


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, content):
    with zipfile.ZipFile(path, "w") as archive:
        for name, member in content.items():
            archive.writestr(name, json.dumps(member) if isinstance(member, dict) else member)


def encode_npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d, m: d.update(version=3), "format version 3.*Upgrade"),
        (lambda d, m: d.update(kind="forecast"), "forecast.*Upgrade"),
        (lambda d, m: d["model"].update(family="sudden"), "sudden.*Upgrade"),
        (lambda d, m: d["model"]["options"].update(fatigue=True), "fatigue.*Upgrade"),
        (lambda d, m: d.update(format="other"), "is not a saved speedirt result"),
        (lambda d, m: m.pop("speedirt.json"), "is not a saved speedirt result"),
        (lambda d, m: d.pop("loglik"), "damaged .loglik is missing"),
        (lambda d, m: d["parameters"]["difficulty"]["labels"].reverse(), "damaged"),
        (lambda d, m: d["parameters"]["theta_var"].update(estimate=[-1]), "damaged .theta_var is -1"),
        (lambda d, m: m.pop(d["covariance"]), "damaged"),
        (lambda d, m: m.update({d["covariance"]: encode_npy(np.eye(2))}), "wrong shape"),
        (
            lambda d, m: m.update({d["covariance"]: encode_npy(np.full((6, 6), print))}),
            "not an array of float64",
        ),
        (lambda d, m: m.update({d["responses"]["outcomes"]: encode_npy(np.full((5, 200), 5, "u1"))}), "code"),
    ],
)
def test_a_newer_or_inconsistent_file_raises_an_error_with_its_path(change, message, path):
    make_small_fit().save(path)
    content = read_members(path)
    content["speedirt.json"] = json.loads(content["speedirt.json"])
    change(content["speedirt.json"], content)
    write_members(path, content)
    with pytest.raises(si.DataError, match=f"{path.name} .*{message}"):
        si.load(path)


@pytest.mark.parametrize("content", [b"", b"id,q1\n1,0\n", pickle.dumps(MODEL)])
def test_a_file_of_another_format_raises_an_error_with_its_path(content, path):
    path.write_bytes(content)
    with pytest.raises(si.DataError, match=f"{path.name} is not a saved speedirt result"):
        si.load(path)


@settings(max_examples=150)
@given(st.data())
def test_a_corrupt_or_truncated_file_is_rejected_or_loads_unchanged(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "changed.speedirt"
    make_small_fit().save(path)
    content = bytearray(path.read_bytes())
    offset = data.draw(st.integers(0, len(content) - 1))
    content[offset] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content[:offset] if data.draw(st.booleans()) else content)
    try:
        assert_deep_equal(si.load(path), make_small_fit())
    except si.DataError as error:
        assert path.name in str(error)  # noqa: PT017


def iterate_fields(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node[:2]):
        yield node, key
        if isinstance(value, dict | list):
            yield from iterate_fields(value)


@settings(max_examples=150)
@given(st.sampled_from([make_small_fit, make_posterior]), st.data())
def test_an_invalid_field_is_rejected_on_loading_or_has_no_effect(tmp_path_factory, make_result, data):
    path = tmp_path_factory.getbasetemp() / "edited.speedirt"
    make_result().save(path)
    content = read_members(path)
    document = json.loads(content["speedirt.json"])
    node, key = data.draw(st.sampled_from(list(iterate_fields(document))))
    node[key] = data.draw(st.sampled_from([None, True, -1, 10**30, 0.5, "x", [], [[]], {}, {"map": 1}]))
    write_members(path, content | {"speedirt.json": document})
    try:
        loaded = si.load(path)
    except si.DataError as error:
        assert path.name in str(error)  # noqa: PT017
    else:
        assert len(loaded.population) == len(make_result().population)
