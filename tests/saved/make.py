"""Writes the sample files of the current format version. Existing files are not overwritten."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import speedirt as si
from speedirt.storage.archive import VERSION

sys.path.insert(0, str(Path(__file__).parents[1]))
from cases import FEATURES, make_case


def make_calibration():
    return make_case(si.GradualChange("2pl-g", ability="flexible"), FEATURES).calibration


def make_fit():
    truth = make_case(si.Hybrid("1pl", classes=3), FEATURES).calibration
    data = truth.simulate(400, seed=1)
    outcomes = data.outcomes.set_axis(pd.Index([f"{k:04}" for k in range(400)], name="id"))
    outcomes.attrs.clear()
    data = si.Responses(
        outcomes,
        form=np.array(["A", "B"])[data.form_of],
        order=pd.DataFrame(
            [
                (form, k, item)
                for form, items in {"A": "abcdefg", "B": "gfedcb"}.items()
                for k, item in enumerate(items, 1)
            ],
            columns=["form", "position", "item"],
        ),
        group=np.array(["f", "m"])[data.group_of],
        weights=np.resize([0.5, 1.5], 400),
        unanswered="model",
    )
    anchors = truth.items["difficulty"][:3].round(1).to_dict()
    model = si.Hybrid("1pl", classes=3, fixed={"difficulty": anchors}, priors={"chance": si.Beta(5, 17)})
    return model.fit(data)


def make_posterior():
    data = make_case(si.HarderLater()).calibration.simulate(60, seed=1)
    return si.HarderLater("2pl").sample(data, sampler="gibbs", chains=2, draws=10, warmup=20, seed=2**63 + 1)


def make_posterior_alone():
    return make_posterior().without_responses()


def make_analysis():
    rng = np.random.default_rng(1)
    codes = (rng.logistic(size=(600, 8)) < 1 + rng.normal(size=(600, 1))).astype(float)
    codes[::3, 5:] = np.nan
    return si.analyze(si.Responses(codes, unanswered="wrong"), pass_score=4, seed=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", si.ConvergenceWarning)
    for make in make_calibration, make_fit, make_posterior, make_posterior_alone, make_analysis:
        path = Path(__file__).with_name(f"{make.__name__.removeprefix('make_')}-{VERSION}.speedirt")
        if not path.exists():
            make().save(path)
