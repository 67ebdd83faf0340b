"""The simulation study of Chang, Tsai, Su and Lin: the RMSE of LHL-3PL's posterior means, their Table 1."""

import argparse

import numpy as np
import pandas as pd

import speedirt as si

PAPER = pd.DataFrame(
    {
        "difficulty": [0.9521, 0.9392, 0.7881],
        "discrimination": [1.4735, 0.8152, 0.7369],
        "guessing": [0.0897, 0.0978, 0.0978],
        "theta": [0.5645, 0.5387, 0.5306],
        "tau": [2.8719, 2.8198, 2.7675],
    },
    [250, 500, 1000],
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--replications", type=int, default=10)
parser.add_argument("--examinees", type=int, nargs="+", default=list(PAPER.index))
parser.add_argument("--sampler", choices=["nuts", "gibbs"], default="gibbs")
parser.add_argument("--draws", type=int, help="in each chain; by default, until the chains have converged")
parser.add_argument("--checkpoint", help="a file from which an interrupted run resumes")
settings = vars(parser.parse_args())
settings["options"] = {name: settings.pop(name) for name in ("sampler", "draws")}

# The paper's difficulties and discriminations are in an earlier article. These two are our choice.
items = {"difficulty": np.linspace(-2, 2, 40), "discrimination": np.resize([0.8, 1.1, 1.4, 1.7, 2], 40)}
guessing = (40.5 - np.arange(1, 41)) / 40
model = si.HarderLater("3pl")
truth = model.at(**items, guessing=guessing, rate=1, tau_mean=0.2, tau_var=0.5, theta_tau_corr=0.8)
study = si.study(truth, models=model, method="sample", abilities=True, seed=2016, **settings)
print(*study.problems, sep="\n")

table = study.by_kind.set_index(["kind", "examinees"]).loc[list(PAPER), ["rmse", "rmse_mcse", "coverage"]]
table.insert(0, "paper's RMSE", PAPER.unstack())
print(table.round(3))
print(
    "\nOnly the pattern can match, since the true difficulties and discriminations differ.\n"
    "The paper's RMSE of tau is four times 0.71, the RMSE of estimating every tau by the true mean."
)
