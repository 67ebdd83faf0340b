"""Any input to the core gives a result, or an error that names the invalid argument or the limit."""

import math
import re
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import speedirt as si
from cases import REFERENCES, make_case, make_order
from speedirt import _core
from speedirt._bindings import to_native_design, to_native_responses
from test_kernel import make_random_case

EXTREME_INTEGERS = st.sampled_from([-(2**63), -1, 0, 1, 2, 7, 8, 2**31 - 1, 2**62])
EXTREME_FLOATS = st.sampled_from(
    [math.nan, math.inf, -math.inf, -1e300, -50, -1, 0, 1e-300, 1e-4, 0.999, 1, 50, 400, 1e14, 1e300]
)
MODELS = st.sampled_from(list(REFERENCES))


@contextmanager
def allow_error(*patterns, integers=()):
    """Allow a ValueError whose message matches one of `patterns`, ignoring case. Any other error fails.

    pybind11's TypeError is allowed only if one of `integers` is negative or exceeds 32 bits.
    """
    try:
        yield
    except ValueError as error:
        if not any(re.search(pattern, str(error), re.IGNORECASE) for pattern in patterns):
            raise
    except TypeError as error:
        if "incompatible" not in str(error) or all(0 <= value < 2**31 for value in integers):
            raise


@pytest.mark.parametrize(
    "error",
    [ValueError("vector::reserve"), KeyError("weights"), TypeError("incompatible function arguments")],
)
def test_allow_error_propagates_unexpected_errors(error):
    with pytest.raises(type(error)), allow_error("weights", integers=[1]):
        raise error


def mutate_values(data, values, choices):
    """Replace one of `values` by a draw from `choices`, or change their number."""
    values = np.array(values).ravel().tolist()
    if values and data.draw(st.integers(0, 4)):
        values[data.draw(st.integers(0, len(values) - 1))] = data.draw(choices)
        return values
    return data.draw(st.sampled_from([[], values[:-1], values * 2]))


def call_every_method(calibration, responses):
    """Call every method, and assert that each returns a value for each row."""
    row_count = len(calibration.person_loglik(responses, 1, None))
    assert all(len(column) == row_count for column in calibration.score(responses, 1, None).values())
    assert len(calibration.plausible_values(responses, 2, 1, 1, None)["theta"]) == 2 * row_count
    assert len(calibration.replicate(responses, 1, 1, None)[1]) == row_count
    assert len(calibration.simulate(3, 1, 1, None)[1]) == 3
    assert len(calibration.chance_of_losing(responses, [2] * row_count, 0.01, 1, None)) == row_count
    intervals = calibration.loss_intervals(responses, _core.FitError({}, 1, False), 1, None)
    assert all(len(column) == row_count for column in intervals.values())
    calibration.speed_loss()
    calibration.loglik_by_draw(responses, 1, None)
    for method in calibration.class_probabilities, calibration.conditional_deviance:
        with allow_error("latent class"):
            method(responses, 1, None)


def test_valid_input_is_accepted():
    """Without this, the tests below could pass on calls that always raise."""
    case = make_case(si.Hybrid(classes=3))
    call_every_method(case.calibration.native_calibration, to_native_responses(case.simulate()))
    run_estimator(case.model.to_native(case.design), to_native_responses(case.simulate(12)), "fit")


def run_estimator(model, responses, method, start=None):
    if method == "fit":
        assert "difficulty" in _core.fit(model, responses, True, 100, 2, 4, start or {}, 1, None)["estimate"]
    elif method == "gain":
        _core.speed_gain(model, responses, start or {}, 1)
    else:
        assert _core.sample(model, responses, method, 1, 2, 4, 1, 1, 1, None)["length"] == 2


