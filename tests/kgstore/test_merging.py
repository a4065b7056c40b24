from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgstore.checking import check
from kgstore.errors import InputError
from kgstore.merging import merge, of_images
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes

ids = st.sampled_from("abcde")
places = st.tuples(st.sampled_from("123"), st.sampled_from(["car", "bus", None]))
drafts = st.tuples(st.dictionaries(ids, places), st.lists(st.tuples(ids, st.sampled_from(["on", "of"]), ids)))


def checked(objects, edges):
    images = [{"id": image} for image in sorted({image for image, _ in objects.values()})]
    rows = [{"id": id, "image_id": image, "name": name} for id, (image, name) in objects.items()]
    links = [dict(zip(EDGES.names, edge, strict=True)) for edge in edges]
    tables = (pa.Table.from_pylist(*part) for part in ((images, IMAGES), (rows, OBJECTS), (links, EDGES)))
    return check(Scenes(*tables), Counter())


def plain(scenes):
    objects = {row["id"]: (row["image_id"], row["name"]) for row in scenes.objects.to_pylist()}
    edges = {tuple(row.values()) for row in scenes.edges.to_pylist()}
    assert (len(objects), len(edges)) == (len(scenes.objects), len(scenes.edges))
    return objects, edges


def sound(objects, edges):
    return {(s, r, o) for s, r, o in edges if s != o and {s, o} <= set(objects) and objects[s][0] == objects[o][0]}


@given(drafts)
def test_checking_keeps_exactly_the_sound_edges(draft):
    assert plain(checked(*draft)) == (draft[0], sound(*draft))


@given(drafts, drafts, st.booleans())
def test_merging_agrees_with_plain_sets_and_touches_every_image_that_changes(first, second, whole_images):
    stored, new = checked(*first), checked(*second)
    (old, old_edges), (fresh, fresh_edges) = plain(stored), plain(new)
    if any(old.get(id, place) != place for id, place in fresh.items()):
        with pytest.raises(InputError, match="already in the workspace"):
            merge(stored, new)
    merged = merge(stored, new, replace=True, redrawn=new.images["id"] if whole_images else None)
    redrawn = {image for image, _ in fresh.values() if whole_images}
    objects = {id: place for id, place in old.items() if place[0] not in redrawn or place[1] is None} | fresh
    edges = {
        edge for edge in sound(objects, old_edges) if not (whole_images and set(edge[::2]) <= set(fresh))
    } | fresh_edges
    assert plain(merged.scenes) == (objects, edges)
    for image in set("123") - set(merged.touched.to_pylist()):
        assert plain(of_images(merged.scenes, pa.array([image]))) == plain(of_images(stored, pa.array([image])))
    assert not len(merge(merged.scenes, new).touched)
