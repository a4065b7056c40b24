"""The space in which classes are round clusters: appearance beside context."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from kgstore.graph import Floats, Rows
from kgstore.rules.rule import Body
from lacq.items import Items


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9), dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Space:
    """Maps items to points."""

    bodies: tuple[Body, ...]
    look: Floats
    look_origin: Floats
    context: Floats
    context_origin: Floats

    def looks(self, vectors: Floats) -> Floats:
        return unit(unit(vectors) @ self.look - self.look_origin) * np.float32(0.8 * self.look.shape[1]) ** 0.5

    def points(self, items: Items, rows: Rows) -> Floats:
        looks = np.zeros((len(rows), self.look.shape[1]), np.float32)
        if items.appearance and looks.size:
            looks = self.looks(items.appearance.at(rows)) * items.appearance.present[rows, None]
        table = type(items.patterns)(items.patterns.matrix[rows], items.patterns.bodies).aligned(self.bodies)
        context = unit(table @ self.context - self.context_origin) * np.float32(0.45 * self.context.shape[1]) ** 0.5
        return np.hstack([looks, context])


def fit_space(items: Items, rows: Rows) -> Space:
    known = items.known_of[rows]
    named = np.flatnonzero(known >= 0)
    hot = sparse.csr_array((np.ones(len(named), np.float32), (named, known[named])), (len(rows), len(items.known)))
    counts = np.maximum(hot.sum(axis=0), 1)
    look, origin, looks = np.zeros((0, 0), np.float32), np.zeros(0, np.float32), np.zeros((len(rows), 0), np.float32)
    if items.appearance:
        vectors = unit(items.appearance.at(rows))
        mean = vectors.mean(axis=0)
        vectors -= mean
        axes = np.linalg.eigh(vectors[:5000].T @ vectors[:5000])[1][:, -96:]
        looks = vectors @ axes
        rest = looks - hot @ (hot.T @ looks / counts[:, None])
        spread, turn = np.linalg.eigh(rest.T @ rest / len(rest))
        look = (axes @ turn / np.sqrt(spread + 0.2 * spread.mean() + 1e-9)).astype(np.float32)
        origin, looks = mean @ look, vectors @ look
    table = items.patterns.matrix[rows].astype(np.float32)
    columns = np.argsort(-table.sum(axis=0), kind="stable")[:1000]
    table = table[:, columns]
    share = table.sum(axis=0) / len(rows)
    gram = (table.T @ table).toarray() - len(rows) * np.outer(share, share)
    aims = np.hstack([table.T @ looks, ((table.T @ hot).toarray() - np.outer(share, counts)) * 3, gram[:, :32] * 0.1])
    solved = linalg.solve(gram + 30 * np.eye(len(gram)), aims, assume_a="pos") if len(gram) else aims
    strength, turn = np.linalg.eigh(aims.T @ solved)
    keep = min(32, len(gram))
    context = (solved @ turn / np.sqrt(np.maximum(strength, 1e-6)))[:, len(turn) - keep :].astype(np.float32)
    return Space(tuple(items.patterns.bodies[j] for j in columns), look, origin, context, share @ context)