@settings(max_examples=60)
@given(MODELS, st.sampled_from(["fit", "gain", "nuts", "gibbs"]), st.data())
def test_no_tiny_exam_crashes_the_core(model, method, data):
    """Forms and sections can be empty, and items on no form."""
    max_count = 2
    if method == "gibbs":  # it supports only these models, with one form, section and group
        model, max_count = (
            data.draw(st.sampled_from([si.Logistic("3pl"), si.GradualChange(), si.HarderLater()])),
            1,
        )
    item_count, row_count, form_count, section_count, group_count = (
        data.draw(st.integers(1, maximum)) for maximum in (5, 6, max_count, max_count, max_count)
    )

    def draw_indices(size, choices):
        return np.array(data.draw(st.lists(st.integers(0, choices - 1), min_size=size, max_size=size)))

    def draw_form():
        section_of = draw_indices(item_count, section_count + 1)
        section_items = [np.flatnonzero(section_of == index).tolist() for index in range(section_count)]
        presented.update(*section_items)
        return [
            _core.Section(columns, range(1, len(columns) + 1), len(columns) + draw_indices(1, 3)[0], k)
            for k, columns in enumerate(section_items)
        ]

    names, presented = list("abcde"[:item_count]), set()
    design = _core.Design(
        [draw_form() for _ in range(form_count)],
        list("xy"[:section_count]),
        list("fm"[:group_count]),
        [],
        False,
        [],
    )
    cells = np.array([0, 1, 0, 1, 3])[draw_indices(row_count * item_count, 5)]
    responses = _core.Responses(
        names,
        cells,
        design,
        draw_indices(row_count, form_count),
        draw_indices(row_count, group_count),
        np.empty(0),
        False,
    )
    start = data.draw(
        st.dictionaries(st.sampled_from(["difficulty", "theta_var"]), st.lists(EXTREME_FLOATS, max_size=1))
    )
    # These options count positions, so a short section can make them invalid.
    option_errors = [name for name in ("classes", "first_speeded") if hasattr(model, name)]
    with allow_error(r"group '[fm]'", "right and a wrong answer", *option_errors, *start):
        run_estimator(model._make_native({}, {}), responses, method, start)
    # If no form has an item, no difficulty is active, and the core reports it as missing.
    with allow_error(*option_errors, *["difficulty"] * (not presented)):
        native, known = model._make_native({}, {}), make_case(model).calibration.parameter_values
        values = {p.name: known[p.name][-1:] for p in native.parameters(names, design, False)}
        values |= {"share": [1 / 3]} if "share" in values else {}
        call_every_method(_core.Calibration(native, names, values, design), responses)


@settings(max_examples=150)
@given(MODELS, st.data())
def test_no_design_or_responses_crash_the_core(model, data):
    case = make_case(model)
    arguments = {
        "items": range(7),
        "positions": range(1, 8),
        "length": [7],
        "part": [0],
        "constructed": [6],
        "form": [0] * 6,
        "group": [0] * 6,
        "shares": [1],
        "weights": [1] * 6,
        "cells": case.simulate(6).codes.ravel(),
    }
    name = data.draw(st.sampled_from(list(arguments)))
    extreme = EXTREME_FLOATS if name in ("shares", "weights") else EXTREME_INTEGERS
    is_scalar = name in ("length", "part")
    arguments[name] = [data.draw(extreme)] if is_scalar else mutate_values(data, arguments[name], extreme)
    pattern = {
        "items": "columns|position for each item",
        "positions": "position",
        "cells": r"\bcells?\b|`form`",  # `form` has a value for each row of `cells`
        "length": "length|positions",
    }.get(name, rf"\b{name}\b")
    with allow_error(pattern, integers=arguments[name] if extreme is EXTREME_INTEGERS else ()):
        section = _core.Section(
            arguments["items"], arguments["positions"], arguments["length"][0], arguments["part"][0]
        )
        design = _core.Design([[section]], [""], [""], arguments["constructed"], False, arguments["shares"])
        cells, form, group, weights = (
            np.array(arguments[name]) for name in ("cells", "form", "group", "weights")
        )
        responses = _core.Responses(
            case.design.items, cells, design, form, group, weights, data.draw(st.booleans())
        )
        native = model.to_native(case.design)
        call_every_method(
            _core.Calibration(native, case.design.items, case.calibration.parameter_values, design), responses
        )
        run_estimator(native, responses, "fit")


