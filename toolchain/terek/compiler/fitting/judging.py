"""How much a way of fitting loses, measured on rows that it did not tune on."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from terek.arrays import Floats, Integers
from terek.compile_report import Stage
from terek.compiler.fitting.activity import silent_layer
from terek.compiler.stages import lower
from terek.data import Dataset
from terek.data.split import spread
from terek.model import Model
from terek.readout.method import DECODERS
from terek.tasks import score_of
from terek_sim import TerekError

Method = Callable[[Integers], dict[str, Model]]
"""From the numbers of the rows to tune on, the model after each stage; none if it has no way."""

LEAST_ROWS = 8

_PARTS = 4
_ENOUGH_JUDGED, _MOST_JUDGED = 400, 5000
_SAME_DATA = 0.8  # the share of rows that a source's training and the given data have in common
_SAME_DATA_ALLOWANCE = 5  # times the most loss

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Verdict:
    stages: tuple[Stage, ...]
    """The source comes first."""
    loss: float
    """In points, with `flattery` already taken off."""
    flattery: float
    model: Model


class Judge:
    """Holds out one part of the rows. If that is too few to judge on, several parts in turn."""

    def __init__(self, source: Model, rows: Dataset, max_loss: float, one_at_a_time: bool) -> None:
        if len(rows) < LEAST_ROWS:
            raise TerekError(
                f"Fitting needs {LEAST_ROWS} labelled rows or more, and hundreds to do well; "
                f"{rows.name} has {len(rows)}."
            )
        self.rows, self.truth, self.one_at_a_time = rows, source.task.truth(rows), one_at_a_time
        self.folds = _folds(self.truth)
        self.judged = np.concatenate(self.folds)
        is_unfitted = source.class_count and not all(m.populations.totals for m in source.members)
        self.source = self._decodable(source, np.arange(len(rows))) if is_unfitted else source
        self.scored = np.union1d(self.judged, spread(len(rows), _MOST_JUDGED))
        predictions = self.source.predict(rows.take(self.scored))
        if predictions.silent.all():
            raise TerekError(
                f"The source's output layer is silent on {rows.name}, so there is nothing to fit. "
                "Check the data, and for a foreign file --encoder and --steps."
            )
        self.source_answers = predictions.answers
        self.most_flattery = _most_flattery(source, rows.take(self.judged), len(rows), max_loss)

    def verdict_on(self, method: Method) -> Verdict | None:
        runs, tuned_losses = [], []
        for number, held_out in enumerate(self.folds, 1):
            tuned = np.setdiff1d(np.arange(len(self.rows)), held_out)
            if not (models := method(tuned)):
                return None
            runs.append({name: self._decodable(model, tuned) for name, model in models.items()})
            some = np.setdiff1d(self.scored, held_out)
            score = self._score(self._answers(_last(runs[-1]), some), some)
            tuned_losses.append(100 * (self._source_score(some) - score))
            if len(self.folds) > 1:
                _log.info("Fitting: judged on part %d of %d.", number, len(self.folds))

        members, first = self.source.members, next(iter(runs[0].values()))
        neurons = sum(member.network.neuron_count for member in members)
        synapses = sum(member.network.synapse_count for member in members)
        stages = [Stage("source", neurons, synapses, self._source_score(self.judged))]
        for name, model in runs[0].items():
            # A stage that had nothing to do in some run counts as that run's result.
            score = self._pooled_score([run.get(name, _last(run)) for run in runs])
            silent = silent_layer(model, first, self.rows)
            stages.append(
                Stage(name + f" ({silent} silent)" * bool(silent), *self._size(model), score)
            )
        score = self._pooled_score([_last(run) for run in runs])
        loss = 100 * (self._source_score(self.judged) - score)
        # The source is taken to gain as much from knowing the rows as the fitted network does.
        flattery = float(np.clip(loss - np.mean(tuned_losses), 0, self.most_flattery))
        return Verdict(tuple(stages), round(loss - flattery, 9), flattery, _last(runs[0]))

    def result(self, method: Method, verdict: Verdict) -> Model:
        """The judged model; or, where rows are so few that each counts, one from all of them."""
        models = method(np.arange(len(self.rows))) if len(self.folds) > 1 else {}
        return _last(models) if models else verdict.model

    def _decodable(self, model: Model, rows: Integers) -> Model:
        if not model.class_count or not DECODERS[model.readout.decoder].is_fitted:
            return model
        one_of_each_class = rows[np.unique(self.truth[rows], return_index=True)[1]]
        some = np.union1d(rows[spread(len(rows), _MOST_JUDGED)], one_of_each_class)
        return model.with_decoders_fitted(self.rows.take(some))

    def _size(self, model: Model) -> tuple[int, int]:
        loads = [circuit.netlist for circuit in lower(model, self.one_at_a_time)[-1].circuits]
        return max(load.neuron_count for load in loads), max(load.synapse_count for load in loads)

    def _pooled_score(self, models: Sequence[Model]) -> float:
        answers = np.concatenate([*map(self._answers, models, self.folds)])
        return self._score(np.asarray(answers), self.judged)

    def _source_score(self, rows: Integers) -> float:
        return self._score(self.source_answers[np.searchsorted(self.scored, rows)], rows)

    def _answers(self, model: Model, rows: Integers) -> Integers | Floats:
        return model.predict(self.rows.take(rows)).answers

    def _score(self, answers: Integers | Floats, rows: Integers) -> float:
        return score_of(self.source.task, answers, self.truth[rows])


def _folds(truth: Integers | Floats) -> list[Integers]:
    """Parts of the rows, each with the classes or values in proportion."""
    shuffled = np.random.default_rng(0).permutation(len(truth))
    order = shuffled[np.argsort(truth[shuffled], kind="stable")]
    parts = max(_PARTS, ceil(len(truth) / _MOST_JUDGED))
    needed = min(ceil(_ENOUGH_JUDGED * parts / len(truth)), parts)
    return [np.sort(order[part::parts]) for part in range(needed)]


def _most_flattery(source: Model, judged: Dataset, rows: int, max_loss: float) -> float:
    """The most points that the source's score may be put down to its having seen the rows."""
    if not source.trainings:
        return max_loss
    seen = source.trained_on(judged).mean()
    trained_on = max(len(training.trained_rows) for training in source.trainings)
    # A source that learnt from many more rows may really be that good.
    is_same_data = min(seen, rows / (trained_on or 1)) >= _SAME_DATA
    return max_loss * float(_SAME_DATA_ALLOWANCE if is_same_data else seen)


def _last(models: dict[str, Model]) -> Model:
    return next(reversed(models.values()))
