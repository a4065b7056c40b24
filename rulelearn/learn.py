"""From examples to ranked rules."""

from collections.abc import Mapping, Sequence

from kgstore.graph import Graph, Mask, Rows
from kgstore.progress import Progress, silent
from kgstore.rules.rule import Body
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

_STAGE = "Learning rules"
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
    """Each target's rules, best first. An empty list means NO_RULES.

    `objects`, shaped (items, arity), gives the graph's rows for each row of `patterns`; by default a row is an object.
    Coverage is counted over the `pool` and the examples. Chains start from one object, so a relation's rules
    come from the table alone. A target's rules do not depend on the other targets.
    """
    shared = Pool.of(graph, patterns, objects, pool)
    ranked: dict[str, list[Candidate]] = {target.name: [] for target in targets}
    evidences = [Evidence(shared, target) for target in targets if len(target.examples)]
    progress(_STAGE, 0, len(evidences))
    chains = ChainSearch(shared) if "exact" in finders and shared.arity == 1 else None
    learned = None
    if "differentiable" in finders and shared.arity == 1 and evidences:
        from rulelearn.differentiable import DifferentiableLearner  # imports torch

        learned = DifferentiableLearner(shared, seed, device).learn(evidences)
    for done, evidence in enumerate(evidences, 1):
        found: dict[Finder, list[Finding]] = {}
        votes: Mapping[Body, int] = {}
        if "exact" in finders:
            found["exact"] = find_conjunctions(evidence, limit) + (chains.find(evidence, _CHAINS) if chains else [])
        if learned:
            own = next(learned)
            found["differentiable"], votes = own.of_edges + own.with_boxes, own.votes
        ranked[evidence.name] = rank(evidence, found, votes, limit)
        progress(_STAGE, done, len(evidences))
    return ranked
