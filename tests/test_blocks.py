"""Reading a file in blocks gives the same result as `read`."""

import numpy as np
import pandas as pd
import pytest

from speedirt.data import read, read_in_blocks
from speedirt.errors import DataError

ROW_COUNT = 12_001  # the last block has one row


def make_exam():
    cells = np.random.default_rng(0).choice(list("ABCD"), (ROW_COUNT, 5))
    return pd.DataFrame(cells, columns=[f"q{j}" for j in range(1, 6)])


def add_ids(frame):
    return frame.set_axis(pd.Index([f"{k:06}" for k in range(ROW_COUNT)], name="seat"))


def assert_blocks_match_read(path, rows=4000, **options):
    expected, blocks = read(path, **options), list(read_in_blocks(path, rows=rows, **options))
    assert max(block.n_examinees for block in blocks) <= rows < expected.n_examinees
    assert {(block.design, block.weight_kind) for block in blocks} == {
        (expected.design, expected.weight_kind)
    }
    for name in "index", "codes", "form_of", "group_of", "absent":
        assert np.array_equal(np.concatenate([getattr(b, name) for b in blocks]), getattr(expected, name)), (
            name
        )
    return expected


@pytest.mark.parametrize("has_ids", [True, False])
def test_values_in_the_last_rows_affect_every_block(tmp_path, has_ids):
    frame = make_exam().assign(booklet="x", sex="m", w=1.0)
    frame.loc[11_000:, ["booklet", "q1"]] = "y", ""
    frame.loc[:10_990, "q5"] = ""
    frame.loc[5, "q2"], frame.loc[11_500, "q2"] = "G", "F"  # G is an option only because F is
    frame.loc[6, "q3"] = "E"
    frame.loc[ROW_COUNT - 1, ["sex", "w"]] = "f", 0.5
    (add_ids(frame) if has_ids else frame).to_csv(tmp_path / "exam.csv", index=has_ids)
    expected = assert_blocks_match_read(
        tmp_path / "exam.csv", key="ABCDA", form="booklet", group="sex", weights="w"
    )
    assert (expected.design.groups, expected.weight_kind) == (("f", "m"), "sampling")


def test_empty_rows_and_columns_without_a_header(tmp_path):
    frame = make_exam()
    frame.loc[:11_000, "q5"] = ""
    frame.loc[3990:8010] = frame.loc[11_990:] = ""
    frame.to_csv(tmp_path / "exam.csv", index=False, header=False)
    assert assert_blocks_match_read(tmp_path / "exam.csv", key="ABCDA").codes.shape == (11_990, 5)


def test_a_multi_line_cell_at_a_block_boundary(tmp_path):
    frame = add_ids(make_exam()).assign(remark="")
    frame.loc["003999", "remark"] = "left\nearly"
    frame.to_csv(tmp_path / "exam.csv")
    assert assert_blocks_match_read(tmp_path / "exam.csv", key="ABCDA", items="q*").n_examinees == ROW_COUNT


@pytest.mark.parametrize(
    ("rows", "columns", "value", "message"),
    [
        (11_900, "q2", "9", "q2 at row 11901 "),
        (11_900, "seat", "", "Row 11901 .* no ID"),
        (11_900, "seat", "010500", "Duplicate IDs in seat: 010500"),
        (slice(9000, None), ["q1", "q2"], "", "booklet design"),
    ],
)
def test_errors_match_those_of_read(tmp_path, rows, columns, value, message):
    frame = add_ids(make_exam()).reset_index()
    frame.loc[rows, columns] = value
    frame.to_csv(path := tmp_path / "exam.csv", index=False)
    with pytest.raises(DataError, match=message) as expected:
        read(path, key="ABCDA")
    with pytest.raises(DataError) as actual:
        list(read_in_blocks(path, rows=1000, key="ABCDA"))
    assert str(actual.value) == str(expected.value)


def test_small_blocks(tmp_path):
    (path := tmp_path / "exam.csv").write_text("id,a,b\n01,1,0\n02,,\n03,0,1\n")
    assert_blocks_match_read(path, rows=1)
    assert_blocks_match_read(path, rows=2, group=list("yxy"))


@pytest.mark.parametrize("file_format", ["parquet", "fixed", "strings", "long"])
def test_other_formats(tmp_path, file_format):
    frame, path, options = add_ids(make_exam()), tmp_path / "exam", {}
    frame.iloc[:11_000, -1] = frame.iloc[11_500:, -1] = ""  # in most blocks, no string has its full length
    strings = frame.sum(axis=1).rename("answers")
    if file_format == "parquet":
        frame.replace("", None).astype("category").to_parquet(path, row_group_size=3000)
    elif file_format == "fixed":
        path.write_text("\n".join(strings.index + " " + strings))
    elif file_format == "strings":
        strings.to_csv(path)
        options = {"answers": "answers"}
    else:
        frame.rename_axis(index="id", columns="item").stack().rename("resp").to_csv(path)
    expected = assert_blocks_match_read(path, key="ABCDA", **options)
    assert np.array_equal(expected.codes, frame == list("ABCDA"))
