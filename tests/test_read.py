import os
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from speedirt.data import Responses, read
from speedirt.errors import DataError

EXAM_CSV = "id,q1,q2,q3\n007,1,0,1\n010,0,1,\n011,1,1,0\n"
EXPECTED_CODES = [[1, 0, 1], [0, 1, 3], [1, 1, 0]]


@pytest.fixture
def write_file(tmp_path):
    def write_text(text, name="exam.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_text


@pytest.mark.parametrize(
    "text",
    [
        EXAM_CSV,
        EXAM_CSV.rstrip(),
        EXAM_CSV.replace(",", ";"),
        EXAM_CSV.replace(",", "\t"),
        EXAM_CSV.replace(",", " , "),
        EXAM_CSV.replace("\n", "\r\n"),
        EXAM_CSV.replace("\n", "\r"),
        EXAM_CSV.replace("\n", ",\n"),
        EXAM_CSV.replace("1\n", "1,\n"),
        EXAM_CSV.replace("\n", "\n\n,,,\n  \n"),
        EXAM_CSV.replace(",1", ",1.0"),
        EXAM_CSV.replace(",1", ",TRUE").replace(",0", ",false"),
        EXAM_CSV.replace(",", ";").replace(";1", ";1,0"),
        EXAM_CSV.replace(",\n", ",NA\n"),
        EXAM_CSV.replace("id", ""),
        EXAM_CSV.replace("id,", ""),
        "\ufeff" + EXAM_CSV,
        "Spring exam\n\n" + EXAM_CSV,
        "Details,Algebra,Algebra,Geometry\n" + EXAM_CSV,
        "Spring exam,,,\nForm,B,,\n,,,\n" + EXAM_CSV,
        '"","id","q1","q2","q3"\n"1","007",1,0,1\n"2","010",0,1,NA\n"3","011",1,1,0\n',
    ],
)
def test_csv_dialects_give_the_same_responses(write_file, text):
    data = read(write_file(text), unanswered="skip")
    assert data.codes.tolist() == EXPECTED_CODES
    assert (data.items, data.index.tolist()) == (("q1", "q2", "q3"), ["007", "010", "011"])


@pytest.mark.parametrize(
    "text",
    [
        "1,0,1\n0,1,\n1,1,0\n",
        "Spring exam\n1,0,1\n0,1,\n1,1,0\n",
        "Spring exam,,\n,,\n1,0,1\n0,1,\n1,1,0\n",
        "sep=,\n1,0,1\n0,1,\n1,1,0\n",
        "s1,1,0,1\ns2,0,1,\ns3,1,1,0\n",
        "1.0e+00 0.0e+00 1.0e+00\n0 1 nan\n1 1 0\n",
    ],
)
def test_a_file_without_a_header_gets_default_names(write_file, text):
    data = read(write_file(text), unanswered="skip")
    assert (data.codes.tolist(), data.items, data.named_items) == (
        EXPECTED_CODES,
        ("item1", "item2", "item3"),
        False,
    )


@pytest.mark.parametrize("header", ["1,2,3", "0,1,2", "A,B,C", "101,205,33"])
def test_short_item_names_are_a_header(write_file, header):
    data = read(write_file(header + "\n1,0,1\n0,1,\n1,1,0\n"), unanswered="skip")
    assert (data.codes.tolist(), data.items) == (EXPECTED_CODES, tuple(header.split(",")))


def test_an_empty_row_in_a_file_without_ids_is_an_absent_examinee(write_file):
    assert read(write_file("a,b\n1,0\n,\n0,1\n,\n,\n")).absent.tolist() == [False, True, False]


@pytest.mark.parametrize(
    "key",
    [
        "item,key\nq2,D\nq1,A\nq3,B\n",
        "\ufeffKey for form A\r\n\r\nItem; Key\r\nQ1; a\r\nQ2; d\r\n;\r\nQ3; b\r\n",
        "topic,answer,item\nx,A,q1\nx,D,q2\ny,B,q3\n",
        "Frage;Antwort\nq1;A\nq2;D\nq3;B\n",
        "q1,A\nq2,D\nq3,B\n",
        "q1,q2,q3\nA,D,B\n",
        "key\nA\nD\nB\n",
        "A\nD\nB\n",
        "A,D,B\n",
        "ADB\n",
    ],
)
@pytest.mark.parametrize("header", ["q1,q2,q3\n", ""])
def test_key_file_layouts(write_file, key, header):
    if not header:
        key = key.replace("q2,D\nq1,A", "q1,A\nq2,D")  # unnamed columns are matched in the key's order
    data = read(write_file(header + "A,C,B\nb,d,B\nA,D,C\nA,C,B\n"), key=str(write_file(key, "key.csv")))
    assert data.codes.tolist() == [[1, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 1]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("q1,q2\n", {}, "no examinees"),
        (EXAM_CSV + "012,1,0\n", {}, "Line 5 has 3 cells"),
        (EXAM_CSV + "012,1,0,1,1\n", {}, "Line 5 has 5 cells"),
        (EXAM_CSV + '012,1,0,"1\n', {}, "cannot be read as a table"),
        (EXAM_CSV + "007,1,0,1\n", {}, "Duplicate IDs in id: 007"),
        (EXAM_CSV.replace("q3", "q1"), {}, "Duplicate item names: q1"),
        ("1,2,3\n3,2,1\n1,1,2\n", {"key": "123"}, "could be item names or answers"),
        (EXAM_CSV, {"key": "nowhere.csv"}, "Key nowhere.csv: .*No such file"),
        (EXAM_CSV, {"encoding": "klingon"}, "no known encoding"),
    ],
)
def test_errors_name_the_file_and_the_cause(write_file, text, options, message):
    with pytest.raises(DataError, match=r"exam\.csv: .*" + message):
        read(write_file(text), **options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(write_file, encoding):
    path = write_file(EXAM_CSV.replace("q1", "é1"), encoding=encoding)
    with pytest.raises(DataError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding).items == ("é1", "q2", "q3")


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 120), st.integers(1, 6)), elements=st.sampled_from([0, 1, 3])),
)
def test_to_csv_round_trips(tmp_path_factory, codes):
    frame = pd.DataFrame(codes, index=[f"{k:04}" for k in range(len(codes))]).add_prefix("q")
    path = tmp_path_factory.getbasetemp() / "written.csv"
    Responses(frame, not_presented=3).to_csv(path)
    data = read(path, not_presented="")
    assert (data.codes.tolist(), data.index.tolist()) == (codes.tolist(), frame.index.tolist())


