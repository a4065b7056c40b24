"""GQA scene graphs. The data is written as it came, and labels go in each object's `lacq` key."""

from collections.abc import Iterator

from kgstore.comparing import Column
from kgstore.scenes import BOX_COLUMNS
from kgstore.writers.blocks import Block, Blocks
from kgstore.writers.labelling import Labelling
from kgstore.writers.text import enclosed, grouped, joined, json_objects, json_values

OPENING = b"{\t \t"  # the format has no room for a mark of who wrote it, but no other writer leaves this blank space


def write(labelling: Labelling) -> Iterator[bytes]:
    yield from enclosed(OPENING, map(_scenes, Blocks(labelling)), b"}\n")


def _scenes(block: Block) -> Column:
    own = {key: json_values(block.objects[key]) for key in ("name", *BOX_COLUMNS, "attributes")}
    objects = json_objects(own | {"relations": block.listed(block.edges), "lacq": block.learned()})
    members = grouped(joined(json_values(block.objects["id"]), ":", objects), block.image_of, len(block.images))
    about = {key: json_values(block.images[key]) for key in ("width", "height", "file")}
    return joined(json_values(block.images["id"]), ":", json_objects(about | {"objects": joined("{", members, "}")}))
