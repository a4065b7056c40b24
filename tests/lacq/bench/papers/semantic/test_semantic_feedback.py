from dataclasses import replace

import numpy as np
import pytest

from lacq.bench.papers.semantic.embedding import NO_TRIPLETS, SMOOTHING, MarginEmbedding, Objective, Penalties, Samples
from lacq.bench.papers.semantic.methods import SCORERS, UPPER_BOUND, Experiment, fit_references
from lacq.bench.papers.semantic.queries import TargetModel

ANCHORS, TARGETS = 8, 3
RANDOM = np.random.default_rng(0)
CENTRES = RANDOM.normal(size=(ANCHORS + TARGETS, 10)) * 0.25


def samples(centres, count):
    labels = np.repeat(np.arange(len(centres)), count)
    return Samples((centres[labels] + 0.25 * RANDOM.normal(size=(len(labels), 10))).astype(np.float32), labels)


KNOWN = samples(CENTRES[:ANCHORS], 30)
EXAMPLES, VALIDATION, TEST = (samples(CENTRES[ANCHORS:], count) for count in (2, 100, 100))
PENALTIES = Penalties(0.1, 2, 5, 3)


def confirm(target, first, second):
    distances = np.linalg.norm(CENTRES - CENTRES[ANCHORS + target], axis=1)
    return distances[first] < distances[second]


@pytest.fixture(scope="module")
def references():
    return fit_references(KNOWN, 0)


@pytest.fixture(scope="module")
def stage(references):
    objective = Objective(EXAMPLES, PENALTIES, references[0])
    return TargetModel(objective, references[0], objective.solve(objective.start(RANDOM), steps=300), NO_TRIPLETS)


def equation_2(embedding, reference, triplets):
    """Term by term, as the paper writes it."""

    def hinge(x):
        return max(x, 0) if abs(x) > SMOOTHING else (x + SMOOTHING) ** 2 / (4 * SMOOTHING)

    def square(x):
        return (x**2).sum()

    w, u, anchors = embedding.projection, embedding.prototypes, reference.embedding
    total = 0.1 * square(w) + 2 * square(u) + 5 * square(w - anchors.projection)
    for x, y in zip(EXAMPLES.vectors, EXAMPLES.labels, strict=True):
        total += sum(hinge(square(x @ w - u[y]) - square(x @ w - u[c]) + 1) for c in range(TARGETS) if c != y)
    for t, a1, a2 in triplets:
        gap = EXAMPLES.vectors[EXAMPLES.labels == t].mean(axis=0) - KNOWN.vectors[KNOWN.labels == a1].mean(axis=0)
        breach = square(anchors.prototypes[a1] - u[t]) - square(anchors.prototypes[a2] - u[t])
        total += 3 * hinge(breach) / square(gap @ anchors.projection)
    return total


def test_the_solution_is_a_minimum_of_the_papers_objective(stage):
    triplets = np.array([[0, 1, 2], [1, 5, 0], [1, 3, 7], [2, 6, 4], [2, 2, 1]])
    found = stage.objective.solve(stage.embedding, triplets, steps=500)
    least = equation_2(found, stage.reference, triplets)
    assert least < equation_2(stage.embedding, stage.reference, triplets) - 0.1
    for _ in range(20):
        nudged = MarginEmbedding(*(part + 1e-3 * RANDOM.normal(size=part.shape) for part in vars(found).values()))
        assert equation_2(nudged, stage.reference, triplets) > least


def test_one_newton_step_stands_in_for_a_refit(stage):
    candidates = stage.mine(56, NO_TRIPLETS)[0][::8]
    before = stage.embedding.prototypes[candidates[:, 0]]
    guessed = stage.objective.moved_prototypes(stage.embedding, NO_TRIPLETS, candidates) - before
    refitted = [stage.objective.solve(stage.embedding, triplet[None]).prototypes[triplet[0]] for triplet in candidates]
    assert np.corrcoef(guessed.ravel(), (refitted - before).ravel())[0, 1] > 0.9


def test_candidates_are_scored_by_the_accuracy_of_the_moved_prototype(stage):
    candidates = stage.mine(10, NO_TRIPLETS)[0]
    expected = []
    for triplet, moved in zip(
        candidates, stage.objective.moved_prototypes(stage.embedding, NO_TRIPLETS, candidates), strict=True
    ):
        prototypes = stage.embedding.prototypes.copy()
        prototypes[triplet[0]] = moved
        expected.append(replace(stage.embedding, prototypes=prototypes).accuracy(VALIDATION))
    assert stage.accuracies(candidates, VALIDATION) == pytest.approx(expected)
    assert len(set(expected)) > 3


def test_mining_keeps_the_best_triplets_that_were_not_asked(stage):
    everything, scores = stage.mine(ANCHORS * ANCHORS, NO_TRIPLETS)
    assert len(np.unique(everything, axis=0)) == TARGETS * ANCHORS * (ANCHORS - 1)
    asked, best = stage.mine(4, NO_TRIPLETS)
    following, next_best = stage.mine(4, asked)
    assert not set(map(tuple, asked)) & set(map(tuple, following))
    assert [*best[:4], *next_best[:4]] == pytest.approx(np.sort(scores[everything[:, 0] == 0])[::-1][:8])


@pytest.mark.parametrize("scorer", SCORERS)
def test_only_the_upper_bound_reads_the_test_half(references, scorer):
    experiment = Experiment(references, EXAMPLES, VALIDATION, TEST, confirm, 0)
    scrambled = replace(experiment, test=Samples(TEST.vectors, (TEST.labels + 1) % TARGETS))
    (before, after), (_, other) = (each.with_feedback(scorer, [0, 30]) for each in (experiment, scrambled))
    assert not np.allclose(before.prototypes, after.prototypes)
    assert np.array_equal(after.prototypes, other.prototypes) == (scorer != UPPER_BOUND)
