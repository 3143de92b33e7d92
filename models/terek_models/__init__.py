"""Learning rules. Each returns a `terek.Model`."""

from terek_models.eons import train_eons

__all__ = ["train_eons"]
