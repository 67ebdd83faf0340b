"""Atomic file output, and the escaping of spreadsheet formulas."""

import errno
import os
import subprocess
import sys

import pandas as pd
import pytest

from speedirt.data.export import replace_atomically, write_table

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and /dev/stdout")


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failure_keeps_the_old_file_and_removes_the_temporary_one(tmp_path, error):
    (path := tmp_path / "scores.csv").write_text("old")

    def generate_blocks():
        yield pd.DataFrame({"a": [1]})
        raise error

    with pytest.raises(type(error), match=r"scores\.csv" if error.args else None):
        write_table(generate_blocks(), path)
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"scores.csv": "old"}


def test_errors_name_the_target(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.scores\.csv"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "nowhere" / "scores.csv")


@requires_posix
def test_symlinks_and_permissions_are_preserved(tmp_path):
    (path := tmp_path / "scores.csv").write_text("old")
    path.chmod(0o640)
    (link := tmp_path / "link.csv").symlink_to(path)
    with replace_atomically(link) as temporary:
        temporary.write_text("new")
        assert path.read_text() == "old"
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o640)


@requires_posix
def test_standard_output_as_a_pipe_and_as_a_file(tmp_path):
    script = "import speedirt as si; si.Responses([[1, 0]]).to_csv('/dev/stdout')"
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, text=True) == "item1,item2\n1,0\n"
    with open(tmp_path / "out.csv", "w+") as file:
        subprocess.run(command, stdout=file, check=True)
        assert file.read() == "item1,item2\n1,0\n"


def test_formulas_in_cells_labels_and_headers_are_escaped(tmp_path):
    index = pd.MultiIndex.from_tuples([("=a", -1), ("007", 2)], names=["+who", None])
    table = pd.DataFrame({("@x", 1): [-0.5, None], ("y", 2): pd.Categorical(["-b", None])}, index)
    write_table([table[:1], table[1:]], tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == ["'+who,row_2,'@x_1,y_2", "'=a,-1,-0.5,'-b", "007,2,,"]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_table_of_several_batches_round_trips(tmp_path, threads):
    table = pd.DataFrame({f"x{k}": pd.RangeIndex(12_000) / k for k in range(1, 10)}).rename_axis("row")
    write_table(table, tmp_path / "out.csv", threads)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv", index_col=0), table, rtol=1e-14)
