"""lava-dl's netx files: a chain of layers of fixed-point CUBA neurons. See docs/importing.md."""

import math
from collections import Counter

import numpy as np

from terek.arrays import Floats, Integers
from terek.formats.blame import blaming
from terek.formats.graph_model import model_of_graph
from terek.formats.hdf5_tree import Group
from terek.formats.options import ImportOptions
from terek.model import Model
from terek.networks.graph import MAX_DELAY, STATE_SCALE, Layer
from terek.networks.graph_builder import GraphBuilder
from terek.networks.linear_maps import Matrix, Shape, Window, convolution, scaling
from terek_sim import TerekError

FULL_DECAY = 4096

_LAYERS = ("input", "dense", "dense_rec", "conv", "flatten")
_NEURONS = ("CUBA", "LOIHI")
_PLAIN_SETTINGS = {"gradedSpike": 0, "refDelay": 1, "wgtExp": 0, "weight_exp": 0}


def read(root: Group, options: ImportOptions) -> Model:
    options.refuse("A netx file states its own neurons", "dt", "reset")
    stored = root.group("layer").groups
    if not stored or set(stored) != set(map(str, range(len(stored)))):
        raise TerekError("Its layers are not numbered 0, 1, 2, ... without a gap.")
    layers = [stored[str(number)] for number in range(len(stored))]
    _check_supported(layers)
    with blaming("Layer 0"):
        chain = _Chain(_input_shape(layers[0]))
    for number, layer in enumerate(layers):
        with blaming(f"Layer {number}"):
            chain.add(str(number), layer)
    if chain.units is chain.builder.inputs:
        raise TerekError("It has no layer with neurons.")
    outputs = chain.builder.delayed("delayed output", chain.units, chain.delays)
    graph = chain.builder.build(outputs)

    steps = step_us = None
    if (simulation := root.groups.get("simulation")) and simulation.number("Ts", 1) > 0:
        step_ms = simulation.number("Ts", 1)
        steps, step_us = round(simulation.number("tSample", 0) / step_ms), round(1000 * step_ms)
    # In Lava, a spike takes one step through each layer of weights.
    depth = sum(layer.text("type") not in ("input", "flatten") for layer in layers)
    return model_of_graph(graph, options, steps=steps or None, step_us=step_us, first_step=depth)


class _Chain:
    """The layers so far, and what the last of them sends."""

    def __init__(self, shape: Shape) -> None:
        self.builder = GraphBuilder(math.prod(shape))
        self.shape, self.units = shape, self.builder.inputs
        self.delays: Integers = np.zeros(1, int)

    def add(self, name: str, layer: Group) -> None:
        kind = layer.text("type")
        if kind == "flatten" or (kind == "input" and "neuron" not in layer):
            return
        matrix, shape = self._weights(kind, layer)
        if math.prod(shape) != math.prod(layer.shape("shape")):
            raise TerekError(f"Its weights give {shape}, but its shape is {layer.shape('shape')}.")
        units = self.builder.add(_neurons(name, kind, layer, shape))

        delays, axonal = layer.numbers("delay", 0), np.zeros(1)
        if (delays < 0).any() or (delays > MAX_DELAY).any() or (delays % 1).any():
            raise TerekError(f"Its delays must be whole numbers from 0 to {MAX_DELAY}.")
        if delays.ndim < 2 and delays.size in (1, shape[0]):
            delays, axonal = np.zeros(1), _per_neuron("delay", delays, shape)
        elif delays.shape not in (matrix.shape, matrix.shape[1:]):
            raise TerekError(f"Its delays {delays.shape} do not suit its weights {matrix.shape}.")
        self.builder.connect(self.units, units, STATE_SCALE * matrix, delays + self.delays)
        if kind == "dense_rec":
            recurrent = _dense(layer, "weight_rec", len(units), len(units))
            self.builder.connect(units, units, STATE_SCALE * recurrent, 1)
        self.shape, self.units, self.delays = shape, units, axonal.astype(int)

    def _weights(self, kind: str, layer: Group) -> tuple[Matrix, Shape]:
        if kind == "input":
            gain = layer.number("weight", STATE_SCALE)
            return scaling(np.full(len(self.units), gain)), self.shape
        if kind != "conv":
            size = math.prod(layer.shape("shape"))
            return _dense(layer, "weight", size, len(self.units)), (size,)
        weights = layer.numbers("weight")
        if weights.ndim < 4 or weights.shape[4:] not in ((), (1,)):
            raise TerekError(f"Its weights must be (out, in, h, w), not {weights.shape}.")
        slides = (layer.numbers(name) for name in ("stride", "padding", "dilation"))
        window, groups = Window.of(weights.shape[2:4], *slides), int(layer.number("groups", 1))
        return convolution(weights.reshape(weights.shape[:4]), self.shape, window, groups)


