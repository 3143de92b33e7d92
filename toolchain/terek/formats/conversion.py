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
from terek.networks.relu import ReluNetwork
from terek.readout.method import VALUES
from terek.tasks import UNKNOWN_CLASS, Regression, distinct_names, labelled_rows
from terek.wording import score_texts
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
    is_labelled = rows.find(model.task.label) is not None
    rows = labelled_rows(rows, model.task) if is_labelled else rows
    sample = spread_rows(rows, min(_CALIBRATED_ROWS, _MOST_CELLS // network.unit_count))
    scaled = _AS_THEY_ARE
    if is_labelled and options.encoder is None:
        scaled, network = _best_scaled(network, model, rows, sample)

    (member,), inputs = model.members, _inputs(model, sample)
    outputs = network(inputs)
    if model.class_count:
        network, low, high = _centred(network, outputs)
        answers = member.populations.labels[outputs.argmax(axis=1)]
    else:
        margin, answers = _MARGIN * np.ptp(outputs) or 1, outputs[:, 0]
        low, high = float(outputs.min() - margin), float(outputs.max() + margin)
        member = replace(member, meaning=ValueScale(np.array([(high - low) / member.steps]), low))
    graph = network.as_spiking(inputs, member.steps, low, high)

    notes = [f"the inputs are taken {scaled}"]
    if is_labelled:
        spiking = replace(model, members=(replace(member, network=graph),))
        notes.append(_comparison(spiking, answers, sample))
    graph = replace(graph, notes=tuple(notes))
    return replace(model, members=(replace(member, network=graph),))


def _inputs(model: Model, rows: Dataset) -> Floats:
    return np.asarray(model.members[0].encoder.encode(rows)[:, 0], float)


def _comparison(model: Model, relu_answers: Integers | Floats, rows: Dataset) -> str:
    truth = model.task.truth(rows)
    (name, before), (_, after) = (
        score_texts(model.task.scores(answers, truth))[0]
        for answers in (relu_answers, model.predict(rows).answers)
    )
    return (
        f"on {len(rows)} training rows, the {name} is {before} with ReLUs "
        f"and {after} with spikes, in {model.steps} steps"
    )


def _check_layout(network: ReluNetwork, rows: Dataset) -> None:
    shape = network.input_shape
    wanted, given = ([size for size in sizes if size > 1] for sizes in (shape, rows.shape or ()))
    if len(wanted) > 1 and given and wanted != given:
        raise TerekError(
            f"It takes inputs of the shape {shape}, but the images of {rows.name} are {rows.shape}."
        )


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


def _best_scaled(
    network: ReluNetwork, model: Model, rows: Dataset, sample: Dataset
) -> tuple[str, ReluNetwork]:
    measured = spread_rows(rows, min(_MEASURED_ROWS, _MOST_CELLS // network.input_count))
    inputs, truth = _inputs(model, sample), model.task.truth(sample)
    ways = {name: way for name, *way in _scalings(_inputs(model, measured), rows)}
    losses = {
        name: _loss(model, network(inputs * gains + offsets), truth)
        for name, (gains, offsets) in ways.items()
    }
    best = next(name for name in ways if not losses[name] > _NOISE * min(losses.values()))
    return best, network.scaling_inputs(*ways[best])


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
