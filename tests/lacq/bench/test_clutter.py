import numpy as np
import pytest

from lacq.bench.labels_clutter import _background


@pytest.mark.parametrize("count", [0, 1, 5])
def test_each_true_box_gets_a_background_box_inside_the_image(count):
    random, size = np.random.default_rng(0), np.array([640.0, 480.0])
    added = _background(random.uniform(10, 200, (count, 4)), size, random)
    assert added.shape == (count, 4)
    assert (added >= 0).all()
    assert (added[:, :2] + added[:, 2:] <= size).all()
