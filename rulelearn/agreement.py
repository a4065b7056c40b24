"""How many of the exact search's best chains the differentiable learner finds."""

from collections.abc import Sequence

from kgstore.graph import Graph, Mask
from kgstore.rules.rule import Body
from rulelearn.chains import ChainSearch
from rulelearn.differentiable import DifferentiableLearner
from rulelearn.evidence import Evidence, Finding, Pool
from rulelearn.patterns import Patterns
from rulelearn.task import Target

_COUNTED = 60  # chains that the exact search counts for each target, far more than it needs for its best five


def chain_agreement(
    graph: Graph,
    patterns: Patterns,
    targets: Sequence[Target],
    *,
    seed: int = 0,
    pool: Mask | None = None,
    device: str | None = None,
) -> float | None:
    """The share of the exact search's best five chains that are among the learner's best ten, over all targets.

    Both lists hold chains of one to three annotated edges, which is what both can find, ordered by the same score.
    None when the examples have no such chain.
    """
    shared = Pool.of(graph, patterns, mask=pool)
    evidences = [Evidence(shared, target) for target in targets if len(target.examples)]
    search, learner = ChainSearch(shared), DifferentiableLearner(shared, seed, device)
    held: list[bool] = []
    for evidence, proposals in zip(evidences, learner.propose(evidences), strict=True):
        ten = _best(learner.of_edges(evidence, proposals), 10)
        held += [body in ten for body in _best(search.find(evidence, _COUNTED, shortest=1), 5)]
    return sum(held) / len(held) if held else None


def _best(findings: list[Finding], number: int) -> list[Body]:
    return [finding.body for finding in sorted(findings, key=lambda found: (-found.score, found.body))[:number]]
