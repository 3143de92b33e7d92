"""From a ReLU network and its training data to a rate-coded model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from terek.arrays import Floats, Integers
from terek.data import Dataset
from terek.formats.graph_model import SPIKE_UNITS, spread_rows
from terek.formats.options import ImportOptions
from terek.formats.wrapping import Stated, wrap
from terek.member import ValueScale
from terek.model import Model, as_dataset
from terek.networks.graph import Graph
from terek.networks.relu import ReluNetwork
from terek.readout.method import VALUES
from terek.tasks import UNKNOWN_CLASS, Regression, distinct_names, labelled_rows, score_of
from terek_sim import TerekError

CLASSIFIER_STEPS = 64
REGRESSOR_STEPS = 256

_MEASURED_ROWS = 8192
_CALIBRATED_ROWS = 1024
_MOST_CELLS = 1 << 24
_SMOOTHING = 1e-3  # of the labels, or else inputs that are too large would seem to fit best
_NOISE = 1.05  # a plainer scaling may have this many times the least loss
_MARGIN = 0.1  # of the outputs' range
_AS_THEY_ARE = "as they are"


def convert(network: ReluNetwork, options: ImportOptions) -> Model:
    """The model takes the data's own numbers: their scaling becomes part of the first weights."""
    assert options.data is not None
    if options.encoder not in (None, "raw"):
        raise TerekError(
            f"A ReLU network has no encoder {options.encoder!r}. Leave --encoder out to let the "
            "data tell how the inputs were scaled, or give raw to send them as they are."
        )
    rows = as_dataset(options.data).training_part()
    _check_layout(network, rows)
    network, model = _outline(network, replace(options, data=rows), rows)
    (member,) = model.members
    is_labelled = rows.find(model.task.label) is not None
    rows = labelled_rows(rows, model.task) if is_labelled else rows
    rows = spread_rows(rows, min(_MEASURED_ROWS, _MOST_CELLS // network.input_count))
    sample = spread_rows(rows, min(_CALIBRATED_ROWS, _MOST_CELLS // network.unit_count))
    inputs, scaled = member.encoder.encode(sample)[:, 0], _AS_THEY_ARE
    if is_labelled and options.encoder is None:
        measured = replace(member.encoder, steps=1).encode(rows)[:, 0]  # type: ignore[type-var]
        ways = {name: network.scaling_inputs(*way) for name, *way in _scalings(measured, rows)}
        truth = model.task.truth(sample)
        losses = {name: _loss(model, way(inputs), truth) for name, way in ways.items()}
        scaled = next(way for way in ways if not losses[way] > _NOISE * min(losses.values()))
        network = ways[scaled]

    outputs = network(inputs)
    if model.class_count:
        network, low, high = _centred(network, outputs)
        answers = member.populations.labels[outputs.argmax(axis=1)]
    else:
        margin, answers = _MARGIN * np.ptp(outputs) or 1, outputs[:, 0]
        low, high = float(outputs.min() - margin), float(outputs.max() + margin)
        member = replace(member, meaning=ValueScale(np.array([(high - low) / member.steps]), low))
    graph = network.as_spiking(inputs, member.steps, low, high)

    def using(graph: Graph) -> Model:
        return replace(model, members=(replace(member, network=graph),))

    notes = [f"the inputs are taken {scaled}"]
    if is_labelled:
        before, after = (
            format(
                score_of(model.task, x, model.task.truth(sample)),
                ".1%" if model.class_count else ".3f",
            )
            for x in (answers, using(graph).predict(sample).answers)
        )
        notes.append(
            f"on {len(sample)} training rows, the ReLU network scores {before}, and its spiking "
            f"form {after} in {member.steps} steps"
        )
    return using(replace(graph, notes=tuple(notes)))


def _check_layout(network: ReluNetwork, rows: Dataset) -> None:
    shape = network.input_shape
    is_flat = sum(size > 1 for size in shape) <= 1
    if rows.shape and not is_flat and [*filter(_is_wide, shape)] != [*filter(_is_wide, rows.shape)]:
        raise TerekError(
            f"It takes inputs of the shape {shape}, but the images of {rows.name} are {rows.shape}."
        )


def _is_wide(size: int) -> bool:
    return size > 1


def _outline(
    network: ReluNetwork, options: ImportOptions, rows: Dataset
) -> tuple[ReluNetwork, Model]:
    """The model's task and encoder, around a network that is not calibrated yet."""
    label = str(rows.table.columns[-1]) if len(rows.table.columns) > network.input_count else None
    has_two_classes = label is not None and len(distinct_names(rows, label)) == 2
    is_regression = network.output_count == 1
    if is_regression and (network.is_classifier or has_two_classes or options.classes):
        is_regression = False  # the one output is the second class's logit
        network = replace(network, output=network.output.mixed(np.array([[0.0], [1.0]])))
    stated = Stated(
        SPIKE_UNITS, REGRESSOR_STEPS if is_regression else CLASSIFIER_STEPS, first_step=0
    )
    options = replace(
        options, encoder="raw", classes=["value"] if is_regression else options.classes
    )
    model = wrap(network.as_spiking(np.zeros((1, network.input_count)), 1, 0, 1), options, stated)
    if is_regression:
        member = replace(model.members[0], meaning=ValueScale(np.ones(1), 0.0))
        model = replace(model, members=(member,), task=Regression(model.task.label), readout=VALUES)
    return network, model


def _scalings(values: Floats, rows: Dataset) -> Iterator[tuple[str, Floats, Floats]]:
    """The usual ways to prepare inputs for training, as a gain and an offset for each."""
    count = values.shape[1]
    groups = {"": 1, ", channel by channel": rows.shape[0] if rows.shape else 1}
    groups[", column by column"] = count
    yield _AS_THEY_ARE, np.ones(count), np.zeros(count)
    for scope, size in groups.items():
        parts = values.reshape(len(values), size, -1)
        low, high, mean, deviation = (
            np.repeat(measure(parts, axis=(0, 2)), count // size)
            for measure in (np.min, np.max, np.mean, np.std)
        )
        for name, zero, unit in (
            ("scaled to 0..1", low, high - low),
            ("scaled to -1..1", (low + high) / 2, (high - low) / 2),
            ("standardised", mean, deviation),
        ):
            gains = 1 / np.where(high > low, unit, 1)
            yield name + scope, gains, -zero * gains


def _loss(model: Model, outputs: Floats, truth: Integers | Floats) -> float:
    if not model.class_count:
        return float(np.mean((outputs[:, 0] - truth) ** 2))
    known = truth != UNKNOWN_CLASS
    is_right = model.members[0].populations.labels == truth[known, None]
    wanted = is_right + _SMOOTHING / outputs.shape[1]
    return float(-np.mean(wanted * log_softmax(outputs[known], axis=1)))


def _centred(network: ReluNetwork, logits: Floats) -> tuple[ReluNetwork, float, float]:
    """The network with logits that sum to 0, and the range in which its races are decided."""
    count = network.output_count
    if count <= _CALIBRATED_ROWS:
        network = replace(network, output=network.output.mixed(np.eye(count) - 1 / count))
        logits = logits - logits.mean(axis=1, keepdims=True)
    second, first = np.sort(logits, axis=1)[:, -2:].T
    low, high = first.min(), max(second.max(), np.median(first))
    margin = _MARGIN * (high - low) or 1
    return network, float(low - margin), float(high + margin)
