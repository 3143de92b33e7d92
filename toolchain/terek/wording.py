"""Figures as text, worded once for the terminal and for the report page."""

from collections.abc import Iterator, Mapping, Sequence

from terek.comparison import DecoderResult
from terek.compile_report import Cost, Stage
from terek.evaluation import Evaluation
from terek.files import model_of
from terek.image import Image
from terek.model import Model
from terek.networks.graph import Graph
from terek.tasks import UNKNOWN_CLASS, Classification, Task
from terek_sim import Board

Fact = tuple[str, str]
Table = tuple[list[str], list[list[str]]]
"""Headings, and rows."""

_SCORE_FORMS = {"accuracy": ("accuracy", ".1%"), "r2": ("R²", ".3f"), "rmse": ("RMSE", ".4g")}


def score_texts(scores: Mapping[str, float]) -> list[Fact]:
    return [(_SCORE_FORMS[key][0], format(x, _SCORE_FORMS[key][1])) for key, x in scores.items()]


def model_facts(model: Model) -> Iterator[Fact]:
    yield "predicts", str(model.task)
    source = _counted(len(model.columns), "column") if model.columns else "event recordings"
    inputs, steps = _counted(model.channel_count, "input"), _counted(model.steps, "step")
    yield "from", f"{source}, as {inputs}, in {steps}"
    for number, member in enumerate(model.members, 1):
        network = member.network
        neurons = _counted(network.neuron_count, "neuron")
        yield f"member {number}", f"{neurons}, {_counted(network.synapse_count, 'synapse')}"
        if isinstance(network, Graph):
            yield from network.facts()
    for training in model.trainings:
        rows = f", on {len(training.trained_rows)} rows" if training.trained_rows.size else ""
        strategy = training.settings.get("strategy")
        method = f"{training.method} ({strategy})" if strategy else training.method
        yield "trained", f"{method}, seed {training.seed}{rows}"


def image_facts(image: Image) -> Iterator[Fact]:
    report, target = image.report, image.target
    yield "target", target.name
    yield from _occupancy(image)
    if len(image.programs) > 1:
        yield "schedule", f"sequential: {len(image.programs)} loads a batch"
    yield "read-out", str(image.model.readout)
    if report.cross_validated_score is not None:
        yield "chosen by", f"cross-validation, at {report.cross_validated_score:.1%}"
    yield "aggregation", f"on the {image.aggregate}: {report.reason}"
    if report.agreement is not None:
        yield "rounding", f"agrees with the unrounded read-out on {report.agreement:.1%} of rows"
    if target.board and (cost := report.costs.get(image.aggregate)):
        yield from _speed(cost, target.board)
        if report.samples_are_made_up:
            yield "", "on made-up samples; 'terek eval' gives the figures for your data"
    checker = "cycle-exact device" if target.board else "fast engine"
    yield (
        "checked",
        f"{_counted(report.checked_samples, 'sample')} on the {checker}, against the model",
    )


def evaluation_facts(evaluation: Evaluation) -> Iterator[Fact]:
    yield "samples", str(len(evaluation.rows))
    yield from score_texts(evaluation.scores)
    if silent := evaluation.predictions.silent.sum():
        yield "silent", _counted(int(silent), "sample")
    subject = evaluation.subject
    place = f", on the {subject.aggregate}" if isinstance(subject, Image) else ""
    yield "read-out", f"{model_of(subject).readout}{place}"
    if isinstance(subject, Image):
        yield from _occupancy(subject)
    if cost := evaluation.cost:
        traffic = f"{cost.bytes_sent:.1f} bytes sent, {cost.bytes_received:.1f} received"
        yield "an inference", f"{traffic}, {cost.cycles:,.0f} cycles"
        if isinstance(subject, Image) and subject.target.board:
            yield from _speed(cost, subject.target.board)


def caveats(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.trained_on:
        yield (
            f"The model was trained on {evaluation.trained_on} of these {len(evaluation.rows)} "
            "rows, or on rows with the same features, which can flatter the score. To hold rows "
            "out, give train and eval the same --test-size."
        )
    if isinstance(evaluation.predictions.task, Classification) and (
        unknown := (evaluation.truth == UNKNOWN_CLASS).sum()
    ):
        yield f"{unknown} rows have a class that the model does not know; they count as wrong."


def stage_table(stages: Sequence[Stage], task: Task) -> Table:
    headings = ["stage", "neurons", "synapses"]
    rows = [[stage.name, str(stage.neurons), str(stage.synapses)] for stage in stages]
    if stages[0].score is not None:
        name, form = _score_form(task)
        headings.append(name)
        for row, stage in zip(rows, stages, strict=True):
            row.append(format(stage.score, form))
    return headings, rows


def cost_table(costs: Mapping[str, Cost]) -> Table:
    headings = ["aggregation", "bytes sent", "bytes received", "cycles", "a second (simulated)"]
    return headings, [
        [
            place,
            f"{cost.bytes_sent:.1f}",
            f"{cost.bytes_received:.1f}",
            f"{cost.cycles:,.0f}",
            f"{cost.inferences_per_second:,.0f}",
        ]
        for place, cost in sorted(costs.items())
    ]


def comparison_tables(results: Sequence[DecoderResult], task: Task) -> list[Table]:
    """Decoders against combiners and members; then the decomposition of each decoder's loss."""
    if not results:
        return []
    name, form = _score_form(task)
    members = [f"#{number}" for number in range(1, len(results[0].members) + 1)]
    scores = [
        [r.decoder, *(format(x, form) for x in (*r.combiners.values(), r.mean_member, *r.members))]
        for r in results
    ]
    losses = [
        [
            r.decoder,
            r.loss,
            *(f"{x:.5g}" for x in (r.ensemble_loss, r.mean_member_loss, r.ambiguity)),
        ]
        for r in results
    ]
    return [
        ([name, *results[0].combiners, "mean member", *members], scores),
        (["decoder", "divergence", "ensemble loss", "= mean member loss", "- ambiguity"], losses),
    ]


def _speed(cost: Cost, board: Board) -> Iterator[Fact]:
    quick, usual = (cost.rate_with_latency_timer(ms / 1000, board.window_bytes) for ms in (1, 16))
    yield "latency", f"{cost.latency_seconds * 1000:.2f} ms (simulated)"
    yield "rate", f"{quick:,.0f} inferences a second (simulated), limited by the {cost.limit}"
    if usual < quick:
        yield "", f"{usual:,.0f} if the USB latency timer stays at 16 ms"


def _occupancy(image: Image) -> Iterator[Fact]:
    for name, used, most in (
        ("neurons", image.neuron_count, image.target.max_neurons),
        ("synapses", image.synapse_count, image.target.max_synapses),
    ):
        yield name, f"{used} of {most}" if most else str(used)


def _score_form(task: Task) -> tuple[str, str]:
    return _SCORE_FORMS["accuracy" if isinstance(task, Classification) else "r2"]


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
