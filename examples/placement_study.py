"""A test like the placement test of Goegebeur, De Boeck, Wollack and Cohen (2008): Table 4, Figures 7, 8."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from panels import save_panels

import speedirt as si

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--replications", type=int, default=100)
parser.add_argument("--checkpoint", help="a file from which an interrupted run resumes")
parser.add_argument("--figures", type=Path, help="an output directory for Figures 7 and 8")
options = vars(parser.parse_args())
output_directory = options.pop("figures")

# The paper gives the speed parameters, the range of the difficulties and the five options. The rest is our
# choice: difficulties that tend to rise with position, guessing of a fifth, and an ability variance of 1.
speed = {"eta_alpha": 1.312, "eta_beta": 0.767, "log_rate_mean": -1.127, "log_rate_var": 1.14**2}
trend = np.linspace(-1, 1, 80) + np.random.default_rng(2004).normal(size=80)
difficulty = np.interp(trend, [trend.min(), trend.max()], [-3.95, 2.68])
models = {"speeded": si.GradualChange("1pl-g", priors=None), "unspeeded": si.Logistic("1pl-g", priors=None)}
truth = models["speeded"].at(difficulty=difficulty, guessing=0.2, theta_var=1, **speed)
study = si.study({"placement": truth}, 3447, models, abilities=True, seed=2004, **options)
print(study)

paper = {"deviance": 256954 - 256018, "aic": 257118 - 256190, "bic": 257622 - 256719}
criteria = study.runs.set_index(["model", "replication"])[list(paper)]
differences = criteria.loc["unspeeded"] - criteria.loc["speeded"]
print("\nTable 4: the unspeeded model minus the speeded one. This depends on the parameters that we chose.")
print(pd.DataFrame({"paper": paper, "our mean": differences.mean(), "our SD": differences.std()}).round(1))

table = study.by_parameter.query("model == 'speeded'").set_index("parameter").loc[list(speed)]
print("\nHow well a test of this size determines the paper's estimates, which are the true values here.")
print(table[["true", "median", "mean", "sd", "mean_se", "coverage", "with_interval"]].round(3).to_string())

if output_directory:
    data = truth.simulate(3447, seed=study.runs["seed"][0])
    speeded, unspeeded = (model.fit(data) for model in models.values())
    save_panels(output_directory / "figure8.png", "Placement test", truth, speeded, unspeeded)
    figure = Figure((10, 8), layout="constrained")
    curves = si.checks.item_curves(speeded, seed=2004)
    for ax, position in zip(figure.subplots(2, 2).flat, [16, 34, 60, 79], strict=True):
        si.plots.item_curve(speeded, f"item{position}", check=curves, ax=ax)
    figure.savefig(output_directory / "figure7.png")
