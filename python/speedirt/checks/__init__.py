"""Checks of a fit or a posterior against its data."""

from speedirt.checks.completion import Completion, completion
from speedirt.checks.correlations import correlations
from speedirt.checks.counterfactual import what_if
from speedirt.checks.curves import item_curves
from speedirt.checks.item_tests import ChiSquareTest, likelihood_ratio_test, wald_test
from speedirt.checks.misfit import item_fit, person_fit
from speedirt.checks.passing import failed_for_time, pass_chances
from speedirt.checks.populations import decay_curves, densities
from speedirt.checks.precision import information, reliability
from speedirt.checks.predictive import OddsRatios, odds_ratios, proportion_by_position, proportion_correct
from speedirt.checks.speededness import SpeedednessTest, speededness_test
from speedirt.results.what_if import WhatIf

__all__ = [
    "ChiSquareTest",
    "Completion",
    "OddsRatios",
    "SpeedednessTest",
    "WhatIf",
    "completion",
    "correlations",
    "decay_curves",
    "densities",
    "failed_for_time",
    "information",
    "item_curves",
    "item_fit",
    "likelihood_ratio_test",
    "odds_ratios",
    "pass_chances",
    "person_fit",
    "proportion_by_position",
    "proportion_correct",
    "reliability",
    "speededness_test",
    "wald_test",
    "what_if",
]
