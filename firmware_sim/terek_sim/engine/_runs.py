import numpy as np
from terek_sim.engine._inputs import *
from terek_sim.engine._kernel import *
from terek_sim.engine._wiring import wire


def _zeros(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _state(w, blocks):
    n, lane = len(w.thresholds), w.thresholds.dtype
    slots = 1 << (int(w.tap_lags.max(initial=1)) - 1).bit_length()
    i, o, t = len(w.inputs), len(w.outputs), len(w.tap_lags)
    scratch = Scratch(
        _zeros((n, 64), lane),
        np.zeros(n, np.uint64),
        np.zeros(max(n, t), np.uint32),
        np.zeros(t, np.uint64),
        _zeros((max(256, i), 64), np.uint8),
        _zeros((o, 64), np.uint8),
        np.zeros((64, o), np.uint8),
    )
    return (
        scratch,
        _zeros((blocks, n, 64), lane),
        np.zeros((blocks, slots, n), np.uint64),
        None if lane == np.int16 else _zeros((blocks, n, 64), lane),
    )


def count_fires(netlist, inputs, steps=None, *, threads=None):
    inputs, steps = checked_inputs(inputs, len(netlist.inputs), steps)
    w = wire(netlist)
    counts = np.zeros((len(inputs), len(w.outputs)), np.int32)
    run_blocks(
        w,
        *_state(w, 1),
        True,
        0,
        as_byte_rows(inputs, steps),
        min(steps, inputs.shape[1]),
        steps,
        counts,
        np.zeros((0, 0, 0), np.uint8),
    )
    return counts


def record_fires(netlist, inputs, steps=None, *, threads=None):
    inputs, steps = checked_inputs(inputs, len(netlist.inputs), steps)
    w = wire(netlist)
    raster = np.zeros((len(inputs), steps, len(w.outputs)), np.uint8)
    run_blocks(
        w,
        *_state(w, 1),
        True,
        0,
        as_byte_rows(inputs, steps),
        min(steps, inputs.shape[1]),
        steps,
        np.zeros((0, 0), np.int32),
        raster,
    )
    return raster.view(np.bool_)


class Simulation:
    def __init__(self, netlist, samples):
        self._w = wire(netlist)
        self._s = _state(self._w, -(-samples // 64))
        self.time = 0
        self.samples = samples

    def advance(self, inputs, steps=None):
        w = self._w
        inputs, steps = checked_inputs(inputs, len(w.inputs), steps)
        assert len(inputs) == self.samples
        counts = np.zeros((len(inputs), len(w.outputs)), np.int32)
        run_blocks(
            w,
            *self._s,
            False,
            self.time,
            as_byte_rows(inputs, steps),
            min(steps, inputs.shape[1]),
            steps,
            counts,
            np.zeros((0, 0, 0), np.uint8),
        )
        self.time += steps
        return counts
