"""A relation's examples: pairs that are given, or drawn from its withheld edges."""

from collections.abc import Sequence

import numpy as np

from kgstore.errors import InputError, did_you_mean
from kgstore.graph import Graph, Snapshot
from kgstore.records import ClassSpec
from lacq.core.draws import draw_examples, oracle_images
from rulelearn.pairs import pair_rows

DEFAULT_PAIRS = 10
MAX_PAIR_LENGTH = 1000
_SEPARATORS = ":,\t "

Pair = tuple[str, ...]


def drawn_pairs(snapshot: Snapshot, spec: ClassSpec, count: int) -> list[Pair]:
    graph = snapshot.nameless
    edges = np.column_stack(graph.pairs(spec.name))
    if not len(edges):
        hint = did_you_mean(spec.name, graph.relations) or "; for a new one, give --examples SUBJECT:OBJECT,..."
        raise InputError(f"no edge has the relation {spec.name!r}{hint}")
    if count < 1:
        raise InputError("a relation needs at least one example")
    if not spec.simulated:
        return []  # every edge with the name is an example, now and after later ingests
    edges = np.unique(edges, axis=0)
    image_of = graph.image_of[edges[:, 0]]
    preferred = np.flatnonzero(~oracle_images(snapshot, spec.seed)[image_of])
    eligible = preferred if len(preferred) >= count else np.arange(len(edges))
    chosen = edges[draw_examples(eligible, image_of, count, spec.seed, spec.name)]
    return sorted(tuple(graph.object_ids.take(pair).to_pylist()) for pair in chosen)


def given_pairs(graph: Graph, examples: Sequence[str | Sequence[str]]) -> list[Pair]:
    """Each example is two ids, or text that joins them. Ids may hold colons, so every way to split it is tried."""
    readings = [_readings(example) for example in ([examples] if isinstance(examples, str) else examples)]
    ids = sorted({object_id for _, pairs in readings for pair in pairs for object_id in pair})
    row_of = {object_id: row for object_id, row in zip(ids, graph.rows_of(ids), strict=True) if row >= 0}
    chosen = set()
    for text, pairs in readings:
        real = [pair for pair in pairs if row_of.keys() >= set(pair)]
        if len(real) != 1:
            fault = "can be read as more than one pair" if real else "is not the ids of two objects"
            raise InputError(f"the example {text!r} {fault}; write a pair as SUBJECT:OBJECT")
        chosen.add(real[0])
    found = sorted(chosen)
    rows = np.array([[row_of[object_id] for object_id in pair] for pair in found], dtype=int).reshape(-1, 2)
    for at in np.flatnonzero(pair_rows(graph, *rows.T) < 0):
        raise InputError(f"{found[at][0]!r} and {found[at][1]!r} are not two different objects of one image")
    return found


def _readings(example: str | Sequence[str]) -> tuple[str, list[Pair]]:
    if not isinstance(example, str):
        ids = tuple(map(str, example))
        return ":".join(ids), [ids] if len(ids) == 2 else []
    if len(example) > MAX_PAIR_LENGTH:
        raise InputError(f"an example pair has at most {MAX_PAIR_LENGTH:,} characters")
    cuts = (at for at, letter in enumerate(example) if letter in _SEPARATORS)
    return example, list({(example[:at].strip(), example[at + 1 :].strip()) for at in cuts})
