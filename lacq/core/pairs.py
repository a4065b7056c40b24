"""The table that a relation is learned from: a row for each ordered pair of objects in one image."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow.compute as pc

from kgstore.errors import InputError
from kgstore.graph import Floats, Graph, Rows
from kgstore.progress import Progress
from kgstore.scenes import Scenes
from lacq.core.items import NO_CLASS, Appearance, Items
from lacq.core.strategy import Predictor
from rulelearn.learn import learn_rules
from rulelearn.pairs import count_pairs, pair_patterns, pair_rows, pairs_of
from rulelearn.patterns import Patterns
from rulelearn.task import Candidate, Target

MAX_PAIRS = 40_000_000
_SEARCHED, _SEARCHED_EXAMPLES = 400_000, 200  # about so many pairs, and the images of so many examples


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


def pair_items(graph: Graph, appearance: Appearance | None) -> Items:
    """Every pair is in the pool, since one pair may stand in several relations.

    The table has no patterns, which would take 400 bytes a pair, and its `appearance` is that of the objects.
    """
    check_size(graph)
    pairs = pairs_of(graph)
    known_of = np.broadcast_to(np.int32(NO_CLASS), len(pairs))
    return Items(graph, pairs, Patterns.empty(len(pairs)), appearance, (), known_of, np.ones(len(pairs), bool))


def relation_rules(items: Items, targets: Sequence[Target], progress: Progress) -> dict[str, list[Candidate]]:
    """By the exact search alone, in an even spread of the images and those of some examples. Counts are of these."""
    found: dict[str, list[Candidate]] = {}
    for target in targets:
        is_kept = np.arange(len(items.graph.image_ids)) % (1 + len(items) // _SEARCHED) == 0
        examples = items.objects[target.examples]
        image_of = items.graph.image_of[examples[:, 0]]
        is_kept[image_of[:: 1 + len(examples) // _SEARCHED_EXAMPLES]] = True
        part, objects = items.graph.of_images(is_kept)
        there = Target(target.name, pair_rows(part, *objects.searchsorted(examples[is_kept[image_of]]).T))
        found |= learn_rules(part, pair_patterns(part), [there], objects=pairs_of(part), progress=progress)
    return found


class PatternPredictor:
    """A relation's classifier from release 0.1, or from the class model, which reads a table of patterns."""

    def __init__(self, classifier: Predictor) -> None:
        self._classifier = classifier
        self._tables: WeakKeyDictionary[Items, Items] = WeakKeyDictionary()

    @property
    def classes(self) -> tuple[str, ...]:
        return self._classifier.classes

    def probabilities(self, items: Items, rows: Rows) -> Floats:
        if items not in self._tables:
            self._tables[items] = replace(items, patterns=pair_patterns(items.graph), appearance=None)
        return self._classifier.probabilities(self._tables[items], rows)
