"""Names for the array types that cross module borders."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]

Fingerprints = NDArray[np.uint64]

Inputs = NDArray[Any]
"""[samples, times, inputs]: uint8 charges for a netlist; a host network may take real numbers.

Later times, up to the end of the run, have no input.
"""

Fires = NDArray[np.bool_]
"""A raster [samples, steps, outputs]; row t is step t + 1."""
