"""Bayesian probit regression: the Gaussian posterior that yes-or-no answers give to some weights."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from kgstore.graph import Floats
from lacq.core.maths import single

_SWEEPS, _DAMPING = 6, 0.8


@dataclass(frozen=True, eq=False)
class Gaussian:
    """w = mean + root @ u, where u is standard normal."""

    mean: Floats  # (features,)
    root: Floats  # (features, features)

    @classmethod
    def standard(cls, size: int) -> "Gaussian":
        return cls(np.zeros(size, np.float32), np.eye(size, dtype=np.float32))

    def given(self, features: Floats, offsets: Floats, signs: Floats, error: float) -> "Gaussian":
        """Expectation propagation, for P(sign) = error + (1 - 2 error) Phi(sign (offset + features @ w)).

        It works in the span of the answered rows, so its cost follows the number of answers.
        """
        if not len(features):
            return self
        basis, triangle = np.linalg.qr((features @ self.root).T)
        inputs, offsets = triangle.T.astype(float), offsets + features @ self.mean
        precisions, shifts = np.zeros(len(signs)), np.zeros(len(signs))
        mean, covariance = np.zeros(inputs.shape[1]), np.eye(inputs.shape[1])
        for _ in range(_SWEEPS):
            variances = np.einsum("ij,ij->i", inputs @ covariance, inputs) + 1e-9
            cavity = 1 / np.maximum(1 / variances - precisions, 1e-6)
            sites = _sites(cavity * (inputs @ mean / variances - shifts), cavity, offsets, signs, error)
            precisions += _DAMPING * (sites[0] - precisions)
            shifts += _DAMPING * (sites[1] - shifts)
            covariance = np.linalg.inv(np.eye(len(mean)) + (inputs.T * precisions) @ inputs)
            mean = covariance @ (shifts @ inputs)
        moved = self.root @ basis
        shrinking = single(np.linalg.cholesky(covariance) - np.eye(len(mean)))
        return Gaussian(single(self.mean + moved @ mean), self.root + moved @ (shrinking @ basis.T))


def _sites(means: Floats, variances: Floats, offsets: Floats, signs: Floats, error: float) -> tuple[Floats, Floats]:
    """The precision, and the precision times the mean, of each answer's Gaussian stand-in, given all the others."""
    scale = np.sqrt(1 + variances)
    z = signs * (means + offsets) / scale
    slope = (1 - 2 * error) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi) / (error + (1 - 2 * error) * ndtr(z))
    curvature = np.maximum(slope * (slope + z), 0) / scale**2  # a suspected slip adds no doubt
    precisions = curvature / (1 - variances * curvature)
    return precisions, precisions * means + signs * slope / scale * (1 + precisions * variances)
