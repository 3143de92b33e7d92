"""NIR and netx are both HDF5, and differ in their top group."""

from pathlib import Path

from terek.formats import netx_reader, nir_reader
from terek.formats.blame import blaming
from terek.formats.hdf5_tree import read_tree
from terek.formats.options import ImportOptions
from terek.model import Model
from terek_sim import TerekError


def read(path: Path, options: ImportOptions) -> Model:
    with blaming(f"Cannot import {path}"):
        root = read_tree(path)
        if "node" not in root and "layer" not in root:
            raise TerekError("It is HDF5, but neither NIR (/node) nor lava-dl netx (/layer).")
        read_root = nir_reader.read if "node" in root else netx_reader.read
        return read_root(root, options)
