"""From spike counts to predictions. These work on anyone's counts; see docs/readout.md."""

from terek.readout.ambiguity import (
    Decomposition,
    decompose_probabilities,
    decompose_rates,
    decompose_values,
)
from terek.readout.combiners import am, am_mv, gaussian_mean, mv, ngm, poisson_mean
from terek.readout.decoders import CFR, HMFR, Bayes, NearestTarget, PopulationVector
from terek.readout.method import Readout
from terek.readout.scores import Scores, winner

__all__ = [
    "CFR",
    "HMFR",
    "Bayes",
    "Decomposition",
    "NearestTarget",
    "PopulationVector",
    "Readout",
    "Scores",
    "am",
    "am_mv",
    "decompose_probabilities",
    "decompose_rates",
    "decompose_values",
    "gaussian_mean",
    "mv",
    "ngm",
    "poisson_mean",
    "winner",
]
