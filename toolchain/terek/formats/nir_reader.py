"""NIR graphs (Pedersen et al. 2024). docs/importing.md says how each node is read.

The file is read as plain HDF5, since `nir.read` turns down files of earlier versions.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import networkx as nx
import numpy as np
from scipy import sparse

from terek.arrays import Floats, Integers
from terek.foreign_encoders import InputUnits
from terek.formats.blame import blaming
from terek.formats.graph_model import SPIKE_UNITS, model_of_graph
from terek.formats.hdf5_tree import Group
from terek.formats.nir_maps import MAPS, Map
from terek.formats.nir_neurons import NEURONS, SPIKING, Neurons, own_metadata
from terek.formats.nir_signals import CONSTANT, Signal, Signals
from terek.formats.nir_structure import PORT, Structure, natural_order
from terek.formats.options import ImportOptions, MissingOptionsError
from terek.model import Model
from terek.networks.graph import (
    MAX_DELAY,
    MAX_NEURONS,
    MAX_SYNAPSES,
    Graph,
    Layer,
    check_size,
    reset_modes,
)
from terek.networks.graph_builder import GraphBuilder
from terek.networks.graph_grid import on_whole_numbers
from terek.networks.linear_maps import Shape, scaling
from terek_sim import TerekError


def read(root: Group, options: ImportOptions) -> Model:
    if options.reset is not None:
        reset_modes(options.reset)
    top = root.group("node")
    nodes = _Nodes(Structure(top))
    dt = _time_step(top.groups.get("metadata", Group()), options)
    nodes.check_enough_is_known(dt, options.reset)
    graph = on_whole_numbers(_assemble(nodes, dt or 1, options.reset))

    if "steps" not in (own := own_metadata(top)):
        if options.reset is None and any(x.kind in SPIKING for x in nodes.neurons.values()):
            note = "a spike resets to the file's v_reset; if it subtracted, give --reset subtract"
            graph = replace(graph, notes=(note,))
        return model_of_graph(graph, options)
    return model_of_graph(
        graph,
        options,
        steps=int(own.number("steps")),
        first_step=int(np.clip(own.number("first_step"), -MAX_DELAY, MAX_DELAY)),
        latency=int(np.clip(own.number("latency"), 0, MAX_DELAY)),
        units=InputUnits() if own.number("takes_charges") else SPIKE_UNITS,
    )


def _time_step(metadata: Group, options: ImportOptions) -> float | None:
    dt = metadata.number("dt") if "dt" in metadata else options.dt
    if dt is None:
        return None
    if not 0 < dt < math.inf:
        raise TerekError(f"The time step must be above 0, not {dt:g}.")
    if not math.isclose(dt, options.dt or 0, rel_tol=1e-6):
        options.refuse(f"It holds its own time step of {dt:g}", "dt")
    return dt


class _Nodes:
    """Every node, read and checked against the shape of what it receives."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.shapes: dict[str, Shape] = {}
        self.maps: dict[str, Map] = {}
        self.neurons: dict[str, Neurons] = {}
        known = ("Input", *MAPS, *NEURONS)
        if strange := sorted({structure.kinds[name] for name in structure.order} - set(known)):
            raise TerekError(
                f"It has nodes of the kind {', '.join(strange)}. "
                f"Terek reads {', '.join(kind for kind in known if kind != PORT)}."
            )
        received: dict[str, Shape] = {}
        values = weights = 0
        for name in structure.order:
            with blaming(f"Node {name!r}"):
                shape = self.shapes[name] = self._add(name, received.get(name, ()))
            values += math.prod(shape)
            weights += getattr(getattr(self.maps.get(name), "matrix", None), "size", 0)
            check_size("signals between its nodes", values, 8 * MAX_NEURONS)
            check_size("weights", weights, 4 * MAX_SYNAPSES)
            for target in structure.edges.successors(name):
                if math.prod(received.setdefault(target, shape)) != math.prod(shape):
                    raise TerekError(
                        f"Its node {target!r} receives both {received[target]} and, "
                        f"from {name!r}, {shape}."
                    )

    def check_enough_is_known(self, dt: float | None, reset: str | None) -> None:
        needs = []
        has_delays = any(x.delays is not None and x.delays.any() for x in self.maps.values())
        if dt is None and (has_delays or any(x.needs_dt for x in self.neurons.values())):
            needs.append("--dt, the time step in the unit of its time constants (snnTorch: 1e-4)")
        if reset is None and any(x.needs_reset(dt) for x in self.neurons.values()):
            needs.append(
                "--reset zero, subtract or subtract-snntorch, for what a spike does to its neuron"
            )
        if needs:
            message = f"NIR does not record how it was run. Give {', and '.join(needs)}."
            raise MissingOptionsError(message, list(self._facts()))

    def size(self, name: str) -> int:
        return math.prod(self.shapes[name])

    def _add(self, name: str, received: Shape) -> Shape:
        kind, node = self.structure.kinds[name], self.structure.nodes[name]
        if kind == "Input":
            return node.shape("shape")
        if kind in MAPS:
            self.maps[name] = MAPS[kind](node, received)
            return self.maps[name].shape
        self.neurons[name] = Neurons.of(name, kind, node, received)
        return self.neurons[name].shape

    def _facts(self) -> Iterator[tuple[str, str]]:
        structure = self.structure
        kinds = Counter(structure.kinds[name] for name in structure.order)
        yield "format", "NIR"
        yield "nodes", ", ".join(f"{n} {kind}" for kind, n in kinds.items() if kind != PORT)
        yield "inputs", str(sum(map(self.size, structure.inputs)))
        yield "outputs", str(sum(map(self.size, structure.outputs)))
        yield "neurons", str(sum(map(self.size, self.neurons)))
        matrices = (sparse.coo_array(x.matrix) for x in self.maps.values() if x.matrix is not None)
        yield "weights", str(sum(np.count_nonzero(matrix.data) for matrix in matrices))
        yield "recurrent", "no" if nx.is_directed_acyclic_graph(structure.edges) else "yes"
        for name, neurons in self.neurons.items():
            yield f"layer {name}", f"{self.size(name)} {neurons.kind} neurons"


