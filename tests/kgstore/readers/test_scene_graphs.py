"""The traps of GQA, Visual Genome and VRD."""

import json

import pytest

from kgstore.errors import InputError
from kgstore.readers import read_dataset
from kgstore.scenes import Counts
from tests.kgstore.readers import samples
from tests.kgstore.readers.samples import STREET, Picture, Thing, dump

BOX = {"x": 1, "y": 2, "w": 3, "h": 4}


def edges(dataset):
    return sorted(tuple(edge.values()) for edge in dataset.scenes.edges.to_pylist())


def column(dataset, name):
    objects = dataset.scenes.objects
    return dict(zip(objects["id"].to_pylist(), objects[name].to_pylist(), strict=True))


def test_real_gqa(data):
    dataset = read_dataset(data / "gqa")
    assert dataset.scenes.counts == Counts(8000, 132_678, 24_381)
    assert len(dataset.known) == 50
    assert "car" in dataset.known


def test_real_vrd(data):
    dataset = read_dataset(data / "vrd")
    assert (len(dataset.scenes.images), len(dataset.scenes.edges)) == (5000, 37_993 - 654 - 109)
    assert dataset.left_out == {"repeated edges": 654, "edges from an object to itself": 109}
    assert (dataset.known, dataset.scenes.images["width"].null_count) == (None, 0)
    sizes = {image["id"]: image for image in dataset.scenes.images.to_pylist()}
    boxes = [(o, sizes[o["image_id"]]) for o in dataset.scenes.objects.to_pylist()]
    inside = sum(o["x"] + o["w"] <= image["width"] and o["y"] + o["h"] <= image["height"] for o, image in boxes)
    assert inside > 0.99 * len(boxes)


def test_real_visual_genome(data):
    dataset = read_dataset(data / "visual-genome")
    dropped = dataset.left_out["repeated edges"] + dataset.left_out["edges from an object to itself"]
    assert (len(dataset.scenes.images), len(dataset.scenes.edges) + dropped) == (49, 1606)
    assert dataset.scenes.objects["name"].null_count == 0
    assert len(read_dataset(data / "visual-genome" / "objects.json").scenes.objects) == 460


def test_gqa_relations_as_a_dict_numeric_targets_and_unsound_edges(tmp_path):
    content = samples.gqa_content(STREET)
    targets = [12, "12", "11", "21", "99"]
    content["1"]["objects"]["11"]["relations"] = {str(n): {"name": "on", "object": o} for n, o in enumerate(targets)}
    dataset = read_dataset(dump(tmp_path / "a.json", content))
    assert edges(dataset) == [("11", "on", "12"), ("12", "of", "11"), ("21", "near", "22")]
    reasons = ["repeated edges", "edges from an object to itself", "edges between two images", "dangling edges"]
    assert dataset.left_out == dict.fromkeys(reasons, 1)


def test_gqa_names_the_place_of_a_wrong_value(tmp_path):
    content = samples.gqa_content(STREET)
    content["2"]["objects"]["22"]["w"] = "wide"
    with pytest.raises(InputError, match=r"a\.json: image '2': Expected `float.*\.w"):
        read_dataset(dump(tmp_path / "a.json", content))


def test_gqa_withholds_only_where_every_object_is_named(tmp_path):
    names = ["z", "z", *(f"name {number:02}" for number in reversed(range(60)))]
    content = samples.gqa_content([Picture(1, [Thing(n, name, (0, 0, 1, 1)) for n, name in enumerate(names)], [])])
    assert read_dataset(dump(tmp_path / "a.json", content)).known == ("z", *sorted(names)[:49])
    content["1"]["objects"]["0"] = {**BOX, "lacq": {"class": "guess"}}
    dataset = read_dataset(dump(tmp_path / "a.json", content))
    assert (dataset.known, column(dataset, "name")["0"]) == (None, None)


