"""What blocks of samples remember from one step to the next."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from terek_sim.engine._lanes import LANES
from terek_sim.engine._wiring import Charges, Wiring
from terek_sim.netlist import Ints

Words = NDArray[np.uint64]

_CACHE_LINE = 64


class State(NamedTuple):
    charges: Charges
    """[blocks, neurons, LANES]"""
    histories: Words
    """[blocks, history length]"""
    clocks: Ints | None
    """[blocks, neurons, LANES]: when a neuron last received anything. None with 16-bit lanes."""

    def of(self, blocks: slice) -> "State":
        """A view of some of the blocks."""
        clocks = None if self.clocks is None else self.clocks[blocks]
        return State(self.charges[blocks], self.histories[blocks], clocks)


def new_state(wiring: Wiring, blocks: int) -> State:
    shape, lane = (blocks, len(wiring.thresholds), LANES), wiring.thresholds.dtype
    return State(
        charges=_aligned_zeros(shape, lane),
        histories=np.zeros((blocks, wiring.history_length), np.uint64),
        clocks=None if lane == np.int16 else _aligned_zeros(shape, lane),
    )


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * dtype.itemsize
    padded = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -padded.ctypes.data % _CACHE_LINE
    return padded[start : start + size].view(dtype).reshape(shape)