@given(st.text(',;\t "\n\n01Aa9.q', max_size=40), st.booleans())
def test_any_text_is_read_or_raises_data_error(tmp_path_factory, text, is_key):
    path = tmp_path_factory.getbasetemp() / "typed.csv"
    path.write_text(text)
    try:
        data = Responses([["A", "B"]], key=path) if is_key else read(path)
    except DataError:
        return
    assert set(data.codes.flat) <= {0, 1, 3}


@pytest.mark.parametrize(
    ("name", "options"),
    [("jmetrik_exam56", {}), ("sat12", {"omitted": 8}), ("credential_form1", {"items": "item*"})],
)
def test_real_exams_with_keys(data_directory, name, options):
    path, key_path = data_directory / "real" / f"{name}.csv", data_directory / "real" / f"{name}_key.csv"
    key = pd.read_csv(key_path, index_col="item")["key"]
    data = read(path, key=key_path, **options)
    assert data.items == tuple(key.index)
    assert np.array_equal(data.codes, pd.read_csv(path)[key.index].to_numpy() == key.to_numpy())


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("lsat7", {}, (1000, 5)),
        ("ecpe", {}, (2922, 28)),
        ("psvtr", {}, (516, 30)),
        ("nat_number_series", {}, (1000, 26)),
        ("mathexam14w", {"items": "quad:lagrange", "key": 2, "omitted": 0}, (729, 13)),
        ("pirls2011_reader", {"items": "R*[!Z]", "omitted": 9}, (3480, 33)),
        (
            "timss2007_rus_math_scored",
            {"items": "M*", "omitted": 9, "not_reached": 6, "not_presented": ""},
            (4466, 214),
        ),
    ],
)
def test_real_scored_exams(data_directory, name, options, shape):
    path = data_directory / "real" / f"{name}.csv"
    data = read(path, **options)
    assert data.codes.shape == shape
    assert np.array_equal(data.codes == 1, pd.read_csv(path)[list(data.items)] == options.get("key", 1))


def test_ambiguous_real_exams_are_rejected(data_directory):
    directory = data_directory / "real"
    with pytest.raises(DataError, match="--omitted 8"):
        read(directory / "sat12.csv", key=directory / "sat12_key.csv")
    with pytest.raises(DataError, match="Flagged, Pretest, Attempt, Tot_time"):
        read(directory / "credential_form1.csv", key=directory / "credential_form1_key.csv")
    with pytest.raises(DataError, match="booklet design"):
        read(directory / "timss2007_rus_math_scored.csv", items="M*", omitted=9, not_reached=6)


def test_a_long_file_whose_only_blank_comes_last(write_file):
    # The file is parsed in chunks, which must agree on a column's type.
    rows = ["1,0," * 31 + "1,0"] * 20_000 + ["TRUE,," + "1.0,0," * 30 + "1,0"]
    data = read(write_file("\n".join(rows)), unanswered="skip")
    assert data.codes[-2:, :4].tolist() == [[1, 0, 1, 0], [1, 3, 1, 0]]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[EXAM_CSV], daemon=True).start()
    assert read(pipe, unanswered="skip").codes.tolist() == EXPECTED_CODES
