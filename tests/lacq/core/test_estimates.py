import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lacq.core.estimates import estimate_labels
from lacq.core.labels import ANSWER, EXAMPLE, MODEL, Labels


def labels_of(*groups):
    """Each group is a count, a probability and a source."""
    counts, probabilities, sources = zip(*groups, strict=True)
    chances = np.repeat(np.float32(probabilities), counts)
    return Labels(np.arange(len(chances))[:, None], chances, np.repeat(sources, counts))


groups = st.tuples(st.integers(0, 200), st.floats(0, 1, width=32), st.sampled_from([MODEL, ANSWER, EXAMPLE]))


@given(st.lists(groups, min_size=1, max_size=5), st.none() | st.floats(0, 5))
def test_intervals_are_ordered_and_the_count_is_that_of_the_labels(some, deviation):
    labels = labels_of(*some)
    estimate = estimate_labels(labels, deviation)
    assert estimate.labelled == labels.labelled
    assert (estimate.precision is None) == (not labels.labelled)
    for interval in filter(None, (estimate.precision, estimate.recall)):
        assert 0 <= interval.low <= interval.median <= interval.high <= 1
    assert 0 <= estimate.missed.low <= estimate.missed.high <= len(labels.objects)


def test_only_clear_labels_are_sure():
    clear = labels_of((200, 0.9999, MODEL), (5000, 1e-7, MODEL))
    doubtful = labels_of((20, 0.6, MODEL), (30, 0.4, MODEL), (5000, 1e-7, MODEL))
    assert estimate_labels(clear, 0.5).is_sure
    assert not estimate_labels(doubtful, 0.5).is_sure
    assert not estimate_labels(labels_of((5000, 1e-7, MODEL)), 0.5).is_sure


def test_doubt_about_the_threshold_widens_the_intervals():
    labels = labels_of((500, 0.8, MODEL), (500, 0.2, MODEL))
    narrow, wide = (estimate_labels(labels, deviation).precision for deviation in (0.1, 3))
    assert wide.low < narrow.low < 0.8 < narrow.high < wide.high