@settings(max_examples=150)
@given(MODELS, st.sampled_from(["known", "draws", "derivatives", "start", "fixed"]), st.data())
def test_no_parameter_value_crashes_the_core(model, entry_point, data):
    case = make_case(model)
    values, responses = dict(case.calibration.parameter_values), to_native_responses(case.simulate())
    name = data.draw(st.sampled_from(list(values)))
    values[name] = mutate_values(data, values[name], EXTREME_FLOATS)
    native = model.to_native(case.design)
    other_arguments = {"draws": ["draws"], "derivatives": [r"\b(values|tolerance|point)\b"]}.get(
        entry_point, []
    )
    with allow_error(name, *other_arguments):
        if entry_point == "known":
            call_every_method(
                _core.Calibration(native, case.design.items, values, to_native_design(case.design)), responses
            )
        elif entry_point == "draws":
            call_every_method(case.calibration.native_calibration.with_draws(values), responses)
        elif entry_point == "derivatives":
            flat = np.concatenate([values[name] for name in model.get_layout(case.design)])
            _core._derivatives(native, responses, flat, flat, data.draw(EXTREME_FLOATS | st.just(1e-2)))
            _core._sampling_prior(native, responses, np.resize(flat, 100))
        elif entry_point == "start":
            run_estimator(native, responses, "fit", {name: values[name]})
        else:
            run_estimator(model._make_native({name: values[name]}, {}), responses, "fit")


@settings(max_examples=100)
@given(MODELS, st.data())
def test_no_option_or_prior_crashes_the_core(model, data):
    case = make_case(model)
    options = model.get_native_options()
    option = data.draw(st.sampled_from(list(options)))
    options[option] = data.draw(EXTREME_INTEGERS)
    kind = data.draw(st.sampled_from(["normal", "lognormal", "beta", "gamma", "inversegamma", "uniform"]))
    name = data.draw(st.sampled_from(list(case.parameters)))
    priors = {name: [_core.Prior(kind, data.draw(EXTREME_FLOATS), data.draw(EXTREME_FLOATS))]}
    if data.draw(st.booleans()):
        options, expected_errors = model.get_native_options(), allow_error(rf"\b{kind}\(", name)
    else:
        priors, expected_errors = {}, allow_error(option, integers=[options[option]])
    with expected_errors:
        native = _core.Model(model.family, model.core, {}, priors, True, options)
        responses = to_native_responses(case.simulate(12))
        run_estimator(native, responses, "fit")
        if model.family == "logistic":
            run_estimator(native, responses, "nuts")


@settings(max_examples=100)
@given(MODELS, st.lists(EXTREME_FLOATS, max_size=6), EXTREME_FLOATS | st.just(0.01), st.data())
def test_no_request_for_nodes_crashes_the_core(model, points, tolerance, data):
    native = make_case(model).calibration.native_calibration
    form, group, part = data.draw(st.just([0, 0, 0]) | st.lists(EXTREME_INTEGERS, min_size=3, max_size=3))
    stratum_errors = ["form.*group"] if form or group else []
    nodes_errors = [*stratum_errors, *["tolerance"] * (tolerance != 0.01), *["theta"] * bool(points)]
    with allow_error(*nodes_errors, integers=[form, group]):
        theta, weight, _ = native.nodes(form, group, tolerance, np.array(points))
        assert len(theta) == len(weight)
    with allow_error(*stratum_errors, "score", integers=[form, group, part]):
        assert np.isfinite(native.examinees_at(form, group, part, np.array(points))["reach"]).all()


