"""Choose the reader for a source of data."""

from collections.abc import Callable
from pathlib import Path

from terek.data.builtin import BUILT_IN_NAMES, load_built_in
from terek.data.dataset import Dataset
from terek.data.delimited import read_delimited
from terek.data.npz import read_npz
from terek.data.spreadsheet import read_spreadsheet
from terek_sim.errors import TerekError

_TEXT_SUFFIXES = ("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".data")
_READERS: dict[str, Callable[[Path], Dataset]] = {
    **dict.fromkeys(_TEXT_SUFFIXES, read_delimited),
    ".xlsx": read_spreadsheet,
    ".xlsm": read_spreadsheet,
    ".npz": read_npz,
}
_KINDS = "a .csv, .tsv, .txt, .xlsx or .npz file"


def load_data(source: str | Path) -> Dataset:
    """Read a table, an .npz file or a built-in data set. A file wins over a built-in name."""
    path = Path(source)
    built_in = str(source).lower().replace("_", "-")
    try:
        if built_in in BUILT_IN_NAMES and not path.is_file():
            return load_built_in(built_in)
        return _reader_for(path)(path)
    except OSError as error:
        raise TerekError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from None


def _reader_for(path: Path) -> Callable[[Path], Dataset]:
    if not path.exists():
        raise TerekError(
            f"There is no file {path}. Give {_KINDS}, or one of: {', '.join(BUILT_IN_NAMES)}."
        )
    if path.is_dir():
        raise TerekError(f"{path} is a folder. Give {_KINDS}.")
    suffix = path.suffix.lower()
    if suffix == ".gz" and Path(path.stem).suffix.lower() in _TEXT_SUFFIXES:
        return read_delimited
    if suffix not in _READERS:
        raise TerekError(f"{path} is not a kind of file that Terek reads data from. Give {_KINDS}.")
    return _READERS[suffix]
