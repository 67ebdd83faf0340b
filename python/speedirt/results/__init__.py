"""What models return."""

from speedirt.results.calibration import Calibration
from speedirt.results.comparison import compare
from speedirt.results.fit import Fit
from speedirt.results.posterior import Posterior

__all__ = ["Calibration", "Fit", "Posterior", "compare"]
