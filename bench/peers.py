"""The programs that speedirt is timed against. Each returns its estimates by speedirt's parameter names."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

import numpy_baseline
from designs import Design, Parameters

Fitter = Callable[[NDArray[np.uint8]], Parameters]


def get_fitters(design: Design) -> dict[str, Fitter]:
    """Each way to run the design's peer, by label; none if it is not installed."""
    if design.is_speeded:
        return {"NumPy baseline": numpy_baseline.fit}
    if find_spec("mirt") is None:
        return {}
    return {
        f"mirt {version('mirt')} {label}": partial(fit_mirt, design.core, accelerate)
        for label, accelerate in [("EM", "none"), ("SQUAREM", "squarem")]
    }


def fit_mirt(core: str, accelerate: str, responses: NDArray[np.uint8]) -> Parameters:
    import mirt

    result = mirt.fit_mirt(
        responses,
        model=core.upper(),
        n_quadpts=61,
        tol=1e-3,  # the loosest power of ten that ends within 0.05 of the optimal deviance on these designs
        max_iter=5000,
        accelerate=accelerate,
        compute_standard_errors=False,
    )
    return dict(result.model.parameters)
