"""The content of the report. test_report_browser.py tests its layout."""

import base64
import html
import io
import json
import re
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest

import speedirt as si
from exams import make_true_parameters, simulate_responses
from reports import EXAM_NAMES, GROUPS, ITEMS, get_analysis, get_report, simulate_late_guessing
from speedirt import checks, plots
from speedirt.report import render


def extract_text(page):
    body = page.partition("</head>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def extract_downloads(page):
    links = re.findall(r'download="([^"]*)" href="[^"]*base64,([^"]*)"', page)
    return {name: base64.b64decode(content).decode() for name, content in links}


def extract_figure_titles(page):
    return re.findall(r'<img [^>]*alt="([^"]*)"', page)


@pytest.mark.parametrize("name", EXAM_NAMES)
def test_a_report_is_complete_and_contains_the_analysis(name):
    result, text = get_analysis(name), extract_text(get_report(name))
    assert "could not be shown" not in text
    assert not re.search(r"\bnan\b", text)
    for sentence in [*(r for f in result.findings for r in f.reasons), *result.caveats, result.methods]:
        assert sentence in text
    assert (
        len(set(extract_figure_titles(get_report(name)))) == len(extract_figure_titles(get_report(name))) >= 8
    )
    assert json.loads(extract_downloads(get_report(name))["findings.json"]) == result.to_dict()


@pytest.mark.parametrize("name", EXAM_NAMES)
def test_losses_and_corrections_need_a_speeded_verdict(name):
    content = extract_text(get_report(name)) + "".join(extract_downloads(get_report(name)).values()).replace(
        'points_lost": null', ""
    )
    for phrase in (
        "lost to time by",
        "Corrected ability",
        "Clean difficulty",
        "corrected_theta",
        "points_lost",
    ):
        assert (phrase in content) == (get_analysis(name).verdict == "speeded"), phrase


def test_reported_values_match_the_analysis():
    result, text = get_analysis("special_names"), extract_text(get_report("special_names"))
    effect, failing = result.effect, result.passing.iloc[0]
    assert f"{effect.points_lost:.2f} points of 12 are lost to time" in text
    assert f"95% interval: {effect.lower:.2f} to {effect.upper:.2f}." in text
    assert f"{result.examinees['p_speeded'].mean():.0%} of the examinees are estimated" in text
    assert f"{failing['failed_for_time']:,.0f} of the {failing['failed']:,.0f} who failed" in text
    last = result.items.iloc[-1]
    assert f"z 12 {last['proportion_correct']:.1%} {last['speed_loss']:.1%}" in text
    more_time = result.what_if(time_factor=1.25).table.loc[("all", "points_lost"), "scenario"]
    assert f"1.25 times the time. {more_time:.2f} (" in text


def test_each_section_has_its_verdict():
    text = extract_text(get_report("sections"))
    for finding in get_analysis("sections").findings:
        assert f"{finding.section} is {finding.verdict}" in text
    assert "1.25 times the time for Sums." in text
    assert "When time runs short: Sums" in extract_figure_titles(get_report("sections"))
    assert not any(
        "Verbal" in title
        for title in extract_figure_titles(get_report("sections"))
        if "evidence" not in title
    )


def test_a_verdict_from_unanswered_runs_shows_them_first():
    text = render(replace(get_analysis("booklets"), speeded_model=None))
    assert extract_figure_titles(text)[0] == "How far examinees got"
    assert "only the items left unanswered" in text
    assert "Corrected ability" not in text
    assert "could not be shown" not in text


def test_names_are_escaped():
    text, files = extract_text(get_report("special_names")), extract_downloads(get_report("special_names"))
    assert all(name in text for name in [*ITEMS, *GROUPS, "=<i>", "<exam>.csv"])
    assert not re.search("<(b|i|script|exam)>", get_report("special_names"))
    for name in files.keys() - {"findings.json"}:
        values = pd.read_csv(io.StringIO(files[name]), header=None, dtype=str).stack().dropna()
        assert not values.str.match("[=@]").any(), name
    assert pd.read_csv(io.StringIO(files["items.csv"]))["item"][1] == "'=1+1"


@pytest.mark.parametrize(
    ("module", "name", "message", "missing_titles"),
    [
        (checks, "odds_ratios", "The odds ratios", ["Item pairs"]),
        (checks, "item_fit", "Item fit", ["Misfit by item", "The item that fits worst"]),
        (plots, "proportion_by_position", "The figure “Where the points go”", ["Where the points go"]),
    ],
)
def test_a_failed_builder_does_not_affect_the_others(
    module, name, message, missing_titles, monkeypatch, caplog
):
    all_titles = extract_figure_titles(get_report("booklets"))
    monkeypatch.setattr(module, name, lambda *_, **__: 1 / 0)
    text = render(get_analysis("booklets"))
    assert f"{message} could not be shown. ZeroDivisionError" in extract_text(text)
    assert "This report is incomplete. One part" in extract_text(text.partition("</header>")[0])
    assert extract_figure_titles(text) == [title for title in all_titles if title not in missing_titles]
    assert message in caplog.text


def test_a_failed_fit_is_reported_and_the_report_renders(monkeypatch):
    fit = si._core.fit

    def fail_first_call(model, *arguments):
        if next(calls) == 0:
            raise RuntimeError("No <memory>.")
        return fit(model, *arguments)

    calls = iter(range(10**6))
    monkeypatch.setattr(si._core, "fit", fail_first_call)
    result = si.analyze(simulate_late_guessing(1000), seed=1)
    (model,) = result.failures
    text = extract_text(render(result))
    assert f"Could not be fitted: {model}." in text
    assert f"{model} could not be fitted. No <memory>." in text
    assert "This test is speeded" in text
    assert "could not be shown" not in text


def test_rendering_ignores_and_preserves_rcparams():
    expected = get_report("small")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black", "font.size": 30}):
        before = matplotlib.rcParams.copy()
        assert render(get_analysis("small"), title="<exam>.csv", threads=1) == expected
        assert matplotlib.rcParams.copy() == before


def test_page_size_is_bounded_for_large_samples():
    result = si.analyze(
        simulate_responses(make_true_parameters(8), 30_000, "logistic"), order_known=False, seed=1
    )
    text = render(result)
    assert len(text) < 300_000
    assert "examinees.csv" not in extract_downloads(text)
    assert "--tables FOLDER" in text
    assert "a random sample of 5,000" in text
    assert "could not be shown" not in text


@pytest.mark.extended
def test_frequency_weights_count_as_examinees():
    patterns, counts = np.unique(simulate_late_guessing(20_000, 9), axis=0, return_counts=True)
    result = si.analyze(si.Responses(patterns, weights=counts), seed=1)
    text = extract_text(render(result))
    assert "20,000 examinees" in text
    assert f"{np.average(result.examinees['p_speeded'], weights=counts):.0%} of the examinees are" in text
    assert "could not be shown" not in text


@pytest.mark.extended
def test_the_demo_writes_a_report_without_pyplot(tmp_path):
    script = (
        "import sys; from speedirt.cli import main;"
        "main(['demo', '--out', 'demo.html'], standalone_mode=False);"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("Verdict: speeded.")
    plain, clean = map(
        float, re.search(r"items at (\S+), and this analysis at (\S+)\.\n", result.stdout).groups()
    )
    assert plain > 0
    assert clean == pytest.approx(-1, abs=0.4)
    assert "This test is speeded" in (tmp_path / "demo.html").read_text(encoding="utf-8")
