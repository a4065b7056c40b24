"""From examples to ranked rules."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING

from kgstore.graph import Graph, Mask, Rows
from kgstore.progress import Progress, silent
from rulelearn.chains import ChainSearch
from rulelearn.conjunctions import find_conjunctions
from rulelearn.evidence import Evidence, Finding, Pool
from rulelearn.patterns import Patterns
from rulelearn.ranking import rank
from rulelearn.task import Candidate, Finder, Target
from rulelearn.threads import in_order, thread_count

if TYPE_CHECKING:
    from rulelearn.differentiable import Proposals

NO_RULES = (
    "no rule was found: a rule must hold for an example in at least 1 image, "
    "and more often for the examples than for the rest of the pool"
)

_STAGE = "Learning rules"
_CHAINS = 8  # counted on the whole graph, for each target
_LARGE = 250_000  # items; with fewer, most of the time is Python's, and threads would only wait for each other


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
    """Each target's rules, best first. An empty list means NO_RULES.

    `objects`, shaped (items, 2), gives the pair in each row of a relation's `patterns`; by default a row is an object.
    Coverage is counted over the `pool` and the examples. Chains start from one object, so a relation's rules
    come from the table alone. A target's rules do not depend on the other targets.
    """
    shared = Pool.of(graph, patterns, objects, pool)
    ranked: dict[str, list[Candidate]] = {target.name: [] for target in targets}
    evidences = [Evidence(shared, target) for target in targets if len(target.examples)]
    progress(_STAGE, 0, len(evidences))
    threads = thread_count() if len(shared.mask) > _LARGE else 1
    with ThreadPoolExecutor(1) as aside:
        indexed = aside.submit(_index, shared, "exact" in finders)
        if threads == 1:
            indexed.result()
        learner = None
        if "differentiable" in finders and shared.arity == 1 and evidences:
            from rulelearn.differentiable import DifferentiableLearner  # imports torch, while the pool is indexed

            indexed.result()
            learner = DifferentiableLearner(shared, seed, device)
        chains = indexed.result()

    def rules(evidence: Evidence, proposals: "Proposals | None") -> list[Candidate]:
        found: dict[Finder, list[Finding]] = {}
        if "exact" in finders:
            found["exact"] = find_conjunctions(evidence, limit) + (chains.find(evidence, _CHAINS) if chains else [])
        if learner and proposals:
            found["differentiable"] = learner.of_edges(evidence, proposals) + learner.with_boxes(evidence, proposals)
        return rank(evidence, found, proposals.votes if proposals else {}, limit)

    # This thread trains the next targets, while others count and rank the rules of the last.
    proposed = learner.propose(evidences) if learner else repeat(None)
    tasks = (partial(rules, *pair) for pair in zip(evidences, proposed, strict=False))
    for done, (evidence, candidates) in enumerate(zip(evidences, in_order(tasks, threads), strict=True), 1):
        ranked[evidence.name] = candidates
        progress(_STAGE, done, len(evidences))
    return ranked


def _index(pool: Pool, is_exact: bool) -> ChainSearch | None:
    """Compute what every target reads."""
    _ = pool.sizes
    return ChainSearch(pool) if is_exact and pool.arity == 1 else None
