"""Unsupervised STDP in Diehl and Cook's network, for the host or for a device."""

from terek_models.stdp.train import from_stdp_weights, train_stdp

__all__ = ["from_stdp_weights", "train_stdp"]
