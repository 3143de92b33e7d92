"""NIR files for tests, and a plain simulation of them that shares no code with Terek."""

from dataclasses import dataclass
from itertools import pairwise

import nir
import numpy as np


def write_nir(path, nodes, edges=None, metadata=None):
    """Without `edges`, the nodes form a chain."""
    edges = list(pairwise(nodes)) if edges is None else edges
    nir.write(path, nir.NIRGraph(nodes, edges, metadata=metadata or {}, type_check=False))
    return path


def chain(inputs, outputs, **nodes):
    first, last = nir.Input(np.atleast_1d(inputs)), nir.Output(np.atleast_1d(outputs))
    return {"input": first, **nodes, "output": last}


def if_node(thresholds, resets=None):
    thresholds = np.asarray(thresholds, float)
    return nir.IF(np.ones_like(thresholds), thresholds, resets)


@dataclass
class RandomNetwork:
    """Whole-numbered layers with skips, loops and delays. A layer keeps its voltage or none."""

    sizes: list
    """The inputs come first."""
    thresholds: dict
    resets: dict
    biases: dict
    keeps: dict
    links: list
    """(source, target, delay, weights)"""

    @classmethod
    def draw(cls, rng):
        sizes = rng.integers(1, 5, rng.integers(2, 5)).tolist()
        layers = range(1, len(sizes))
        places = [(target - 1, target, rng.choice([0, 0, 2])) for target in layers]
        for _ in range(rng.integers(4)):
            source, target = rng.integers(len(sizes)), rng.choice(layers)
            a_step_a_layer = max(source - target + 1, 0)
            places.append((source, target, a_step_a_layer + rng.choice([0, 0, 2, 18])))
        scale = rng.choice([1, 1, 40])

        def sometimes(low, high):
            return {n: rng.integers(low, high, sizes[n]) * (rng.random() < 0.3) for n in layers}

        return cls(
            sizes,
            {n: rng.integers(0, 8 * scale, sizes[n]) for n in layers},
            sometimes(-3, 2),
            sometimes(-1, 3),
            {n: rng.random() < 0.8 for n in layers},
            [
                (s, t, d, rng.integers(-3 * scale, 7 * scale, (sizes[t], sizes[s])))
                for s, t, d in places
            ],
        )

    def write(self, path, unit=1.0):
        """With all numbers as float32 multiples of `unit`."""

        def real(values):
            return (values * unit).astype(np.float32)

        nodes = {
            "n0": nir.Input(np.array(self.sizes[:1])),
            "out": nir.Output(np.array(self.sizes[-1:])),
        }
        edges = [(f"n{len(self.sizes) - 1}", "out")]
        for n, keeps in self.keeps.items():
            one, firing = np.ones(self.sizes[n]), (real(self.thresholds[n]), real(self.resets[n]))
            nodes[f"n{n}"] = nir.IF(one, *firing) if keeps else nir.LIF(one, one, 0 * one, *firing)
        for number, (source, target, delay, weights) in enumerate(self.links):
            bias = self.biases[target] * (number == target - 1)
            nodes[f"d{number}"] = nir.Delay(np.full(self.sizes[source], float(delay)))
            nodes[f"w{number}"] = nir.Affine(real(weights), real(bias))
            edges += pairwise([f"n{source}", f"d{number}", f"w{number}", f"n{target}"])
        return write_nir(path, nodes, edges)

    def spikes(self, rng, steps=40):
        return (rng.random((steps, self.sizes[0])) < 0.4).astype(np.uint8)

    def fires(self, inputs):
        sent = [inputs.astype(int), *(np.zeros((len(inputs), n), int) for n in self.sizes[1:])]
        voltages = dict.fromkeys(self.keeps, 0)
        for step in range(len(inputs)):
            for n, keeps in self.keeps.items():
                voltage = voltages[n] * keeps + self.biases[n]
                for source, target, delay, weights in self.links:
                    if target == n and step >= delay:
                        voltage = voltage + weights @ sent[source][step - delay]
                sent[n][step] = voltage > self.thresholds[n]
                voltages[n] = np.where(sent[n][step], self.resets[n], voltage)
        return sent[-1].astype(bool)


def as_events(inputs):
    """Rows of (step, input, value)."""
    return np.column_stack([*np.nonzero(inputs), inputs[inputs != 0]])
