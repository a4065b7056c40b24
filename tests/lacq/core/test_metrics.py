import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from lacq.core.metrics import Quality, average_precision, quality_of


@given(st.lists(st.tuples(st.sampled_from([0, 0.1, 0.5, 0.7, 1]), st.booleans()), max_size=30))
def test_average_precision_is_scikit_learns(pairs):
    scores, is_member = map(np.array, zip(*pairs, (0.5, True), strict=True))
    assert average_precision(scores, is_member) == pytest.approx(average_precision_score(is_member, scores))


def test_quality_counts_labels_at_one_half():
    quality = quality_of(np.array([0.9, 0.5, 0.4, 0.1]), np.array([True, False, True, False]))
    assert quality == Quality(1, 1, 1, 0.5, 0.5, pytest.approx((1 + 2 / 3) / 2))
