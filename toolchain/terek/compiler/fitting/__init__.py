"""Approximating a model that has no exact circuit, or too large a one. See docs/fitting.md."""

from terek.compile_report import Stage
from terek.data import Dataset
from terek.model import Model
from terek_sim import Target


def fit(
    model: Model, target: Target, rows: Dataset, max_loss: float, one_at_a_time: bool
) -> tuple[Model, tuple[Stage, ...]]:
    """A model of netlists that fit the target, and the score after each step towards it."""
    from terek.compiler.fitting.attempts import first_good_fit  # most compilations never need it

    return first_good_fit(model, target, rows, max_loss, one_at_a_time)
