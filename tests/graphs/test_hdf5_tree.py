import h5py
import numpy as np
import pytest

import terek


def virtual(file, other):
    layout = h5py.VirtualLayout((3,), float)
    layout[:] = h5py.VirtualSource(other, "numbers", shape=(3,))
    file.create_virtual_dataset("node/x", layout)


def loop(file, _):
    file["node/again"] = file.create_group("node")


@pytest.mark.parametrize(
    ("fill", "message"),
    [
        (lambda f, _: f.create_dataset("x", data=1), "neither NIR .* nor lava-dl netx"),
        (lambda f, _: f.create_group("node"), "no group 'nodes'"),
        (lambda f, _: f.create_dataset("node/x", (10**6, 10**6), "f", chunks=True), "67,108,864"),
        (lambda f, _: f.create_dataset("node/x", (10**7,), "S999", chunks=True), "65,536 texts"),
        (lambda f, other: f.update(node=h5py.ExternalLink(other, "/")), "is a link"),
        (
            lambda f, other: f.create_dataset("node/x", (3,), "f", external=[(other, 0, 12)]),
            "lies in another file",
        ),
        (virtual, "lies in another file"),
        (loop, "32 levels"),
    ],
)
def test_files_that_are_no_networks_or_reach_too_far_are_refused(tmp_path, fill, message):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["numbers"] = np.ones(3)
    with h5py.File(tmp_path / "network.nir", "w") as file:
        fill(file, str(tmp_path / "other.h5"))
    with pytest.raises(terek.TerekError, match=message):
        terek.load(tmp_path / "network.nir")


def test_a_file_loads_while_its_user_has_it_open(tmp_path):
    path = tmp_path / "network.nir"
    terek.export(terek.from_weights([np.eye(3)], 1), path)
    with h5py.File(path):
        assert terek.load(path).channel_count == 3


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_file_that_is_cut_short_says_so(tmp_path, share):
    path = tmp_path / "network.nir"
    terek.export(terek.from_weights([np.eye(3)], 1), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(terek.TerekError, match="damaged or cut short"):
        terek.load(path)
