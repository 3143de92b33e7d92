"""The passes that turn a model's members into circuits, in order, and the score after each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from terek.arrays import Fires, Inputs
from terek.compile_report import Stage
from terek.compiler.circuit import Circuit
from terek.compiler.passes import merge_twins, pack, remove_dead
from terek.data import Dataset
from terek.image import Image
from terek.model import Model
from terek.predictions import Predictions
from terek.tasks import score_of


@dataclass(frozen=True, eq=False)
class Lowered:
    """The members after one pass: one circuit for each load of the device."""

    name: str
    circuits: Sequence[Circuit]
    steps: int

    def run(self, inputs: Inputs) -> Fires:
        return np.concatenate([c.run(inputs, self.steps) for c in self.circuits], axis=2)


def lower(model: Model, one_at_a_time: bool) -> list[Lowered]:
    everyone = range(len(model.members))
    loads = [[member] for member in everyone] if one_at_a_time else [list(everyone)]
    history = [Lowered("as trained", [pack(model, load) for load in loads], model.steps)]
    for name, run_pass in (("dead neurons removed", remove_dead), ("twins merged", merge_twins)):
        history.append(Lowered(name, [*map(run_pass, history[-1].circuits)], model.steps))
    return history


def stages(image: Image, labelled: Dataset | None) -> tuple[Stage, ...]:
    """The size of the largest load after each step, and the score if there is data."""
    model = image.model

    def score(predictions: Predictions) -> float:
        assert labelled is not None
        return score_of(model.task, predictions.answers, model.task.truth(labelled))

    passes = [
        Stage(
            lowered.name,
            max(circuit.netlist.neuron_count for circuit in lowered.circuits),
            max(circuit.netlist.synapse_count for circuit in lowered.circuits),
            score(model.predict(labelled, lowered.run)) if labelled else None,
        )
        for lowered in lower(model, one_at_a_time=len(image.programs) > 1)
    ]
    last = Stage(
        "aggregator added, placed" if image.aggregator else "placed",
        image.neuron_count,
        image.synapse_count,
        score(image.predict(labelled)) if labelled else None,
    )
    return (*passes, last)
