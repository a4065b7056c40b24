from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtr

from lacq.core.maths import fit_logistic, single
from lacq.model import likelihoods
from lacq.model.probit import Gaussian
from lacq.model.settings import Settings

SETTINGS = Settings()
recall_chances = partial(likelihoods.recall_chances, noise=SETTINGS.recall_noise, settings=SETTINGS)
precision_chances = partial(likelihoods.precision_chances, settings=SETTINGS)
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
    assert fit_logistic(inputs, outcomes, prior=single([-9, 9, 9]), precision=0.01) == pytest.approx(planted, abs=0.15)


@given(st.integers(0, 1000), st.integers(1, 8))
def test_the_probit_posterior_is_that_of_sampling(seed, count):
    random = np.random.default_rng(seed)
    features, offsets = single(random.normal(size=(count, 3))), single(random.normal(size=count))
    signs = np.sign(features @ random.normal(size=3) + offsets + random.normal(size=count))
    draws = random.normal(size=(100_000, 3))
    weights = ndtr(signs * (draws @ features.T + offsets)).prod(axis=1)
    posterior = Gaussian.standard(3).given(features, offsets, signs, error=0)
    assert posterior.mean == pytest.approx(np.average(draws, axis=0, weights=weights), abs=0.08)
    assert posterior.root @ posterior.root.T == pytest.approx(np.cov(draws.T, aweights=weights), abs=0.1)


def test_examples_that_rank_low_mean_a_large_class():
    pool = single(np.linspace(2, -10, 1000))[:, None]
    shifts = [likelihoods.size_correction(pool[: 1000 // part : 50 // part, 0], pool, SETTINGS)[1] for part in (10, 2)]
    assert shifts[0] < 0.5
    assert shifts[1] > 2
