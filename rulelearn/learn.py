"""From examples to ranked rules."""

from collections.abc import Sequence

import numpy as np

from kgstore.graph import Graph, Mask, Rows
from kgstore.progress import Progress, silent
from rulelearn.chains import ChainSearch
from rulelearn.conjunctions import find_conjunctions
from rulelearn.evidence import Evidence, Finding, Pool
from rulelearn.patterns import Patterns
from rulelearn.ranking import rank
from rulelearn.task import Candidate, Finder, Target

NO_RULES = (
    "no rule was found: a rule must hold for an example in at least 1 image, "
    "and more often for the examples than for the rest of the pool"
)

_CHAINS = 8  # counted on the whole graph, for each target


def learn_rules(
    graph: Graph,
    patterns: Patterns,
    targets: Sequence[Target],
    *,
    seed: int = 0,
    pool: Mask | None = None,
    objects: Rows | None = None,
    finders: Sequence[Finder] = ("exact", "differentiable"),
    device: str | None = None,
    limit: int = 60,
    progress: Progress = silent,
) -> dict[str, list[Candidate]]:
    objects = np.arange(len(graph))[:, None] if objects is None else objects
    shared = Pool(graph, patterns, objects, np.ones(len(objects), dtype=bool) if pool is None else pool)
    chains = ChainSearch(shared) if shared.arity == 1 else None
    ranked: dict[str, list[Candidate]] = {target.name: [] for target in targets}
    for done, evidence in enumerate(Evidence(shared, target) for target in targets if len(target.examples)):
        found: dict[Finder, list[Finding]] = {}
        if "exact" in finders:
            found["exact"] = find_conjunctions(evidence, limit) + (chains.find(evidence, _CHAINS) if chains else [])
        ranked[evidence.name] = rank(evidence, found, {}, limit)
        progress("Learning rules", done + 1, len(targets))
    return ranked
