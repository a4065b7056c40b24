"""The table that a relation is learned from: a row for each ordered pair of objects in one image."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from kgstore.errors import InputError
from kgstore.graph import Graph
from kgstore.progress import Progress
from kgstore.scenes import Scenes
from lacq.core.items import NO_CLASS, Items
from rulelearn.learn import learn_rules
from rulelearn.pairs import count_pairs, pair_rows, pairs_of
from rulelearn.patterns import Patterns
from rulelearn.task import Candidate, Target

MAX_PAIRS = 40_000_000


def check_size(graph: Graph) -> None:
    if (count := count_pairs(graph)) > MAX_PAIRS:
        raise InputError(
            f"these images hold {count:,} pairs of objects, and a relation can be learned over at most "
            f"{MAX_PAIRS:,}; ingest some of the images into a workspace of their own"
        )


def check_growth(scenes: Scenes, relation: str) -> None:
    """A relation that has been taught must label every pair, and all later classes wait for that."""
    sizes = pc.value_counts(scenes.objects["image_id"]).field("counts").to_numpy()
    if (count := int(sizes @ (sizes - 1))) > MAX_PAIRS:
        raise InputError(
            f"the workspace would hold {count:,} pairs of objects, and the relation {relation!r} can label at most "
            f"{MAX_PAIRS:,}; `lacq forget` it first, or ingest these images into a workspace of their own"
        )


def pair_items(graph: Graph, patterns: Patterns) -> Items:
    """Every pair is in the pool, since one pair may stand in several relations."""
    pairs = pairs_of(graph)
    known_of = np.full(len(pairs), NO_CLASS, dtype=np.int32)
    rows = pair_rows(graph, graph.edges[:, 0], graph.edges[:, 2])
    known_of[rows[rows >= 0]] = graph.edges[rows >= 0, 1]
    return Items(graph, pairs, patterns, None, graph.relations, known_of, np.ones(len(pairs), bool))


def relation_rules(items: Items, targets: Sequence[Target], progress: Progress) -> dict[str, list[Candidate]]:
    """By the exact search alone, which is too quick to be worth a worker."""
    return learn_rules(items.graph, items.patterns, targets, objects=items.objects, progress=progress)
