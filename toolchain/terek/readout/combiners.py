"""Combiners: from the members' outputs, stacked on the first axis, to the ensemble's.

Weights default to equal and are rescaled to add up to 1. docs/readout.md gives the formulas.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from terek.arrays import Floats
from terek.readout.scores import Scores, ballots, log_counts, log_probabilities, log_softmax
from terek_sim import TerekError


def member_weights(weights: ArrayLike | None, members: int) -> Floats:
    """Check one weight for each member, and rescale them to add up to 1."""
    shares = np.ones(members) if weights is None else np.asarray(weights, float)
    if shares.shape != (members,):
        raise TerekError(f"There are {members} members but {shares.size} weights; give one each.")
    if not (np.isfinite(shares).all() and (shares >= 0).all() and shares.any()):
        raise TerekError(f"Weights must be 0 or more and not all 0, not {shares.tolist()}.")
    return np.asarray(shares / shares.sum())


def gaussian_mean(values: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The weighted mean of the members' values."""
    stacked = np.asarray(values, float)
    # Term by term, since a matrix product's last bit can depend on a sample's place in its batch.
    return np.asarray(sum(map(np.multiply, member_weights(weights, len(stacked)), stacked)))


def ngm(probabilities: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The normalised geometric mean of probabilities [members, ..., classes]."""
    return _ngm_of_logs(log_probabilities(probabilities), weights)


def poisson_mean(counts: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The geometric mean of counts [members, ...], not normalised."""
    return np.exp(gaussian_mean(log_counts(counts), weights))


def am(scores: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The arithmetic mean of scores [members, ..., windows, classes] over members and windows."""
    return np.asarray(gaussian_mean(scores, weights).mean(axis=-2))


def mv(scores: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """Majority vote: members vote in each window. Returns the windows that each class won."""
    return am_mv(ballots(np.asarray(scores, float)), weights)


def am_mv(scores: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The members' mean picks each window's class. Returns the windows that each class won."""
    return np.asarray(ballots(gaussian_mean(scores, weights)).sum(axis=-2))


def _ngm_of_logs(logs: ArrayLike, weights: ArrayLike | None) -> Floats:
    return np.exp(log_softmax(gaussian_mean(logs, weights)))


COMBINERS: dict[str, Callable[[Sequence[Scores], ArrayLike | None], Floats]] = {
    "ngm": lambda members, weights: _ngm_of_logs([m.log_whole_run for m in members], weights),
    # The target nearest to the geometric mean is the class with the top product over windows.
    "poisson": lambda members, weights: _ngm_of_logs(
        [m.log_per_window.sum(axis=-2) for m in members], weights
    ),
    "am": lambda members, weights: am([m.per_window for m in members], weights),
    "mv": lambda members, weights: mv([m.per_window for m in members], weights),
    "am-mv": lambda members, weights: am_mv([m.per_window for m in members], weights),
}
"""Each turns the members' decoded scores into the ensemble's, [samples, classes]."""

VOTING_COMBINERS = ("mv", "am-mv")
