"""Excel, SPSS, Parquet and fixed-width files."""

import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from command_line import read_with_cli_options
from speedirt.data import read
from speedirt.errors import DataError

EXAM = pd.DataFrame(
    {"id": ["007", "010", "011"], "q1": list("ABA"), "q2": ["C", "D", None], "q3": list("BBC")}
)
KEY = pd.DataFrame({"item": ["q2", "q1", "q3"], "key": list("DAB")})
ORDER = pd.DataFrame({"position": [1, 2, 4], "item": ["q3", "q1", "q2"]})
EXPECTED_CODES = [[1, 0, 1], [0, 1, 1], [1, 3, 0]]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "sav": pyreadstat.write_sav,
}
each_interface = pytest.mark.parametrize("reader", [read, read_with_cli_options])


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_text_file(text):
    with open("exam.txt", "w", encoding="utf-8", newline="") as file:
        file.write(text)
    return "exam.txt"


def make_workbook(**sheets):
    book = openpyxl.Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


@each_interface
@pytest.mark.parametrize("extension", WRITERS)
def test_responses_key_and_order_in_each_format(reader, extension):
    for name, frame in {"exam": EXAM, "key": KEY, "order": ORDER}.items():
        WRITERS[extension](frame, f"{name}.{extension}")
    data = reader(f"exam.{extension}", key=f"key.{extension}", order=f"order.{extension}", unanswered="skip")
    assert (data.codes.tolist(), data.index.tolist()) == (EXPECTED_CODES, ["007", "010", "011"])
    assert data.design == read_as_csv().design


def read_as_csv():
    return read(write_text_file(EXAM.to_csv(index=False)), key=KEY, order=ORDER)


@pytest.mark.parametrize(
    ("extension", "module"),
    [("xlsx", "python_calamine"), ("sav", "pyreadstat"), ("parquet", "pyarrow.parquet")],
)
def test_corrupt_files_and_missing_libraries(extension, module, monkeypatch, tmp_path):
    WRITERS[extension](EXAM, path := tmp_path / f"exam.{extension}")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(DataError, match=f"exam.{extension}: The file cannot be read as"):
        read(path)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DataError, match=f"pip install {module.partition('.')[0].replace('_', '.')}$"):
        read(path)


@each_interface
def test_a_sheet_with_titles_empty_rows_and_mixed_types(reader):
    rows = [
        ["Spring exam"],
        [],
        [None, "ID", "q1", "q2"],
        [None, 7, 1.0, "0"],
        [],
        [None, "010", True, " 1,0"],
    ]
    book = make_workbook(
        Notes=[["Marked in May"]],
        Results=[*rows, [None, 11, False]],
        Key=[["item", "key"], ["q1", 1], ["q2", 0]],
    )
    book["Results"]["B4"].number_format = book["Results"]["B7"].number_format = "000"
    book["Results"]["K40"].number_format = "0.00"
    book.save("exam.xlsx")
    data = reader("exam.xlsx", key="exam.xlsx", unanswered="skip")
    assert (data.index.tolist(), data.codes.tolist()) == (["007", "010", "011"], [[1, 1], [1, 0], [0, 3]])
    assert "Read the sheet Results.\nSkipped 1 title line." in data.summary()


def test_leading_zeros_beyond_column_z():
    book = make_workbook(
        Results=[[None] * 27 + row for row in (["q1", "ID"], [1, 7], [0, "8"], [1, 10**15 + 1])]
    )
    for row in 2, 3, 4, 9:
        book["Results"][f"AC{row}"].number_format = "0000"
    book.save("exam.xlsx")
    assert read("exam.xlsx").index.tolist() == ["0007", "8", "1000000000000001"]


