"""MNIST and its kin: IDX files of bytes, under their usual names."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terek.data.dataset import Dataset
from terek.data.folders import Folder
from terek.data.npz import from_arrays
from terek_sim.errors import TerekError

IDX_NAME = re.compile(r"(.*?)(train|t10k|test)-(images|labels)[-.]idx\d-ubyte(?:\.gz)?")

_BYTES = b"\0\0\x08"


def read_idx(folder: Folder) -> Dataset:
    matches = [match for name in folder.names if (match := IDX_NAME.fullmatch(name))]
    if len(sets := sorted({match[1] for match in matches})) > 1:
        examples = [next(m[0] for m in matches if m[1] == prefix) for prefix in sets[:2]]
        raise TerekError(
            f"{folder.path} holds several sets of IDX files, such as {' and '.join(examples)}. "
            "Give a folder with one set."
        )
    names = {
        ("x" if match[3] == "images" else "y") + ("_train" if match[2] == "train" else "_test"): (
            match[0]
        )
        for match in matches
    }
    for part in ("_train", "_test"):
        if "y" + part in names and "x" + part not in names:
            raise TerekError(
                f"{folder.place(names['y' + part])} has no file of images beside it. Add that file."
            )
    arrays = {key: _array(folder.read(name), folder.place(name)) for key, name in names.items()}
    return from_arrays(arrays, folder.path)


def _array(contents: bytes, place: str) -> NDArray[Any]:
    axes = contents[3] if len(contents) > 3 and contents.startswith(_BYTES) else 0
    start = 4 + 4 * axes
    if not 1 <= axes <= 4 or len(contents) < start:
        raise TerekError(f"{place} is not an IDX file of unsigned bytes. Copy it again.")
    shape = np.frombuffer(contents, ">u4", axes, offset=4).tolist()
    if len(contents) - start != math.prod(shape):
        raise TerekError(
            f"{place} holds {len(contents) - start:,} values, but its header promises "
            f"{math.prod(shape):,}. Copy it again."
        )
    return np.frombuffer(contents, np.uint8, offset=start).reshape(shape)
