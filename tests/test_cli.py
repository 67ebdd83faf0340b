"""The commands fit and simulate."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import speedirt as si
from cases import make_order
from exams import MODEL, get_speeded_fit, get_speeded_responses
from speedirt.cli import main


def run_command(line, statuses=(0,)):
    """Run a command and return its output. An uncaught exception fails the test."""
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code in statuses, result.output
    return result.output


def assert_command_fails(line, message):
    """The command exits with an error that contains `message`, and changes no file."""
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run_command(line, statuses=[1, 2]).partition("Error:")[2]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.fixture(autouse=True)
def _write_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    get_speeded_responses().to_csv("exam.csv")
    Path("key.csv").write_text(
        "item,key\n" + "".join(f"{item},1\n" for item in get_speeded_responses().items)
    )
    make_order(A=get_speeded_responses().items).to_csv("order.csv", index=False)
    Path("link.csv").hardlink_to("exam.csv")


def test_fit_output_matches_the_python_api():
    fit = MODEL.fit(si.read("exam.csv"))
    output = run_command("fit exam.csv --model gradual --core 1pl-g --scores s.csv --item-table i.csv")
    assert output == fit.summary() + "\n"
    assert_allclose(pd.read_csv("s.csv", index_col=0), fit.score())
    assert_allclose(pd.read_csv("i.csv", index_col=0), fit.items.join(fit.item_intervals))


def test_flags_mirror_the_python_options():
    flags = "--fixed guessing[item1]=0 --fixed guessing[item2]=0.1 --priors guessing=beta:5,17"
    content = json.loads(run_command(f"fit exam.csv --model logistic --core 3pl {flags} --json"))
    fixed, priors = {"guessing": {"item1": 0, "item2": 0.1}}, {"guessing": si.Beta(5, 17)}
    assert (
        content["deviance"]
        == si.Logistic("3pl", fixed=fixed, priors=priors).fit(get_speeded_responses()).deviance
    )
    assert content["items"]["item1"]["guessing_se"] is None


def test_a_keyed_file_reports_its_blanks():
    letters = pd.DataFrame(get_speeded_responses().codes, columns=get_speeded_responses().items).map(
        "BA".__getitem__
    )
    letters.iloc[:7, -1] = letters.iloc[:7, -1].replace("B", "")
    letters.to_csv("letters.csv", index=False)
    output = run_command(f"fit letters.csv --key {'A' * 20} --core 1pl-g")
    assert f"{get_speeded_fit().deviance:.2f}" in output
    assert f"{(letters == '').sum().sum()} blank" in output


def test_an_unconverged_fit_has_its_own_exit_status():
    assert run_command("fit exam.csv --max-iterations 1", statuses=[3]).startswith("NOT CONVERGED")


def test_spreadsheet_formulas_are_escaped():
    table = pd.DataFrame(get_speeded_responses().codes[:100, :3], columns=["=A1", "@b", "c"])
    table.set_axis([f"={k}+1" for k in range(100)]).to_csv("odd.csv", index_label="+who")
    run_command("fit odd.csv --id +who --model logistic --core 1pl --scores s.csv --item-table i.csv")
    scores = pd.read_csv("s.csv", index_col=0)
    assert (scores.index.name, scores.index[0]) == ("'+who", "'=0+1")
    assert list(pd.read_csv("i.csv")["item"]) == ["'=A1", "'@b", "c"]


def test_simulate_output_matches_the_python_api():
    overrides = "--set difficulty=-1,0,1 --set theta_var=2"
    run_command(
        f"simulate --model logistic --core 1pl {overrides} -n 60 --seed 4 --out new.csv --traits t.csv"
    )
    truth = si.Logistic("1pl").at(difficulty=[-1, 0, 1], theta_var=2)
    responses, traits = truth.simulate_with_traits(60, seed=4)
    assert_array_equal(si.read("new.csv").codes, responses.codes)
    assert_allclose(pd.read_csv("t.csv", index_col=0), traits)


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("gradual --core 1pl --correlated", si.GradualChange("1pl", correlated=True)),
        ("gradual --core 1pl --direction learning", si.GradualChange("1pl", direction="learning")),
        ("harder-later --core 1pl --person-rate", si.HarderLater("1pl", person_rate=True)),
        ("hybrid --classes 3 --chance 0.25 --correlated", si.Hybrid(classes=3, chance=0.25, correlated=True)),
        ("hybrid --core 1pl --chance item", si.Hybrid("1pl", chance="item")),
        ("mixture-rasch --first-speeded 5", si.MixtureRasch(first_speeded=5)),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::speedirt.ConvergenceWarning")
def test_each_family_is_simulated_and_fitted_with_its_options(flags, model):
    simulated = json.loads(
        run_command(f"simulate --model {flags} --items 8 -n 200 --seed 1 --out new.csv --json")
    )
    assert max(item["speed_loss"] for item in simulated["items"].values()) > 0.03
    content = json.loads(
        run_command(f"fit new.csv --model {flags} --max-iterations 5 --json", statuses=[0, 3])
    )
    assert content["deviance"] == model.fit(si.read("new.csv"), max_iterations=5).deviance


def test_a_simulated_design_is_read_back_and_fitted():
    make_order(A="abcdefghi", B="dcbaihgfe").to_csv("order.csv", index=False)
    design = "--order order.csv --sections x=a:d --sections y=e:i --constructed a --unanswered model"
    model = "--model hybrid --core 1pl --shared-speed"
    run_command(f"simulate {model} {design} --groups f,m --set theta_mean[m]=-1 --seed 1 --out new.csv")
    columns = "--form form --group group --omitted 9 --not-reached 6"
    files = "--class-probabilities c.csv --plausible-values p.csv --n-plausible 2 --seed 3"
    content = json.loads(run_command(f"fit new.csv {model} {design} {columns} {files} --json"))
    mean = content["population"]["theta_mean[m]"]
    assert mean["estimate"] == pytest.approx(-1, abs=4 * mean["se"])
    assert list(content["groups"]) == ["f", "m"]

    options = {"form": "form", "group": "group", "omitted": 9, "not_reached": 6, "unanswered": "model"}
    data = si.read(
        "new.csv", order="order.csv", sections={"x": "a:d", "y": "e:i"}, constructed="a", **options
    )
    fit = si.Hybrid("1pl", shared_speed=True).fit(data)
    assert_allclose(pd.read_csv("c.csv", index_col=0), fit.class_probabilities())
    values = pd.read_csv("p.csv", index_col=0)
    assert list(values)[:2] == ["theta_1", "theta_2"]
    assert_allclose(values, fit.plausible_values(n=2, seed=3))


def test_mcmc_output_matches_the_python_api():
    line = "fit exam.csv --items item1:item5 --model logistic --core 1pl --method mcmc --chains 2 --seed 5"
    posterior = si.Logistic("1pl").sample(
        si.read("exam.csv", items="item1:item5"), chains=2, warmup=80, seed=5
    )
    assert run_command(f"{line} --sampler nuts --warmup 80") == posterior.summary() + "\n"
    assert run_command(f"{line} --max-draws 10", statuses=[3]).startswith("NOT CONVERGED")
    content = json.loads(run_command(f"{line} --draws 30 --json", statuses=[3]))
    assert (content["n_chains"], content["n_draws"], content["seed"]) == (2, 30, 5)
    assert content["dic"]["p_d"] > content["loo"]["p_loo"] > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit missing.csv", "missing.csv"),
        ("fit exam.csv --key missing.csv", "missing.csv"),
        ("fit exam.csv --encoding runes", "runes"),
        ("fit exam.csv --core 4pl", "4pl"),
        ("fit exam.csv --fixed guessing", "NAME=VALUE"),
        ("fit exam.csv --fixed guessing=low", "not a number"),
        ("fit exam.csv --fixed guessing=nan", "guessing"),
        ("fit exam.csv --fixed guessing=0 --fixed guessing=0.1", "twice"),
        ("fit exam.csv --priors guessing=beta:1", "not a prior"),
        ("fit exam.csv --priors guessing=beta:2,5 --no-priors", "not both"),
        ("fit exam.csv --accuracy 0", "accuracy"),
        ("fit exam.csv --max-iterations 0", "max_iterations"),
        ("fit exam.csv --scores ./exam.csv", "another name"),
        ("fit exam.csv --scores link.csv", "another name"),
        ("fit exam.csv --key key.csv --item-table key.csv", "another name"),
        ("fit exam.csv --scores out.csv --item-table out.csv", "another name"),
        ("fit exam.csv --scores nowhere/out.csv", "does not exist"),
        ("fit exam.csv --order order.csv --plausible-values order.csv", "another name"),
        ("fit exam.csv --model hybrid --class-probabilities exam.csv", "another name"),
        ("fit exam.csv --class-probabilities out.csv", "needs --model hybrid"),
        ("fit exam.csv --classes 3", "--classes is not an option of --model gradual"),
        ("fit exam.csv --model mixture-rasch --core 2pl", "--core is not an option"),
        ("fit exam.csv --model hybrid --chance often", "often"),
        ("fit exam.csv --draws 10", "--draws goes with --method mcmc"),
        ("fit exam.csv --method mcmc --accuracy 1", "--accuracy goes with --method mml"),
        ("fit exam.csv --method mcmc --chains 0", "chains is 0"),
        ("fit exam.csv --sections item1:item20", "NAME=ITEMS"),
        ("simulate --order order.csv --out order.csv", "another name"),
        ("simulate --order order.csv --items 3 --out new.csv", "--order gives 20"),
        ("simulate --out new.csv --set slope[item1]=1", "slope"),
        ("simulate --out new.csv --groups a,b --set theta_mean[c]=1", "names c"),
        ("simulate --out new.csv --model mixture-rasch --unanswered model", "blanks"),
        ("simulate", "--out"),
        ("simulate --out new.csv --traits new.csv", "another name"),
        ("simulate --out new.csv --set slope=1", "slope"),
        ("simulate --out new.csv --set eta_alpha=-1", "eta_alpha"),
        ("simulate --out new.csv --set eta_alpha[item1]=1", "eta_alpha"),
        ("simulate --out new.csv --set difficulty[q1]=0", "q1"),
        ("simulate --out new.csv --items 3 --set difficulty=0,1", "--items"),
        ("demo --seed -1", "--seed"),
    ],
)
def test_invalid_arguments_print_an_error_and_change_no_file(line, message):
    assert_command_fails(line, message)
