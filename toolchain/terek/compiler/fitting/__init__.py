"""Approximating a model that has no exact circuit, or too large a one."""

from terek.compile_report import Stage
from terek.data import Dataset
from terek.model import Model
from terek_sim import Target, TerekError


def fit(
    model: Model, target: Target, rows: Dataset, max_loss: float, one_at_a_time: bool
) -> tuple[Model, tuple[Stage, ...]]:
    """A model of netlists that fit the target, and the score after each step towards it."""
    raise TerekError("Fitting is not there yet.")
