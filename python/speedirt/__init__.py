"""Item response models for timed tests."""

import os

from speedirt import _core
from speedirt._core import simd_level, simd_levels
from speedirt._version import __version__ as __version__

# pandas and matplotlib would slow `speedirt --help` tenfold.
lazy from speedirt import checks, plots
lazy from speedirt.analysis import Analysis, analyze
lazy from speedirt.data import Design, Responses, read
lazy from speedirt.errors import ConvergenceWarning, DataError
lazy from speedirt.models import GradualChange, HarderLater, Hybrid, Logistic, MixtureRasch
lazy from speedirt.priors import (
    Beta,
    CorrelationBeta,
    Gamma,
    InverseGamma,
    LogitNormal,
    LogNormal,
    Normal,
    SoftUniform,
    Uniform,
)
lazy from speedirt.results import Calibration, Fit, Posterior, compare
lazy from speedirt.storage import load
lazy from speedirt.studies import Study, study

__all__ = [
    "Analysis",
    "Beta",
    "Calibration",
    "ConvergenceWarning",
    "CorrelationBeta",
    "DataError",
    "Design",
    "Fit",
    "Gamma",
    "GradualChange",
    "HarderLater",
    "Hybrid",
    "InverseGamma",
    "LogNormal",
    "Logistic",
    "LogitNormal",
    "MixtureRasch",
    "Normal",
    "Posterior",
    "Responses",
    "SoftUniform",
    "Study",
    "Uniform",
    "analyze",
    "checks",
    "compare",
    "load",
    "plots",
    "read",
    "simd_level",
    "simd_levels",
    "study",
]

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_core.release_threads)
