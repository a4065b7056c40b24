"""Items as points: what they look like, what surrounds them, and what their likely kin in the image look like."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

from kgstore.graph import Floats, Mask, Rows
from kgstore.rules.join import equal_keys
from kgstore.rules.rule import TOGETHER, Body, Kind
from lacq.maths import TINY, fit_logistic, main_axes, moments, one_hot, residuals, single, unit
from lacq.tables.items import Items
from rulelearn.patterns import Patterns

LOOK_SIZE, CONTEXT_SIZE = 128, 48
MAX_PATTERNS = 1200
MAX_CLASSES = 64  # the commonest known classes shape the context
MAX_SIBLINGS = 64  # a larger image is cut into groups of this size
USUAL_KINSHIP = single([3.0, 5.0, -6.0])  # log-odds of one class: by likeness in look, in context, and a constant
WHITENING_DOUBT = 0.2  # the mean variance times this is added to every direction's
STRESS = 0.5  # the power of its variance by which a whitened direction is stretched
CLASS_WEIGHT, PATTERN_WEIGHT = 0.25, 0.03  # of what the context predicts, beside a look's 1
RIDGE = 80  # in items
_FAMILIES = 3


@dataclass(frozen=True, eq=False)
class Points:
    """Rows of `look` and `context` have length 1, or 0 where that side is missing."""

    look: Floats
    context: Floats
    kin: Floats  # the looks of the image's other items, each weighted by its chance of being of the same class
    facts: sparse.csr_array  # the patterns that `context` condenses

    def __len__(self) -> int:
        return len(self.look)

    def __getitem__(self, rows: Rows | slice) -> "Points":
        return Points(self.look[rows], self.context[rows], self.kin[rows], self.facts[rows])

    @property
    def seen(self) -> Mask:
        return np.asarray(self.look.any(axis=1))

    @property
    def affine(self) -> Floats:
        """Look, context and a 1, side by side."""
        return np.hstack([self.look, self.context, np.ones((len(self), 1), np.float32)])

    def look_alone(self) -> "Points":
        return Points(self.look, 0 * self.context, 0 * self.kin, 0 * self.facts)

    def context_alone(self) -> "Points":
        return replace(self, look=0 * self.look, kin=0 * self.kin)


@dataclass(frozen=True, eq=False)
class Space:
    """Two affine maps, each with its origin in the last row, into spaces where a class is roughly a round cluster."""

    bodies: tuple[Body, ...]
    look: Floats  # (features + 1, look size)
    context: Floats  # (bodies + 1, context size)
    kinship: Floats  # like USUAL_KINSHIP

    def of_vectors(self, vectors: Floats) -> Points:
        """Points for appearance alone."""
        look = unit(unit(single(vectors)) @ self.look[:-1] - self.look[-1])
        facts = one_hot(np.full(len(look), -1), len(self.bodies))
        return Points(look, np.zeros((len(look), self.context.shape[1]), np.float32), 0 * look, facts)

    def points(self, items: Items, rows: Rows) -> Points:
        """An item's point does not depend on which other rows are asked for."""
        family = _with_siblings(items, rows)
        points = self._without_kin(items, family)
        for group in _sibling_groups(items, family) if points.look.size else ():
            chances = expit(_likeness(points, group) @ self.kinship) * (1 - np.eye(group.shape[1], dtype=np.float32))
            points.kin[group] = chances @ points.look[group] / (1 + chances.sum(axis=2, keepdims=True))
        return points if np.array_equal(family, rows) else points[np.searchsorted(family, rows)]

    def _without_kin(self, items: Items, rows: Rows) -> Points:
        look = np.zeros((len(rows), self.look.shape[1]), np.float32)
        if items.appearance and look.size:
            for part in np.array_split(np.flatnonzero(items.appearance.present[rows]), 1 + len(rows) // 4096):
                look[part] = self.of_vectors(items.appearance.at(rows[part])).look
        facts = self._facts(items.patterns, rows)
        return Points(look, unit(facts @ self.context[:-1] - self.context[-1]), np.zeros_like(look), facts)

    def _facts(self, patterns: Patterns, rows: Rows) -> sparse.csr_array:
        """Patterns about known classes repeat each other, so each is scaled by how many of its family an item has."""
        if patterns not in self._selectors:
            self._selectors[patterns] = patterns.selector(self.bodies)
        facts: sparse.csr_array = (patterns.matrix[rows] @ self._selectors[patterns]).astype(np.float32)
        families = self._families[facts.indices]
        keys = np.repeat(np.arange(len(rows)) * _FAMILIES, np.diff(facts.indptr)) + families
        scales = 0.5 / np.sqrt(np.bincount(keys, minlength=len(rows) * _FAMILIES) + 1, dtype=np.float32)
        scales[::_FAMILIES] = 0.5
        facts.data = scales[keys]
        return facts

    @cached_property
    def _families(self) -> Rows:
        return np.array([_family(body) for body in self.bodies], dtype=int)

    @cached_property
    def _selectors(self) -> WeakKeyDictionary[Patterns, sparse.csr_array]:
        return WeakKeyDictionary()


def fit_space(items: Items, rows: Rows, random: np.random.Generator) -> Space:
    """From the sorted rows of whole images. No example and no answer is used."""
    nothing = np.zeros((1, 0), np.float32)
    space = Space((), _fit_look(items, rows, random) if items.appearance else nothing, nothing, USUAL_KINSHIP)
    counts = items.patterns.matrix[rows].sum(axis=0)
    columns = np.argsort(-counts, kind="stable")[: min(MAX_PATTERNS, np.count_nonzero(counts))]
    bodies = tuple(items.patterns.bodies[column] for column in columns)
    space = replace(space, bodies=bodies, context=np.zeros((len(bodies) + 1, 0), np.float32))
    if bodies:
        points = space._without_kin(items, rows)
        space = replace(space, context=_fit_context(points.facts, points.look, items.known_of[rows]))
    named = rows[items.known_of[rows] >= 0][:8000]
    return replace(space, kinship=_fit_kinship(items, named, space._without_kin(items, named)))


def _fit_look(items: Items, rows: Rows, random: np.random.Generator) -> Floats:
    """Whiten what varies within the known classes, then stress what is left, which varies between classes."""
    assert items.appearance
    rows = rows[items.appearance.present[rows]]
    rows = np.sort(random.permutation(rows)[: max(4000, 3_000_000 // items.appearance.vectors.shape[1])])
    if not len(rows):
        return np.zeros((1, 0), np.float32)
    vectors = unit(items.appearance.at(rows))
    mean = vectors.mean(axis=0)
    vectors -= mean
    axes = main_axes(vectors, LOOK_SIZE, random)
    within = residuals(vectors @ axes, items.known_of[rows])
    spread, turn = np.linalg.eigh(within.T @ within / len(within))
    doubt = WHITENING_DOUBT + len(spread) / len(within)
    axes = axes @ turn / np.sqrt(np.abs(spread) + doubt * spread.mean() + TINY)
    whitened = vectors @ axes
    spread, turn = np.linalg.eigh(whitened.T @ whitened / len(whitened))
    axes = axes @ turn * np.abs(spread) ** STRESS
    return single(np.vstack([axes, mean @ axes]))


def _fit_context(facts: sparse.csr_array, look: Floats, known_of: Rows) -> Floats:
    """The mixes of patterns that best predict an item's look, its known class and its other patterns."""
    count, (mean, covariance) = facts.shape[0], moments(facts)
    gram = count * covariance
    members = one_hot(known_of, known_of.max() + 1)
    sizes = members.sum(axis=0)
    common = np.argsort(-sizes, kind="stable")[: min(MAX_CLASSES, np.count_nonzero(sizes))]
    by_class = (facts.T @ members[:, common]).toarray() - np.outer(mean, sizes[common])
    by_class *= np.sqrt(count / sizes[common] / MAX_CLASSES)
    by_look = facts.T @ (look - look.mean(axis=0))
    by_pattern = gram[:, : 4 * CONTEXT_SIZE] / np.sqrt(max(np.trace(gram) / count, 1e-3))
    # Fitted to known classes and nothing else, the context would flatter them, and practice would trust it too much.
    aims = single(
        np.hstack([by_look, CLASS_WEIGHT * by_class, PATTERN_WEIGHT * by_pattern]) if look.size else by_pattern
    )
    gram[np.diag_indices_from(gram)] += RIDGE * np.mean(facts.data**2)
    solved = linalg.cho_solve(linalg.cho_factor(gram), aims)
    strength, turn = (part[..., -CONTEXT_SIZE:] for part in np.linalg.eigh(aims.T @ solved))
    axes = solved @ turn * (np.abs(strength) + 1e-3 * strength[-1] + TINY) ** -0.25
    return single(np.vstack([axes, mean @ axes]))


def _fit_kinship(items: Items, named: Rows, points: Points) -> Floats:
    inputs, outcomes = [np.zeros((0, 3), np.float32)], [np.zeros(0, np.float32)]
    for group in _sibling_groups(items, named):
        first, second = np.triu_indices(group.shape[1], 1)
        inputs.append(_likeness(points, group)[:, first, second].reshape(-1, 3))
        classes = items.known_of[named[group]]
        outcomes.append((classes[:, first] == classes[:, second]).ravel())
    return fit_logistic(np.vstack(inputs), np.concatenate(outcomes), prior=USUAL_KINSHIP, firmness=1.0)


def _family(body: Body) -> int:
    """0 for a pattern that names no class, 1 for a class in the scene, 2 for a closer link to one."""
    if not any(atom.kind is Kind.CLASS for atom in body):
        return 0
    return 1 if TOGETHER in body else 2


def _likeness(points: Points, group: Rows) -> Floats:
    """Shaped (groups, items, items, 3), to match a kinship."""
    look, context = points.look[group], points.context[group]
    in_look = look @ look.transpose(0, 2, 1)
    return np.stack([in_look, context @ context.transpose(0, 2, 1), np.ones_like(in_look)], axis=-1)


def _with_siblings(items: Items, rows: Rows) -> Rows:
    """The sorted rows, and those that share both an image and a side of the pool's border with one."""
    wanted = np.zeros((items.image_of[-1] + 1, 2), dtype=bool)
    wanted[items.image_of[rows], items.pool[rows].astype(int)] = True
    images = np.flatnonzero(wanted.any(axis=1))
    near = np.concatenate([found for _, found in equal_keys(images.astype(items.image_of.dtype), items.image_of)])
    return np.asarray(near[wanted[items.image_of[near], items.pool[near].astype(int)]])


def _sibling_groups(items: Items, rows: Rows) -> Iterator[Rows]:
    """Positions in `rows`, in tables with a row per group, one table for each size of group."""
    keys = items.image_of[rows].astype(np.int64) * 2 + items.pool[rows]
    order = np.argsort(keys, kind="stable")
    rank = np.arange(len(rows)) - np.searchsorted(keys[order], keys[order])
    starts = np.flatnonzero(rank % MAX_SIBLINGS == 0)
    sizes = np.diff(starts, append=len(rows))
    for size in np.unique(sizes[sizes > 1]):
        yield order[starts[sizes == size, None] + np.arange(size)]
