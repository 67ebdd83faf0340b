"""Long-running calls: threads, instruction sets, processes, interruption and progress."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import speedirt as si
from exams import MODEL, get_speeded_fit, get_speeded_responses

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and terminals")


def run_script(script, **streams):
    """Run in a new interpreter, since a hang or a signal must not reach pytest."""
    command = [sys.executable, "-c", f"from exams import *\n{script}"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, cwd=Path(__file__).parent, text=True, timeout=120, **streams)


@pytest.mark.parametrize("model", [MODEL, si.Logistic("3pl")], ids=repr)
def test_fits_are_bit_identical_at_any_thread_count(model):
    serial = model.fit(get_speeded_responses(), threads=1)
    for threads in (2, 5):
        parallel = model.fit(get_speeded_responses(), threads=threads)
        assert parallel.loglik == serial.loglik
        for table in ("items", "population", "covariance"):
            assert_frame_equal(getattr(parallel, table), getattr(serial, table), check_exact=True)
        assert_frame_equal(parallel.score(threads=threads), serial.score(threads=1), check_exact=True)


@pytest.mark.parametrize("level", si.simd_levels())
def test_every_instruction_set_finds_the_same_fit(level, monkeypatch):
    expected = get_speeded_fit()
    monkeypatch.setenv("SPEEDIRT_SIMD", level)
    assert si.simd_level() == level
    fit = MODEL.fit(get_speeded_responses())
    assert fit.deviance == pytest.approx(expected.deviance, abs=0.05)
    assert_allclose(
        (fit.population - expected.population)["estimate"] / expected.population["se"], 0, atol=0.05
    )
    assert_allclose(fit.population["se"], expected.population["se"], rtol=0.01)


def test_an_unknown_instruction_set_is_rejected(monkeypatch):
    monkeypatch.setenv("SPEEDIRT_SIMD", "mmx")
    with pytest.raises(ValueError, match=f"SPEEDIRT_SIMD is 'mmx'.*{si.simd_levels()[0]}"):
        MODEL.fit(get_speeded_responses())


@requires_posix
def test_a_forked_child_can_fit():
    result = run_script("""
import multiprocessing
def loglik():
    return si.Logistic().fit(get_speeded_responses(), threads=2).loglik
in_parent = loglik()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(loglik).get(60) == in_parent)
""")
    assert result.stdout == "True\n", result.stderr


def test_other_python_threads_run_during_a_fit():
    stages, observed_stages, started = [], [], threading.Event()

    def progress(stage, _):
        stages.append(stage)
        started.set()

    observer = threading.Thread(target=lambda: started.wait(60) and observed_stages.append(stages[-1]))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # the observer now runs only if the GIL is released
    try:
        observer.start()
        MODEL.fit(get_speeded_responses(), threads=1, progress=progress)
    finally:
        sys.setswitchinterval(interval)
    observer.join()
    assert observed_stages[0] != stages[-1]


@requires_posix
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_fit(threads):
    # A built-in callback runs no Python code, so only the core can notice the signal.
    result = run_script(f"""
import os, signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
stages = {{}}
def interrupt():
    while "searching" not in stages:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt, daemon=True).start()
codes = simulate_responses(make_true_parameters(100), 20_000)
try:
    print(si.GradualChange("3pl").fit(codes, threads={threads}, progress=stages.__setitem__))
finally:
    print("done" in stages)
""")
    assert result.returncode == -signal.SIGINT
    assert result.stderr.endswith("KeyboardInterrupt\n")
    assert result.stdout == "False\n"


def test_progress_is_reported_on_the_calling_thread():
    calls = []
    MODEL.fit(
        get_speeded_responses(),
        threads=2,
        progress=lambda *call: calls.append((*call, threading.get_ident())),
    )
    stages, fractions, threads = zip(*calls, strict=True)
    assert len(set(stages)) > 2
    assert (min(fractions), max(fractions), fractions[-1]) == (0, 1, 1)
    assert set(threads) == {threading.get_ident()}


def test_an_error_in_the_callback_ends_the_fit():
    with pytest.raises(ZeroDivisionError):
        MODEL.fit(get_speeded_responses(), progress=lambda _, done: 1 / (done < 0.5))


@requires_posix
@pytest.mark.parametrize(
    ("progress", "on_terminal", "is_shown"), [(None, True, True), (False, True, False), (None, False, False)]
)
def test_a_long_call_shows_a_progress_bar_on_a_terminal(progress, on_terminal, is_shown):
    import termios

    reader, stderr = os.openpty() if on_terminal else os.pipe()
    if on_terminal:
        termios.tcsetwinsize(stderr, (24, 80))
    # The bar's clock advances a second per call, so that any fit exceeds the bar's delay.
    script = f"""
import itertools, tqdm.std
tqdm.std.time = itertools.count().__next__
si.Logistic().fit(get_speeded_responses(), progress={progress})
"""
    assert run_script(script, stderr=stderr).returncode == 0
    os.close(stderr)
    output = b""
    with open(reader, "rb", 0) as stream, contextlib.suppress(OSError):  # the end of file of a Linux terminal
        while chunk := stream.read(4096):
            output += chunk
    assert b"%|" in output if is_shown else output == b""
