"""Runs the examples of the README and of every page in docs/.

A page's blocks run in order. The README starts in an empty directory. Other pages get `exam.csv`, with 0 and
1, or with A to D and `key.csv` if their examples name that file.
"""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import speedirt as si

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").rglob("*.md"))
SHELLS = {"sh", "bash", "shell", "console"}

# Shell lines that a test cannot run, by how they start.
SKIPPED_COMMANDS = {
    r"pip install|pytest|mkdocs": "They need the checkout. .ci/run installs, tests and builds the manual",
    r"cmake|ctest": "They compile. .ci/run builds the library and its example, through .ci/embedding",
    r"micromamba|python3? -m (venv|build)|auditwheel": "They download or compile. .ci/platforms runs them",
    r"\.ci/|python (bench|verification|examples)/": "Checks, benchmarks and studies that take minutes",
}
OTHER_LANGUAGES = {
    "text": "Output, or the contents of a file",
    "math": "A formula. The manual's build converts it",
    "cpp": "Fragments. .ci/embedding runs the complete program in cpp/examples/embed",
    "cmake": "Fragments. .ci/embedding builds the project in cpp/examples/embed",
}


def parse_blocks(page):
    """Yield each fenced block's language and code. Leading newlines keep its line numbers in tracebacks."""
    text = page.read_text(encoding="utf-8")
    for match in re.finditer(r"^ *(```+|~~~+) *(\S*)[^\n]*\n(.*?)^ *\1", text, re.MULTILINE | re.DOTALL):
        yield match[2], "\n" * text.count("\n", 0, match.start(3)) + textwrap.dedent(match[3])


def write_exam(as_letters):
    speed = {"eta_alpha": 3, "eta_beta": 3, "log_rate_mean": 1.5, "log_rate_var": 0.5}
    truth = si.GradualChange("1pl-g").at(difficulty=[-2, -1] * 10, guessing=0.25, theta_var=1, **speed)
    codes = truth.simulate(600, seed=1).codes
    items = [f"q{k}" for k in range(1, 21)]
    if as_letters:
        rng, letters = np.random.default_rng(1), np.array(list("ABCD"))
        key = rng.integers(4, size=len(items))
        codes = letters[(key + (codes == 0) * rng.integers(1, 4, codes.shape)) % 4]
        pd.DataFrame({"item": items, "key": letters[key]}).to_csv("key.csv", index=False)
    pd.DataFrame(codes, [f"s{k:03}" for k in range(len(codes))], items).to_csv("exam.csv", index_label="id")


def run_shell(code):
    lines = code.replace("\\\n", " ").splitlines()
    script = [line for line in lines if not re.match("|".join(SKIPPED_COMMANDS), line)]
    # Bash's -e lets a failure before && pass.
    script = [line.replace(" && ", "; ") for line in script]
    preamble = 'python() { "$PYTHON" "$@"; }; speedirt() { python -m speedirt "$@"; }; '
    command = ["bash", "-euo", "pipefail", "-c", preamble + "\n".join(script)]
    subprocess.run(command, env=os.environ | {"PYTHON": sys.executable}, check=True)


def run_page(page):
    """Run the blocks of `page` in the working directory, and return the Python namespace."""
    namespace = {"__name__": "__main__"}
    for language, code in parse_blocks(page):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
        elif language in SHELLS:
            run_shell(code)
        else:
            assert language in OTHER_LANGUAGES, f"{page.name} has a block of the unknown kind {language!r}"
    return namespace


@pytest.fixture(autouse=True)
def _use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.extended
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page):
    write_exam(as_letters=any("key.csv" in code for _, code in parse_blocks(page)))
    run_page(page)


@pytest.mark.extended
def test_the_readme_runs_in_an_empty_directory():
    assert not any(Path().iterdir())
    namespace = run_page(ROOT / "README.md")
    assert "This test is speeded" in Path("report.html").read_text(encoding="utf-8")
    assert namespace["analysis"].verdict == "speeded"


def test_the_readme_python_example_starts_with_analyze():
    code = next(code for language, code in parse_blocks(ROOT / "README.md") if language == "python")
    assert re.search(r"\bsi\.(\w+)", code)[1] == "analyze"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```python\nx = 0\n```\n1. Then:\n\n    ```python\n    1 / x\n    ```\n", ZeroDivisionError),
        ("```python\nimport warnings\nwarnings.warn('not converged')\n```\n", UserWarning),
        ("```sh\npip install .\nspeedirt no-such-command\ntrue\n```\n", subprocess.CalledProcessError),
        ("```console\nfalse && true\ntrue\n```\n", subprocess.CalledProcessError),
        ("```py\npass\n```\n", AssertionError),
    ],
)
def test_a_broken_example_fails(text, error, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(text, encoding="utf-8")
    with pytest.raises(error):
        run_page(page)


def test_the_api_reference_has_every_public_name():
    documented = re.findall(r"(?:::: [\w.]+|`si)\.(\w+)", (ROOT / "docs/api.md").read_text(encoding="utf-8"))
    assert set(si.__all__) <= set(documented)
