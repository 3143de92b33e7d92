"""Try the ways to fit a model, from the least change to the most, until one loses little enough."""

import logging
from dataclasses import replace

from terek.compile_report import Stage
from terek.compiler.assembly import exact_model
from terek.compiler.fitting.distillation import Distillation
from terek.compiler.fitting.judging import Judge, Verdict
from terek.compiler.fitting.trimming import Trimming
from terek.data import Dataset
from terek.model import Model
from terek.provenance import FITTING, Training
from terek.tasks import UNKNOWN_CLASS, Classification, Control, Task
from terek_sim import Target, TerekError

_SUSPICIOUS_GAIN = 10.0  # points

_log = logging.getLogger(__name__)


def first_good_fit(
    model: Model, target: Target, rows: Dataset, max_loss: float, one_at_a_time: bool
) -> tuple[Model, tuple[Stage, ...]]:
    if isinstance(model.task, Control):
        raise TerekError("A controller keeps its state, so rows of data cannot fit it to a device.")
    if isinstance(model.task, Classification):
        rows = rows.take(model.task.truth(rows) != UNKNOWN_CLASS)
    judge = Judge(model, rows, max_loss, one_at_a_time)
    failures, advice = [], "Give more --data, or accept the loss with a higher --max-loss."
    for kind in (Trimming, Distillation):
        method = kind(judge.source, target, rows, one_at_a_time)
        try:
            verdict = judge.verdict_on(method)
        except TerekError as obstacle:  # such as a missing torch, or no room for the outputs
            advice = f"Terek could not train a new network in its place. {obstacle}"
            continue
        if verdict and verdict.loss <= max_loss:
            _warn_of_doubts(verdict, max_loss, model.task)
            fitted = exact_model(judge.result(method, verdict), target, one_at_a_time)
            return _remembering(fitted, rows), verdict.stages
        failures += [verdict] if verdict else []
    if not failures:
        raise TerekError(f"This network cannot be trimmed to fit {target.name}.\n{advice}")
    best = min(failures, key=lambda verdict: verdict.loss)
    raise TerekError(f"{_too_much_lost(best, max_loss, model.task)}\n{advice}")


def _remembering(model: Model, rows: Dataset) -> Model:
    """So that `eval` can say when it scores rows that the model was fitted on."""
    training = Training.of(FITTING, 0, {}, model.members[0].encoder, rows)
    return replace(model, trainings=(*model.trainings, training))


def _warn_of_doubts(verdict: Verdict, max_loss: float, task: Task) -> None:
    source, fitted = (_text(stage, task) for stage in (verdict.stages[0], verdict.stages[-1]))
    if verdict.loss + verdict.flattery > max_loss:
        _log.warning(
            "The source scores %s on rows that it may have trained on, and the fitted network %s "
            "on rows that are new to it; %.1f points were allowed for that. Compare the two on "
            "test data with 'terek eval'.",
            source,
            fitted,
            verdict.flattery,
        )
    elif verdict.loss < -_SUSPICIOUS_GAIN:
        _log.warning(
            "The source scores only %s, and the fitted network %s, which it owes to the labels. "
            "Check that the source has the encoder and the data that it was trained for.",
            source,
            fitted,
        )


def _too_much_lost(verdict: Verdict, max_loss: float, task: Task) -> str:
    allowed = f", after {verdict.flattery:.1f} for rows that the source may have trained on"
    return "\n".join(
        [
            f"Fitting loses {verdict.loss:.2f} points{allowed * (verdict.flattery > 0)}; "
            f"--max-loss allows {max_loss:g}.",
            *(
                f"  - {stage.name}: {_text(stage, task)} with {stage.neurons} neurons "
                f"and {stage.synapses} synapses"
                for stage in verdict.stages
            ),
        ]
    )


def _text(stage: Stage, task: Task) -> str:
    return f"{stage.score:.1%}" if isinstance(task, Classification) else f"R² {stage.score:.3f}"
