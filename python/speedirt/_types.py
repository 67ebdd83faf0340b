"""Type aliases that the subpackages share."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
ParameterValues = Mapping[str, FloatArray]  # by parameter name, with one element for each label
