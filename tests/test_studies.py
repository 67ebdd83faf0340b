"""Simulation studies: their tables, scales, executors and checkpoints."""

import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal

import speedirt as si

DIFFICULTY = np.linspace(-1.5, 1.5, 8)
RASCH = si.Logistic("1pl").at(difficulty=DIFFICULTY, theta_var=2)
TWO_PL = si.Logistic("2pl").at(difficulty=DIFFICULTY, discrimination=[0.6, 2] * 4)
TRUTHS = {"rasch": RASCH, "two_pl": TWO_PL}
MODELS = {"1pl": si.Logistic("1pl"), "2pl": si.Logistic("2pl")}
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def run_study(truths=TRUTHS, examinees=(300, 600), models=MODELS, **changes):
    return si.study(truths, examinees, models, **{"replications": 4, "seed": 1, "abilities": True} | changes)


def assert_studies_equal(first, second):
    for table in ("runs", "estimates", "by_kind"):
        assert_frame_equal(getattr(first, table), getattr(second, table), check_exact=True)


def run_study_by_kind(truth, model, examinees=2000, **changes):
    return run_study(truth, examinees, model, **{"replications": 20} | changes).by_kind.set_index("kind")


def assert_unbiased(table, *kinds):
    for kind in kinds:
        assert abs(table.loc[kind, "bias"]) < 4 * table.loc[kind, "bias_mcse"] + 0.01, kind


class CountingExecutor(ThreadPoolExecutor):
    task_count = 0

    def submit(self, *arguments):
        self.task_count += 1
        return super().submit(*arguments)


class FailingModel(si.Logistic):
    def fit(self, data, **options):
        assert options["threads"] == 1
        if data.codes[0, 3]:
            raise ArithmeticError("injected failure")
        return super().fit(data, **options)


class CrashingModel(si.Logistic):
    def fit(self, data, **options):
        if data.n_examinees == 600 and multiprocessing.parent_process():
            os._exit(1)
        return super().fit(data, **options)


def test_tables_match_a_direct_computation():
    study = run_study(RASCH, 400, MODELS["1pl"], replications=12)
    simulated = [RASCH.simulate_with_traits(400, seed=seed) for seed in study.runs["seed"]]
    fits = [MODELS["1pl"].fit(data) for data, _ in simulated]
    errors = np.array([fit.items["difficulty"] - DIFFICULTY for fit in fits])
    covered = np.array(
        [fit.item_intervals.eval("difficulty_lower <= @DIFFICULTY <= difficulty_upper") for fit in fits]
    )
    abilities = np.array([f.score()["theta"] - t["theta"] for f, (_, t) in zip(fits, simulated, strict=True)])

    def compute_expected(errors, covered=None):
        """Each replication's mean is one observation."""
        rmse, means = np.sqrt(np.mean(errors**2)), {"bias": errors, "coverage": covered}
        statistics = {"rmse": rmse, "rmse_mcse": (errors**2).mean(1).std(ddof=1) / np.sqrt(12) / (2 * rmse)}
        for name, values in means.items():
            if values is not None:
                statistics |= {name: values.mean(), f"{name}_mcse": values.mean(1).std(ddof=1) / np.sqrt(12)}
        return statistics

    pooled, by_parameter = study.by_kind.set_index("kind"), study.by_parameter.set_index("parameter")
    for row, expected in [
        (pooled.loc["difficulty"], compute_expected(errors, covered)),
        (pooled.loc["theta"], compute_expected(abilities)),
        (by_parameter.loc["difficulty[item2]"], compute_expected(errors[:, [1]], covered[:, [1]])),
    ]:
        assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert list(pooled.index) == ["difficulty", "theta_var", "theta"]
    assert by_parameter.loc["difficulty[item2]", "sd"] == pytest.approx(errors[:, 1].std(ddof=1))
    assert list(study.runs["bic"]) == [fit.bic for fit in fits]


def test_criteria_choose_the_generating_model():
    study = run_study(examinees=1000, models=MODELS | {"duplicate": MODELS["2pl"]})
    rates = study.selection.query("criterion == 'bic'").set_index(["truth", "model"])["rate"]
    assert list(rates) == [1, 0, 0, 0, 0.5, 0.5]
    assert "Selection" in repr(study)


