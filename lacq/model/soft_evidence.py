"""The atoms of soft rules: predicates that hold with a probability, and links between boxes that hold to a degree."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Mask, Rows, incidence
from lacq.core.items import Items
from lacq.core.looks import noun_probabilities
from lacq.core.maths import TINY, single
from lacq.model.projection import sibling_groups, with_siblings
from rulelearn.beliefs import Discriminant

_ROWS_AT_ONCE = 2048
_LEAST = 0.003  # a smaller probability or degree is dropped, which leaves the tables sparse


@dataclass(frozen=True, eq=False)
class SoftEvidence:
    """A row per item. The links are shaped (items, items), symmetric, and between 0 and 1."""

    image_of: Rows
    predicates: sparse.csr_array  # (items, predicates); an item without features has an empty row
    appearance: Floats  # (items, dimensions), of length 1, or 0 without features
    blends: sparse.csr_array  # close boxes of unlike size that look alike, as when each crop shows the other
    repeats: sparse.csr_array  # separate boxes of like size at one height, as in a row of windows
    blending: float  # the mean cosine in appearance between close boxes of unlike size

    @classmethod
    def of(cls, items: Items, rows: Rows, appearance: Floats, nouns: Floats) -> "SoftEvidence":
        """Among sorted rows. `nouns` are text vectors, times the model's temperature. Pairs of objects have none."""
        appearance = appearance[:, : None if items.arity == 1 else 0]
        predicates = _noun_predicates(items, rows, nouns)
        return cls(items.image_of[rows], predicates, appearance, *_links(items, rows, appearance))

    @cached_property
    def has_features(self) -> Mask:
        return np.asarray(self.appearance.any(axis=1))

    @cached_property
    def discriminant(self) -> Discriminant:
        return Discriminant(self.appearance[self.has_features])


def with_linked(items: Items, rows: Rows) -> Rows:
    """The sorted rows, and every item that `SoftEvidence` may link to one."""
    if items.arity > 1:
        return np.unique(rows)
    family = with_siblings(items, rows)
    is_kept = np.isin(family, rows)
    for group in sibling_groups(items, family):
        is_kept[group] = is_kept[group].any(axis=1, keepdims=True)
    return family[is_kept]


def _noun_predicates(items: Items, rows: Rows, nouns: Floats) -> sparse.csr_array:
    """Shaped (rows, nouns): the image-text model's softmax."""
    if items.appearance is None or items.arity > 1 or not nouns.size:
        return incidence(rows[:0], rows[:0], (len(rows), len(nouns)))
    parts = []
    for some in np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE):
        shares = noun_probabilities(items.appearance, some, nouns)
        parts.append(sparse.csr_array(shares * ((shares > _LEAST) & items.appearance.present[some, None])))
    return sparse.vstack(parts, format="csr")


def _links(items: Items, rows: Rows, appearance: Floats) -> tuple[sparse.csr_array, sparse.csr_array, float]:
    """`blends`, `repeats` and `blending`. A missing box has no link."""
    firsts, seconds, cosines = [rows[:0]], [rows[:0]], [single([])]
    for group in sibling_groups(items, rows) if items.arity == 1 else ():
        first, second = _upper_triangle(group.shape[1])
        vectors = appearance[group]
        firsts.append(group[:, first].ravel())
        seconds.append(group[:, second].ravel())
        cosines.append((vectors @ vectors.transpose(0, 2, 1))[:, first, second].ravel())
    first, second, cosine = np.concatenate(firsts), np.concatenate(seconds), np.concatenate(cosines)
    boxes = single(items.graph.boxes[items.objects[rows, 0]]).T.copy()
    with np.errstate(all="ignore"):
        across, down, twins = _geometry(boxes.take(first, axis=1), boxes.take(second, axis=1))
        close, repeats = across * down * (1 - twins), down * twins
        blends = close * cosine

    def table(degrees: Floats) -> sparse.csr_array:
        at = np.flatnonzero(degrees > _LEAST)
        half = sparse.csr_array((degrees[at], (first[at], second[at])), shape=(len(rows), len(rows)))
        return sparse.csr_array(half + half.T)

    return table(blends), table(repeats), float(np.nansum(blends) / (np.nansum(close) + TINY))


@cache
def _upper_triangle(size: int) -> tuple[Rows, ...]:
    return np.triu_indices(size, 1)


def _geometry(one: Floats, other: Floats) -> tuple[Floats, Floats, Floats]:
    """From boxes shaped (4, pairs), each in [0, 1]: how near in x, how near in y, and how like in size while apart."""
    (start, size), (other_start, other_size) = np.split(one, 2), np.split(other, 2)
    distance = np.abs(start + size / 2 - other_start - other_size / 2) / (size + other_size)
    across, down = 1 / (np.square(1 + distance) * (1 + distance))
    shared = (np.minimum(start + size, other_start + other_size) - np.maximum(start, other_start)).clip(0)
    overlap = shared.prod(axis=0) / np.minimum(size.prod(axis=0), other_size.prod(axis=0))
    return across, down, np.exp(-2 * np.square(np.log(size / other_size)).sum(axis=0)) * (1 - overlap)
