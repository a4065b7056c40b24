"""A relation's weights, given its examples and answers, by Laplace's approximation.

A pair is related with the chance p = sigmoid(w . features + b + the weights of the answered rules that cover it).
An example is drawn from all pairs in proportion to their odds, which says nothing of the size N = sum p.
A recall is the part of N that a rule covers, and a precision is that part divided by the rule's coverage.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, optimize
from scipy.special import expit, logsumexp, softmax

from kgstore.graph import Floats, Mask
from kgstore.rules.rule import Rule
from lacq.core.maths import TINY, single
from lacq.relations.likelihoods import ShareLikelihood
from lacq.relations.settings import RelationSettings

_INTERCEPT = 3.0  # only a scale for the optimiser: the prior is on the size


@dataclass(frozen=True, eq=False)
class RuleAnswer:
    rule: Rule
    likelihood: ShareLikelihood
    low: float
    high: float
    covers: Mask  # (sample,)
    coverage: int  # among all pairs


@dataclass(frozen=True, eq=False)
class Observations:
    """A sample of pairs, which holds the examples and the answered pairs, and what is known about it."""

    features: Floats  # (sample, features)
    weights: Floats  # (sample,): how many pairs each stands for
    is_example: Mask
    said: Floats  # (sample,): 1 for a yes, -1 for a no, or 0
    rules: Sequence[RuleAnswer]


@dataclass(frozen=True, eq=False)
class RelationPrior:
    mean: Floats  # (features,)
    deviation: Floats  # (features,)
    size: float  # the median
    settings: RelationSettings


class RelationPosterior:
    """The log-odds are `offsets + inputs @ u`. Each u is standard normal a priori, but for the last, the intercept."""

    def __init__(self, prior: RelationPrior, seen: Observations) -> None:
        self.prior, self.seen, settings = prior, seen, prior.settings
        self._rule_deviations = single([settings.rule_deviations[not a.likelihood.is_recall] for a in seen.rules])
        self._covers = single([answer.covers for answer in seen.rules]).reshape(-1, len(seen.weights))
        offsets = seen.features @ prior.mean
        self._centre = np.exp(offsets - logsumexp(offsets, b=seen.weights)) * seen.weights @ seen.features
        self._origin = float(np.log(prior.size) - logsumexp(offsets, b=seen.weights))
        self._offsets = single(offsets + self._origin)
        columns = [
            (seen.features - self._centre) * prior.deviation,  # centred, so that no weight stands in for the intercept
            self._covers.T * self._rule_deviations,
            np.full((len(offsets), 1), _INTERCEPT),
        ]
        self.inputs = np.hstack(columns, dtype=np.float32)
        self._firmness = np.append(np.ones(self.inputs.shape[1] - 1), 0.01)
        start = np.zeros(self.inputs.shape[1])
        self._mode = optimize.minimize(
            self._loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 150, "ftol": 1e-6}
        ).x
        self.log_odds = self._offsets + self.inputs @ single(self._mode)
        self.chances = expit(self.log_odds.clip(-30, 30))
        self.masses = self.chances * seen.weights  # each pair's part of the size
        self.slopes = self.masses * (1 - self.chances)  # of that part, by the log-odds
        self.size = float(self.masses.sum())

    @property
    def weights(self) -> tuple[Floats, float]:
        """Of the features, and the intercept."""
        moved = self.prior.deviation * self._mode[: len(self.prior.mean)]
        return single(self.prior.mean + moved), float(self._origin + _INTERCEPT * self._mode[-1] - moved @ self._centre)

    @property
    def rule_weights(self) -> list[float]:
        return list(map(float, self._rule_deviations * self._mode[len(self.prior.mean) : -1]))

    @cached_property
    def size_gradient(self) -> Floats:
        """Of log N, by u."""
        return single(self.slopes @ self.inputs / self.size)

    @cached_property
    def root(self) -> Floats:
        """The covariance of u is root @ root.T. Its inverse is the prior's, plus each observation's information."""
        seen, of_size = self.seen, self.size_gradient
        draws = single(softmax(self.log_odds + np.log(seen.weights)))  # the chance of being drawn as an example
        is_said = seen.said != 0
        rows = [
            (self.inputs - draws @ self.inputs)
            * np.sqrt(seen.is_example.sum() * draws + TINY, dtype=np.float32)[:, None],
            self.inputs[is_said] * np.sqrt(self.chances * (1 - self.chances))[is_said, None],
            of_size / self.prior.settings.size_deviation,
        ]
        for answer, covers in zip(seen.rules, self._covers, strict=True):
            (share,), (gradient,) = self.shares(covers[None], None if answer.likelihood.is_recall else answer.coverage)
            rows.append(gradient * answer.likelihood.information(share, answer.low, answer.high) ** 0.5)
        stacked = np.vstack(rows, dtype=np.float32)
        precision = (stacked.T @ stacked).astype(float)
        precision += np.diag(self._firmness + 1e-5 * precision.diagonal())  # more than single precision can lose
        return single(linalg.solve_triangular(linalg.cholesky(precision), np.eye(len(precision))))

    @property
    def size_deviation(self) -> float:
        """Of log N."""
        return float(np.linalg.norm(self.size_gradient @ self.root))

    def shares(self, covers: Floats, coverages: Floats | int | None) -> tuple[Floats, Floats]:
        """For rules shaped (rules, sample): each one's precision, or without coverages its recall.

        With them come the gradients of their logits by u, shaped (rules, u).
        """
        parts = covers @ self.masses + TINY
        gradients = (covers * self.slopes) @ self.inputs / parts[:, None]
        if coverages is None:
            gradients -= self.size_gradient
        shares = (parts / (self.size if coverages is None else coverages + TINY)).clip(1e-6, 0.999)
        return shares, gradients / (1 - shares[:, None])

    def _loss(self, u: Floats) -> tuple[float, Floats]:
        """The negative log posterior, and its gradient."""
        seen, settings, error = self.seen, self.prior.settings, self.prior.settings.answer_error
        log_odds = (self._offsets + self.inputs @ single(u)).astype(float)
        chances = expit(log_odds)
        masses = chances * seen.weights
        size, examples = masses.sum() + TINY, np.count_nonzero(seen.is_example)
        total = logsumexp(log_odds, b=seen.weights)
        excess = np.log(size / self.prior.size) / settings.size_deviation
        fit = (log_odds[seen.is_example] - total).sum() - excess**2 / 2
        by_mass = np.full(len(masses), -excess / settings.size_deviation / size)
        for answer in seen.rules:
            whole = size if answer.likelihood.is_recall else answer.coverage
            share = masses @ answer.covers / whole
            log_chance, slope = answer.likelihood.log_chance(share, answer.low, answer.high)
            fit += log_chance
            by_mass += slope / whole * (answer.covers - share * answer.likelihood.is_recall)
        by_log_odds = by_mass * masses * (1 - chances) + seen.is_example
        by_log_odds -= examples * seen.weights * np.exp(log_odds - total)
        said = np.flatnonzero(seen.said)
        right = expit(seen.said[said] * log_odds[said])
        heard = error + (1 - 2 * error) * right
        by_log_odds[said] += seen.said[said] * (1 - 2 * error) * right * (1 - right) / heard
        by_log_odds[np.abs(by_log_odds) < 1e-20] = 0  # denormal numbers are slow
        loss = self._firmness @ u**2 / 2 - fit - np.log(heard).sum()
        return float(loss), self._firmness * u - single(by_log_odds) @ self.inputs
