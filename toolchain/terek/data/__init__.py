"""Reading data: tables, NumPy archives, MNIST files, event recordings and the built-in sets."""

from terek.data.arrays import Shape
from terek.data.builtin import BUILT_IN_NAMES
from terek.data.cells import fold
from terek.data.dataset import Dataset
from terek.data.load import load_data, stream_data
from terek.data.recordings import Events, Recordings
from terek.data.tonic_sets import EventSet, from_tonic

__all__ = [
    "BUILT_IN_NAMES",
    "Dataset",
    "EventSet",
    "Events",
    "Recordings",
    "Shape",
    "fold",
    "from_tonic",
    "load_data",
    "stream_data",
]
