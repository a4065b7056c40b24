"""Learning rules about one object from beliefs: a weight w[x] for each item, which is high for a likely member."""

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Rows

_MEMBERS = 200  # the likeliest, which hold nearly all of the weight
_BACKGROUND = 20.0  # a predicate explains an item once it is this many times likelier there than in the pool
_LEAST_RATE = 2e-3  # added to each rate, so that one item cannot make a rare predicate look decisive


def member_weights(chances: Floats, image_of: Rows) -> Floats:
    """w, at most 1: the square of each relative chance. An image with n likely members counts as sqrt(n)."""
    weights = np.square(chances.astype(np.float64) / (chances.max() + 1e-30))
    weights /= np.sqrt(np.maximum(np.bincount(image_of, weights), 1))[image_of]
    return np.asarray(weights * (weights > 1e-9), np.float32)  # denormal numbers are slow


def fit_attentions(predicates: sparse.csr_array, rates: Floats, weights: Floats, steps: int) -> Floats:
    """a / r, shaped (predicates,), for the rule `class(X) <- predicate(X)` under attentions a.

    With P[x, j] the probability of a predicate and r[j] its rate in the pool, f(x) = sum_j a[j] P[x, j] / r[j] is the
    one-atom case of Yang and Zhang's Eq. 4. Training maximises sum_x w[x] log(f(x) + background). Each step multiplies
    the attentions by their gradient and normalises them. That is EM for a mixture, and needs no step size or seed.
    """
    likeliest, rates = np.argsort(-weights, kind="stable")[:_MEMBERS], rates + _LEAST_RATE
    ratios, weights = predicates[likeliest].toarray() / rates, weights[likeliest].astype(np.float64)
    attentions = np.ones(len(rates)) / max(len(rates), 1)
    for _ in range(steps if (weights @ ratios).any() else 0):
        attentions *= weights / (ratios @ attentions + _BACKGROUND) @ ratios
        attentions /= attentions.sum()
    return np.asarray(attentions / rates, np.float32)


class Discriminant:
    """Invents a predicate u . v(x) for a class that no given one describes: u = (S + ridge)^-1 (mean_w v - mean v)."""

    def __init__(self, vectors: Floats) -> None:
        """`vectors` are shaped (items, dimensions), and S is their covariance."""
        count, size = max(len(vectors), 1), vectors.shape[1]
        self._mean = vectors.sum(axis=0, dtype=np.float64) / count
        self._covariance = (vectors.T @ vectors).astype(np.float64) / count - np.outer(self._mean, self._mean)
        ridge = np.trace(self._covariance) / max(size, 1) + 1e-6
        self._precision = np.linalg.inv(self._covariance + ridge * np.eye(size))

    def direction(self, members_mean: Floats) -> Floats:
        """u, shaped (dimensions,), and scaled so that the predicate has a variance of 1."""
        direction = self._precision @ (members_mean - self._mean)
        return np.asarray(direction / np.sqrt(abs(direction @ self._covariance @ direction) + 1e-6), np.float32)
