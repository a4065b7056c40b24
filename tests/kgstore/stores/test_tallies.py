from kgstore.rules.cypher import rule_as_cypher
from kgstore.rules.parser import parse_rule
from kgstore.stores.tallies import SHAPES, images_of, with_tallies
from lacq.workspace.workspace import digest
from tests.kgstore.strategies import scenes_of


def test_an_image_counts_its_own_objects_and_each_attribute_once_for_each():
    wide = {"x": 0.0, "y": 0.0, "w": 90.0, "h": 20.0}
    scenes = scenes_of(
        [
            {"id": "a", "image_id": "1", "attributes": ["red", "old", "red"], **wide},
            {"id": "b", "image_id": "2"},
            {"id": "c", "image_id": "1", "attributes": ["red"], **wide},
        ],
        [("a", "on", "c")],
    )
    first, second = with_tallies(scenes, *images_of(scenes)).to_pylist()
    assert (first["objects"], first["relations"], first["tokens"]) == (2, 1, "<red><old><red>")
    assert first["shapes"] == [2 * (name in ("box_wide", "box_lying", "box_large", "box_high")) for name in SHAPES]
    assert (second["objects"], second["shapes"], second["tokens"]) == (1, [0] * len(SHAPES), "")


def test_the_stored_shapes_still_mean_the_same():
    """If a test must change, stored tallies become wrong: raise the workspace's format, and count them again."""
    tests = [rule_as_cypher(parse_rule(f"t(X) <- {name}(X)"), "").split("WHERE ")[1].splitlines()[0] for name in SHAPES]
    assert digest(tests) == "2ae466227ca5745a9b29169a"
