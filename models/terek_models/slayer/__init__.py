"""SLAYER (Shrestha and Orchard, 2018): spiking networks trained by gradient."""

from terek_models.slayer.train import train_slayer

__all__ = ["train_slayer"]
