"""The annotations that people rejected, and how far the labels of a training set can be trusted."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from kgstore.graph import UNNAMED, Graph, Mask
from kgstore.writers.labelling import Labelling, Ranking
from lacq.core.labels import ANSWER, MODEL, SOURCES, TIE, Labels
from lacq.questions.objects import ObjectQuery
from lacq.session.answer_log import aggregate_answers, in_force
from lacq.session.exclusive_answers import Rivals, with_implied
from lacq.workspace.workspace import Workspace

DOUBT = 0.2  # an image is in doubt if the export is this likely to be wrong about one of its objects


def rejected_annotations(workspace: Workspace) -> dict[str, Ranking]:
    """By name, the user's own annotations that people denied or gave to a competing class, with the share of "yes".

    Where every object is named, a new class refines the annotated ones, and competes only with those that are taught.
    """
    store, snapshot = workspace.store, workspace.snapshot()
    specs, has_unnamed = store.class_specs(), snapshot.has_unnamed
    answers = [a for a in in_force(store.answers()) if a.kind == ObjectQuery.kind and a.source != "synthetic"]
    said = {(ids[0], spec.name): 1.0 for spec in specs if spec.arity == 1 for ids in spec.examples}
    aggregates = aggregate_answers(with_implied(answers, specs))
    said |= {(v.query.subject[0], v.query.target): v.low for v in aggregates if len(v.query.subject) == 1}
    chosen, rivals = [key for key, share in said.items() if share > TIE], Rivals(specs)
    for (object_id, name), row in zip(chosen, snapshot.nameless.rows_of([key[0] for key in chosen]), strict=True):
        own = snapshot.names[snapshot.name_of[row]] if row >= 0 and snapshot.name_of[row] != UNNAMED else name
        is_refined = name in rivals.specs and own not in rivals.specs and not has_unnamed
        if rivals(own, name) and not is_refined:
            said.setdefault((object_id, own), 0.0)
    denied = {key: share for key, share in said.items() if share < TIE}
    rows = snapshot.nameless.rows_of([object_id for object_id, _ in denied])
    targets, shares = np.array([name for _, name in denied], object), np.array(list(denied.values()))
    rejected = {}
    for name in sorted(set(targets).intersection(workspace.known())):
        if len(at := np.flatnonzero((targets == name) & (rows >= 0) & snapshot.named(name)[rows])):
            sources = pa.DictionaryArray.from_arrays(np.full(len(at), ANSWER, np.int8), SOURCES)
            rejected[name] = Ranking(rows[at, None], shares[at], sources)
    return rejected


def doubtful_images(graph: Graph, labels: Mapping[str, Labels], min_probability: float) -> Mask:
    """Those with a guess that is written and may well be wrong, or one that is not written and may well be right."""
    is_doubtful = np.zeros(len(graph.image_ids), dtype=bool)
    for own in labels.values():
        risk = np.where(own.probabilities >= np.float32(min_probability), 1 - own.probabilities, own.probabilities)
        is_doubtful[graph.image_of[own.objects[(own.sources == MODEL) & (risk > DOUBT), 0]]] = True
    return is_doubtful


def unphotographed_images(labelling: Labelling) -> Mask:
    named = labelling.graph.image_ids.to_pylist(), labelling.graph.image_files.to_pylist()
    return np.array([path is None for path in map(labelling.photograph, *named)], dtype=bool)


def expected_unlabelled(labels: Labels, min_probability: float, is_written: Mask) -> float:
    """The sum of the probabilities of the pool's objects that get no label. `is_written` is by row of the graph."""
    is_missed = (labels.sources == MODEL) & (labels.probabilities < np.float32(min_probability))
    return round(float(labels.probabilities[is_missed & is_written[labels.objects[:, 0]]].sum(dtype=np.float64)), 1)