def _assemble(nodes: _Nodes, dt: float, reset: str | None) -> Graph:
    structure = nodes.structure
    signals = Signals(structure, nodes.shapes, nodes.maps, dt)
    received = {name: signals.into(name) for name in (*nodes.neurons, *structure.outputs)}
    sizes = [nodes.size(name) for name in structure.inputs]
    builder = GraphBuilder(sum(sizes))
    units = dict(zip(structure.inputs, np.split(builder.inputs, np.cumsum(sizes)), strict=False))
    if any(
        source == CONSTANT and delay for signal in received.values() for source, delay in signal
    ):
        units[CONSTANT] = builder.add(Layer.of("constant", 1, drift=1))

    gains: dict[str, Floats] = {}

    def add(name: str, layer: Layer, gain: Floats) -> None:
        bias = received[name].get((CONSTANT, 0))
        layer = layer if bias is None else replace(layer, biases=gain * bias.toarray().ravel())
        units[name], gains[name] = builder.add(layer), gain

    for name in _update_order(_nearest_first(nodes, received), received):
        with blaming(f"Node {name!r}"):
            add(name, *nodes.neurons[name].as_layer(dt, reset))
    spiking = {name for name, x in nodes.neurons.items() if x.kind in (*SPIKING, "Threshold")}
    for name in structure.outputs:
        size = nodes.size(name)
        if picked := _picked_spikes(received[name], size, {x: units[x] for x in spiking}):
            units[name] = builder.delayed(name, *picked)
        else:
            add(name, Layer.of(name, size, voltage_keep=0, is_graded=True), np.ones(size))

    for name, gain in gains.items():
        for (source, delay), matrix in received[name].items():
            if (source, delay) != (CONSTANT, 0):
                closes_loop = int(units[source][0] >= units[name][0])
                weights = scaling(gain) @ matrix
                builder.connect(units[source], units[name], weights, max(delay, closes_loop))
    return builder.build(np.concatenate([units[name] for name in structure.outputs]))


def _nearest_first(nodes: _Nodes, received: dict[str, Signal]) -> list[str]:
    """The layers by how few others lie between an input and them, and then by name."""
    links = nx.DiGraph([(source, name) for name in nodes.neurons for source, _ in received[name]])
    links.add_nodes_from(nodes.structure.inputs)
    depths = {
        name: depth
        for depth, names in enumerate(nx.bfs_layers(links, nodes.structure.inputs))
        for name in names
    }
    return sorted(nodes.neurons, key=lambda name: (depths[name], natural_order(name)))


def _update_order(layers: list[str], received: dict[str, Signal]) -> list[str]:
    """Senders before those that hear them at once. A loop starts at its first of `layers`."""
    ranks = {name: rank for rank, name in enumerate(layers)}
    at_once: nx.DiGraph[int] = nx.DiGraph()
    at_once.add_nodes_from(ranks.values())
    for name, rank in ranks.items():
        heard = (source for source, delay in received[name] if not delay and source in ranks)
        at_once.add_edges_from((ranks[source], rank) for source in heard)
    parts = [set(at_once)]
    while parts:
        for loop in list(nx.strongly_connected_components(at_once.subgraph(parts.pop()))):
            first = min(loop)
            at_once.remove_edges_from((rank, first) for rank in loop)
            if len(loop) > 1:
                parts.append(loop - {first})  # which may hold further loops
    return [layers[rank] for rank in nx.lexicographical_topological_sort(at_once)]


def _picked_spikes(
    signal: Signal, size: int, spiking: dict[str, Integers]
) -> tuple[Integers, Integers] | None:
    """If each value of a signal is one neuron's spikes, those neurons and their delays."""
    units, delays, counts = np.zeros((3, size), int)
    for (source, delay), matrix in signal.items():
        cells = sparse.coo_array(matrix)
        cells.eliminate_zeros()
        if not cells.nnz:
            continue
        if source not in spiking or (cells.data != 1).any():
            return None
        units[cells.row], delays[cells.row] = spiking[source][cells.col], delay
        np.add.at(counts, cells.row, 1)
    return (units, delays) if (counts == 1).all() else None
