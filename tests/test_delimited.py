"""Parsing and writing CSV, compared with Python's csv module."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speedirt import Responses, read
from speedirt.data.export import write_table
from speedirt.data.readers.base import InputFile
from speedirt.data.readers.delimited import DelimitedReader
from speedirt.data.readers.text import TextFile
from speedirt.errors import DataError


@given(st.text('ab1é",;\n', max_size=40), st.sampled_from(",;"), st.integers(2, 4))
def test_any_text_is_parsed_like_the_csv_module(text, separator, width):
    header = separator.join(["id", "q1", "q2", "q3"][:width])
    head = f"{header}\n" + f"{separator.join('x' * width)}\n" * 100  # determines the separator and width
    reader = DelimitedReader(TextFile(InputFile((head + text).encode()), 0, None, "utf-8"))
    *rows, last_row = csv.reader(io.StringIO(text + "\nend"), delimiter=separator)
    rows = [row for row in rows if "".join(row).strip()]
    if any(len(row) < width or "".join(row[width:]).strip() for row in rows):
        with pytest.raises(DataError, match=f"but the table has {width} columns"):
            reader.read_table()
    elif last_row != ["end"]:
        with pytest.raises(DataError, match=f"never closed|but the table has {width} columns"):
            reader.read_table()
    else:
        assert reader.read_table().frame.to_numpy().tolist()[100:] == [row[:width] for row in rows]


def test_leading_spaces_and_an_unclosed_quote(tmp_path):
    (path := tmp_path / "exam.csv").write_text('id,answers\n  \t\n "a, b", BC\n "c","ABD"\n')
    data = read(path, key="ABC", unanswered="skip")
    assert (data.index.tolist(), data.codes.tolist()) == (["a, b", "c"], [[3, 1, 1], [1, 1, 0]])
    path.write_text('id,q1\na,1\nb,"0\n')
    with pytest.raises(DataError, match="quote is never closed"):
        read(path)


@pytest.mark.parametrize("separator", [", ", " ", "   "])
def test_spaces_inside_quotes_are_kept(tmp_path, separator):
    rows = [["id", "q1", "q2"], ['"a,  ""b"""', "1", "0"], ['"c\n \n d"', '"0"', "1"]]
    (path := tmp_path / "exam.csv").write_text("".join(f" {separator.join(row)}\n" for row in rows))
    data = read(path)
    assert (data.index.tolist(), data.codes.tolist()) == (['a,  "b"', "c\n \n d"], [[1, 0], [0, 1]])


def test_a_file_of_several_chunks_keeps_every_value(tmp_path):
    frame = pd.DataFrame({"id": [f"{k:020}" for k in range(60_000)], "q1": "A", "q2": "B"})
    frame.loc[59_000:, "q1"] = "C"
    frame.to_csv(path := tmp_path / "exam.csv", index=False)
    data = read(path, key="CB")
    assert data.index.tolist() == frame["id"].tolist()
    assert np.array_equal(data.codes, frame[["q1", "q2"]] == ["C", "B"])


@given(
    st.lists(
        st.tuples(
            st.text('a é",\r\n') | st.just("a"),
            st.floats() | st.floats(-1e17, 1e17) | st.sampled_from([1e-4, 1e-5, 1e10 - 0.5, 1e15, 1e16]),
        ),
        min_size=1,
    )
)
def test_any_table_is_written_like_the_csv_module(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    labels, numbers = zip(*rows, strict=True)
    write_table(pd.DataFrame({"x": numbers}, pd.Index(labels, name="id")), path)
    with open(path, encoding="utf-8", newline="") as file:
        actual = list(csv.reader(file))
    assert actual == [["id", "x"], *([label, "" if np.isnan(x) else repr(x)] for label, x in rows)]


def test_a_blank_in_a_single_column_is_not_an_empty_line(tmp_path):
    Responses([[1], [None], [0]], unanswered="skip").to_csv(path := tmp_path / "exam.csv")
    assert path.read_text().splitlines() == ["item1", "1", '""', "0"]
