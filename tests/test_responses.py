import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from speedirt.data import Responses, as_responses
from speedirt.errors import DataError

SCORED = np.array([[1, 0, 1], [0, 0, 1], [1, 1, 0], [0, 1, 1]])
WITH_BLANKS = np.array([[1, np.nan, 0], [np.nan, 1, 1]])
LETTERS = pd.DataFrame({"q1": ["A", "b", " a"], "q2": ["C", "D", "D"], "q3": ["B", "B", "C"]})
LETTER_CODES = [[1, 0, 1], [0, 1, 1], [1, 1, 0]]  # LETTERS under the key ADB


def get_codes(table, **options):
    return Responses(table, **options).codes.tolist()


def make_random_responses(rows, items):
    return np.random.default_rng(1).integers(0, 2, (rows, items)).astype(float)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", ">i4", "u8", "f2", "f4", ">f8", "g", "c8", "O", "U3", "S3"]
)
@pytest.mark.parametrize(
    "layout", [np.ascontiguousarray, np.asfortranarray, lambda a: a.repeat(2, 1)[:, ::2]]
)
def test_arrays_of_any_type_and_layout(dtype, layout):
    data = Responses(layout(SCORED.astype(dtype)))
    assert data.codes.tolist() == SCORED.tolist()
    assert data.codes.dtype == np.uint8
    assert data.codes.flags.c_contiguous
    assert (data.items, data.named_items) == (("item1", "item2", "item3"), False)


@pytest.mark.parametrize(
    "table",
    [
        WITH_BLANKS,
        np.ma.masked_equal([[1, 999, 0], [999, 1, 1]], 999),
        np.ma.masked_equal([["1", "x", "0"], ["x", "1", "1"]], "x"),
        [[1, None, 0], [pd.NA, True, 1.0]],
        [["1", "", "0"], ["NA", " 1", "1.0"]],
        pd.DataFrame(WITH_BLANKS).astype("Int64"),
        pd.DataFrame(WITH_BLANKS).astype("boolean"),
        pd.DataFrame(WITH_BLANKS).astype("string"),
        pd.DataFrame(WITH_BLANKS).astype(pd.CategoricalDtype([7, 1, 0])),
        pd.DataFrame(WITH_BLANKS).astype("float[pyarrow]"),
        pd.DataFrame(WITH_BLANKS).astype(pd.SparseDtype()),
        pl.DataFrame(WITH_BLANKS, orient="row"),
        pl.LazyFrame({"a": [True, None], "b": ["NA", "1"], "c": pl.Series([0, 1], dtype=pl.UInt8)}),
        pl.DataFrame({"a": [1, None], "b": pl.Series([None, "1"], dtype=pl.Categorical), "c": [False, True]}),
    ],
)
def test_every_representation_of_a_blank(table):
    assert get_codes(table) == [[1, 0, 0], [0, 1, 1]]
    assert get_codes(table, unanswered="skip") == [[1, 3, 0], [3, 1, 1]]
    assert get_codes(table, not_presented="") == [[1, 3, 0], [3, 1, 1]]


def compute_expected_outcomes(row, declared):
    names = {0: "wrong", 1: "right", 6: "not_reached", 7: "not_presented", 9: "omitted"}
    if set(row) <= {7, 9}:
        return ["not_presented"] * len(row)
    outcomes = [names[cell] for cell in row]
    if not declared:
        last = max(j for j, cell in enumerate(row) if cell < 2)
        for j in [j for j in range(last, len(row)) if row[j] == 9][1:]:
            outcomes[j] = "not_reached"
    return outcomes