@pytest.mark.parametrize(
    ("truth", "core", "kinds"),
    [
        (RASCH, "2pl", ["discrimination"]),
        (si.Logistic().at(difficulty=DIFFICULTY, discrimination=1.7), "1pl", ["theta_var"]),
        (
            si.Logistic().at(difficulty=DIFFICULTY, discrimination=1.7, theta_mean=0.8, theta_var=0.5),
            "1pl",
            [],
        ),
        (
            si.Logistic().at(difficulty=DIFFICULTY, discrimination=1.7, theta_mean=0.8, theta_var=0.5),
            "2pl",
            [],
        ),
    ],
)
def test_estimates_are_on_the_generating_scale(truth, core, kinds):
    table = run_study_by_kind(truth, si.Logistic(core))
    assert_unbiased(table, "difficulty", "theta", *kinds)
    assert table.loc[["difficulty", "theta"], "coverage"].min() > 0.88


def test_the_scale_of_a_mixture_is_that_of_all_its_classes():
    classes = {"speeded_share": 0.4, "speeded_theta_mean": -0.8, "speeded_theta_var": 1}
    truth = si.MixtureRasch().at(difficulty=DIFFICULTY, speeded_difficulty=DIFFICULTY, theta_var=1, **classes)
    assert_unbiased(run_study_by_kind(truth, MODELS["1pl"]), "difficulty", "theta", "theta_var")


def test_groups_anchors_and_fixed_values_determine_the_targets():
    design = si.Design.of(RASCH.design.items, groups=["a", "b"], constructed="item8", unscored="item1")
    ability = {"theta_mean": {"a": 0.5, "b": -0.5}, "theta_var": {"a": 2, "b": 1}}
    truth = si.Logistic("1pl-g").at(design, difficulty=DIFFICULTY, guessing=0.2, **ability)
    models = {
        "free": si.Logistic("2pl-g"),
        "anchored": si.Logistic("1pl-g", fixed={"difficulty": {"item4": DIFFICULTY[3]}}),
    }
    table = run_study(truth, 3000, models, replications=10).by_parameter.set_index(["model", "parameter"])
    free, anchored = table.loc["free"], table.loc["anchored"]
    assert free["true"][-3:].to_dict() == {"guessing": 0.2, "theta_mean[b]": -0.5, "theta_var[b]": 1}
    assert {"difficulty[item1]", "difficulty[item4]"}.isdisjoint(anchored.index)
    assert_unbiased(free, "theta_mean[b]", "difficulty[item8]")
    assert_unbiased(anchored, "theta_mean[a]", "theta_var[a]")


def test_speed_parameters_have_a_truth_only_where_they_mean_the_same():
    gradual = {"eta_alpha": 3, "eta_beta": 2, "log_rate_mean": 0.5, "log_rate_var": 1}
    harder_later = {
        "tau_mean": 0,
        "tau_var": 0.5,
        "theta_tau_corr": 0.5,
        "log_rate_mean": 0,
        "log_rate_var": 0.5,
    }
    truths = {
        "gradual": si.GradualChange("2pl").at(difficulty=DIFFICULTY, discrimination=1.5, **gradual),
        "later": si.HarderLater("2pl", person_rate=True).at(
            difficulty=DIFFICULTY, discrimination=1.5, **harder_later
        ),
    }
    models = {"gradual": si.GradualChange("1pl"), "later": si.HarderLater("1pl")}
    study = run_study(truths, 200, models, replications=1, options={"accuracy": 1})
    true = study.by_parameter.set_index(["parameter", "truth", "model"])["true"].sort_index()
    assert true["log_rate_mean"].dropna().to_dict() == {("gradual", "gradual"): 0.5}
    assert true["tau_var"].isna().all()  # it has the unit of ability, which these fits change
    assert list(study.by_kind.query("kind in ('eta', 'tau')")["truth"]) == ["gradual"]


def test_a_sampling_study_is_accurate_and_deterministic():
    options = {"chains": 2, "draws": 100, "warmup": 100}
    study = run_study(TWO_PL, 400, MODELS, method="sample", options=options, replications=2)
    assert list(study.selection["rate"]) == [0, 1]
    assert study.by_kind.query("model == '2pl'")["coverage"].min() > 0.7
    assert_studies_equal(
        study, run_study(TWO_PL, 400, MODELS, method="sample", options=options, replications=2, threads=1)
    )


