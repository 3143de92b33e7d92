import numpy as np
import pytest

import terek


def test_a_run_beyond_the_proof_is_checked_against_the_source(tmp_path):
    weights = [np.array([[-1025.0, 1024.0]])]
    source = terek.from_weights(weights, 5, steps=20)
    terek.compile(source, aggregate="host", optimise=False).save(tmp_path / "a.image")
    image, inputs = terek.load(tmp_path / "a.image"), np.zeros((1, 200, 2), np.uint8)
    inputs[0, :10, 0] = inputs[0, 100:, 1] = 1
    assert image.simulate(inputs).tolist() == [[90]]  # ten steps to climb back to 0
    inputs[0, :100, 0] = 1  # now far below the chip's floor
    with pytest.raises(terek.TerekError, match="would part from its source"):
        image.simulate(inputs)