@settings(max_examples=200)
@given(st.integers(0, 50), st.data())
def test_the_kernel_rejects_every_wrong_shape(seed, data):
    codes, weights, (section,), of_ability = make_random_case(seed, 5, [4])
    arrays = section | {"codes": codes, "weights": weights, "of_ability": of_ability}
    # The number of functions is the one length that no other array repeats.
    unconstrained = [("of_ability", 0), ("functions", 1)]
    axes = [
        (k, axis)
        for k, v in arrays.items()
        for axis in range(v.ndim)
        if v.shape[axis] and (k, axis) not in unconstrained
    ]
    name, axis = data.draw(st.sampled_from(axes))
    arrays[name] = np.delete(arrays[name], 0, axis)
    # The first array with a dimension defines it, so a mismatch is reported on the next array that has it.
    pattern = {
        ("codes", 0): "^weights ",
        ("codes", 1): "columns",
        ("items", 0): "^(first_rushed|worked) ",
        ("first_rushed", 0): "^(first_rushed|reach) ",
        ("worked_slope", 2): "^rushed_slope ",
        ("trait_slope", 1): "^reach_trait ",
        ("trait_slope", 2): "^(trait_slope|log_weight_slope) ",
    }.get((name, axis), f"^{name} ")
    with pytest.raises(ValueError, match=pattern):
        _core._kernel(arrays["codes"], arrays["weights"], [arrays], arrays["of_ability"], False, 1)


@settings(max_examples=100)
@given(st.integers(0, 50), st.booleans(), st.data())
def test_no_value_crashes_the_kernel(seed, use_double, data):
    codes, weights, (section,), of_ability = make_random_case(seed, 5, [4])
    arrays = section | {"codes": codes, "weights": weights}
    name = data.draw(st.sampled_from([name for name, array in arrays.items() if array.size]))
    extreme = data.draw(EXTREME_FLOATS if arrays[name].dtype == float else EXTREME_INTEGERS)
    arrays[name] = np.where(
        np.arange(arrays[name].size) % data.draw(st.integers(1, 3)), arrays[name].ravel(), np.array(extreme)
    ).reshape(arrays[name].shape)
    with allow_error({"codes": r"\bcells?\b", "items": "^items |columns"}.get(name, f"^{name} ")):
        result = _core._kernel(arrays["codes"], arrays["weights"], [arrays], of_ability, use_double, 1)
        assert len(result["pattern"]) == 5


CALIBRATION = si.Logistic("1pl").at(difficulty=np.linspace(-1, 1, 100), theta_var=1)


def make_item_bank(form_count):
    """Return two examinees on each of `form_count` disjoint forms of 100 items."""
    items = np.char.add("q", np.arange(100 * form_count).astype(str)).reshape(form_count, 100)
    design = si.Design.of(
        items.ravel(), order=make_order(**{f"f{k:02}": form_items for k, form_items in enumerate(items)})
    )
    form_of = np.arange(2 * form_count) // 2
    codes = np.where(
        form_of[:, None] == np.arange(100 * form_count) // 100, np.arange(2 * form_count)[:, None] % 2, 3
    )
    return si.Responses.from_codes(codes, design, form_of)


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: CALIBRATION.simulate(10**9), "1,000,000,000 examinees.* 100,000,000"),
        (lambda: CALIBRATION.simulate(10**8 // 2), "5,000,000,000 cells.* 4,000,000,000"),
        (
            lambda: CALIBRATION.plausible_values(CALIBRATION.simulate(20_000, seed=1), 100_000),
            "plausible values.* 33 GB.* 16 GB",
        ),
        (
            lambda: CALIBRATION.model.sample(CALIBRATION.simulate(50, seed=1), draws=10**7),
            r"draws.* \d+ GB.* 16 GB",
        ),
        (lambda: si.Logistic("1pl").at(difficulty=[0] * 3001, theta_var=1), "3,?001 items.* 3,?000"),
        (lambda: si.Logistic().fit(make_item_bank(60)), "information matrices of 6,?000 items.* 16 GB"),
        (
            lambda: CALIBRATION.model.at(make_item_bank(60).design, difficulty=0, theta_var=1).score(
                pd.DataFrame({"q0": np.arange(10**6) % 2, "q1": 1})
            ),
            "6,000,000,000 cells.* 4,000,000,000",
        ),
        (
            lambda: CALIBRATION.model.at(si.Design.of("ab", groups=range(1001)), difficulty=0),
            "1,001 groups.* 1,000",
        ),
    ],
)
def test_exceeding_a_limit_reports_the_size_and_the_limit(call, pattern):
    with pytest.raises(si.DataError, match=pattern):
        call()