def test_extending_a_study_does_not_change_existing_results():
    subset = run_study({"two_pl": TWO_PL}, 600, {"2pl": MODELS["2pl"]}, replications=2)
    superset = run_study().estimates.query(
        "truth == 'two_pl' and examinees == 600 and model == '2pl' and replication < 3"
    )
    assert list(subset.estimates["estimate"]) == list(superset["estimate"])
    assert run_study().runs["seed"].nunique() == 2 * 2 * 4
    assert set(run_study(seed=2).runs["seed"]).isdisjoint(run_study().runs["seed"])


@pytest.mark.extended
def test_threads_and_processes_agree():
    with (
        ThreadPoolExecutor(3) as threads,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool,
    ):
        for executor in (None, threads, pool):
            assert_studies_equal(run_study(threads=1), run_study(executor=executor))


@pytest.mark.extended
def test_a_dask_cluster_agrees():
    distributed = pytest.importorskip("distributed")
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**local) as cluster, distributed.Client(cluster) as client:
        assert_studies_equal(run_study(), run_study(executor=client.get_executor()))
        with pytest.raises(ValueError, match="get_executor"):
            run_study(executor=client)


def test_exceptions_are_recorded():
    with pytest.warns(RuntimeWarning, match="ArithmeticError: injected failure"):
        study = run_study(RASCH, 300, {"stable": MODELS["1pl"], "failing": FailingModel()}, replications=10)
    stable, failing = study.counts.to_dict("records")
    assert (stable["failed"], failing["replications"]) == (0, 10)
    assert 0 < failing["failed"] == 10 - failing["converged"] < 10
    assert set(study.by_kind.query("model == 'failing'")["replications"]) == {failing["converged"]}
    assert set(study.selection["replications"]) == {failing["converged"]}


def test_a_study_in_which_every_run_fails_has_a_summary():
    with pytest.warns(RuntimeWarning, match="max_iterations"):
        study = run_study(options={"max_iterations": 0})
    assert "32 of 32 runs failed" in repr(study)
    assert study.by_parameter.empty


def test_non_convergence_is_recorded_and_kept():
    models = {"easy": MODELS["1pl"], "hard": si.HarderLater("3pl", priors=None)}
    study = run_study(TWO_PL, 300, models, options={"max_iterations": 1}, abilities=False)
    unconverged = study.runs[~study.runs["converged"]]
    assert unconverged["problems"].str.contains("stopped short").any()
    assert f"{len(unconverged)} of 8 runs did not converge" in repr(study)
    assert set(study.by_kind.query("kind == 'difficulty'")["replications"]) == {4}
    converged = study.only_converged().by_kind.query("kind == 'difficulty'")
    assert converged["replications"].sum() == 8 - len(unconverged)


@pytest.mark.extended
def test_a_crashed_worker_is_recorded_and_its_runs_are_retried(tmp_path):
    settings = {"models": {"1pl": CrashingModel("1pl")}, "checkpoint": tmp_path / "study"}
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        pytest.warns(RuntimeWarning, match="BrokenProcessPool"),
    ):
        study = run_study(executor=pool, **settings)
    assert list(study.runs["failed"]) == [False] + [True] * 15
    with CountingExecutor(1) as pool:
        assert_studies_equal(run_study(executor=pool, **settings), run_study(models={"1pl": MODELS["1pl"]}))
    assert pool.task_count == 15


def run_script(script, path):
    command = [sys.executable, "-c", f"from test_studies import *\npath = sys.argv[1]\n{script}", path]
    return subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=120)


@pytest.mark.extended
@requires_posix
def test_a_study_resumes_after_a_kill_in_the_middle_of_a_write(tmp_path):
    # With SQLite's cache disabled, a transaction's pages reach the file before it is committed.
    script = """
connect, statements, batches = sqlite3.connect, [], []
def trace_statement(statement):
    if statement == "COMMIT" and "INTO outcomes" in statements[-1]:
        batches.append(statement)
    statements.append(statement)
    if len(batches) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
def connect_with_trace(path):
    connection = connect(path)
    connection.execute("PRAGMA cache_size = 0")
    connection.set_trace_callback(trace_statement)
    return connection
sqlite3.connect = connect_with_trace
run_study(checkpoint=path, threads=1, replications=50)
"""
    assert run_script(script, tmp_path / "study").returncode == -signal.SIGKILL
    assert (tmp_path / "study-journal").exists()
    with CountingExecutor(1) as pool:
        resumed = run_study(checkpoint=tmp_path / "study", executor=pool, seed=None, replications=50)
    assert 0 < pool.task_count < 400
    assert_studies_equal(resumed, run_study(replications=50))


