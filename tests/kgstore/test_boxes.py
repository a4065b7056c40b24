import numpy as np
import pyarrow as pa
import pytest

from kgstore import boxes
from kgstore.boxes import iou, overlapping


def scattered(count, seed, side=150):
    random = np.random.default_rng(seed)
    values = np.hstack([random.uniform(0, side, (count, 2)), random.uniform(5, 60, (count, 2))])
    values[::50] = np.nan
    images = random.choice(["crowded", "also crowded", "sparse"], count, p=[0.6, 0.35, 0.05])
    return values, images, pa.table({"image_id": images, **dict(zip("xywh", values.T, strict=True))})


@pytest.mark.parametrize("least", [0.5, 0.8])
def test_the_near_boxes_are_all_those_that_overlap(least):
    (one, images, table), (other, other_images, other_table) = scattered(1500, 0), scattered(1500, 1)
    expected = np.nonzero((iou(one[:, None], other[None]) >= least) & (images[:, None] == other_images[None]))
    rows, other_rows, _ = overlapping(table, other_table, least)
    assert sorted(zip(rows, other_rows, strict=True)) == sorted(zip(*expected, strict=True))
    assert len(rows) > 20


def test_a_box_in_a_crowded_image_is_compared_with_few_others(monkeypatch):
    compared = []
    monkeypatch.setattr(boxes, "iou", lambda one, other: compared.append(len(one)) or iou(one, other))
    overlapping(scattered(4000, 0, side=3000)[2], scattered(4000, 1, side=3000)[2], 0.8)
    assert sum(compared) < 20 * 4000
