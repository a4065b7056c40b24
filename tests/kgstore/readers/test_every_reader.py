"""What holds for every format: the same scenes come back, however the file was saved, and broken files are refused."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgstore.errors import InputError
from kgstore.readers import read_dataset
from tests.kgstore.readers import samples
from tests.kgstore.readers.samples import STREET, WRITERS, hostile_words, plain_words, worlds
from tests.kgstore.writers.labellings import labelling_of, written

every_writer = pytest.mark.parametrize("write", WRITERS)
WITHOUT_EDGES = (samples.coco, samples.yolo, samples.voc)
WITHOUT_ATTRIBUTES = (*WITHOUT_EDGES, samples.vrd)
NORMALISING = (samples.genome_files, samples.genome_graphs, samples.yolo)
NOT_JSON = [samples.yolo, samples.voc, samples.csv_tables, samples.parquet_tables]
JSON_WRITERS = [write for write in WRITERS if write not in NOT_JSON]


def content(scenes):
    """Objects and edges, told apart by image and box, since some formats have no ids."""
    objects = scenes.objects.to_pylist()
    key = {o["id"]: (int(o["image_id"].removesuffix(".jpg")), (o["x"], o["y"], o["w"], o["h"])) for o in objects}
    assert len(key) == len(objects)
    return (
        sorted((*key[o["id"]], o["name"], tuple(o["attributes"])) for o in objects),
        sorted((key[e["subject_id"]], e["relation"], key[e["object_id"]]) for e in scenes.edges.to_pylist()),
    )


def expected(world, write):
    objects = [
        (p.id, t.box, t.name, () if write in WITHOUT_ATTRIBUTES else t.attributes) for p in world for t in p.things
    ]
    edges = [((p.id, p.things[s].box), r, (p.id, p.things[o].box)) for p in world for s, r, o in p.edges]
    return sorted(objects), [] if write in WITHOUT_EDGES else sorted(edges)


@every_writer
@settings(max_examples=15)
@given(data=st.data())
def test_random_scenes_come_back(write, data):
    world = data.draw(worlds(plain_words if write in NORMALISING else hostile_words))
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), world)
        dataset = read_dataset(folder)
    assert content(dataset.scenes) == expected(world, write)
    assert dataset.left_out == {}


@every_writer
@settings(max_examples=40)
@given(data=st.data())
def test_a_damaged_byte_gives_scenes_or_one_line(write, data):
    with tempfile.TemporaryDirectory() as folder:
        file = write(Path(folder), STREET)
        damaged = bytearray(file.read_bytes())
        damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.sampled_from(b'\x00\xff\n "-9,[{x'))
        file.write_bytes(damaged)
        assert_sound_or_refused(folder)


@pytest.mark.parametrize("write", JSON_WRITERS)
@settings(max_examples=40)
@given(data=st.data())
def test_a_wrong_value_gives_scenes_or_one_line(write, data):
    def changed(value):
        if not value or not isinstance(value, dict | list) or data.draw(st.integers(0, 5)) == 5:
            return data.draw(st.sampled_from([None, "", "x", -1, 1.5, 10**30, 1e308, True, [], {}, [None], [[1]]]))
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = changed(value[key])
        return value

    with tempfile.TemporaryDirectory() as folder:
        file = write(Path(folder), STREET)
        samples.dump(file, changed(json.loads(file.read_bytes())))
        assert_sound_or_refused(folder)


def assert_sound_or_refused(folder):
    try:
        dataset = read_dataset(folder)
    except InputError as error:
        assert folder in str(error)
        assert "\n" not in str(error)
    else:
        scenes = dataset.scenes
        if format := {"COCO": "coco", "YOLO": "yolo", "Pascal VOC": "voc", "GQA": "gqa"}.get(dataset.format):
            with suppress(InputError):  # whatever was kept can be written, or is refused in one line too
                written(format, labelling_of(scenes, {}, records=dataset.records), Path(folder))
        image_of = dict(zip(scenes.objects["id"].to_pylist(), scenes.objects["image_id"].to_pylist(), strict=True))
        assert len(image_of) == len(scenes.objects)
        assert set(image_of.values()) <= set(scenes.images["id"].to_pylist())
        assert all(image_of[e["subject_id"]] == image_of[e["object_id"]] for e in scenes.edges.to_pylist())


@every_writer
def test_a_zip_reads_like_its_folder(write, tmp_path):
    write(tmp_path / "top" / "inner", STREET)
    samples.dump(tmp_path / "top" / "__MACOSX" / "._val_sceneGraphs.json", "resource fork")
    archive = shutil.make_archive(str(tmp_path / "data"), "zip", tmp_path / "top")
    assert read_dataset(archive).scenes == read_dataset(tmp_path / "top" / "inner").scenes


@every_writer
def test_a_byte_order_mark_and_windows_lines_change_nothing(write, tmp_path):
    write(tmp_path, STREET)
    for file in tmp_path.rglob("*.*"):
        if file.suffix not in (".png", ".parquet"):
            file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\r", b"").replace(b"\n", b"\r\n") + b"\r\n")
    assert content(read_dataset(tmp_path).scenes) == expected(STREET, write)


@pytest.mark.parametrize("write", JSON_WRITERS)
def test_numbers_may_be_floats_and_the_file_may_be_named_alone(write, tmp_path):
    file = write(tmp_path, STREET)
    before = read_dataset(file).scenes
    samples.dump(file, json.loads(file.read_bytes(), parse_int=float))
    assert read_dataset(file).scenes == before


@pytest.mark.parametrize("write", JSON_WRITERS)
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: text[:3], "cut off"),
        (lambda text: b"", "empty"),
        (lambda text: b"<!DOCTYPE html><html>403</html>", "HTML"),
        (lambda text: b"[" * 200_000, "nested too deeply|Expected `object`"),
        (lambda text: b'{"a":' * 200_000, "nested too deeply"),
        (lambda text: text.decode().encode("utf-16"), "UTF-16"),
    ],
)
def test_a_broken_file_is_refused_by_name(write, damage, cause, tmp_path):
    file = write(tmp_path, STREET)
    file.write_bytes(damage(file.read_bytes()))
    for path in (file, tmp_path):
        with pytest.raises(InputError, match=f"{file.name}: .*({cause})"):
            read_dataset(path)


@pytest.mark.parametrize("write", NOT_JSON)
def test_an_error_page_in_place_of_other_files_is_refused(write, tmp_path):
    file = write(tmp_path, STREET)
    file.write_text("<html><body>Not found</body></html>")
    with pytest.raises(InputError, match=f"{file.name}: .*HTML"):
        read_dataset(tmp_path)
