"""Small numerical steps that several parts of the model share. They work in single precision."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from scipy import sparse
from scipy.special import expit

from kgstore.graph import Floats, Rows, incidence

TINY = 1e-9

T = TypeVar("T")


def single(array: object) -> Floats:
    return np.asarray(array, dtype=np.float32)


def stacked_rows(parts: Sequence[T]) -> T:
    """Join dataclasses of one type, whose fields are all arrays with a row per class."""
    return type(parts[0])(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def unit(vectors: Floats) -> Floats:
    """Scaled to length 1 along the last axis. A zero vector stays zero."""
    return single(vectors / (np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None] + TINY))


def to_shares(scores: Floats, out: Floats | None = None) -> Floats:
    """The softmax of each row, which overwrites the scores. The floor keeps out slow, denormal numbers."""
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(np.clip(scores, -30, 0, out=scores), out=scores)
    totals = np.einsum("ij->i", scores)[:, None]  # twice as quick as `sum`
    return single(np.multiply(scores, 1 / totals, out=scores if out is None else out))


def exclusive_probabilities(log_odds: Floats) -> Floats:
    """The softmax with "none": exp(l) / (1 + sum(exp(l))) along each row of l, which is shaped (items, classes)."""
    return to_shares(np.pad(log_odds, ((0, 0), (0, 1))))[:, :-1]


def one_hot(labels: Rows, count: int) -> sparse.csr_array:
    """Shaped (labels, count). A negative label gives an empty row."""
    rows = np.flatnonzero(labels >= 0)
    table: sparse.csr_array = incidence(rows, labels[rows], (len(labels), count)).astype(np.float32)
    return table


def residuals(vectors: Floats, labels: Rows) -> Floats:
    """How labelled vectors differ from their class's mean. With few labels, how all differ from the mean of all."""
    counts = np.bincount(labels[labels >= 0], minlength=1)
    rows = np.flatnonzero((labels >= 0) & (counts[labels] > 1))
    if len(rows) < 2 * vectors.shape[1] + 2:
        return single(vectors - vectors.sum(axis=0) / max(len(vectors), 1))
    members = one_hot(labels[rows], len(counts))
    return single(vectors[rows] - members @ single(members.T @ vectors[rows] / np.maximum(counts, 1)[:, None]))


def moments(table: sparse.csr_array) -> tuple[Floats, Floats]:
    """The columns' mean and covariance, in double precision: long sums in single leave it indefinite."""
    table = table.astype(np.float64)
    mean = table.mean(axis=0)
    return mean, (table.T @ table).toarray() / table.shape[0] - np.outer(mean, mean)


def main_axes(vectors: Floats, count: int, random: np.random.Generator) -> Floats:
    """Orthonormal columns that span most of the vectors' variance."""
    if vectors.shape[1] > 3 * count:  # a random sketch first, as the full covariance would be slow
        basis = random.standard_normal((vectors.shape[1], 2 * count), dtype=np.float32)
        for _ in range(2):
            basis = np.linalg.qr(vectors.T @ (vectors @ basis))[0]
        return single(basis @ main_axes(vectors @ basis, count, random))
    return single(np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :count])


def fit_logistic(
    inputs: Floats, outcomes: Floats, *, prior: Floats, precision: Floats | float, weights: Floats | float = 1.0,
    offsets: Floats | float = 0.0,
) -> Floats:  # fmt: skip
    """MAP logistic regression by damped Newton steps. `inputs` are shaped (rows, coefficients).

    It minimises sum(weights * log loss of (inputs @ w + offsets)) + sum(precision * (w - prior)²) / 2.
    """

    def loss(coefficients: Floats) -> float:
        scores = inputs @ coefficients + offsets
        misfit = weights * (np.logaddexp(0, scores) - outcomes * scores)
        return float(misfit.sum(dtype=float) + 0.5 * (precision * (coefficients - prior) ** 2).sum())

    best, lowest = single(prior), loss(single(prior))
    for _ in range(20):
        chances = expit(inputs @ best + offsets)
        slope = inputs.T @ single(weights * (chances - outcomes)) + precision * (best - prior)
        curvature = (inputs.T * single(weights * chances * (1 - chances))) @ inputs + precision * np.eye(len(best))
        step = single(np.linalg.solve(curvature, slope))
        while (reached := loss(best - step)) > lowest and np.abs(step).max() > 1e-4:
            step /= 2
        best, gained, lowest = best - step, lowest - reached, reached
        if gained < 1e-4 * lowest:
            break
    return best
