"""Counting what a dataset has and an export's format has no room for."""

import numpy as np
import pyarrow.compute as pc

from kgstore.comparing import among, mask
from kgstore.source_records import COCO, VOC, YOLO
from kgstore.writers.labelling import Labelling

_ONLY_IN = {
    COCO: {
        "masks": r'"segmentation"\s*:\s*(\{|\[\s*[^\s\]])',
        "sets of keypoints": r'"keypoints"\s*:\s*\[\s*[^\s\]]',
    },
    YOLO: {"polygons or sets of keypoints": r"^(\S+\s+){5}\S"},
    VOC: {"objects' parts": "<part>"},
}


def count_omissions(labelling: Labelling, format: str, *, holds_graph: bool) -> None:
    """`holds_graph` says that the export has every object, with its attributes and relations."""
    graph, left_out = labelling.graph, labelling.left_out
    for other in (other for other in _ONLY_IN if other != format):
        objects = labelling.own_records(other).objects
        is_here, is_crowd = among(objects["image_id"], graph.image_ids), mask(objects["is_crowd"])
        if len(objects):
            left_out[f"crowd regions, which only {other} holds"] += int(np.sum(is_here & is_crowd))
            for what, pattern in _ONLY_IN[other].items():
                is_found = mask(pc.match_substring_regex(objects["record"], pattern))
                left_out[f"{what}, which only {other} holds"] += int(np.sum(is_here & is_found & ~is_crowd))
    if not holds_graph:
        has_record = among(graph.object_ids, labelling.own_records(format).objects["id"])
        left_out["annotated relations"] += len(graph.edges)
        bearers = graph.bearers[
            :, [at for at, name in enumerate(graph.attributes) if (format, name) != (VOC, "difficult")]
        ]
        left_out["attributes"] += int(np.sum(~has_record[bearers.indices]))
        left_out["learned relations, for which this format has no room"] += len(labelling.relations)
