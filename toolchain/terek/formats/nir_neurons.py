"""NIR's neurons, taken through time by Euler's forward steps (Pedersen et al. 2024)."""

import math
from dataclasses import dataclass

import numpy as np

from terek.arrays import Floats
from terek.formats.hdf5_tree import Group
from terek.networks.graph import Layer, reset_modes
from terek.networks.graph_grid import ROUNDING
from terek.networks.linear_maps import Shape
from terek_sim import TerekError

SPIKING = ("IF", "LIF", "CubaLIF")
NEURONS = (*SPIKING, "I", "LI", "CubaLI", "Threshold")


@dataclass(frozen=True)
class Neurons:
    """A neuron node. Its parameters may be one number, one a channel, or one a neuron."""

    name: str
    kind: str
    node: Group
    shape: Shape

    @classmethod
    def of(cls, name: str, kind: str, node: Group, input_shape: Shape) -> "Neurons":
        own = node.numbers("threshold" if kind == "Threshold" else "r").shape
        is_finer = len(own) > len(input_shape) and math.prod(own) == math.prod(input_shape)
        return cls(name, kind, node, own if is_finer else input_shape)

    @property
    def needs_dt(self) -> bool:
        if self.kind in ("IF", "I"):
            return bool((self._each("r") != 1).any())
        return self.kind != "Threshold"

    def needs_reset(self, dt: float | None) -> bool:
        if self.kind not in SPIKING or "v_reset" in self.node:
            return False
        tau = "tau" if self.kind == "LIF" else "tau_mem"
        return self.kind == "IF" or dt is None or bool((self._steps(tau, dt) > 1).any())

    def as_layer(self, dt: float, reset: str | None) -> tuple[Layer, Floats]:
        """The layer, and the gain that its weights and biases need."""
        size = math.prod(self.shape)
        if self.kind == "Threshold":
            return Layer.of(self.name, size, self._each("threshold"), voltage_keep=0), np.ones(size)
        gain, current_steps, voltage_steps = self._each("r"), np.ones(size), np.full(size, np.inf)
        if self.kind in ("IF", "I"):
            # Most exporters write r = 1 for a neuron that adds its input once a step.
            gain = gain * (dt if self.needs_dt else 1)
        elif self.kind in ("LIF", "LI"):
            voltage_steps = self._steps("tau", dt)
            gain = gain / voltage_steps
        else:
            current_steps, voltage_steps = self._steps("tau_syn", dt), self._steps("tau_mem", dt)
            gain = (gain / voltage_steps) * (self._each("w_in", 1) / current_steps)
        resets = self._each("v_reset", 0)
        if reset and resets.any():
            raise TerekError(f"It resets to {resets[resets != 0][0]:g}, so leave out --reset.")
        is_spiking, own = self.kind in SPIKING, own_metadata(self.node)
        layer = Layer.of(
            self.name,
            size,
            self._each("v_threshold") if is_spiking else 0,
            current_keep=1 - 1 / current_steps,
            voltage_keep=1 - 1 / voltage_steps,
            drift=self._each("v_leak", 0) / voltage_steps,
            reset=resets,
            is_graded=not is_spiking,
            floor=own.number("floor") if "floor" in own else None,
            **(reset_modes(reset) if reset and is_spiking else {}),
        )
        return layer, gain

    def _steps(self, name: str, dt: float) -> Floats:
        """A time constant, in steps."""
        taus = self._each(name)
        if (wrong := taus <= 0).any():
            raise TerekError(
                f"Its {name} is not positive in {wrong.sum()} neurons, down to {taus.min():g}. "
                "Clip the decays before the export."
            )
        if dt > taus.min() * (1 + ROUNDING):
            raise TerekError(
                f"Its {name} of {taus.min():g} is shorter than the step of {dt:g}. "
                "Give --dt in the file's unit of time."
            )
        return np.where(dt >= taus * (1 - ROUNDING), 1, taus / dt)

    def _each(self, name: str, default: float | None = None) -> Floats:
        return per_element(name, self.node.numbers(name, default), self.shape)


def own_metadata(node: Group) -> Group:
    """What Terek's export says about a node, beyond NIR's own fields."""
    return node.groups.get("metadata", Group()).groups.get("terek", Group())


def per_element(name: str, values: Floats, shape: Shape) -> Floats:
    """A parameter's value for each element of a signal, flat."""
    size = math.prod(shape)
    if values.size in (1, size):
        return np.resize(values, size)
    if values.ndim == len(shape) and all(
        given in (1, wanted) for given, wanted in zip(values.shape, shape, strict=True)
    ):
        return np.broadcast_to(values, shape).ravel()
    raise TerekError(f"Its {name} has the shape {values.shape}, but it receives {shape}.")
