"""The exported load stream and C header, against the cycle-exact device."""

import ctypes
import shutil
import subprocess
from collections import deque
from dataclasses import replace

import numpy as np
import pytest

import terek
from builders import COLUMNS, labelled, random_ensemble, random_rows, with_classes
from terek.codes import RampCode
from terek.encoder import FeatureEncoder, fit_features
from terek.tasks import Control
from terek_sim import Device, Netlist, Simulation, TerekError

GLUE = """
#include "network.h"
static terek_link link;
static terek_fires fires;
bool load(void (*send)(uint8_t), int (*receive)(void)) {
    link.send = send;
    link.receive = receive;
    return terek_load(&link);
}
bool run(const uint8_t *charges) { return terek_run(&link, charges, &fires); }
uint32_t count(int output) { return fires.counts[output]; }
"""


class Host:
    """The header as a shared library, wired to a device."""

    def __init__(self, image, folder, more=""):
        if not shutil.which("gcc"):
            pytest.skip("needs gcc")
        terek.export(image, folder / "network.h")
        (folder / "host.c").write_text(GLUE + more)
        flags = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Werror -shared -fPIC"
        subprocess.run(["gcc", *flags.split(), "host.c", "-o", "host.so"], cwd=folder, check=True)
        self.c = ctypes.CDLL(str(folder / "host.so"))
        self.c.load.restype = self.c.run.restype = ctypes.c_bool
        self.device, self.sent, self.replies = Device("uart"), bytearray(), deque()
        send = ctypes.CFUNCTYPE(None, ctypes.c_uint8)(self.sent.append)
        self.callbacks = send, ctypes.CFUNCTYPE(ctypes.c_int)(self.receive)
        assert self.c.load(*self.callbacks)

    def receive(self):
        if self.device and not self.replies:
            self.replies += self.device.exchange(bytes(self.sent)).data
            self.sent.clear()
        return self.replies.popleft() if self.replies else -1

    def counts(self, charges, outputs=0):
        assert self.c.run(charges.tobytes())
        return [self.c.count(output) for output in range(outputs)]


def compiled(model, **options):
    return terek.compile(model, optimise=False, **options)


def test_the_raw_stream_loads_the_device(tmp_path):
    image = compiled(
        terek.Model.from_netlist(Netlist.of([4], inputs=[0], outputs=[0]), 3), aggregate="host"
    )
    terek.export(image, tmp_path / "network.bin")
    device = Device()
    assert device.exchange((tmp_path / "network.bin").read_bytes()).data.hex() == "0418"
    assert device.exchange(bytes.fromhex("8005 0101")).data.hex() == "01000000018000"


def test_a_c_host_counts_the_members_fires(tmp_path):
    model = terek.Model.join([random_ensemble(1, 1), random_ensemble(2, 1, steps=7)])
    host, (inputs,) = Host(compiled(model), tmp_path), next(model.encode(random_rows(0, 12)))
    expected = np.hstack([own[:, 0, :, 0] for own in model.count([model.run(inputs)])])
    assert expected.any()
    assert [host.counts(sample, 6) for sample in inputs] == expected.tolist()
    host.device = None
    assert not host.c.run(inputs[0].tobytes())


@pytest.mark.parametrize(("classes", "function"), [(3, "terek_class"), (None, "terek_value")])
def test_a_c_host_encodes_a_sample_and_reads_the_chips_answer(tmp_path, classes, function):
    model = random_ensemble(6, classes=classes, max_threshold=14)
    encoder = FeatureEncoder(
        fit_features(labelled(model, 0), COLUMNS[:2]), RampCode(10, hold=False)
    )
    model = replace(model, members=tuple(replace(m, encoder=encoder) for m in model.members))
    host = Host(
        compiled(model, aggregate="chip"),
        tmp_path,
        "void encode(const double *features, uint8_t *out) { terek_encode(features, out); }\n"
        f"double answer(void) {{ return {function}(&fires); }}\n",
    )
    host.c.answer.restype = ctypes.c_double
    rows = random_rows(1, 30) * 1.3 - 10
    rows.iloc[20, 0] = np.nan
    answers, charges = [], np.zeros(3, np.uint8)
    for row, expected in zip(rows.to_numpy(), next(model.encode(rows))[0], strict=True):
        host.c.encode(row.tobytes(), charges.ctypes)
        assert charges.tolist() == expected[0].tolist()
        host.counts(charges)
        answers.append(host.c.answer())
    assert len(set(answers)) > 1
    assert answers == model.predict(rows).answers.tolist()


def test_a_c_host_keeps_the_state_between_decisions(tmp_path):
    model = replace(random_ensemble(5, 1), task=Control("action", ("0", "1", "2"), "Any-v0"))
    host, running = Host(compiled(model), tmp_path), Simulation(model.members[0].netlist, 1)
    for sample in next(model.encode(random_rows(0, 12)))[0]:
        assert host.counts(sample, 3) == running.advance(sample[None])[0].tolist()


def test_class_names_stay_text(tmp_path):
    names = ['"}; #error */', "new\nline \\ ??/ %s", "μ1 {{ 7 }}"]
    image = compiled(with_classes(random_ensemble(0, 1), names))
    host = Host(image, tmp_path, "const char *name(int at) { return terek_class_names[at]; }\n")
    host.c.name.restype = ctypes.c_char_p
    assert [host.c.name(at).decode() for at in range(3)] == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (None, "Run terek compile"),
        ({"target": "caspian"}, "no board"),
        ({"schedule": "sequential"}, "3 loads"),
    ],
)
def test_only_one_load_for_a_board_is_exported(tmp_path, options, message):
    model = random_ensemble(0)
    with pytest.raises(TerekError, match=message):
        terek.export(compiled(model, **options) if options else model, tmp_path / "network.bin")