@given(
    arrays(int, st.tuples(st.integers(1, 6), st.integers(1, 7)), elements=st.sampled_from([0, 1, 6, 7, 9])),
    st.booleans(),
    st.sampled_from(["wrong", "skip"]),
)
def test_outcomes_follow_the_definition_and_round_trip(table, declared, unanswered):
    table = table if declared else np.where(table == 6, 9, table)
    data = Responses(
        table, omitted="9", not_presented=[7.0], not_reached=declared * [6] or None, unanswered=unanswered
    )
    expected = [compute_expected_outcomes(row, declared) for row in table.tolist()]
    assert data.outcomes.to_numpy().tolist() == expected
    likelihood = {"wrong": 0, "right": 1, "not_presented": 3}
    blank = 0 if unanswered == "wrong" else 3
    assert data.codes.tolist() == [[likelihood.get(outcome, blank) for outcome in row] for row in expected]
    assert data.absent.tolist() == [set(row) == {"not_presented"} for row in expected]
    assert get_codes(data.outcomes) == data.codes.tolist()
    assert Responses(data.outcomes.astype(str)).outcomes.equals(data.outcomes)


def test_summary_counts_blanks_and_absent_examinees():
    table = [[1, None, None, None], [None] * 4, [0, None, 1, 1], [0, 1, 1, 0]]
    data = Responses(table)
    assert "4 blanks scored wrong: 2 omitted, 2 not reached." in data.summary()
    assert "1 examinee with no answers" in repr(data)
    assert "4 blanks skipped" in Responses(table, unanswered="skip").summary()


@pytest.mark.parametrize(
    "key",
    [
        "ADB",
        "a, d, b",
        list("ADB"),
        np.array(list("ADB")),
        {"q3": "B", "q1": "A", "Q2": "D"},
        pd.Series({"q2": "D", "q1": "A", "q3": "B"}),
        pd.DataFrame({"key": list("BDA"), "item": ["q3", "q2", "q1"]}),
    ],
)
def test_key_formats(key):
    assert get_codes(LETTERS, key=key) == LETTER_CODES


def test_keys_with_alternatives_multiple_select_and_free_responses():
    assert get_codes(LETTERS, key=[["A", "B"], "C|D", "C"]) == [[1, 1, 0], [1, 1, 0], [1, 1, 1]]
    table = [["ACD", "12.50", "T"], ["AC", "7", "F"], ["A", "12.5", "t"]]
    assert get_codes(table, key=["ACD", 12.5, "T"]) == [[1, 1, 1], [0, 0, 0], [0, 1, 1]]


def test_option_order_is_ignored_in_multiple_select_but_not_in_rankings():
    assert get_codes([["CA", "ABC"], ["AB", "CBA"]], key=["AC", "ABC"]) == [[1, 1], [0, 0]]


def test_polars_responses_key_and_order():
    table = pl.from_pandas(LETTERS).with_columns(id=pl.Series(["07", "08", "09"]))
    level = pl.Series(["high", "low", "low"], dtype=pl.Enum(["low", "high"]))
    key = pl.DataFrame({"item": ["q3", "q2", "q1"], "key": list("BDA")})
    data = Responses(table, key=key, order=key.with_columns(position=pl.Series([1, 2, 3])), group=level)
    assert (data.codes.tolist(), data.index.tolist()) == (LETTER_CODES, ["07", "08", "09"])
    assert (data.design.groups, data.design.forms[0].items) == (("low", "high"), [2, 1, 0])


@pytest.mark.parametrize("key", [2, "2", 2.0, "222"])
def test_one_key_for_all_items(key):
    assert get_codes(SCORED + 1, key=key) == SCORED.tolist()


def test_cut_is_strict_and_can_differ_by_item():
    table = pd.DataFrame({"a": [7.5, 8, 9], "b": [0, 1, 2], "c": ["A", "B", "A"]})
    assert get_codes(table, items="a", cut="7.5") == [[0], [1], [1]]
    assert get_codes(table, cut={"a": 8, "b": 0}, key={"c": "A"}) == [[0, 0, 1], [0, 1, 0], [1, 1, 1]]


