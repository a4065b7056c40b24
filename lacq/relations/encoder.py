"""What the model knows of classes, relations and features before any example: the parameters of `PairFeatures`."""

from dataclasses import dataclass, replace

import numpy as np

from kgstore.graph import Floats, Graph, Rows
from kgstore.rules.concepts import by_concept
from lacq.core.items import NO_CLASS, Appearance, object_items
from lacq.core.maths import main_axes, one_hot, single, unit
from lacq.model.projection_fitting import fit_projection
from lacq.model.settings import Settings
from lacq.relations.layout import MEASURES
from rulelearn.box_patterns import linked_classes
from rulelearn.patterns import Patterns

NAMED = 100  # the commonest classes, each of which has a weight of its own
_CLASSES, _RELATIONS = 512, 32  # the commonest are used
_DIMENSIONS = 32  # of a class's surroundings and roles, and of appearance
_FREQUENCIES, _BANDWIDTH = 32, 2.5
_OBJECTS = 30_000  # that the classes and the features are described from
_DENSE = 0.05  # edges an object. A relation with more, such as "to the left of", says less of each pair


@dataclass(frozen=True, eq=False)
class PairEncoder:
    """Each table by class has a last row for objects of no class."""

    classes: tuple[str, ...]  # commonest first
    relations: tuple[str, ...]  # commonest first
    frequencies: Floats  # (MEASURES, frequencies): of the random Fourier features
    relation_weights: Floats  # (relations,): how much an edge shows that its pair is worth annotating
    concepts: Floats  # (classes + 1, concepts): 1 for the near-synonyms that a class is among, such as man and woman
    surroundings: Floats  # (classes + 1, dimensions): which classes lie in, round and beside each
    roles: Floats  # (classes + 1, dimensions): which relations each is the subject or the object of
    looks: Floats  # (classes + 1, dimensions): mean appearance
    appearance: Floats  # (features + 1, dimensions): an affine map, with its origin in the last row
    class_pairs: Floats  # (classes + 1, classes + 1): log(edges between two classes / edges expected)

    @classmethod
    def fitted(cls, graph: Graph, appearance: Appearance | None, random: np.random.Generator) -> "PairEncoder":
        """`class_pairs` is 0 until `with_class_pairs`."""
        classes = _commonest(graph.classes, np.diff(graph.members.indptr), _CLASSES)
        counts = np.bincount(graph.edges[:, 1], minlength=len(graph.relations))
        relations = _commonest(graph.relations, counts, _RELATIONS)
        edges = [np.column_stack(graph.pairs(name)) for name in relations]
        class_of = classes_of(graph, classes)
        part, rows = graph.of_images(np.arange(len(graph.image_ids)) % (1 + len(graph) // _OBJECTS) == 0)
        members = one_hot(class_of[rows], len(classes))
        seen = appearance and Appearance(appearance.vectors, appearance.row_of[rows])
        projection = _fit_appearance(part, seen, random)
        looks = members.T @ projected(projection, seen, np.arange(len(part)))
        links = (members.T @ linked_classes(part).astype(np.float32)).toarray()
        ends = [np.bincount(class_of[end] + 1, minlength=len(classes) + 1)[1:] for each in edges for end in each.T]
        sizes = np.bincount(class_of + 1, minlength=len(classes) + 1)[1:]
        return cls(
            classes=classes,
            relations=relations,
            frequencies=single(random.standard_normal((MEASURES, _FREQUENCIES)) / _BANDWIDTH),
            relation_weights=single([min(1, _DENSE * len(graph) / len(each)) for each in edges]),
            concepts=_concepts(classes),
            surroundings=_profiles(links, members.sum(axis=0)),
            roles=_profiles(single(ends).reshape(len(ends), len(classes)).T, sizes),
            looks=np.pad(unit(looks), ((0, 1), (0, 0))),
            appearance=projection,
            class_pairs=np.zeros((len(classes) + 1, len(classes) + 1), np.float32),
        )

    def with_class_pairs(self, graph: Graph, pairs: Rows, nearness: Floats) -> "PairEncoder":
        """Were edges blind to classes, they would fall on these pairs in proportion to `nearness`."""
        class_of, found, expected = classes_of(graph, self.classes), *np.zeros((2, *self.class_pairs.shape))
        for name, weight in zip(self.relations, self.relation_weights, strict=True):
            np.add.at(found, tuple(class_of[end] for end in graph.pairs(name)), weight)
        np.add.at(expected, tuple(class_of[pairs].T), nearness * found.sum() / nearness.sum())
        return replace(self, class_pairs=single(np.log((found + 2) / (expected + 2))))


def classes_of(graph: Graph, classes: tuple[str, ...]) -> Rows:
    """Each object's index in `classes`, or NO_CLASS. Of several it is the rarest, which says most."""
    class_of = np.full(len(graph), NO_CLASS, np.int32)
    for index, name in enumerate(classes):
        class_of[graph.of_class(name)] = index
    return class_of


def projected(projection: Floats, appearance: Appearance | None, objects: Rows) -> Floats:
    """Shaped (objects, dimensions), of length 1, or 0 for an object without features."""
    if appearance is None or not projection.size:
        return np.zeros((len(objects), projection.shape[1]), np.float32)
    return unit(unit(appearance.at(objects)) @ projection[:-1] - projection[-1]) * appearance.present[objects, None]


def _commonest(names: tuple[str, ...], counts: Rows, most: int) -> tuple[str, ...]:
    return tuple(names[index] for index in np.argsort(-counts, kind="stable")[:most] if counts[index])


def _fit_appearance(graph: Graph, appearance: Appearance | None, random: np.random.Generator) -> Floats:
    """The class model's whitening, cut to its main axes."""
    if appearance is None or not appearance.present.any():
        return np.zeros((1, 0), np.float32)
    rows = np.arange(len(graph))
    items = object_items(graph, Patterns.empty(len(graph)), appearance, np.ones(len(graph), bool))
    whitening = fit_projection(items, rows, Settings(patterns=0), random).appearance
    return single(whitening @ main_axes(projected(whitening, appearance, rows), _DIMENSIONS, random))


def _concepts(classes: tuple[str, ...]) -> Floats:
    groups = [names for names in by_concept(classes[:NAMED]).values() if len(names) > 1]
    table = [[name in names for names in groups] for name in classes]
    return np.pad(single(table).reshape(len(classes), len(groups)), ((0, 1), (0, 0)))


def _profiles(counts: Floats, sizes: Rows) -> Floats:
    """From counts shaped (classes, kinds): unit vectors whose cosines say how alike the classes' rates are."""
    if not counts.size:
        return np.zeros((len(counts) + 1, 0), np.float32)
    rates = np.sqrt(counts / (sizes[:, None] + 10))  # the root evens out the variance of rare and common kinds
    rates -= rates.mean(axis=0)
    variances, axes = (part[..., -_DIMENSIONS:] for part in np.linalg.eigh(rates @ rates.T))
    return np.pad(unit(single(axes * np.sqrt(variances.clip(0)))), ((0, 1), (0, 0)))
