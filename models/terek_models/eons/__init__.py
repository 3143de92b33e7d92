"""EONS: evolve the topology and the integer values of networks, on the target's exact neuron."""

from terek_models.eons.settings import Settings
from terek_models.eons.train import Progress, train_eons

__all__ = ["Progress", "Settings", "train_eons"]
