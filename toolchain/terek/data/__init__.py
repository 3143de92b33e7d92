"""Reading data: tables, NumPy archives and the built-in sets."""

from terek.data.builtin import BUILT_IN_NAMES
from terek.data.cells import fold
from terek.data.dataset import Dataset
from terek.data.load import load_data

__all__ = ["BUILT_IN_NAMES", "Dataset", "fold", "load_data"]
