"""The exact search over chains of annotated edges."""

from itertools import islice

import numpy as np

from kgstore.graph import Floats, Rows
from rulelearn.evidence import Evidence, Finding, Pool
from rulelearn.scoring import chain_ease, merit
from rulelearn.walks import NO_HOP, distinct_groups

_SAMPLE = 4_000  # objects of the pool on which a chain's coverage is first estimated
_MOST_EXAMPLES = 200


def evenly(rows: Rows, most: int) -> Rows:
    return rows[:: len(rows) // most + 1]


class ChainSearch:
    """Walks every chain from the examples, and counts the most promising ones on the whole graph."""

    def __init__(self, pool: Pool) -> None:
        self._hop_index, self._hops = pool.hop_index
        sample = evenly(pool.first_objects, _SAMPLE)
        origins, chains = self._hop_index.chains(self._hops, sample)
        self._keys, which = np.unique_inverse(self._hop_index.keys(chains))
        self._counts = np.append(distinct_groups(which, origins, len(self._keys)), 0)
        self._sampled = len(sample)

    def find(self, evidence: Evidence, most: int, *, shortest: int = 2) -> list[Finding]:
        """Chains of one hop are left out by default, since the pattern table has them."""
        starts = evenly(evidence.objects, _MOST_EXAMPLES)
        origins, chains = self._hop_index.chains(self._hops, starts)
        keys, first, which = np.unique(self._hop_index.keys(chains), return_index=True, return_inverse=True)
        chains, images = chains[first], evidence.pool.graph.image_of[starts]
        support = distinct_groups(which, images[origins], len(keys))
        promise = merit(support, len(set(images)), self._share(keys), chain_ease(chains))
        long_enough = np.flatnonzero(chains[:, shortest - 1] != NO_HOP)
        bodies = map(self._hop_index.body, chains[long_enough[np.argsort(-promise[long_enough], kind="stable")]])
        return evidence.joined(list(islice(filter(evidence.allows, bodies), most)))

    def _share(self, keys: Rows) -> Floats:
        place = np.where(np.isin(keys, self._keys), self._keys.searchsorted(keys), -1)
        return np.asarray((self._counts[place] + 0.5) / (self._sampled + 1))
