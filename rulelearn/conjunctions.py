"""The exact search over the pattern table: single patterns, and conjunctions of two or three."""

from dataclasses import dataclass, replace

import numpy as np

from kgstore.graph import Floats, Mask, Rows
from kgstore.rules.rule import MAX_ATOMS, TOGETHER, VARIABLES, Body, Kind
from rulelearn.evidence import Bits, Evidence, Finding, count
from rulelearn.scoring import ease, joint_ease

_STRONG, _BROAD = 24, 12  # patterns tried in conjunctions: the best, and those that most examples share
_EXTENDED = 8  # pairs tried with a third pattern


@dataclass(frozen=True, eq=False)
class _Level:
    """Conjunctions of equally many patterns, best first."""

    parts: list[tuple[int, ...]]  # positions among the single patterns
    bits: Bits
    hits: Mask
    ease: Floats
    score: Floats

    def take(self, rows: Rows) -> "_Level":
        parts = [self.parts[row] for row in rows]
        return _Level(parts, self.bits[rows], self.hits[rows], self.ease[rows], self.score[rows])


def find_conjunctions(evidence: Evidence, limit: int) -> list[Finding]:
    """At most `limit` conjunctions of each length, and half as many again of single patterns."""
    bodies, singles = _singles(evidence, max(limit + limit // 2, _STRONG))
    if not bodies:
        return []
    broad = np.argsort(-evidence.support(singles.hits), kind="stable")[:_BROAD]
    seeds = singles.take(np.union1d(np.arange(min(_STRONG, len(bodies))), broad))
    fits = _fitting(evidence, [bodies[index] for (index,) in seeds.parts])
    partners = dict(zip((index for (index,) in seeds.parts), fits, strict=True))
    pairs = _extended(evidence, seeds, seeds, partners, limit)
    triples = _extended(evidence, pairs.take(np.arange(min(_EXTENDED, len(pairs.parts)))), seeds, partners, limit)
    findings = []
    for level in (singles, pairs, triples):
        merged = [_merged([bodies[index] for index in parts], evidence.pool.arity) for parts in level.parts]
        findings += evidence.findings(merged, level.bits, level.hits)
    return [finding for finding in findings if _within_limits(finding.body)]


def _singles(evidence: Evidence, limit: int) -> tuple[list[Body], _Level]:
    pool = evidence.pool
    table = pool.patterns.matrix[evidence.examples]
    columns, position = np.unique_inverse(table.indices)
    hits = np.zeros((len(columns), table.shape[0]), dtype=bool)
    hits[position, np.repeat(np.arange(table.shape[0]), np.diff(table.indptr))] = table.data
    merits = evidence.merit(hits, pool.sizes[columns])
    best = np.argsort(-merits, kind="stable")[:limit]
    broad = np.argsort(-evidence.support(hits) * (merits > 0), kind="stable")[:_BROAD]
    kept = [row for row in np.union1d(best, broad) if evidence.allows(pool.patterns.bodies[columns[row]])]
    columns, hits = columns[kept], hits[kept]
    eases = np.array([ease(pool.patterns.bodies[column], pool.arity) for column in columns])
    merits = evidence.merit(hits, pool.sizes[columns], eases)
    order = np.argsort(-merits, kind="stable")
    bits = np.array([pool.column(column) for column in columns[order]])
    level = _Level([(index,) for index in range(len(kept))], bits, hits[order], eases[order], merits[order])
    return [pool.patterns.bodies[column] for column in columns[order]], level


def _extended(evidence: Evidence, shorter: _Level, seeds: _Level, partners: dict[int, Mask], limit: int) -> _Level:
    """The best conjunctions with one more pattern, among those that beat both of their parts."""
    tried: dict[tuple[int, ...], tuple[int, int]] = {}
    shared = evidence.support(shorter.hits[:, None] & seeds.hits) >= min(2, len(evidence.images))
    for row, parts in enumerate(shorter.parts):
        for seed in np.flatnonzero(np.logical_and.reduce([shared[row], *(partners[part] for part in parts)])).tolist():
            tried.setdefault(tuple(sorted(parts + seeds.parts[seed])), (row, seed))
    left, right = np.array(list(tried.values()), dtype=np.intp).reshape(-1, 2).T
    sizes = np.zeros(len(left), dtype=np.int32)
    for row in range(len(shorter.parts)):  # one row at a time stays in the cache
        sizes[left == row] = count(seeds.bits[right[left == row]] & shorter.bits[row])
    hits = shorter.hits[left] & seeds.hits[right]
    eases = joint_ease(shorter.ease[left], seeds.ease[right])
    scores = evidence.merit(hits, sizes, eases)
    better = np.flatnonzero(scores > np.maximum(shorter.score[left], seeds.score[right]))
    best = better[np.argsort(-scores[better], kind="stable")[:limit]]
    bits, all_parts = shorter.bits[left[best]] & seeds.bits[right[best]], list(tried)
    return _Level([all_parts[row] for row in best], bits, hits[best], eases[best], scores[best])


def _fitting(evidence: Evidence, bodies: list[Body]) -> Mask:
    """Which two patterns can never need the same object for their free variables.

    Distinct variables bind distinct objects, so only then is a conjunction the intersection of its parts.
    """
    pool = evidence.pool
    free = [_free_classes(body, pool.arity) for body in bodies]

    def apart(first: list[str | None], second: list[str | None]) -> bool:
        return all(a is not None and b is not None and (a, b) not in pool.classes_meet for a in first for b in second)

    fits = np.array([[apart(first, second) for second in free] for first in free])
    np.fill_diagonal(fits, False)
    return fits


def _free_classes(body: Body, arity: int) -> list[str | None]:
    class_of = {atom.variables[0]: atom.name for atom in body if atom.kind is Kind.CLASS}
    return [class_of.get(variable) for variable in range(arity, _variable_count(body))]


def _merged(bodies: list[Body], arity: int) -> Body:
    """The bodies side by side, each with free variables of its own."""
    atoms = list(bodies[0])
    for body in bodies[1:]:
        shift = max(_variable_count(tuple(atoms)) - arity, 0)
        for atom in body:
            variables = tuple(variable + shift * (variable >= arity) for variable in atom.variables)
            atoms.append(replace(atom, variables=variables))
    if arity == 2:  # a pair shares an image, which needs saying only when nothing else links the two
        atoms = [atom for atom in atoms if atom != TOGETHER]
        atoms += [] if any(sorted(atom.variables) == [0, 1] for atom in atoms) else [TOGETHER]
    return tuple(dict.fromkeys(atoms))


def _variable_count(body: Body) -> int:
    return 1 + max(variable for atom in body for variable in atom.variables)


def _within_limits(body: Body) -> bool:
    return len(body) <= MAX_ATOMS and _variable_count(body) <= len(VARIABLES)
