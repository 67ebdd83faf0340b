"""Repeats main.cpp in Python, and fails unless the program prints the same numbers.

python compare.py path/to/embed
"""

import subprocess
import sys

import numpy as np
import pandas as pd

import speedirt as si

model = si.GradualChange("1pl-g")
difficulty = -2 + 0.5 * (np.arange(40) % 5)
truth = model.at(
    difficulty=difficulty, guessing=0.2, theta_var=1, eta_alpha=4, eta_beta=2, log_rate_mean=1, log_rate_var=1
)
fit = model.fit(truth.simulate(2000, seed=1))
submission = pd.DataFrame([map(int, "1111011111111101111011110111010000100000")], columns=fit.items.index)
expected = {"loglik": fit.loglik, **fit.score(submission).iloc[0]}

lines = subprocess.check_output(sys.argv[1:], text=True).splitlines()
printed = {name: float(value) for name, value in map(str.split, lines)}
table = pd.DataFrame({"C++": printed, "Python": expected})
print(table.to_string(float_format="{:.9f}".format))
np.testing.assert_allclose(table["C++"], table["Python"], rtol=0, atol=1e-6, equal_nan=False)
