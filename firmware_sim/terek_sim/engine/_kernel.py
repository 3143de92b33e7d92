"""Steps blocks of samples through a network. The rules are those of docs/device.md."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from terek_sim.engine._lanes import (
    LANES,
    kernel_part,
    load,
    mask_of,
    maximum,
    minimum,
    saturating_add,
    store,
    unsigned_minimum,
    where,
)
from terek_sim.engine._transpose import Bytes, transpose
from terek_sim.engine._wiring import Charges, Indices, Wiring
from terek_sim.netlist import NO_LEAK, Ints

Words = NDArray[np.uint64]

MAX_TALLY = 255


class Scratch(NamedTuple):
    sums: Charges
    received: Words
    listed: Indices
    tap_words: Words
    staged: Bytes
    tallies: Bytes
    by_sample: Bytes


@kernel_part
def _deliver_fires(wiring: Wiring, scratch: Scratch, history: Words, now: int) -> None:
    slots = len(history) - 1
    live = 0
    for tap in range(len(wiring.tap_sources)):
        word = history[(now - wiring.tap_lags[tap]) & slots, wiring.tap_sources[tap]]
        scratch.tap_words[tap] = word
        scratch.listed[live] = tap
        live += word != 0
    for entry in range(live):
        tap = scratch.listed[entry]
        word = scratch.tap_words[tap]
        mask = mask_of(word, scratch.sums)
        for synapse in range(wiring.tap_starts[tap], wiring.tap_starts[tap + 1]):
            target = wiring.targets[synapse]
            store(
                scratch.sums, target, load(scratch.sums, target) + (mask & wiring.weights[synapse])
            )
            scratch.received[target] |= word


@kernel_part
def _leaked(charge: Any, elapsed: Any, leak: int) -> Any:
    elapsed = unsigned_minimum(elapsed, 31 << leak)
    k = (elapsed << (4 - leak)) & 15
    factor = (67138194 + k * (-2900659 + k * (60771 + k * -661))) >> 16
    size = maximum(charge, 0 - charge)
    size = ((size >> 10) * factor + (((size & 1023) * factor) >> 10)) >> (elapsed >> leak)
    return where(charge > 0, size, 0 - size)


@numba.njit(cache=True, nogil=True, _nrt=False, error_model="numpy")
def run_blocks(
    wiring,
    scratch,
    all_charges,
    all_history,
    all_clocks,
    from_rest,
    time,
    inputs,
    rows,
    steps,
    counts,
    raster,
):
    width = len(wiring.inputs)
    outputs = len(wiring.outputs)
    neurons = len(wiring.thresholds)
    staged_rows = len(scratch.staged) // max(width, 1)
    for first in range(0, len(inputs), LANES):
        samples = min(LANES, len(inputs) - first)
        block = 0 if from_rest else first // LANES
        charges, history = all_charges[block], all_history[block]
        if from_rest:
            for neuron in range(neurons):
                store(charges, neuron, 0)
            for slot in range(len(history)):
                for neuron in range(neurons):
                    history[slot, neuron] = 0
        for step in range(steps):
            now = time + step
            _deliver_fires(wiring, scratch, history, now)
            if step < rows:
                if step % staged_rows == 0:
                    transpose(
                        inputs[first:, step * width :],
                        scratch.staged,
                        samples,
                        min(staged_rows, rows - step) * width,
                    )
                for number in range(width):
                    sent = load(scratch.staged, step % staged_rows * width + number)
                    neuron = wiring.inputs[number]
                    store(scratch.sums, neuron, load(scratch.sums, neuron) + sent)
                    scratch.received[neuron] |= sent != 0
            fires = history[now & (len(history) - 1)]
            touched = 0
            for neuron in range(neurons):
                fires[neuron] = 0
                scratch.listed[touched] = neuron
                touched += scratch.received[neuron] != 0
            for entry in range(touched):
                neuron = scratch.listed[entry]
                charge = load(charges, neuron)
                if all_clocks is None:
                    charge = saturating_add(charge, load(scratch.sums, neuron))
                else:
                    received = scratch.received[neuron]
                    kept = charge
                    if wiring.leaks[neuron] != NO_LEAK:
                        clocks = all_clocks[block]
                        last = load(clocks, neuron)
                        kept = _leaked(charge, now - last, wiring.leaks[neuron])
                        store(clocks, neuron, where(received, now, last))
                    kept = minimum(maximum(kept, -32768), 32767)
                    charge = where(received, kept + load(scratch.sums, neuron), charge)
                fired = charge > wiring.thresholds[neuron]
                store(charges, neuron, where(fired, 0, charge))
                store(scratch.sums, neuron, 0)
                scratch.received[neuron] = 0
                fires[neuron] = fired
            for output in range(outputs):
                store(
                    scratch.tallies,
                    output,
                    load(scratch.tallies, output)
                    - mask_of(fires[wiring.outputs[output]], scratch.tallies),
                )
            if len(raster) or step % MAX_TALLY == MAX_TALLY - 1 or step == steps - 1:
                transpose(scratch.tallies, scratch.by_sample, outputs, samples)
                for output in range(outputs):
                    store(scratch.tallies, output, 0)
                for sample in range(samples):
                    if len(raster):
                        for output in range(outputs):
                            raster[first + sample, step, output] = scratch.by_sample[sample, output]
                    else:
                        for output in range(outputs):
                            counts[first + sample, output] += scratch.by_sample[sample, output]