@each_interface
def test_several_sheets_require_the_sheet_option(reader):
    make_workbook(May=[["a", "b"], [1, 0]], June=[["a", "b"], [0, 1]], July=[["a", "b"], [1, "#N/A"]]).save(
        "x.xlsx"
    )
    for sheet in "june", 3:
        assert reader("x.xlsx", sheet=sheet).codes.tolist() == [[0, 1]]
    for options, message in [
        ({}, 'May, June, July.*--sheet "May"'),
        ({"sheet": "April"}, "names April, but"),
        ({"sheet": "July"}, "#N/A"),
        ({"sheet": "May", "key": "x.xlsx"}, "Rename the one that holds the key"),
    ]:
        with pytest.raises(DataError, match=message):
            reader("x.xlsx", **options)


@each_interface
def test_user_missing_codes_stay_distinct(reader):
    frame = pd.DataFrame(
        {"id": [7, 10, 11], "a": [1, 5, 2], "b": [97, None, 2], "c": [98, 1, 1], "w": [1, 99, 2]}
    )
    missing = {"a": [5], "b": [{"lo": 90, "hi": 99}], "c": [98], "w": [99]}
    labels = {"a": {5: "Two marks"}, "b": {97: "Omitted"}, "c": {98: "NOT REACHED"}}
    pyreadstat.write_sav(
        frame, "x.sav", missing_ranges=missing, variable_value_labels=labels, variable_format={"id": "N3"}
    )
    options = {"key": "121", "items": "a:c"}
    with pytest.raises(DataError, match=r"user-missing codes 5 \(Two marks\)\. .*--wrong"):
        reader("x.sav", **options)  # elsewhere 5 would be accepted as an option
    data = reader("x.sav", not_presented=5, **options)
    assert data.index.tolist() == ["007", "010", "011"]
    assert data.outcomes.to_numpy()[:2].tolist() == [
        ["right", "omitted", "not_reached"],
        ["not_presented", "omitted", "right"],
    ]
    with pytest.raises(DataError, match=r"weight in row 2 .* is blank"):
        reader("x.sav", wrong=5, weights="w", **options)


def test_parquet_keeps_labels_and_the_order_of_groups():
    frame = EXAM.assign(level=pd.Categorical(["high", "low", "low"], ["low", "high"]))
    frame.set_index("id").rename_axis(None).to_parquet("pandas.parquet")
    pl.from_pandas(frame).with_columns(pl.col("level").cast(pl.Enum(["low", "high"]))).write_parquet(
        "polars.pq"
    )
    for path in "pandas.parquet", "polars.pq":
        data = read(path, key=KEY, group="level", unanswered="skip")
        assert (data.codes.tolist(), data.index.tolist()) == (EXPECTED_CODES, ["007", "010", "011"])
        assert data.design.groups == ("low", "high")


@pytest.mark.parametrize("extension", ["parquet", "sav"])
def test_groups_in_a_text_column_are_sorted(extension):
    frame = pd.DataFrame({"level": ["10", "9", None] * 4, "q1": ["A", None, "B"] * 4, "q2": "A"})
    WRITERS[extension](frame, f"exam.{extension}")
    data = read(f"exam.{extension}", key="A", group="level", unanswered="skip")
    assert (data.design.groups, data.codes[:3, 0].tolist()) == (("9", "10", ""), [1, 3, 0])


FIXED_WIDTH = "007 ABCDA\n010  BC A\n011 ABD\n"
FIXED_WIDTH_CODES = [[1, 1, 1, 1, 1], [3, 1, 1, 3, 1], [1, 1, 0, 3, 3]]


