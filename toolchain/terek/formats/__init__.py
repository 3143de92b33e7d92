"""Opening any file that Terek knows, and writing other tools' formats. See docs/importing.md."""

import importlib
from pathlib import Path
from typing import Any

from terek import files
from terek.atomic import write_atomically
from terek.formats.options import ImportOptions
from terek.image import Image
from terek.model import Model
from terek_sim import TerekError, look_up

_HDF5 = b"\x89HDF\r\n\x1a\n"
_BEFORE_JSON = b"\xef\xbb\xbf \t\r\n"

# Modules by name, since most of them need the optional libraries
_WRITERS = {
    ".json": ("tennlab", "write"),
    ".nir": ("nir_writer", "write"),
    ".onnx": ("onnx_writer", "write"),
    ".bin": ("load_stream", "write_raw"),
    ".h": ("load_stream", "write_header"),
}


def load(path: str | Path, **options: Any) -> Model | Image:
    """Open a Terek model or image, or import TENNLab JSON, NIR, lava-dl netx or ONNX.

    `options` are the fields of `ImportOptions`.
    """
    given = ImportOptions(**options)
    try:
        with Path(path).open("rb") as file:
            start = file.read(1024)
    except OSError as error:
        raise TerekError(f"Cannot read {path}: {error.strerror}.") from None
    if start.startswith(files.MAGIC):
        if named := [k for k, value in vars(given).items() if value is not None and k != "data"]:
            raise TerekError(f"{path} is Terek's own file; --{named[0]} is only for foreign ones.")
        return files.read(path)
    if start.startswith(_HDF5):
        reader = "hdf5"
    elif start.lstrip(_BEFORE_JSON).startswith(b"{"):
        reader = "tennlab"
    elif Path(path).suffix.lower() == ".onnx":
        reader = "onnx_reader"
    else:
        raise TerekError(
            f"{path} is no network that Terek can open. It opens its own models and images, "
            "TENNLab JSON, NIR, lava-dl netx and ONNX."
        )
    model: Model = _function(reader, "read")(Path(path), given)
    return model


def load_image(path: str | Path) -> Image:
    item = load(path)
    if not isinstance(item, Image):
        raise TerekError(f"{path} is a model. Compile it first: terek compile {path} -o IMAGE")
    return item


def export(subject: Model | Image, path: str | Path) -> None:
    """Write the format that the suffix of `path` names."""
    writer = look_up("export format", Path(path).suffix.lower(), _WRITERS)
    write_atomically(path, _function(*writer)(subject))


def _function(module: str, name: str) -> Any:
    return getattr(importlib.import_module(f"terek.formats.{module}"), name)
