"""Names for the array types that cross module borders."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]

Inputs = NDArray[np.uint8]
"""Charges [samples, times, inputs]. Later times, up to the end of the run, have no input."""

Fires = NDArray[np.bool_]
"""A raster [samples, steps, outputs]; row t is step t + 1."""
