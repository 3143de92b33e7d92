"""Learning rules. Each returns a `terek.Model`."""

from terek_models.eons import train_eons
from terek_models.sefron import explain, train_sefron
from terek_models.slayer import train_slayer
from terek_models.stdp import from_stdp_weights, train_stdp

__all__ = [
    "explain",
    "from_stdp_weights",
    "train_eons",
    "train_sefron",
    "train_slayer",
    "train_stdp",
]