def _check_supported(layers: list[Group]) -> None:
    lacking: Counter[str] = Counter()
    for number, layer in enumerate(layers):
        with blaming(f"Layer {number}"):
            for feature in _unsupported(layer, number == 0, number == len(layers) - 1):
                lacking[feature] += math.prod(layer.shape("shape"))
    if lacking:
        found = ", ".join(f"{feature} ({count:,} neurons)" for feature, count in lacking.items())
        raise TerekError(
            f"It uses {found}. Terek runs {', '.join(_LAYERS)} layers of CUBA neurons with plain "
            "spikes: train it again with those, or with 'terek train slayer'."
        )


def _unsupported(layer: Group, is_first: bool, is_last: bool) -> list[str]:
    kind, neuron = layer.text("type"), layer.groups.get("neuron")
    if kind not in _LAYERS or (kind == "input" and not is_first):
        return [f"{kind} layers" + " after the first" * (kind == "input")]
    if neuron is None:
        is_allowed = kind in ("input", "flatten") or (is_last and "delay" not in layer)
        return [] if is_allowed else ["hidden layers without neurons"]
    if (model := neuron.text("type")) not in _NEURONS:
        return [f"{'sigma-delta ' * (model == 'SDNN')}{model} neurons"]
    return [
        f"{name} = {neuron.numbers(name).max():g}"
        for name, plain in _PLAIN_SETTINGS.items()
        if (neuron.numbers(name, plain) != plain).any()
    ]


def _input_shape(first: Group) -> Shape:
    kind = first.text("type")
    if kind in ("input", "flatten"):
        return first.shape("shape")
    if kind == "conv":
        raise TerekError("The size of its input is not in the file. Export it with an input block.")
    return (max(first.numbers("weight").size // math.prod(first.shape("shape")), 1),)


def _dense(layer: Group, name: str, outputs: int, inputs: int) -> Floats:
    weights = layer.numbers(name)
    if weights.size != outputs * inputs or (weights.ndim > 1 and len(weights) != outputs):
        raise TerekError(f"Its {name} must be ({outputs}, {inputs}), not {weights.shape}.")
    return weights.reshape(outputs, inputs)


def _neurons(name: str, kind: str, layer: Group, shape: Shape) -> Layer:
    size, bias = math.prod(shape), _per_neuron("bias", layer.numbers("bias", 0), shape)
    if "neuron" not in layer:
        return Layer.of(name, size, voltage_keep=0, drift=STATE_SCALE * bias, is_graded=True)
    neuron = layer.group("neuron")
    threshold, current_decay, voltage_decay = (
        _per_neuron(field, neuron.numbers(field), shape)
        for field in ("vThMant", "iDecay", "vDecay")
    )
    for decay in (current_decay, voltage_decay):
        if (wrong := decay[(decay < 0) | (decay > FULL_DECAY)]).size:
            raise TerekError(f"A decay must be from 0 to {FULL_DECAY}, not {wrong[0]:g}.")
    return Layer.of(
        name,
        size,
        STATE_SCALE * threshold,
        current_keep=1 - current_decay / FULL_DECAY,
        voltage_keep=1 - voltage_decay / FULL_DECAY,
        bias=STATE_SCALE * bias * (kind == "input"),
        drift=STATE_SCALE * bias * (kind != "input"),
        # lava-dl's SLAYER fires at the threshold; its forerunner, which wrote LOIHI, only above.
        is_inclusive=neuron.text("type") == "CUBA",
        is_fixed_point=True,
    )


def _per_neuron(name: str, values: Floats, shape: Shape) -> Floats:
    size = math.prod(shape)
    if values.size not in (1, shape[0], size):
        raise TerekError(f"Its {name} has {values.size} values, for neurons in the shape {shape}.")
    return np.repeat(values.ravel(), size // values.size)
