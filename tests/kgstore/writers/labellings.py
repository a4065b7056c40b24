"""Labellings to write: made by hand, or drawn with hostile text throughout."""

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st

from kgstore.matrices import snapshot_of
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes
from kgstore.writers import WRITERS
from kgstore.writers.labelling import Labelling, Ranking
from tests.kgstore.strategies import HOSTILE

TEXTS = st.sampled_from(
    [*HOSTILE, "=1+1", "@x", "-3", "-3+A1", "a,b", "a;b", "\t\r\x01", "../up", "0", "7", "007", "9" * 20, "no", "Car"]
) | st.text(min_size=1, max_size=6)
_LENGTHS = st.integers(1, 50).map(float) | st.floats(0.5, 50)
_BOXES = st.tuples(st.floats(0, 50), st.floats(0, 50), _LENGTHS, _LENGTHS)
_AGGREGATES = st.tuples(st.floats(0, 1), st.sampled_from(["model", "model", "answer", "example"]))


def labelling_of(scenes, classes, relations=None, photograph=lambda image_id, file: None, **options):
    """`classes` and `relations` give each name's labels as {ids: (probability, source)}."""
    graph, relations = snapshot_of(scenes).nameless, relations or {}

    def ranking(name):
        labels = sorted((classes | relations)[name].items(), key=lambda label: -label[1][0])
        rows = np.array([graph.rows_of(ids) for ids, _ in labels], np.int32).reshape(-1, 1 + (name in relations))
        sources = pa.array([source for _, (_, source) in labels], pa.string()).dictionary_encode()
        return Ranking(rows, np.array([probability for _, (probability, _) in labels], float), sources)

    return Labelling(graph, tuple(classes), tuple(relations), ranking, lambda: scenes, photograph, **options)


def written(format, labelling, folder):
    path = folder / ("out" if format in ("yolo", "voc") else "out.json")
    WRITERS[format].write(labelling, path)
    return path


@st.composite
def labelled_scenes(draw, always_placed=False):
    """Scenes, and the labels of some classes and relations."""
    sizes = st.just((100.0, 120.5)) if always_placed else st.sampled_from([(100.0, 120.5), (None, None)])
    image_ids = draw(st.lists(TEXTS, min_size=1, max_size=4, unique=True))
    images = [(image_id, *draw(sizes), draw(st.none() | TEXTS)) for image_id in image_ids]
    words = draw(st.lists(TEXTS, min_size=4, max_size=4, unique=True))
    boxes = _BOXES if always_placed else _BOXES | st.just((None,) * 4)
    objects = [
        (
            object_id,
            draw(st.sampled_from(image_ids)),
            draw(st.sampled_from([None, None, *words[:2]])),
            *draw(boxes),
            draw(st.lists(TEXTS, max_size=2, unique=True)),
        )
        for object_id in draw(st.lists(TEXTS, min_size=always_placed, max_size=8, unique=True))
    ]
    pairs = [(a[0], b[0]) for a in objects for b in objects if a[0] != b[0] and a[1] == b[1]]

    def some(keys, values):
        return draw(st.dictionaries(st.sampled_from(keys), values)) if keys else {}

    edges = [(subject, relation, other) for (subject, other), relation in some(pairs, TEXTS).items()]
    tables = (
        pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
        for rows, schema in ((images, IMAGES), (objects, OBJECTS), (edges, EDGES))
    )
    classes = {name: some([row[:1] for row in objects], _AGGREGATES) for name in words[1:3]}
    return Scenes(*tables), classes, {words[3]: some(pairs, _AGGREGATES)}
