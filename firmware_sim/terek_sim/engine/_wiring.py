"""A netlist laid out for the kernel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terek_sim.errors import TerekError
from terek_sim.netlist import NO_LEAK, Ints, Netlist
from terek_sim.target import CASPIAN

Indices = NDArray[np.uint32]
"""Unsigned, so that numba emits no test for a negative index."""

Charges = NDArray[np.signedinteger]
"""int16 where that is exact, else int32."""


class Wiring(NamedTuple):
    """Synapses grouped into *taps*: those that leave one neuron with one total delay."""

    tap_sources: Indices
    tap_lags: Indices
    """Steps from a fire to the step that sees it."""
    tap_starts: Indices
    targets: Indices
    weights: Charges
    thresholds: Charges
    leaks: Ints
    inputs: Indices
    outputs: Indices


def wire(netlist: Netlist) -> Wiring:
    lane = _lane_type(netlist)
    spread = int(netlist.synapse_delays.max(initial=0)) + 1
    keys = netlist.sources.astype(np.int64) * spread + netlist.synapse_delays
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    firsts = order[starts[:-1]]
    sources = netlist.sources[firsts]
    return Wiring(
        tap_sources=sources.astype(np.uint32),
        tap_lags=(1 + netlist.delays[sources] + netlist.synapse_delays[firsts]).astype(np.uint32),
        tap_starts=starts.astype(np.uint32),
        targets=netlist.targets[order].astype(np.uint32),
        weights=netlist.weights[order].astype(lane),
        thresholds=netlist.thresholds.astype(lane),
        leaks=netlist.leaks.copy(),
        inputs=netlist.inputs.astype(np.uint32),
        outputs=netlist.outputs.astype(np.uint32),
    )


def _lane_type(netlist: Netlist) -> type[np.signedinteger]:
    """The narrowest lanes that are exact for this netlist."""
    leak = netlist.leaks.max(initial=NO_LEAK)
    if leak > CASPIAN.max_leak:
        raise TerekError(f"The netlist has leak code {leak}; the most is {CASPIAN.max_leak}.")
    least, most = netlist.step_sum_bounds()
    reach = max(-int(least.min(initial=0)), int(most.max(initial=0)))
    if reach > 2**30:
        raise TerekError(
            f"A neuron can receive a charge of magnitude {reach} in one step; "
            f"the engine's limit is {2**30}. Use smaller weights."
        )
    # A charge that saturates upwards must still be above its threshold.
    top = np.iinfo(np.int16).max
    fits = reach <= top and netlist.thresholds.max(initial=0) < top
    return np.int16 if fits and leak == NO_LEAK else np.int32
