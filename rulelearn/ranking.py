"""One ranking for the rules of every finder: best first, and each unlike those before it."""

import heapq
from collections.abc import Mapping, Sequence

import numpy as np

from kgstore.rules.rule import Body, Rule
from rulelearn.evidence import Evidence, Finding, count
from rulelearn.task import Candidate, Finder

_COINCIDENCE = 2  # added to coverages, since rules that cover a few items may agree by chance
_DUPLICATE = 0.9


def rank(
    evidence: Evidence, found: Mapping[Finder, Sequence[Finding]], votes: Mapping[Body, int], limit: int
) -> list[Candidate]:
    """A rule's score is discounted by its overlap with the most similar rule above it.

    Rules with votes that this would drop follow past the limit, with no score, since the paper's recipe asks them all.
    """
    finders: dict[Body, list[Finder]] = {}
    for finder, findings in found.items():
        for finding in findings:
            finders.setdefault(finding.body, []).append(finder)
    distinct = {finding.body: finding for findings in found.values() for finding in findings}
    ranked = _varied(list(distinct.values()), limit)
    dropped = distinct.keys() - {finding.body for finding, _ in ranked}
    ranked += [(distinct[body], 0.0) for body in sorted(dropped) if votes.get(body)]
    return [
        Candidate(
            Rule(evidence.name, finding.body, evidence.pool.arity),
            finding.support,
            finding.coverage,
            score,
            tuple(dict.fromkeys(finders[finding.body])),
            votes.get(finding.body, 0),
        )
        for finding, score in ranked
    ]


def _varied(findings: list[Finding], limit: int) -> list[tuple[Finding, float]]:
    """Greedy choice. Discounts only grow, so a finding is compared with those chosen only when it is on top."""
    if not findings:
        return []
    chosen: list[tuple[Finding, float]] = []
    bits = np.empty((min(limit, len(findings)), len(findings[0].bits)), dtype=np.uint64)
    roots = np.empty(len(bits))
    queue = [(-finding.score, index, 0, 0.0) for index, finding in enumerate(findings)]
    heapq.heapify(queue)
    while queue and len(chosen) < limit:
        priority, index, compared, overlap = heapq.heappop(queue)
        finding, size = findings[index], len(chosen)
        root = (finding.coverage + _COINCIDENCE) ** 0.5
        if compared == size:
            bits[size], roots[size] = finding.bits, root
            chosen.append((finding, -priority))
            continue
        overlap = max(overlap, float((count(bits[compared:size] & finding.bits) / roots[compared:size]).max()) / root)
        if overlap < _DUPLICATE:
            heapq.heappush(queue, (-finding.score * (1 - overlap), index, size, overlap))
    return chosen
