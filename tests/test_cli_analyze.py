"""The command analyze."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import speedirt as si
from reports import EXAM_NAMES, get_analysis, simulate_late_guessing
from speedirt.cli import main
from speedirt.cli.analyze import TABLE_NAMES
from test_cli import assert_command_fails


def run_analyze(line):
    return CliRunner().invoke(main, ["analyze", *shlex.split(line)], catch_exceptions=False)


@pytest.fixture(autouse=True)
def _write_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    si.Responses(simulate_late_guessing(1000, 15)).to_csv("exam.csv")
    Path("items.csv").write_text("item,key\n" + "".join(f"item{k},1\n" for k in range(1, 16)))


def test_analyze_output_matches_the_python_api():
    expected = si.analyze(si.read("exam.csv"), pass_score=6, seed=3)
    result = run_analyze(
        "exam.csv --pass-score 6 --seed 3 --drop 2 --time-factor 1.1 --tables new --out new/r.html"
    )
    scenario = expected.what_if(drop=2, time_factor=1.1)
    assert result.output == f"{expected.summary()}\n\n{scenario}\n\nThe report is in {Path('new/r.html')}.\n"
    page = Path("new/r.html").read_text(encoding="utf-8")
    assert scenario.description in page
    assert "exam.csv" in page
    assert {path.stem for path in Path("new").glob("*.csv")} == set(expected.tables())
    pd.testing.assert_frame_equal(pd.read_csv("new/items.csv", index_col=0), expected.items)


def test_json_flag_prints_only_json():
    content = json.loads(
        run_analyze("exam.csv --json --seed 1 --threads 1 --drop item14:item15 --out r.html").output
    )
    points_lost = content["what_if"]["table"]["all"]["points_lost"]
    assert content["verdict"] == "speeded"
    assert (
        0
        < points_lost["scenario"]
        < points_lost["now"]
        == pytest.approx(content["effect"]["points_lost"], abs=0.01)
    )


def test_an_unknown_order_is_inconclusive_and_saved():
    assert run_analyze("exam.csv --order-unknown --save a.json").output.startswith("Verdict: inconclusive.")
    assert not si.load("a.json").order_known


def test_items_are_dropped_by_section():
    result = run_analyze("exam.csv --sections a=item1:item3 --sections b=item4:item15 --drop b=2 --seed 1")
    assert "2 items dropped from the end of b" in result.output


def test_a_what_if_needs_a_model_of_time_pressure():
    result = run_analyze("exam.csv --order-unknown --time-factor 1.5 --json")
    assert result.exit_code == 0
    assert json.loads(result.stdout)["what_if"] is None
    assert "no model of time pressure" in result.stderr


def test_table_names_cover_every_table():
    assert {table for name in EXAM_NAMES for table in get_analysis(name).tables()} == set(TABLE_NAMES)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("exam.csv --out exam.csv", "already a file"),
        ("exam.csv --save ./exam.csv", "already a file"),
        ("exam.csv --out r.html --save r.html", "already a file"),
        ("exam.csv --key items.csv --tables .", "already a file"),
        ("exam.csv --tables exam.csv", "is a file"),
        ("exam.csv --out missing/r.html", "does not exist"),
        ("exam.csv --pass-score 16", "from 1 to 15"),
        ("exam.csv --time-factor 0.5", "--time-factor"),
        ("exam.csv --drop q7 --out r.html", "q7"),
        ("missing.csv --out r.html", "missing.csv"),
    ],
)
def test_invalid_arguments_print_an_error_and_change_no_file(line, message):
    assert_command_fails(f"analyze {line}", message)
