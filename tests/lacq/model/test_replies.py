import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from lacq.maths import fit_logistic, single
from lacq.model.replies import precision_chances, recall_chances

shares = st.lists(st.floats(0, 1), min_size=1, max_size=8).map(single)


@given(shares, st.floats(0.05, 1))
def test_the_chances_of_the_five_replies_add_up_and_none_is_impossible(rates, ceiling):
    for chances in (recall_chances(rates, ceiling), precision_chances(rates)):
        assert chances.sum(axis=0) == pytest.approx(1, abs=1e-5)
        assert chances.min() > 0.005


def test_always_is_believable_of_a_pattern_that_is_seldom_annotated():
    with_wheels, without = recall_chances(single([0.1, 0.0]), 0.1)[-1]
    assert with_wheels > 10 * without
    assert with_wheels > 10 * recall_chances(single([0.1]), 1.0)[-1, 0]


def test_logistic_regression_finds_planted_weights_from_a_bad_start():
    random = np.random.default_rng(0)
    inputs, planted = single(random.normal(size=(5000, 3))), np.array([2, -1, 0])
    outcomes = single(random.random(5000) < expit(inputs @ planted))
    assert fit_logistic(inputs, outcomes, prior=single([-9, 9, 9]), firmness=0.01) == pytest.approx(planted, abs=0.15)
