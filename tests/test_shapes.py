"""Answer strings, long format, and forms whose columns are positions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from command_line import read_with_cli_options
from speedirt.data import Responses, read
from speedirt.errors import DataError

each_interface = pytest.mark.parametrize("reader", [read, read_with_cli_options])
code_matrices = arrays(
    np.uint8, st.tuples(st.integers(1, 12), st.integers(3, 12)), elements=st.sampled_from([0, 1, 3])
)


@pytest.fixture
def write_file(tmp_path):
    def write(text, name="exam.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def get_form_layouts(data):
    return {
        form.name: [
            (p, data.items[j]) for s in form.sections for p, j in zip(s.positions, s.items, strict=True)
        ]
        for form in data.design.forms
    }


@each_interface
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,answers\n007,0110\n010, 1 1\n011,10  \n", {}),
        ("id, marks\n007, 0110\n010,  1 1\n011, 10  \n", {}),
        ('Response String;sex;id\n"0110";f;007\n" 1 1";m;010\n"10  ";f;011\n', {}),
        ("007\t0110\n010\t 1 1\n011\t10  \n", {}),
        ("007,0110\n010, 1 1\n011,10  \n", {}),
        ("id\tsex\tx\n007\tf\t0110\n010\tm\t 1 1\n011\tf\t10\n", {"answers": "x"}),
    ],
)
def test_a_column_of_answer_strings(reader, write_file, text, options):
    data = reader(write_file(text), unanswered="skip", **options)
    assert data.codes.tolist() == [[0, 1, 1, 0], [3, 1, 3, 1], [1, 0, 3, 3]]
    assert (data.index.tolist(), data.named_items) == (["007", "010", "011"], False)
    assert ("Columns not used: sex." in data.summary()) == ("sex" in text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,answers\n1,ABCD\n2,BCD\n", 'Row 2 .* shorter .*--answers "answers"'),
        ("id,answers\n1,1110\n2,110\n", "Row 2 .* Leading zeros"),
        ("id,answers\n1,1.10101E+19\n2,1.01101E+19\n", "Row 1 .* rounded number"),
        ("id,room,x\n1,f,ABCDA\n2,m,BBCDA\n", '--answers "x"'),
    ],
)
def test_corrupt_strings_are_rejected(write_file, text, message):
    with pytest.raises(DataError, match=message):
        read(write_file(text))


@given(code_matrices)
def test_any_answer_strings_round_trip(codes):
    codes = np.vstack([codes, np.ones_like(codes[:1])])
    frame = pd.DataFrame({"answers": ["".join("BA? "[cell] for cell in row) for row in codes], "sex": "f"})
    data = Responses(frame.set_axis(frame.index[::-1]), key="A", group="sex", not_presented="")
    assert (data.codes.tolist(), data.index[0]) == (codes.tolist(), len(codes) - 1)


LONG_CSV = "id,item,resp\n007,q2,1\n007,q10,0\n010,q1,1\n010,q2,0\n010,q10,\n"


@each_interface
@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LONG_CSV, {}),
        (LONG_CSV.replace("id,item,resp", "Student ID,Question,Score").replace(",", " ; "), {}),
        (LONG_CSV.replace("id,item,resp", "who,what,how"), {"long": "Who,what,HOW"}),
        ("id,item,resp\n007,q10,0\n007,q2,1\n010,q1,1\n010,q10,\n010,q2,0\n", {}),
        ("id,item,rt,resp,position\n007,q10,3,0,3\n007,q2,9,1,2\n010,q2,4,0,2\n010,q1,7,1,1\n", {}),
    ],
)
def test_long_format(reader, write_file, text, options):
    data = reader(write_file(text), unanswered="skip", **options)
    assert (data.items, data.index.tolist()) == (("q1", "q2", "q10"), ["007", "010"])
    assert data.codes.tolist() == [[3, 1, 0], [1, 0, 3]]
    assert ("Columns not used: rt." in data.summary()) == (",rt," in text)


@given(code_matrices, st.randoms(use_true_random=False))
def test_any_long_table_round_trips_in_any_row_order(codes, random):
    wide = pd.DataFrame(codes).add_prefix("q").rename_axis(index="id", columns="item")
    long = wide.stack().rename("resp").to_frame()
    long["position"] = np.resize(np.arange(codes.shape[1]) + 1, len(long))
    data = Responses(long.iloc[random.sample(range(len(long)), len(long))], not_presented=3)
    assert data.items == tuple(wide)
    assert data.codes.tolist() == codes[data.index].tolist()


ROTATED = pd.DataFrame(
    {"id": list("xxyyzz"), "item": list("abbcab"), "resp": [1, 0, 1, 1, 0, None], "position": [1, 2] * 3}
)


def test_positions_in_long_format_define_forms():
    data = Responses(ROTATED.assign(sex=list("mmffmm")), group="sex")
    assert get_form_layouts(data) == {"1": [(1, "a"), (2, "b")], "2": [(1, "b"), (2, "c")]}
    assert (data.codes.tolist(), data.form_of.tolist()) == ([[1, 0, 3], [3, 1, 1], [0, 0, 3]], [0, 1, 0])
    assert data.group_of.tolist() == [1, 0, 1]
    named = Responses(ROTATED.assign(book=list("AABBAA"))[:-1], form="book")
    assert (named.codes.tolist(), list(get_form_layouts(named))) == (data.codes.tolist(), ["A", "B"])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (ROTATED.assign(item=list("abbbab")), {}, "Row 4 .* duplicate.*y and b"),
        (ROTATED.assign(id=["x", "", *"yyzz"]), {}, "Row 2 .* has no id"),
        (ROTATED.assign(score=1), {}, "row for each response.*--long"),
        (ROTATED.assign(sex=list("mmfmmm")), {"group": "sex"}, "Row 4 .* examinee y a second value of sex"),
        (ROTATED[:-1], {}, "row 5 .* 1 position and others have 2.*--form"),
        (ROTATED.assign(position=[0, 1] * 3), {}, "position 0"),
        (ROTATED, {"long": "id,item"}, "--long"),
        ({"id": np.arange(40), "item": np.arange(40) % 4, "resp": 1}, {}, "booklet design"),
    ],
)
def test_invalid_long_tables_are_rejected(table, options, message):
    with pytest.raises(DataError, match=message):
        Responses(table, **options)


# Form 2 has the options of x in another order.
ORDER_CSV = "book,position,item,key\n1,1,x,A\n1,2,y,B\n1,3,z,C|D\n2,1,w,D\n2,2,x,C\n"
POSITIONS_CSV = "id,book,p1,p2,p3\n1,1,A,B,D\n2,2,D,A,\n3,2,A,C,\n4,1,C,,\n"


@each_interface
@pytest.mark.parametrize(
    ("header", "options"), [("p1,p2,p3", {}), ("Q1,Q2,Q3", {}), ("z,y,x", {"by_position": True})]
)
def test_columns_that_are_positions(reader, write_file, header, options):
    path = write_file(POSITIONS_CSV.replace("p1,p2,p3", header))
    data = reader(path, form="book", order=write_file(ORDER_CSV, "order.csv"), **options)
    assert get_form_layouts(data) == {"1": [(1, "x"), (2, "y"), (3, "z")], "2": [(1, "w"), (2, "x")]}
    assert data.codes.tolist() == [[1, 1, 1, 3], [0, 3, 3, 1], [1, 3, 3, 0], [0, 0, 0, 3]]
    assert data.outcomes.loc["4", "z"] == "not_reached"


def test_positions_in_strings_and_in_sections(write_file):
    order = pd.DataFrame({"section": list("ppqq"), "position": [1, 2, 1, 2], "item": list("dcba")})
    data = read(write_file("007 ABCD\n010 AACC\n"), order=order, key={"a": "C", "b": "C", "c": "B", "d": "A"})
    assert (data.codes.tolist(), data.items) == ([[1, 1, 1, 0], [1, 1, 0, 1]], tuple("dbca"))


def test_keys_in_the_order_are_not_applied_to_scores(write_file):
    data = read(
        write_file("book,x,y,z,w\n1,1,0,1,\n2,0,,,1\n"), form="book", order=write_file(ORDER_CSV, "order.csv")
    )
    assert data.codes.tolist() == [[1, 0, 1, 3], [0, 3, 3, 1]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (POSITIONS_CSV.replace("D,A,", "D,A,B"), {}, "Row 2 .* answer in p3.* booklet 2"),
        (POSITIONS_CSV.replace("3,2,", "3,5,"), {}, "Row 3 .* booklet 5"),
        (POSITIONS_CSV, {"items": "p1,p2"}, "--by-position"),
        (POSITIONS_CSV, {"items": "p1,p2", "by_position": True}, "3 positions, but .* 2 columns"),
        (POSITIONS_CSV, {"key": "ABCD"}, "differ on x"),
        (POSITIONS_CSV, {"order": None, "by_position": True}, "needs order"),
    ],
)
def test_invalid_position_columns_are_rejected(write_file, text, options, message):
    with pytest.raises(DataError, match=message):
        read(write_file(text), **{"form": "book", "order": write_file(ORDER_CSV, "order.csv")} | options)


@given(code_matrices, st.randoms(use_true_random=False))
def test_any_scrambled_forms_round_trip(codes, random):
    row_count, item_count = codes.shape
    orders = np.array([random.sample(range(item_count), item_count) for _ in range(3)])
    order = [{"form": f, "position": p + 1, "item": f"q{orders[f, p]}"} for f, p in np.ndindex(orders.shape)]
    forms = np.arange(row_count) % 3
    data = Responses(np.take_along_axis(codes, orders[forms], 1), form=forms, order=order, not_presented=3)
    assert data.codes.tolist() == codes[:, [int(item[1:]) for item in data.items]].tolist()


@each_interface
@pytest.mark.parametrize("cut", ["a1:a2=7.5,b=1", "a*=7,5; b=1", "7.5,7.5,1", "b=1,a1=7.5,A2=7.9"])
def test_cuts_by_item(reader, write_file, cut):
    data = reader(write_file("a1,a2,b\n7.5,8,1\n10,0,2\n"), cut=cut)
    assert data.codes.tolist() == [[0, 1, 0], [1, 0, 1]]
