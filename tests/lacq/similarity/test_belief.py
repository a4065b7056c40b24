from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lacq.similarity.anchors import Anchors
from lacq.similarity.belief import JUDGEMENT_NOISE, Comparison, believe, chance_of_first
from lacq.similarity.pairs import NEAREST, best_pair
from lacq.similarity.settings import SimilaritySettings

DIMENSIONS = 12
NO_EXAMPLES = np.zeros((0, DIMENSIONS))


def anchors_of(count, seed=0):
    centres = np.random.default_rng(seed).normal(size=(count, DIMENSIONS))
    return Anchors(centres, np.full(count, 30), SimilaritySettings(along=1.0))


comparisons = st.lists(
    st.tuples(st.permutations(range(6)), st.sampled_from([0, 1 / 3, 0.5, 1]), st.integers(1, 2000)).map(
        lambda drawn: Comparison(*drawn[0][:2], *drawn[1:])
    ),
    max_size=30,
)


def test_examples_alone_give_the_exact_gaussian_posterior():
    anchors, examples = anchors_of(5), np.random.default_rng(1).normal(size=(3, DIMENSIONS))
    prior = anchors.centres.T @ anchors.centres / 5 + 0.05 * np.eye(DIMENSIONS)
    posterior = np.linalg.inv(np.linalg.inv(prior) + 3 * np.eye(DIMENSIONS))
    belief = believe(anchors, examples)
    assert belief.variance == pytest.approx(np.diag(posterior))
    assert belief.residual + belief.state[:5] @ anchors.axes == pytest.approx(posterior @ examples.sum(axis=0))


def test_an_answer_moves_the_likeness_as_sampling_from_the_model_does():
    before = believe(anchors_of(6), NO_EXAMPLES)
    covariance = before.covariance(np.arange(6))[6:]
    samples = np.random.default_rng(0).multivariate_normal(before.similarity, covariance, 200_000)
    weights = chance_of_first((samples[:, 1] - samples[:, 4]) / JUDGEMENT_NOISE, SimilaritySettings().slip)
    after = before.given(Comparison(1, 4, 1.0))
    assert after.similarity == pytest.approx(np.average(samples, axis=0, weights=weights), abs=0.02)
    assert after.covariance(np.arange(6))[6:] == pytest.approx(np.cov(samples.T, aweights=weights), abs=0.03)


@pytest.mark.parametrize(("for_first", "sign"), [(1.0, 1), (0.0, -1)])
def test_either_answer_draws_the_centre_toward_the_chosen_anchor(for_first, sign):
    anchors = anchors_of(6)
    before = believe(anchors, NO_EXAMPLES)
    after = before.given(Comparison(2, 3, for_first))
    assert sign * (after.centre - before.centre) @ (anchors.centres[2] - anchors.centres[3]) > 0
    assert after.variance.sum() < before.variance.sum()


def test_neither_narrows_the_gap_between_the_two():
    anchors = anchors_of(6)
    before = believe(anchors, anchors.centres[:1] * 0.3)
    after = before.given(Comparison(0, 1, 0.5))
    assert 0 < after.similarity[0] - after.similarity[1] < before.similarity[0] - before.similarity[1]


@given(comparisons, st.integers(0, 3))
def test_any_answers_leave_a_proper_belief_whichever_anchor_is_named_first(said, examples):
    anchors, points = anchors_of(6), np.ones((examples, DIMENSIONS))
    belief = believe(anchors, points, said)
    swapped = believe(anchors, points, [Comparison(b, a, 1 - share, voices) for a, b, share, voices in said])
    assert np.isfinite(belief.centre).all()
    assert (belief.variance > 0).all()
    assert swapped.centre == pytest.approx(belief.centre, abs=1e-5)
    similarities = [similarity for _, similarity in belief.nearest(6)]
    assert similarities[0] <= 1 and similarities == sorted(similarities, reverse=True) and similarities[-1] >= 0


@pytest.mark.parametrize("count", [0, 1, 2, 12])
def test_every_pair_is_asked_once_and_then_there_is_none(count):
    belief, asked = believe(anchors_of(count), NO_EXAMPLES), []
    while pair := best_pair(belief, [(second, first) for first, second in asked]):
        asked.append((pair.first, pair.second))
    assert sorted(asked) == list(combinations(range(count), 2))


def test_the_expected_fall_is_the_variance_of_where_the_answer_leaves_the_centre():
    belief = believe(anchors_of(30), NO_EXAMPLES)
    pair = best_pair(belief)
    first, second = (belief.given(Comparison(pair.first, pair.second, share)).centre for share in (1, 0))
    assert pair.fall == pytest.approx(((first - second) ** 2).sum() / 4, rel=0.35)


def test_questions_find_the_anchor_that_a_class_is_like_among_a_thousand():
    anchors, asked = anchors_of(1000), []
    distances = np.linalg.norm(anchors.centres - anchors.centres[7], axis=1)
    before = belief = believe(anchors, NO_EXAMPLES)
    for _ in range(40):
        pair = best_pair(belief, asked)
        assert {pair.first, pair.second} & {anchor for anchor, _ in belief.nearest(NEAREST + 1)}
        asked.append((pair.first, pair.second))
        belief = belief.given(Comparison(*asked[-1], float(distances[pair.first] < distances[pair.second])))
    assert 7 not in dict(before.nearest(20))
    assert 7 in dict(belief.nearest(20))


def test_anchors_that_were_skipped_are_avoided():
    belief = believe(anchors_of(30), NO_EXAMPLES)
    pair = best_pair(belief)
    skipped = [(pair.first, other) for other in range(30) if other not in (pair.first, pair.second)][:3]
    again = best_pair(belief, skipped)
    instead = best_pair(belief, skipped, skipped)
    assert (again.first, again.second) == (pair.first, pair.second)
    assert pair.first not in (instead.first, instead.second)