def test_gqa_splits_are_read_together_and_must_agree(tmp_path):
    dump(tmp_path / "train_sceneGraphs.json", samples.gqa_content(STREET[:1]))
    samples.gqa(tmp_path, STREET)
    dataset = read_dataset(tmp_path)
    assert dataset.scenes.counts == Counts(2, 4, 2)
    assert dataset.left_out == {"repeated images": 1, "repeated objects": 2, "repeated edges": 1}
    samples.gqa(tmp_path, [Picture(1, [Thing(11, "bus", (2, 4, 30, 20))], [])])
    with pytest.raises(InputError, match="object '11' appears twice, with name 'car' and 'bus'"):
        read_dataset(tmp_path)


def test_object_ids_that_restart_in_each_image_are_kept_apart(tmp_path):
    world = [p._replace(things=[t._replace(id=at) for at, t in enumerate(p.things)]) for p in STREET]
    assert edges(read_dataset(samples.gqa(tmp_path, world))) == [("1:1", "of", "1:0"), ("2:0", "near", "2:1")]


def test_an_unusable_box_costs_only_the_box_and_overlong_text_is_refused(tmp_path):
    dataset = read_dataset(samples.gqa(tmp_path, [Picture(1, [Thing(1, "car", (0, 0, 5, -5))], [])]))
    assert (column(dataset, "x"), list(dataset.left_out.values())) == ({"1": None}, [1])
    with pytest.raises(InputError, match=r"a name that starts 'xxx.* limit of 2,000 bytes"):
        read_dataset(samples.gqa(tmp_path, [Picture(1, [Thing(1, "x" * 2001, (0, 0, 5, 5))], [])]))


def test_one_endpoint_has_name_and_the_other_names(tmp_path):
    ends = {"subject": {"object_id": 1, "name": "Man ", **BOX}, "object": {"object_id": 2, "names": ["ｈat"], **BOX}}
    records = [{"relationships": [{"predicate": "IS  WEARING", **ends}], "image_id": 7}]
    dataset = read_dataset(dump(tmp_path / "relationships.json", records))
    assert (column(dataset, "name"), edges(dataset)) == ({"1": "man", "2": "hat"}, [("1", "is wearing", "2")])


def test_genome_merged_ids_aliases_and_dangling_edges(tmp_path):
    listed = [
        {"object_id": 1, "names": ["tyre"], "merged_object_ids": [5], **BOX},
        {"object_id": 2, "names": ["auto"], **BOX},
    ]
    dump(tmp_path / "objects.json", [{"image_id": 7, "objects": listed}])
    old = {"object_id": 5, "names": ["wheel"], "attributes": ["Black", "black "], **BOX, "x": 9}
    links = [{"predicate": "ontop", "subject_id": 5, "object_id": target} for target in (2, 3)]
    dump(tmp_path / "scene_graphs.json", [{"image_id": 7, "objects": [old], "relationships": links}])
    (tmp_path / "object_alias.txt").write_text("tire,tyre\ncar,auto\nvehicle,car\n")
    (tmp_path / "relationship_alias.txt").write_text("on,ontop\n")
    dataset = read_dataset(tmp_path)
    assert (column(dataset, "name"), edges(dataset)) == ({"1": "tire", "2": "car"}, [("1", "on", "2")])
    assert (column(dataset, "attributes")["1"], column(dataset, "x")["1"]) == (["black"], 1)
    assert dataset.left_out == {"objects that were merged into others": 1, "dangling edges": 1}


def test_genome_images_have_sizes_and_files(tmp_path):
    samples.genome_files(tmp_path, STREET)
    assert read_dataset(tmp_path).scenes.images.to_pylist()[0] == {
        "id": "1",
        "width": 64,
        "height": 48,
        "file": "1.jpg",
    }


def test_vrd_needs_its_vocabularies_and_numbers_within_them(tmp_path):
    file = samples.vrd(tmp_path, STREET)
    content = json.loads(file.read_bytes())
    content["2.jpg"][0]["subject"]["category"] = -1
    with pytest.raises(InputError, match=r"image '2\.jpg': category -1 is not from 0 to 3"):
        read_dataset(dump(file, content))
    (tmp_path / "predicates.json").unlink()
    with pytest.raises(InputError, match=r"predicates\.json must lie beside it"):
        read_dataset(file)
