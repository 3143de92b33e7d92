"""What the commands do with foreign files and their data."""

import json

import nir
import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner

import terek
from nir_graphs import chain, if_node, write_nir
from terek_cli.main import main

RATE = "--encoder rate --steps 20"
WARNING = "from the very rows that are scored"


def run(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    """Networks that tell whether x is in the upper half of its range in training."""
    monkeypatch.chdir(tmp_path)
    x = np.r_[0:30, 71:101]
    table = pd.DataFrame({"x": x / 100, "y": 1 * (x > 50)})
    table.to_csv("train.csv", index=False)
    table[30:].to_csv("test.csv", index=False)
    images = table[["x"]].to_numpy()
    np.savez("split.npz", x_train=images, y_train=table.y, x_test=images[30:], y_test=table.y[30:])
    weights = nir.Affine(np.array([[0.0], [2.0]]), np.array([1.0, 0.0]))
    write_nir("half.nir", chain(1, 2, weights=weights, cells=if_node([1.5, 1.5])))


def test_eval_takes_the_ranges_from_the_training_data(caplog):
    right = run(f"eval half.nir test.csv --data train.csv {RATE} --json")
    assert json.loads(right.stdout)["accuracy"] == 1
    assert WARNING not in caplog.text
    wrong = run(f"eval half.nir test.csv {RATE} --json")
    assert json.loads(wrong.stdout)["accuracy"] < 0.6
    assert WARNING in caplog.text
    assert "--data" in caplog.text


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # torch's built-in exporter
@pytest.mark.parametrize("file", ["half.nir", "half.onnx"])
def test_scored_rows_are_never_called_training_rows(caplog, file):
    module = torch.nn.Linear(1, 2)
    module.weight.data, module.bias.data = torch.tensor([[0.0], [2]]), torch.tensor([1.0, 0])
    torch.onnx.export(module, torch.zeros(1, 1), "half.onnx", dynamo=False)
    result = run(f"eval {file} train.csv")
    assert "60 rows of train.csv" in result.stderr
    assert "training rows" not in result.output
    assert caplog.text.count(WARNING) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        "train.csv --encoder raw --steps 8",
        f"train.csv {RATE} --test-size 0.3",
        f"train.csv {RATE} --data train.csv",
        f"split.npz {RATE}",
    ],
)
def test_eval_is_quiet_if_it_learns_nothing_from_scored_rows(caplog, arguments):
    assert run(f"eval half.nir {arguments}").exit_code == 0
    assert not caplog.text


def test_held_out_rows_stay_out_of_the_same_training_data():
    result = run("eval half.nir train.csv --data ./train.csv --test-size 0.5")
    assert "30 rows of train.csv" in result.stderr


def test_options_are_for_the_foreign_files_among_several():
    terek.load("half.nir", data="train.csv", encoder="rate", steps=20).save("own.model")
    assert run(f"compile own.model half.nir {RATE} --data train.csv -o both.image").exit_code == 0
    assert [member.steps for member in terek.load("both.image").model.members] == [20, 20]
    assert "leave out --encoder" in run(f"compile own.model {RATE} -o one.image").stderr
    assert "leave out --data" in run("eval own.model test.csv --data train.csv").stderr


def test_saved_weights_get_a_pointer():
    torch.save({"weight": torch.ones(2)}, "weights.pt")
    assert "torch.onnx.export" in run("inspect weights.pt").stderr
    assert "terek.from_weights" in run("inspect split.npz").stderr
