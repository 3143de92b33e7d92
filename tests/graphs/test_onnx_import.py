import numpy as np
import onnx
import pytest
import torch
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from torch import nn

import terek
from terek.formats.onnx_reader import read_network
from terek.formats.options import MissingOptionsError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # torch's built-in exporter


@pytest.fixture
def export(tmp_path):
    def write(module, *shape, **settings):
        path = tmp_path / "network.onnx"
        torch.onnx.export(module.eval(), torch.zeros(shape), path, dynamo=False, **settings)
        return path

    torch.manual_seed(0)
    return write


def trained(inputs, targets, outputs, loss):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(inputs.shape[1], 24), nn.ReLU(), nn.Linear(24, outputs))
    optimiser = torch.optim.Adam(module.parameters(), 0.03)
    for _ in range(80):
        optimiser.zero_grad()
        loss(module(torch.tensor(inputs).float()), torch.tensor(targets)).backward()
        optimiser.step()
    return module, module(torch.tensor(inputs).float()).detach().numpy()


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = (
            nn.Conv2d(2, 4, (3, 2), (2, 1), 1),
            nn.Conv2d(4, 4, 3, 1, 1, groups=2),
        )
        self.norm, self.last = nn.BatchNorm1d(36), nn.Linear(36, 3, bias=False)
        for values in (self.norm.weight, self.norm.bias, self.norm.running_mean):
            nn.init.normal_(values)

    def forward(self, images):
        first = self.first((images - 0.5) / 2).relu()
        both = nn.functional.avg_pool2d((self.second(first) + first).relu(), 2, padding=1)
        turned = both.permute(0, 2, 3, 1).reshape(images.size(0), -1)
        return self.last(self.norm(turned))


@pytest.mark.parametrize(
    ("make", "shape", "settings"),
    [
        (Residual, (2, 7, 4), {}),
        (Residual, (2, 7, 4), {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}),
        (Residual, (2, 7, 4), {"opset_version": 9}),
        (
            lambda: nn.Sequential(
                nn.Conv1d(2, 5, 3, dilation=2), nn.ReLU(), nn.Dropout(), nn.AdaptiveAvgPool1d(1)
            ),
            (2, 9),
            {},
        ),
        (lambda: nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 2)), (3, 4), {}),
    ],
)
def test_the_imported_network_computes_what_torch_does(export, make, shape, settings):
    module, inputs = make(), torch.randn(6, *shape)
    network = read_network(export(module, 5, *shape, **settings))
    expected = module(inputs).flatten(1).detach().numpy()
    np.testing.assert_allclose(network(inputs.flatten(1).numpy()), expected, atol=1e-5)


def test_a_classifier_keeps_its_answers_and_its_inputs_are_scaled_as_in_training(export):
    pixels, digits = load_digits(return_X_y=True)
    module, logits = trained(pixels / 16, digits, 10, nn.functional.cross_entropy)
    data = terek.Dataset.of(pixels, digits)
    model = terek.load(export(nn.Sequential(module, nn.LogSoftmax(1)), 1, 64), data=data)
    assert model.members[0].network.notes[0] == "the inputs are taken scaled to 0..1"
    assert np.mean(model.predict(data).answers == logits.argmax(axis=1)) > 0.99


def test_one_logit_stands_for_two_classes(export):
    table, labels = load_breast_cancer(return_X_y=True)
    standard = (table - table.mean(axis=0)) / table.std(axis=0)
    module, logits = trained(standard, labels[:, None] * 1.0, 1, nn.BCEWithLogitsLoss())
    data = terek.Dataset.of(table, labels)
    model = terek.load(export(module, 1, 30), data=data)
    assert np.mean(model.predict(data).answers == (logits[:, 0] > 0)) > 0.98


def test_a_regressor_keeps_its_values(export):
    table, targets = load_diabetes(return_X_y=True)
    table, targets = 20 * table, np.float32(targets / 100)
    module, values = trained(table, targets[:, None], 1, nn.functional.mse_loss)
    model = terek.load(export(module, 1, 10), data=terek.Dataset.of(table, targets))
    assert np.abs(model.predict(table).answers - values[:, 0]).mean() < 0.02


def test_without_data_it_tells_what_it_holds(export):
    with pytest.raises(MissingOptionsError, match="Give its training data with --data") as caught:
        terek.load(export(nn.Sequential(nn.Linear(4, 7), nn.ReLU(), nn.Linear(7, 2)), 1, 4))
    assert dict(caught.value.facts)["ReLUs"] == "7"


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (
            (nn.Tanh(), nn.MaxPool1d(2), nn.Tanh()),
            r"Tanh \(2 nodes\), MaxPool \(1 node\). Train with",
        ),
        ((nn.Sigmoid(), nn.ReLU()), "takes Sigmoid only as the last node"),
        ((nn.Softmax(1),), "Softmax is not over all outputs"),
    ],
)
def test_other_operators_are_named(export, layers, message):
    with pytest.raises(terek.TerekError, match=message):
        terek.load(export(nn.Sequential(*layers), 1, 2, 4))


def test_weights_are_read_from_the_same_folder_and_no_other(export, tmp_path):
    module, inner = nn.Linear(4, 2, bias=False), tmp_path / "inner"
    inner.mkdir()
    model, path = onnx.load(export(module, 1, 4)), inner / "network.onnx"
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    np.testing.assert_array_equal(read_network(path)(np.eye(4)), module.weight.detach().numpy().T)

    (inner / "weights").rename(tmp_path / "weights")
    with pytest.raises(terek.TerekError, match="Copy that file into its folder"):
        terek.load(path)
    (inner / "weights").symlink_to(tmp_path / "weights")
    with pytest.raises(terek.TerekError, match="outside its folder"):
        terek.load(path)
    model.graph.initializer[0].external_data[0].value = "../weights"
    path.write_bytes(model.SerializeToString())
    with pytest.raises(terek.TerekError, match="outside its folder"):
        terek.load(path)


def test_damaged_and_oversized_files_are_refused(export):
    path = export(nn.Linear(4, 2), 1, 4)
    whole, model = path.read_bytes(), onnx.load(path)
    model.graph.initializer[0].dims[0] = 10**12
    for content, message in (
        (whole[:-40], "cut short"),
        (b"", "no ONNX graph"),
        (model.SerializeToString(), "more than 67,108,864 values"),
    ):
        path.write_bytes(content)
        with pytest.raises(terek.TerekError, match=message):
            terek.load(path)
