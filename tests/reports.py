"""Cached analyses and their reports, for the tests of the report."""

from functools import cache

import numpy as np
import pandas as pd

import speedirt as si
from cases import make_order
from exams import make_true_parameters, simulate_responses
from speedirt.report import render

ITEMS = ["<b>x</b>", "=1+1", "$a^2$", "$\\no$", "問題五", "Жук", "{{ 7 }}", "a_very_long_name_" * 6, *"wxyz"]
GROUPS = ["</td><script>", "@group"]


def simulate_late_guessing(examinee_count, item_count=12):
    """Simulate easy items, of which 30% of the examinees guess the last third."""
    rng = np.random.default_rng(2)
    codes = simulate_responses(
        make_true_parameters(item_count, difficulty=np.resize([-2.5, -1, -2, -1.5], item_count)),
        examinee_count,
        "logistic",
    )
    is_guess = np.outer(rng.random(examinee_count) < 0.3, np.arange(item_count) >= item_count * 2 // 3)
    return np.where(is_guess, rng.random(codes.shape) < 0.2, codes)


def _make_special_names_exam():
    """Names that need escaping in HTML, CSV, Jinja and mathtext."""
    frame = pd.DataFrame(simulate_late_guessing(2000), columns=ITEMS)
    frame = frame.assign(id=[f"=<i>{k}" for k in range(2000)], group=np.resize(GROUPS, 2000))
    return si.Responses(frame, id="id", group="group", items=ITEMS), {"pass_score": 7}


def _simulate_unspeeded(examinee_count, item_count=12):
    return simulate_responses(make_true_parameters(item_count), examinee_count, "logistic")


def _make_sections_exam():
    first, second = (
        _simulate_unspeeded(1500, 8),
        simulate_responses(make_true_parameters(log_rate_mean=2), 1500),
    )
    sections = {"<Verbal>": "item1:item8", "Sums": "item9:item28"}
    return si.Responses(np.hstack([first, second]), sections=sections), {}


def _make_forms_exam():
    """Two orders of twelve items, in which a third of the examinees do not reach the last four."""
    codes = _simulate_unspeeded(1200).astype(float)
    codes[:600:3, 8:] = codes[600::3, :4] = np.nan
    names = [f"q{k}" for k in range(12)]
    frame = pd.DataFrame(codes, columns=names).assign(form=np.repeat(["A", "B"], 600))
    return si.Responses(frame, form="form", order=make_order(A=names, B=names[::-1])), {}


_EXAMS = {
    "special_names": (_make_special_names_exam, "speeded"),
    "sections": (_make_sections_exam, "speeded"),
    "booklets": (_make_forms_exam, "speeded"),
    "unspeeded": (lambda: (_simulate_unspeeded(2000, 20), {"pass_score": 7}), "not speeded"),
    "small": (lambda: (_simulate_unspeeded(60), {}), "inconclusive"),
    "unordered": (lambda: (_simulate_unspeeded(300, 70), {"order_known": False}), "inconclusive"),
}
EXAM_NAMES = list(_EXAMS)


@cache
def get_analysis(name):
    make_exam, expected_verdict = _EXAMS[name]
    data, options = make_exam()
    result = si.analyze(data, seed=1, **options)
    assert result.verdict == expected_verdict
    return result


@cache
def get_report(name):
    return render(get_analysis(name), title="<exam>.csv")