def test_declared_codes():
    table = [["A", "*", -99], ["ab", "B", "C"]]
    assert get_codes(table, key="ABC", wrong="*,AB", not_presented="-99") == [[1, 0, 3], [0, 1, 1]]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (SCORED + 1, {}, r"Values seen: 1, 2\..*--key 2"),
        ([[0, 9], [9, 1]], {}, r"Values seen: 0, 1, 9\..*omitted=9 \(--omitted 9\).*--not-reached"),
        ([[0, -99], [1, 1]], {}, "value -99 .*item2 at row 1"),
        ([[0, 257], [1, 1]], {}, "value 257 "),
        ([[0, -128], [1, 1]], {}, "value -128 "),
        ([[0, 0.5], [1, 1]], {}, "value 0.5 .*--cut"),
        ([[0, np.inf], [1, 1]], {}, "value INF "),
        ([[1, 8], [5, 2]], {"key": "12"}, "value 8 "),
        ([[1, 0], [3, 2]], {"key": "12"}, "value 0 "),
        ([["A", "*"], ["C", "B"]], {"key": "AB"}, r"value \* "),
        ([["A", "X"], ["C", "B"]], {"key": "AB"}, "value X "),
        ([["A", "AB"], ["C", "B"]], {"key": "AB"}, "value AB .*--wrong"),
        (SCORED, {"key": "ABC"}, "values 0, 1 "),
        ([[0, 9], [2, 1]], {"cut": 1}, "value 9 "),
        ([[0, 99], [10, 9]], {"cut": 7.5}, "value 99 "),
        (SCORED, {"omitted": 9, "wrong": "9.0"}, "9 is declared in both"),
        (LETTERS, {"key": "ADB", "omitted": "d"}, "D is the right answer to q2"),
        (LETTERS, {"key": "AD"}, "2 values, but there are 3 items"),
        (LETTERS, {"key": {"q1": "A", "q2": "D", "x": "B"}}, "do not have: x. .*no entry for q3"),
        (LETTERS, {"key": {"q1": "A", "q2": "D"}}, "no entry for q3.*--items"),
        (LETTERS, {"key": ["A", None, "B"]}, "key for q2 is blank"),
        (LETTERS, {"key": "ADB", "cut": 1}, "applies to none"),
        (LETTERS, {"items": "q1,q9"}, "q9, which is not among the columns"),
        (LETTERS, {"items": "q3:q1"}, "against the order"),
        (LETTERS, {"id": "who"}, "--id.* names who"),
        (pd.DataFrame(SCORED, columns=["a", "b", "a"]), {}, "Duplicate item names: a"),
        ({"id": [7, 8, 7], "a": [0, 1, 1]}, {}, "Duplicate IDs in id: 7"),
        ({"id": ["x", None], "a": [0, 1]}, {}, "Row 2 .* no ID"),
        (
            {"a": [0, 1], "b": [1, 1], "town": ["Ely", "Ely"]},
            {},
            r"not look like items: town \(ELY\).*--items",
        ),
        ({"a": [0, 1], "female": [1, 0]}, {}, "not items: female.*--items"),
        ({"retake": [0], **{f"q{j}": [1] for j in range(1, 6)}}, {}, 'not items: retake.*--items "q1:q5"'),
        (SCORED, {"unanswered": "drop"}, '"wrong", "skip" or "model"'),
        ([[0, 1], [1]], {}, "Row 2 has 1 cells"),
        ([0, 1], {}, "must be a table"),
        (np.zeros((2, 2, 2)), {}, "must be a table"),
        (np.zeros((0, 3)), {}, "no examinees"),
        ("exam.csv", {}, "use read"),
        (np.broadcast_to(0, (10**9, 2)), {}, "rows, and the limit is 100,000,000"),
        (np.broadcast_to(0, (10**7, 1000)), {}, "cells, and the limit"),
        (np.broadcast_to(0, (2, 10**6)), {}, "columns, and the limit .* transpose"),
        (np.zeros((2, 3001)), {}, "limit is 3000.* transpose"),
        ({"id": range(10**5), "item": range(10**5), "resp": 1}, {}, "cells, and the limit"),
    ],
)
def test_errors_name_the_cause(table, options, message):
    with pytest.raises(DataError, match=message):
        Responses(table, **options)


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ("-age", ("q1", "q2", "r1")),
        ("q1:r1,-q2", ("q1", "r1")),
        ("q*", ("q1", "q2")),
        ("q2:r1", ("q2", "r1")),
        ("r1, q1:q2", ("r1", "q1", "q2")),
        (["age"], ("age",)),
    ],
)
def test_item_selection(items, expected):
    frame = pd.DataFrame(np.eye(4, dtype=int), columns=["age", "q1", "q2", "r1"])
    data = Responses(frame, items=items)
    assert data.items == expected
    assert data.codes.tolist() == frame[list(expected)].to_numpy().tolist()


