"""The four samples of Goegebeur, De Boeck, Wollack and Cohen (2008), replicated: their tables and figures."""

import argparse
import math
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from panels import save_panels

import speedirt as si

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--replications", type=int, default=200)
parser.add_argument("--checkpoint", help="a file from which an interrupted run resumes")
parser.add_argument("--figures", type=Path, help="an output directory for Figures 1 and 3 to 6")
arguments = parser.parse_args()

models = {"speeded": si.GradualChange("1pl-g", priors=None), "unspeeded": si.Logistic("1pl-g", priors=None)}
items = {"difficulty": [-1] * 40, "guessing": 0.2, "theta_var": 1}
truths = {
    f"Sample {k}": models["speeded"].at(**items, eta_alpha=alpha, eta_beta=2, log_rate_mean=0, log_rate_var=1)
    for k, alpha in enumerate([2, 9, 20], 1)
} | {"Sample 4": models["unspeeded"].at(**items)}
study = si.study(
    truths, 2000, models, replications=arguments.replications, seed=2008, checkpoint=arguments.checkpoint
)
print(*study.problems, sep="\n")

deviance = study.runs.pivot(index=["truth", "replication"], columns="model", values="deviance")
deviance["difference"] = deviance["unspeeded"] - deviance["speeded"]
paper = pd.DataFrame(
    {"speeded": [93204, 86220, 84026, 82804], "unspeeded": [93882, 86379, 84035, 82808]}, list(truths)
).eval("difference = unspeeded - speeded")
by_truth = deviance.groupby("truth", observed=True)
table = pd.concat({"paper": paper, "our mean": by_truth.mean(), "our SD": by_truth.std()}, axis=1)
print("Table 2: -2 log L. The paper has one data set for each sample, so judge it by our SD.")
print(table.swaplevel(axis=1)[list(paper)].round(1).to_string())

selection = study.selection.query("model == 'speeded'").set_index(["criterion", "truth"])[
    ["rate", "rate_mcse"]
]
selection.insert(
    0,
    "paper",
    pd.concat({"aic": paper["difference"] > 2 * 4, "bic": paper["difference"] > math.log(2000) * 4}),
)
print("\nWhether the paper's criteria chose the speeded model, and how often ours do.")
print(selection.sort_index().round(3).to_string())

paper_se = {
    "theta_var": [0.040, 0.044, 0.046],
    "eta_alpha": [0.156, 1.037, 10.679],
    "eta_beta": [0.177, 0.171, 0.178],
    "log_rate_mean": [0.093, 0.278, 0.318],
    "log_rate_var": [0.105, 0.761, 0.911],
}
table = pd.DataFrame(paper_se, list(truths)[:3]).unstack().to_frame("paper's SE")
fits = study.estimates.query("model == 'speeded'").groupby(["parameter", "truth"], observed=True)
table["our median SE"] = fits["se"].median()
# In a few data sets the Beta parameters reach their bound, which would dominate an SD.
table["spread (IQR / 1.35)"] = (fits["estimate"].quantile(0.75) - fits["estimate"].quantile(0.25)) / 1.349
accuracy = study.by_parameter.query("model == 'speeded'").set_index(["parameter", "truth"])
table[["coverage", "with_interval"]] = accuracy[["coverage", "with_interval"]]
print("\nTable 3: standard errors. The spread of the estimates shows what they should be.")
print(table.round(3).to_string())

if arguments.figures:
    for number, run in enumerate(study.runs.drop_duplicates("truth").itertuples(), 3):
        data = truths[run.truth].simulate(2000, seed=run.seed)
        fits = (model.fit(data) for model in models.values())
        save_panels(arguments.figures / f"figure{number}.png", run.truth, truths[run.truth], *fits)

    # Figure 1 shows single examinees, which are populations with almost no variance.
    figure = Figure((14, 7), layout="constrained")
    examinees = [(0.5, 5), (0.75, 5), (0.25, 1), (0.25, 2), (0.25, 0.5)]
    for index, (eta, rate) in zip([1, 2, 4, 5, 6], examinees, strict=True):
        speed = {"eta_alpha": 1000 * eta, "eta_beta": 1000 * (1 - eta), "log_rate_mean": math.log(rate)}
        homogeneous = models["speeded"].at(**items, **speed, log_rate_var=1e-4)
        ax = si.plots.decay_curves(homogeneous, ax=figure.add_subplot(2, 3, index))
        ax.text(2, 0.05, f"eta {eta}, lambda {rate}")
    figure.savefig(arguments.figures / "figure1.png")
