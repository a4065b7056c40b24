"""Joining Visual Genome's mentions of an object, which may lie in several files and many times in one.

Its entry in a list of objects counts first, then the stored object, and last a copy inside a relationship
or a list of attributes. Attributes are gathered from all of them.
"""

import unicodedata
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column, among, codes, is_first, mask, with_columns
from kgstore.graph import Rows
from kgstore.readers.columns import joined
from kgstore.scenes import OBJECTS

LISTED, STORED, COPIED = range(3)
MENTIONS = pa.schema([*OBJECTS, ("rank", pa.int8()), ("merged_ids", pa.list_(pa.string()))])


def joined_mentions(mentions: pa.Table, edges: pa.Table, left_out: Counter[str]) -> tuple[pa.Table, pa.Table]:
    """One row for each object, and the edges, with merged ids replaced by the id that took them over."""
    merges = mentions.select(["image_id", "id"]).take(pc.list_parent_indices(mentions["merged_ids"]))
    merges = merges.append_column("former", pc.list_flatten(mentions["merged_ids"]))
    ids = _current(mentions, "id", merges)
    is_merged = mask(pc.not_equal(ids, mentions["id"]))
    left_out["objects that were merged into others"] += len(mentions["id"].filter(is_merged).unique())
    (image_of,), (id_of,) = codes(mentions["image_id"]), codes(ids)
    keys = (id_of.astype(np.int64) + 1) * (int(image_of.max(initial=0)) + 2) + image_of
    rank = mentions["rank"].to_numpy() + is_merged * np.int8(COPIED + 1)
    order = np.lexsort((rank, keys))
    is_best = np.diff(keys[order], prepend=keys.min(initial=0) - 1) != 0
    attributes = _attributes(mentions["attributes"].take(order), np.cumsum(is_best) - 1)
    objects = with_columns(mentions, id=ids).select(OBJECTS.names[:-1]).take(order[is_best])
    ends = {end: _current(edges, end, merges) for end in ("subject_id", "object_id")}
    return objects.append_column("attributes", attributes), with_columns(edges, **ends)


def _current(rows: pa.Table, column: str, merges: pa.Table) -> Column:
    is_former = among(rows[column], merges["former"])
    if not is_former.any():
        return rows[column]
    found = rows.select(["image_id", column]).filter(is_former)
    merge = pc.index_in(
        joined(found["image_id"], found[column]), value_set=joined(merges["image_id"], merges["former"])
    )
    ids = pc.coalesce(merges["id"].take(merge), found[column]).combine_chunks()
    return pc.replace_with_mask(rows[column].combine_chunks(), pa.array(is_former), ids)


def _attributes(lists: pa.ChunkedArray, object_of: Rows) -> pa.Array:
    """For each object, the distinct attributes of its mentions, which are adjacent."""
    words = normalised(pc.list_flatten(lists), {})
    bearers = object_of[np.asarray(pc.list_parent_indices(lists))]
    keep = is_first(bearers * len(words) + codes(words)[0]) & mask(pc.not_equal(words, ""))
    starts = np.searchsorted(bearers[keep], np.arange(object_of.max(initial=-1) + 2)).astype(np.int32)
    return pa.ListArray.from_arrays(starts, words.filter(keep).combine_chunks())


def normalised(words: pa.ChunkedArray, aliases: Mapping[str, str]) -> pa.ChunkedArray:
    distinct = words.unique().drop_null()
    tidied = [aliases.get(word, word) for word in map(tidy, distinct.to_pylist())]
    return pa.array(tidied, pa.string()).take(pc.index_in(words, value_set=distinct))


def tidy(word: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", word).lower().split())
