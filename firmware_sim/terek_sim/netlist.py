"""The one integer form of a network, shared by the passes, both simulators and EONS."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from terek_sim.errors import TerekError

Ints = NDArray[np.int32]

NO_LEAK = -1
MAX_INPUT = 255
"""The most charge that one input can add."""

_PER_NEURON = ("thresholds", "delays", "leaks")
_PER_SYNAPSE = ("sources", "targets", "weights", "synapse_delays")
_NEURON_NUMBERS = ("sources", "targets", "inputs", "outputs")


@dataclass(frozen=True, eq=False, repr=False)
class Netlist:
    """Integrate-and-fire neurons and their synapses, as read-only parallel arrays.

    An input sent at time t is seen at step t + 1. A fire at step t is seen at step
    t + 1 + the neuron's delay + the synapse's delay. At each step a neuron adds all that it
    sees to its charge; above its threshold it fires and the charge becomes 0.

    `inputs` and `outputs` hold neuron numbers; a position in them is an input or output number.
    Several outputs may watch one neuron, but a neuron has at most one input.
    """

    thresholds: Ints
    delays: Ints
    leaks: Ints
    sources: Ints
    targets: Ints
    weights: Ints
    synapse_delays: Ints
    inputs: Ints
    outputs: Ints

    def __post_init__(self) -> None:
        for name, values in self.arrays().items():
            object.__setattr__(self, name, _frozen_ints(name, values))
        self._check_consistent()

    @classmethod
    def of(
        cls,
        thresholds: ArrayLike,
        synapses: ArrayLike = (),
        *,
        inputs: ArrayLike = (),
        outputs: ArrayLike = (),
        delays: ArrayLike = 0,
        leaks: ArrayLike = NO_LEAK,
        synapse_delays: ArrayLike = 0,
    ) -> Self:
        """Build a netlist from (source, target, weight) rows. A single number applies to all."""
        thresholds = np.asarray(thresholds)
        rows = np.asarray(synapses) if np.size(synapses) else np.empty((0, 3), np.int32)
        if rows.ndim != 2 or rows.shape[1] != 3:
            raise TerekError(f"Synapses must be (source, target, weight) rows, not {rows.shape}.")

        def spread(values: ArrayLike, length: int) -> Ints:
            return np.full(length, values) if np.ndim(values) == 0 else np.asarray(values)

        return cls(
            thresholds=thresholds,
            delays=spread(delays, thresholds.size),
            leaks=spread(leaks, thresholds.size),
            sources=rows[:, 0],
            targets=rows[:, 1],
            weights=rows[:, 2],
            synapse_delays=spread(synapse_delays, len(rows)),
            inputs=np.asarray(inputs),
            outputs=np.asarray(outputs),
        )

    @classmethod
    def side_by_side(cls, parts: Sequence["Netlist"]) -> Self:
        """Join netlists without connecting them. Neurons, inputs and outputs keep their order."""
        starts = np.cumsum([0, *(part.neuron_count for part in parts[:-1])])

        def joined(name: str) -> Ints:
            shifts = starts if name in _NEURON_NUMBERS else np.zeros_like(starts)
            return np.concatenate(
                [getattr(part, name) + shift for part, shift in zip(parts, shifts, strict=True)]
            )

        return cls(**{field.name: joined(field.name) for field in fields(cls)})

    @property
    def neuron_count(self) -> int:
        return len(self.thresholds)

    @property
    def synapse_count(self) -> int:
        return len(self.sources)

    @property
    def input_count(self) -> int:
        return len(self.inputs)

    @property
    def output_count(self) -> int:
        return len(self.outputs)

    @property
    def fan_outs(self) -> NDArray[np.intp]:
        return np.bincount(self.sources, minlength=self.neuron_count)

    def step_sum_bounds(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The least and the most that each neuron can receive in one step, inputs included."""

        def total(weights: Ints) -> NDArray[np.int64]:
            return np.bincount(self.targets, weights, self.neuron_count).astype(np.int64)

        most = total(np.maximum(self.weights, 0))
        most[self.inputs] += MAX_INPUT
        return total(np.minimum(self.weights, 0)), most

    def downstream_of(self, neurons: ArrayLike) -> NDArray[np.bool_]:
        """Which neurons a path of synapses leads to from these, themselves included."""
        reached = np.zeros(self.neuron_count, bool)
        newest = np.asarray(neurons, int)
        while newest.size:
            reached[newest] = True
            newest = self.targets[reached[self.sources] & ~reached[self.targets]]
        return reached

    def upstream_of(self, neurons: ArrayLike) -> NDArray[np.bool_]:
        """Which neurons have a path of synapses to these, themselves included."""
        return replace(self, sources=self.targets, targets=self.sources).downstream_of(neurons)

    def arrays(self) -> dict[str, Ints]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def with_synapses(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        """Keep the synapses that a mask or a list of indices picks, in that order."""
        return replace(self, **{name: getattr(self, name)[chosen] for name in _PER_SYNAPSE})

    def adding_synapses(self, synapses: ArrayLike, delays: ArrayLike = 0) -> Self:
        """Append (source, target, weight) rows."""
        more = self.of(self.thresholds, synapses, synapse_delays=delays)
        grown = {name: np.append(getattr(self, name), getattr(more, name)) for name in _PER_SYNAPSE}
        return replace(self, **grown)

    def synapse_rows(self) -> Ints:
        """One (source, target, weight, delay) row a synapse."""
        return np.column_stack([getattr(self, name) for name in _PER_SYNAPSE])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Netlist) and all(
            map(np.array_equal, self.arrays().values(), other.arrays().values())
        )

    def __repr__(self) -> str:
        return (
            f"<Netlist: {self.neuron_count} neurons, {self.synapse_count} synapses, "
            f"{len(self.inputs)} inputs, {len(self.outputs)} outputs>"
        )

    def __str__(self) -> str:
        """One line a neuron, with its outgoing synapses as target:weight[@delay]."""
        lines = [
            f"n{neuron} threshold {threshold}"
            + (f" delay {delay}" if delay else "")
            + (f" leak {leak}" if leak != NO_LEAK else "")
            for neuron, (threshold, delay, leak) in enumerate(
                zip(self.thresholds, self.delays, self.leaks, strict=True)
            )
        ]
        for role, neurons in (("input", self.inputs), ("output", self.outputs)):
            for number, neuron in enumerate(neurons):
                lines[neuron] += f" {role} {number}"
        for neuron in np.unique(self.sources):
            lines[neuron] += " ->"
        for source, target, weight, delay in self.synapse_rows():
            lines[source] += f" n{target}:{weight:+}" + (f"@{delay}" if delay else "")
        return "\n".join(lines)

    def _check_consistent(self) -> None:
        for names in (_PER_NEURON, _PER_SYNAPSE):
            lengths = {name: len(getattr(self, name)) for name in names}
            if len(set(lengths.values())) > 1:
                raise TerekError(f"These arrays of a netlist must be equally long: {lengths}.")
        for name in _NEURON_NUMBERS:
            numbers = getattr(self, name)
            stray = numbers[(numbers < 0) | (numbers >= self.neuron_count)]
            if stray.size:
                raise TerekError(
                    f"The netlist's {name} name neuron {stray[0]}, "
                    f"but it has {self.neuron_count} neurons."
                )
        for name, least in (
            ("thresholds", 0),
            ("delays", 0),
            ("synapse_delays", 0),
            ("leaks", NO_LEAK),
        ):
            if (found := getattr(self, name).min(initial=least)) < least:
                raise TerekError(f"The netlist's {name} hold {found}; the least is {least}.")
        if len(np.unique(self.inputs)) < len(self.inputs):
            raise TerekError("Two inputs of the netlist drive the same neuron.")


def _frozen_ints(name: str, values: ArrayLike) -> Ints:
    given = np.asarray(values)
    with np.errstate(invalid="ignore"):
        ints = given.astype(np.int32)
    if given.ndim != 1 or not np.array_equal(ints, given):
        raise TerekError(f"The netlist's {name} must be a flat list of 32-bit whole numbers.")
    ints.flags.writeable = False
    return ints
