"""Reading NIR and netx, which are both HDF5, into plain arrays within stated limits.

Only data stored in the file itself is read: no link is followed, and no filter plug-in is loaded.
"""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terek.arrays import Floats
from terek.extras import require
from terek.networks.graph import MAX_NEURONS, check_size
from terek_sim import TerekError

MAX_VALUES = 1 << 26
MAX_ENTRIES = 20_000
MAX_DEPTH = 32

# Beyond the range of a float32, products and quotients of a few numbers could overflow.
_GREATEST = float(np.finfo(np.float32).max)
_LEAST = float(np.finfo(np.float32).smallest_subnormal)
_MAX_TEXTS = 1 << 16
_MAX_TEXT_BYTES = 1 << 10
_BUILT_IN_FILTERS = {1, 2, 3, 4, 5, 6, 32000}  # HDF5's own, and h5py's LZF


@dataclass(frozen=True)
class Group:
    """A group's contents, with accessors that refuse what is absent or of another kind."""

    groups: dict[str, "Group"] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        return name in self.groups or name in self.arrays

    def group(self, name: str) -> "Group":
        if name not in self.groups:
            raise TerekError(f"It has no group {name!r}; the export may have stopped halfway.")
        return self.groups[name]

    def array(self, name: str) -> NDArray[Any]:
        if name not in self.arrays:
            raise TerekError(f"It has no {name!r}; the export may have stopped halfway.")
        return self.arrays[name]

    def numbers(self, name: str, default: float | None = None) -> Floats:
        if default is not None and name not in self:
            return np.array(float(default))
        values = self.array(name)
        numbers = values.astype(float) if values.dtype.kind in "biuf" else np.empty(0)
        if not numbers.size or not (np.abs(numbers) <= _GREATEST).all():
            raise TerekError(f"Its {name!r} must hold finite numbers, up to {_GREATEST:.1e}.")
        return np.where(np.abs(numbers) < _LEAST, 0, numbers)

    def number(self, name: str, default: float | None = None) -> float:
        values = self.numbers(name, default)
        if values.size != 1:
            raise TerekError(f"Its {name!r} must be one number, not {values.size}.")
        return float(values.item())

    def text(self, name: str) -> str:
        values = self.array(name)
        if values.dtype.kind != "O" or values.size != 1:
            raise TerekError(f"Its {name!r} must be one text.")
        return str(values.item())

    def shape(self, name: str) -> tuple[int, ...]:
        sizes = self.numbers(name).ravel()
        if len(sizes) > 8 or (sizes < 1).any() or (sizes % 1).any():
            raise TerekError(f"Its {name!r} must be a few sizes, not {sizes[:8].tolist()}.")
        shape = tuple(map(int, sizes))
        check_size("neurons", min(math.prod(shape), 10**18), MAX_NEURONS)
        return shape


def read_tree(path: Path) -> Group:
    h5py = require("h5py", "formats")
    entries = values = 0

    def read_group(stored: Any, depth: int) -> Group:
        nonlocal entries, values
        entries += len(stored)
        if entries > MAX_ENTRIES or depth > MAX_DEPTH:
            raise TerekError(
                f"It has more than {MAX_ENTRIES:,} entries or {MAX_DEPTH} levels of groups."
            )
        group = Group()
        for name in stored:
            if not isinstance(stored.get(name, getlink=True), h5py.HardLink):
                raise TerekError(f"Its entry {name!r} is a link. Save the data in its place.")
            item = stored[name]
            if isinstance(item, h5py.Group):
                group.groups[name] = read_group(item, depth + 1)
            elif isinstance(item, h5py.Dataset) and item.shape is not None:
                _check_is_plain(item)
                values += max(math.prod(item.shape), math.prod(item.chunks or ()))
                if values > MAX_VALUES:
                    raise TerekError(
                        f"With {item.name} {item.shape}, it holds more than {MAX_VALUES:,} values."
                    )
                if item.dtype.kind in "biuf":
                    group.arrays[name] = np.asarray(item[()])
                elif h5py.check_string_dtype(item.dtype):
                    group.arrays[name] = _texts(item)
        return group

    try:
        # Given a path, HDF5 would want a lock, which fails if the caller has the file open too.
        with path.open("rb") as content, h5py.File(content, "r") as file:
            return read_group(file, 0)
    except (OSError, KeyError, ValueError, TypeError, OverflowError, RuntimeError) as error:
        raise TerekError(
            f"It is damaged or cut short ({error}). Copy or export it again."
        ) from None


def _check_is_plain(dataset: Any) -> None:
    if dataset.is_virtual or dataset.external:
        raise TerekError(f"Its {dataset.name} lies in another file. Save the data in its place.")
    storage = dataset.id.get_create_plist()
    filters = {storage.get_filter(number)[0] for number in range(storage.get_nfilters())}
    if filters - _BUILT_IN_FILTERS:
        raise TerekError(f"Its {dataset.name} is compressed by a plug-in. Save it with gzip.")


def _texts(dataset: Any) -> NDArray[Any]:
    if dataset.size > _MAX_TEXTS or dataset.dtype.itemsize > _MAX_TEXT_BYTES:
        raise TerekError(
            f"Its {dataset.name} holds more than {_MAX_TEXTS:,} texts or {_MAX_TEXT_BYTES} "
            "bytes a text."
        )
    return np.asarray(dataset.asstr("utf-8", "replace")[()], object)
