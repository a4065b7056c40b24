"""What each question is expected to gain: the fall in the labels' squared error, as a share of the relation's size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from kgstore.graph import Floats, Mask
from lacq.core.maths import TINY, single
from lacq.relations.likelihoods import ShareLikelihood
from lacq.relations.posterior import RelationPosterior

_SHORTLIST = 300  # pairs whose gains are renewed after each choice
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


@dataclass(frozen=True, eq=False)
class ExpectedGains:
    """The posterior is u = mode + root @ z, for standard normal z. A reply tells of one direction of z."""

    posterior: RelationPosterior

    def of_rules(self, covers: Floats, likelihood: ShareLikelihood) -> Floats:
        """For rules shaped (rules, sample)."""
        posterior = self.posterior
        shares, gradients = posterior.shares(covers, None if likelihood.is_recall else covers @ posterior.seen.weights)
        directions = gradients @ posterior.root
        own = posterior.prior.settings.rule_deviations[not likelihood.is_recall] ** 2  # of the weight that it would get
        variances = np.square(directions).sum(axis=1) + own
        stakes = self._stakes(directions)
        if likelihood.is_recall:
            stakes += own**2 * shares * (1 - shares) * self._errors.sum()
        return single(_explained(logit(shares), variances, likelihood) * stakes / variances)

    def pairs_in_turn(self, is_left: Mask, is_open: Callable[[int], bool]) -> Iterator[tuple[int, float]]:
        """Positions in the sample, each with what its answer adds to those before it.

        A yes or a no settles its pair, and moves others by their covariance with it. The fall in that covariance
        does not depend on the answer, so a look-alike of a chosen pair has little left to teach.
        """
        doubts = self.posterior.chances * (1 - self.posterior.chances)
        left = np.flatnonzero(is_left)
        left = left[np.argsort(-self._of_pairs(self._spreads[left], doubts[left]), kind="stable")]
        for some in np.array_split(left, 1 + len(left) // _SHORTLIST):
            spreads, is_waiting = self._spreads[some], np.ones(len(some), bool)
            gains = self._of_pairs(spreads, doubts[some])
            while is_waiting.any():
                best = np.flatnonzero(is_waiting)[gains[is_waiting].argmax()]
                is_waiting[best] = False
                if is_open(int(some[best])):
                    yield int(some[best]), float(gains[best])
                    chosen, variance = spreads[best], spreads[best] @ spreads[best] + TINY
                    shrinking = (1 - (1 + doubts[some[best]] * variance) ** -0.5) / variance
                    spreads = spreads - np.outer(shrinking * spreads @ chosen, chosen)
                    gains = self._of_pairs(spreads, doubts[some])

    def _of_pairs(self, spreads: Floats, doubts: Floats) -> Floats:
        taught = self._stakes(spreads) * doubts / (1 + doubts * np.square(spreads).sum(axis=1))
        return single(taught + doubts / max(self.posterior.size, 1))

    def _stakes(self, directions: Floats) -> Floats:
        return single(np.einsum("ij,ij->i", directions @ self._error_form, directions))

    @cached_property
    def _spreads(self) -> Floats:
        """Shaped (sample, z): the gradient of each pair's log-odds."""
        return self.posterior.inputs @ self.posterior.root

    @cached_property
    def _errors(self) -> Floats:
        """What a unit of variance in each pair's log-odds costs."""
        posterior = self.posterior
        return single(posterior.slopes * posterior.chances * (1 - posterior.chances) / max(posterior.size, 1))

    @cached_property
    def _error_form(self) -> Floats:
        """The squared error is z @ form @ z: of the pairs' chances at a fixed size, and of the size."""
        of_size = self.posterior.size_gradient @ self.posterior.root
        scaled = (self._spreads - of_size) * np.sqrt(self._errors)[:, None]
        worth = self.posterior.prior.settings.size_gain * self._errors.sum()
        return single(scaled.T @ scaled + worth * np.outer(of_size, of_size))


def _explained(means: Floats, variances: Floats, likelihood: ShareLikelihood) -> Floats:
    """The part of each Gaussian logit's variance that a reply removes. It is 0 if the level is foregone."""
    chances = likelihood.level_chances(expit(means[:, None] + np.sqrt(variances)[:, None] * _NODES).clip(1e-9, 0.9999))
    joint = chances * (_NODE_WEIGHTS / _NODE_WEIGHTS.sum())[:, None]
    return single((np.einsum("rnl,n->rl", joint, _NODES) ** 2 / (joint.sum(axis=1) + TINY)).sum(axis=1))