@each_interface
@pytest.mark.parametrize(
    ("text", "options"),
    [
        (FIXED_WIDTH, {}),
        (FIXED_WIDTH.lower(), {}),
        ("".join(f"{line:80}\n" for line in FIXED_WIDTH.splitlines()), {}),
        ("\ufeffSpring exam\n\n" + FIXED_WIDTH.replace("\n", "   \r\n") + "\x1a", {}),
        ("  007    ABCDA\n  010     BC A\n  011    ABD\n", {}),
        ("007ABCDA\n010 BC A\n011ABD\n", {}),
        ("007 ABCDA\n010 .BC.A\n011 ABD..\n", {"omitted": "."}),
        ("ABCDA 007\n BC A 010\nABD   011\n", {"fields": "answers=1-5, id=7-9"}),
        ("007 M ABC DA\n010 F  BC  A\n011 F ABD\n", {"fields": "id=1-3,sex=5,answers=7-9,answers=11-end"}),
        ("5 O N 3\nABCDA\n44444\nYYYYY\n007ABCDA\n010 BC A\n011ABD\n", {"skip": 4}),
        ("KEY ABCDA\n" + FIXED_WIDTH, {"skip": 1}),
    ],
)
def test_fixed_width_layouts(reader, text, options):
    data = reader(write_text_file(text), key="ABCDA", unanswered="skip", **options)
    assert (data.codes.tolist(), data.index.tolist()) == (FIXED_WIDTH_CODES, ["007", "010", "011"])


def test_fixed_width_without_ids_and_with_groups():
    assert read(write_text_file("01101\n00011\n")).codes.tolist() == [[0, 1, 1, 0, 1], [0, 0, 0, 1, 1]]
    fields = {"id": "1-3", "sex": 4, "answers": "5-8"}
    data = read(write_text_file("0072011\n0101110\n"), fields=fields, group="sex", unanswered="skip")
    assert (data.codes.tolist(), data.group_of.tolist()) == ([[0, 1, 1, 3], [1, 1, 0, 3]], [1, 0])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("00712341\n01043211\n", {}, "could start anywhere.*--fields"),
        ("007 M ABCDA\n010 F  BC A\n011 F ABDDD\n", {}, "--fields"),
        ("007 M ABCDA\n010 F BBCAA\n011 F ABDDD\n", {}, "--fields"),
        ("ABCDA BBCDA\nBACDD ACCDA\n", {}, "first field is no ID.*--fields"),
        ("KEY ABCDA\n" + FIXED_WIDTH, {"key": "ABCDA"}, "is a key and no examinee.*--skip"),
        ("".join(f"{k:03} 0110\n" for k in range(1000)) + "1000 0110\n", {}, "Line 1001 .* not aligned"),
        (
            "".join(f"{k:03} 0110\n" for k in range(20)) + "020 01101\n",
            {},
            "Row 21 .* longer than all others",
        ),
        (FIXED_WIDTH, {"fields": "id=1-3"}, "no field named answers"),
        (FIXED_WIDTH, {"fields": "id=0-3,answers=5-9"}, "counted from 1"),
        (FIXED_WIDTH, {"fields": "id=1-5,answers=5-9"}, "hold character 5"),
        (FIXED_WIDTH, {"fields": "id=1-3,answers=15-19"}, "the lines have 9"),
        (FIXED_WIDTH, {"sheet": 1}, "for Excel"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_fixed_width_files_are_rejected(text, options, message):
    with pytest.raises(DataError, match=message):
        read(write_text_file(text), **options)


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 30), st.integers(3, 12)), elements=st.sampled_from([0, 1, 3])),
    st.sampled_from(["{:04} ", "{:>5}  ", "S{:<4} "]),
    st.sampled_from([str.rstrip, str]),
)
def test_any_fixed_width_file_round_trips(tmp_path_factory, codes, pattern, trim):
    codes = np.vstack([codes, np.ones_like(codes[:2])])
    lines = [trim(pattern.format(k) + "".join("01? "[cell] for cell in row)) for k, row in enumerate(codes)]
    (path := tmp_path_factory.getbasetemp() / "fixed.dat").write_text("\n".join(lines))
    data = read(path, not_presented="")
    assert data.codes.tolist() == codes.tolist()
    assert data.index.tolist() == [pattern.format(k).strip() for k in range(len(codes))]