def test_items_can_name_the_columns_of_an_array():
    data = Responses(SCORED, items=["x", "y", "z"])
    assert (data.items, data.named_items) == (("x", "y", "z"), True)


def test_labels_are_kept():
    frame = pd.DataFrame(SCORED, index=[40, 2, 17, 2], columns=["a", "b", "c"])
    assert Responses(frame).index.tolist() == [40, 2, 17, 2]
    assert "Duplicate row labels: 2." in Responses(frame).summary()
    labels = ["007", "010", "002", "100"]
    assert Responses(frame.assign(Student_ID=labels)).index.tolist() == labels
    data = Responses(frame.assign(seat=labels), id="seat")
    assert (data.index.tolist(), data.items) == (labels, ("a", "b", "c"))


def test_a_first_column_of_weights_is_not_an_id():
    frame = pd.DataFrame({"w": np.linspace(0.5, 2, 20), "a": 1, "b": 0})
    with pytest.raises(DataError, match="not look like items: w "):
        Responses(frame)


@pytest.mark.parametrize("gaps", [[slice(0, 5), slice(15, 20)], [slice(0, 12), slice(8, 20)]])
def test_an_undeclared_booklet_design_is_rejected(gaps):
    table = make_random_responses(5000, 20)
    table[np.random.default_rng(2).random(table.shape) < 0.05] = np.nan
    table[::2, gaps[0]] = table[1::2, gaps[1]] = np.nan
    with pytest.raises(DataError, match=r"booklet.*--form.*--order.*--not-presented.*--unanswered"):
        Responses(table)
    assert (Responses(table, not_presented="").codes == 3).sum() == np.isnan(table).sum()
    assert Responses(table, unanswered="wrong").codes.sum() == np.nansum(table)


def test_trailing_and_scattered_blanks_are_not_a_booklet_design():
    table = make_random_responses(1000, 20)
    table[::3, 12:] = np.nan
    table[:, 3:6][np.random.default_rng(2).random((1000, 3)) < 0.6] = np.nan
    assert Responses(table).codes.tolist() == np.nan_to_num(table).tolist()


def test_immutable_even_after_pickling():
    table = SCORED.astype(np.uint8)
    original = Responses(table)
    table[:] = 0
    for data in original, pickle.loads(pickle.dumps(original)):
        assert data.codes.tolist() == SCORED.tolist()
        with pytest.raises(ValueError, match="read-only"):
            data.codes[0, 0] = 0
        with pytest.raises(AttributeError):
            data.items = ()


def test_from_codes_and_as_responses():
    data = Responses.from_codes([[1, 3], [3, 3]], ["a", "b"])
    assert (data.codes.tolist(), data.absent.tolist()) == ([[1, 3], [3, 3]], [False, True])
    assert (data.n_examinees, data.n_items, data.outcomes.loc[0, "b"]) == (2, 2, "not_presented")
    assert as_responses(data) is data
    assert as_responses(SCORED).codes.tolist() == SCORED.tolist()
    with pytest.raises(DataError, match="Codes must be"):
        Responses.from_codes([[2, 0]], ["a", "b"])


def test_to_csv_escapes_formulas_and_keeps_leading_zeros(tmp_path):
    frame = pd.DataFrame(WITH_BLANKS, index=["=1+1", "007"], columns=["@a", "b,c", "d"])
    Responses(frame, unanswered="skip").to_csv(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == ['id,\'@a,"b,c",d', "'=1+1,1,,0", "007,,1,1"]
