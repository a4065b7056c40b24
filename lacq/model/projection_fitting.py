"""Fitting a `Projection` to the items. No example and no answer is used."""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from kgstore.graph import Floats, Rows
from lacq.core.items import Items
from lacq.core.maths import TINY, fit_logistic, main_axes, moments, one_hot, single, unit
from lacq.model.box_features import box_feature_count
from lacq.model.neighbours import nearest_in_groups
from lacq.model.projection import Projection, sibling_groups, sibling_likeness
from lacq.model.settings import Settings

_FITTED_ROWS = 8000  # enough for a covariance


def fit_projection(items: Items, rows: Rows, settings: Settings, random: np.random.Generator) -> Projection:
    """From the sorted rows of whole images."""
    counts = items.patterns.matrix[rows].sum(axis=0)
    columns = np.argsort(-counts, kind="stable")[: min(settings.patterns, np.count_nonzero(counts))]
    bodies = tuple(items.patterns.bodies[column] for column in columns)
    no_context = np.zeros((len(bodies) + box_feature_count(items) * bool(bodies) + 1, 0), np.float32)
    appearance = _fit_appearance(items, rows, settings, random)
    projection = Projection(bodies, appearance, no_context, single(settings.sibling_weights))
    if bodies:
        projected = projection.without_siblings(items, rows)
        context = _fit_context(projected.patterns, projected.appearance, items.known_of[rows], settings)
        projection = replace(projection, context=context)
    named = rows[items.known_of[rows] >= 0][:_FITTED_ROWS]
    return replace(projection, sibling_weights=_fit_sibling_weights(items, named, projection, settings))


def known_class_weight(known_of: Rows, settings: Settings) -> float:
    """From 0 to 1: how far what is fitted to these items' classes replaces a default. A few say little of a new one."""
    classes = np.count_nonzero(np.bincount(known_of[known_of >= 0]) >= 8)
    return classes**2 / (classes**2 + settings.calibration_classes**2)


def _fit_appearance(items: Items, rows: Rows, settings: Settings, random: np.random.Generator) -> Floats:
    """Whiten what varies within a class, then turn to the principal axes of the pool.

    The known classes show what varies within one, and where they are few, so do near items of different images.
    """
    if items.appearance is None or not items.appearance.present[rows].any():
        return np.zeros((1, 0), np.float32)
    rows = random.permutation(rows[items.appearance.present[rows]])
    rows = rows[: max(_FITTED_ROWS, 3_000_000 // items.appearance.vectors.shape[1])]
    vectors = unit(items.appearance.at(rows))
    in_pool = items.pool[rows] | (not items.pool[rows].any())
    axes = main_axes(vectors - vectors.mean(axis=0), settings.appearance_dimensions, random)
    mean = vectors[in_pool].mean(axis=0)
    vectors = (vectors - mean) @ axes
    pool, image_of = vectors[in_pool][:_FITTED_ROWS], items.image_of[rows[in_pool]][:_FITTED_ROWS]
    within = _scatter(_from_class_means(vectors, items.known_of[rows]))
    weight = 1 - known_class_weight(items.known_of[rows], settings)
    within += weight * _scatter(_from_neighbours(pool, image_of, settings))
    variances, turn = np.linalg.eigh(within)
    ridge = settings.whitening_ridge * variances.mean() + TINY
    whitening = turn / np.sqrt(np.abs(variances) + ridge)
    whitened = pool @ whitening
    turn = np.linalg.eigh(whitened.T @ whitened)[1]
    axes = axes @ whitening @ turn
    axes /= np.abs(axes).max() + TINY
    return single(np.vstack([axes, mean @ axes]))


def _from_class_means(vectors: Floats, known_of: Rows) -> Floats:
    members = one_hot(known_of, known_of.max() + 1)
    means = members.T @ vectors / np.maximum(members.sum(axis=0), 1)[:, None]
    return single((vectors - members @ means)[known_of >= 0])


def _from_neighbours(vectors: Floats, image_of: Rows, settings: Settings) -> Floats:
    directions = unit(vectors / (vectors.std(axis=0) + TINY) ** 0.3)
    nearest = nearest_in_groups(directions[:3000], directions, settings.neighbours, (image_of[:3000], image_of))
    return single(vectors[:3000] - vectors[nearest].mean(axis=1))


def _scatter(differences: Floats) -> Floats:
    """Their covariance, scaled to a trace of 1 and drawn toward a sphere where they are few for their dimensions."""
    count, size = differences.shape
    scatter = differences.T.astype(float) @ differences
    return np.asarray((count * scatter / (np.trace(scatter) + TINY) + np.eye(size)) / (count + size))


def _fit_context(patterns: sparse.csr_array, appearance: Floats, known_of: Rows, settings: Settings) -> Floats:
    """Reduced-rank ridge regression: the mixes of patterns that best predict appearance and the commonest patterns."""
    count, (mean, covariance), size = patterns.shape[0], moments(patterns), settings.context_dimensions
    gram = count * covariance
    members = one_hot(known_of, known_of.max() + 1)
    sizes = members.sum(axis=0)
    common = np.argsort(-sizes, kind="stable")[: min(64, np.count_nonzero(sizes))]
    by_class = (patterns.T @ members[:, common]).toarray() - np.outer(mean, sizes[common])
    by_class *= np.sqrt(count / sizes[common] / 64)
    by_appearance = patterns.T @ (appearance - appearance.mean(axis=0))
    by_pattern = gram[:, : 4 * size] / np.sqrt(max(np.trace(gram) / count, 1e-3))
    aims = single(np.hstack([by_appearance, 0.25 * by_class * bool(appearance.size), 0.03 * by_pattern]))
    gram[np.diag_indices_from(gram)] += 80 * np.mean(patterns.data**2)
    solved = linalg.cho_solve(linalg.cho_factor(gram), aims)
    strength, turn = (part[..., -size:] for part in np.linalg.eigh(aims.T @ solved))
    axes = solved @ turn * (np.abs(strength) + 1e-3 * strength[-1] + TINY) ** -0.25
    return single(np.vstack([axes, mean @ axes]))


def _fit_sibling_weights(items: Items, named: Rows, projection: Projection, settings: Settings) -> Floats:
    projected, usual = projection.without_siblings(items, named), projection.sibling_weights
    inputs, outcomes = [np.zeros((0, 3), np.float32)], [np.zeros(0, np.float32)]
    for group in sibling_groups(items, named):
        first, second = np.triu_indices(group.shape[1], 1)
        inputs.append(sibling_likeness(projected, group)[:, first, second].reshape(-1, 3))
        classes = items.known_of[named[group]]
        outcomes.append((classes[:, first] == classes[:, second]).ravel())
    fitted = fit_logistic(np.vstack(inputs), np.concatenate(outcomes), prior=usual, precision=1.0)
    return single(usual + known_class_weight(items.known_of[named], settings) * (fitted - usual))