@pytest.mark.extended
@requires_posix
def test_ctrl_c_cancels_running_samplers_and_keeps_completed_runs(tmp_path):
    # If it were not cancelled, the second model would far exceed the timeout.
    script = """
class SlowModel(si.Logistic):
    def sample(self, data, **options):
        finished.wait()
        os.kill(os.getpid(), signal.SIGINT)
        return super().sample(data, **options | {"draws": 10**6, "chains": 8})
import threading
finished = threading.Event()
signal.signal(signal.SIGINT, signal.default_int_handler)
models = {"quick": MODELS["1pl"], "slow": SlowModel()}
run_study(RASCH, 2000, models, method="sample", options={"draws": 20, "warmup": 20}, threads=1,
          checkpoint=path, progress=lambda _, done: done and finished.set())
"""
    assert run_script(script, tmp_path / "study").stderr.endswith("KeyboardInterrupt\n")
    with closing(sqlite3.connect(tmp_path / "study")) as connection:
        assert connection.execute("SELECT model FROM outcomes").fetchall() == [("quick",)]


def test_an_extended_study_reuses_the_checkpoint_and_reports_progress(tmp_path):
    run_study({"rasch": RASCH}, 300, replications=2, checkpoint=tmp_path / "study")
    fractions = []
    with CountingExecutor(1) as pool:
        extended = run_study(
            checkpoint=tmp_path / "study", executor=pool, progress=lambda _, d: fractions.append(d)
        )
    assert (pool.task_count, fractions[0], fractions[-1]) == (28, 4 / 32, 1)
    assert_studies_equal(extended, run_study())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"seed": 2}, "'seed' differs"),
        ({"options": {"accuracy": 1}}, "'options' differs"),
        ({"truths": {"rasch": TWO_PL}}, "generating model 'rasch' differs"),
        ({"truths": {"other": RASCH}}, "share no generating model"),
        ({"models": {"1pl": si.Logistic("1pl", fixed={"theta_var": 1})}}, "fitted model '1pl' differs"),
    ],
)
def test_the_checkpoint_of_another_study_is_rejected(tmp_path, change, reason):
    run_study(replications=1, checkpoint=tmp_path / "study")
    with pytest.raises(si.DataError, match=f"different study.*{reason}"):
        run_study(checkpoint=tmp_path / "study", **change)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ("PRAGMA user_version = 2", "format version 2"),
        ("PRAGMA application_id = 0", "not a study's checkpoint"),
        ("UPDATE outcomes SET facts = '[1]'", "damaged"),
        (None, "not a database"),
    ],
)
def test_an_invalid_checkpoint_is_rejected_and_not_modified(tmp_path, edit, reason):
    path = tmp_path / "study"
    run_study(replications=1, checkpoint=path)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(edit) if edit else path.write_text("id,q1\n1,0\n")
    original = path.read_bytes()
    with pytest.raises(si.DataError, match=reason):
        run_study(checkpoint=path)
    assert path.read_bytes() == original


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"truths": MODELS}, r"truths by name.*\.at"),
        ({"models": [si.Logistic(), si.Logistic(priors=None)]}, "Two of the models"),
        ({"models": si.Logistic(fixed={"difficulty": {"q1": 0}})}, "q1"),
        ({"models": si.Logistic(priors=None), "method": "sample"}, "needs priors"),
        ({"examinees": []}, "empty"),
        ({"examinees": "500"}, "'500'"),
        ({"method": "mcmc"}, '"fit" or "sample"'),
        ({"options": {"threads": 4}}, "options has threads"),
        ({"executor": "dask"}, "concurrent.futures"),
    ],
)
def test_invalid_arguments_raise_before_any_run(change, message):
    with pytest.raises(ValueError, match=message):
        run_study(**change)


def test_the_plot_shows_the_table():
    study = run_study()
    ax = study.plot("bias", "theta", ax=Figure().subplots())
    plotted = np.array(ax.containers[1].lines[0].get_ydata(), float)
    assert list(plotted[~np.isnan(plotted)]) == list(
        study.by_kind.query("kind == 'theta' and model == '2pl'")["bias"]
    )
    assert study.plot("bic", ax=Figure().subplots()).get_ylabel() == "Proportion chosen by BIC"
    with pytest.raises(ValueError, match="Choose from difficulty"):
        study.plot("rmse", "eta")
