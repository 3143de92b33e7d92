"""MC-SEFRON: a classifier with time-varying weights, whose evidence can be read off by feature."""

from terek_models.sefron.explanation import Explanation, explain
from terek_models.sefron.train import train_sefron, with_classifier

__all__ = ["Explanation", "explain", "train_sefron", "with_classifier"]
