"""`speedirt score`, and the saved results that it reads."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import speedirt as si
from cases import make_case, make_order
from exams import get_speeded_fit, get_speeded_responses
from speedirt import _core
from speedirt.cli import score
from test_cli import assert_command_fails, run_command


@pytest.fixture(autouse=True)
def _write_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(score, "_MAX_BLOCK_ROW_COUNT", 700)
    get_speeded_responses().to_csv("exam.csv")
    get_speeded_fit().save("fit.speedirt")
    Path("key.csv").write_text(
        "item,key\n" + "".join(f"{item},1\n" for item in get_speeded_responses().items)
    )
    make_order(A=get_speeded_responses().items).to_csv("order.csv", index=False)
    Path("link.csv").symlink_to("fit.speedirt")


def read_scores():
    return pd.read_csv("scores.csv", index_col=0, converters={0: str})


def test_saved_results_reproduce_the_scores_of_fit():
    model = "--model logistic --core 1pl --ability flexible"
    run_command(f"fit exam.csv {model} --save result --save-calibration calibration --scores scores.csv")
    expected = read_scores()
    assert si.load("result").model == si.Logistic("1pl", ability="flexible")
    assert not hasattr(si.load("calibration"), "data")
    for name in "result", "calibration":
        assert "2,000 examinees" in run_command(f"score {name} exam.csv --out scores.csv")
        assert_frame_equal(read_scores(), expected, atol=1e-9)


def test_ids_empty_rows_and_missing_items_are_kept_and_reported():
    table = pd.read_csv("exam.csv", dtype=str).drop(columns="item3").iloc[:, ::-1]
    table.iloc[1500] = ""
    table.insert(0, "id", [f"{k:05}" for k in range(2000)])
    table.to_csv("new.csv", index=False)
    content = json.loads(run_command("score fit.speedirt new.csv --out scores.csv --json"))
    expected = get_speeded_fit().score(si.read("new.csv"))
    assert list(read_scores().index) == list(table["id"])
    assert_allclose(read_scores(), expected, atol=1e-9)
    assert (content["n_rows"], content["n_scored"], content["items_not_in_file"]) == (2000, 1999, ["item3"])
    assert content["mean_theta"] == pytest.approx(expected["theta"].mean())


def test_booklets_groups_and_modelled_blanks_follow_the_calibration():
    calibration = make_case(si.Hybrid(classes=3), ["blanks", "forms", "groups", "sections"]).calibration
    calibration.save("known")
    data = calibration.simulate(1500, seed=1)
    data = data.take(np.argsort(data.group_of, kind="stable"))  # so that a block has one group only
    data.to_csv("new.csv")
    run_command("score known new.csv --form form --group group --omitted 9 --not-reached 6 --out scores.csv")
    assert_allclose(read_scores(), calibration.score(data), atol=1e-9)


def test_blanks_are_skipped_if_the_calibration_skipped_them():
    table = pd.read_csv("exam.csv", dtype=str)
    table.iloc[::3, 15:] = ""
    table.to_csv("new.csv", index=False)
    run_command("fit new.csv --model logistic --unanswered skip --save-calibration skip --scores scores.csv")
    expected = read_scores()
    run_command("score skip new.csv --out scores.csv")
    assert_allclose(read_scores(), expected, atol=1e-9)


def test_an_unconverged_calibration_is_reported():
    run_command("fit exam.csv --max-iterations 1 --save-calibration unconverged", statuses=[3])
    assert "NOT CONVERGED" in run_command("score unconverged exam.csv --out scores.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score fit.speedirt exam.csv --out fit.speedirt", "another name"),
        ("score fit.speedirt exam.csv --out link.csv", "another name"),
        ("score fit.speedirt exam.csv --out exam.csv", "another name"),
        ("score fit.speedirt exam.csv --key key.csv --out key.csv", "another name"),
        ("score fit.speedirt exam.csv --order order.csv --out order.csv", "another name"),
        ("score fit.speedirt exam.csv --key ~/key.csv --out key.csv", "another name"),
        ("score exam.csv fit.speedirt --out key.csv", "exam.csv is not a saved speedirt result"),
        ("score missing exam.csv --out key.csv", "missing"),
        ("score fit.speedirt duplicate.csv --out key.csv", "duplicate.csv"),
        ("fit exam.csv --save exam.csv", "another name"),
        ("fit exam.csv --key key.csv --save-calibration key.csv", "another name"),
        ("simulate -n 2000000000 --out key.csv", "the limit is"),
    ],
)
def test_invalid_arguments_print_an_error_and_change_no_file(line, message, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    # The last ID repeats the first, which shows only once some blocks have been written.
    pd.read_csv("exam.csv").set_axis([f"s{k % 1999}" for k in range(2000)]).to_csv(
        "duplicate.csv", index_label="id"
    )
    assert_command_fails(line, message)


def test_memory_error_prints_a_message(monkeypatch):
    monkeypatch.setattr(_core, "fit", lambda *_: np.empty(2**55))
    assert "not enough memory" in run_command("fit exam.csv", statuses=[1])
