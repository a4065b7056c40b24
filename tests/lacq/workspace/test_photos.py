import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from kgstore.readers.photo_paths import PhotoFinder, photo_path
from kgstore.readers.photographs import read_header
from kgstore.readers.photographs import turned as turned_boxes
from kgstore.readers.source import File
from lacq.workspace.photos import PhotoError, crop, open_photo

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
UPRIGHT = Image.fromarray(PIXELS)
AS_STORED = {3: Image.Transpose.ROTATE_180, 6: Image.Transpose.ROTATE_90, 8: Image.Transpose.ROTATE_270}


def turned(folder, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    UPRIGHT.transpose(AS_STORED[orientation]).save(folder / "turned.png", exif=exif)
    return folder / "turned.png"


@pytest.fixture
def folder(tmp_path):
    for place in ("photos/7.JPG", "photos/train/a.png", "photos/b.png", "private.jpg", "disk/elsewhere.avif"):
        (tmp_path / place).parent.mkdir(exist_ok=True)
        (tmp_path / place).touch()
    (tmp_path / "photos/link.jpg").symlink_to(tmp_path / "private.jpg")
    (tmp_path / "photos/linked").symlink_to(tmp_path / "disk")
    (tmp_path / "photos/up").symlink_to(tmp_path)
    (tmp_path / "photos/loop.jpg").symlink_to("loop.jpg")
    return tmp_path / "photos"


@pytest.mark.parametrize(
    ("image_id", "file", "place"),
    [
        ("7", None, "7.JPG"),
        ("7", "7.png", "7.JPG"),
        ("1", "link.jpg", "link.jpg"),
        ("1", "elsewhere.avif", "linked/elsewhere.avif"),
        ("1", "http://example.org/train/a.png", "train/a.png"),
        ("7", "train/a.png", "train/a.png"),
        ("1", "train\\a.png", "train/a.png"),
        ("1", "C:\\data\\b.png", "b.png"),
        ("b.png", None, "b.png"),
    ],
)
def test_a_photograph_is_found_by_file_or_by_id(folder, image_id, file, place):
    assert photo_path([folder / "absent", folder], image_id, file) == folder / place


@pytest.mark.parametrize("name", ["../private", "linked/../private", "loop", "{}/private", "a\0b", "x" * 5000, "train"])
def test_no_name_leads_out_of_the_folder(folder, name):
    name = name.format(folder.parent)
    assert photo_path([folder], name, None) is None
    assert photo_path([folder], "1", f"{name}.jpg") is None


def test_a_missing_photograph_is_never_replaced_by_another_images(tmp_path):
    for place in ("1.jpg", "cam1/0001.jpg"):
        (tmp_path / place).parent.mkdir(exist_ok=True)
        (tmp_path / place).touch()
    assert photo_path([tmp_path], "1", "0.jpg") is None
    files = ["/data/cam1/0001.jpg", "/data/cam2/0001.jpg"]
    for folder in (tmp_path, tmp_path / "cam1"):
        assert [PhotoFinder([folder], files)("7", file) for file in files] == [tmp_path / "cam1/0001.jpg", None]


@pytest.mark.parametrize("orientation", AS_STORED)
def test_a_photograph_is_turned_upright(tmp_path, orientation):
    photo = open_photo(turned(tmp_path, orientation), (60, 40))
    assert np.array_equal(crop(photo, (10, 5, 20, 15)), PIXELS[5:20, 10:30])


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_every_file_type_has_one_size_and_orientation(tmp_path, suffix, orientation):
    stored, exif = Image.new("RGB", (40, 60)), Image.Exif()
    stored.paste("white", (4, 6, 16, 30))
    exif[0x0112] = orientation
    stored.save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert read_header(File.at(path)) == (60, 40, orientation)
    assert open_photo(path).size == (60, 40)
    (upright,) = turned_boxes(np.array([[0.1, 0.1, 0.3, 0.4]]), orientation) * (60, 40, 60, 40)
    as_stored = crop(open_photo(path, (40, 60)), (4, 6, 12, 24), (40, 60))
    for part in (crop(open_photo(path), upright.round()), as_stored):
        assert part.size == (24, 12)
        assert np.mean(part) > 240


def test_boxes_drawn_before_the_turn_give_the_same_upright_crop(tmp_path):
    photo = open_photo(turned(tmp_path, 6), (40, 60))
    assert np.array_equal(crop(photo, (5, 30, 15, 20), (40, 60)), PIXELS[5:20, 10:30])


def test_a_box_follows_a_resized_photograph():
    assert np.array_equal(crop(UPRIGHT, (40, 20, 80, 60), (240, 160)), PIXELS[5:20, 10:30])
    assert np.array_equal(crop(UPRIGHT, (10, 10, 20, 10), (math.nan, None), padding=0.5), PIXELS[5:25, 0:40])


@given(st.tuples(st.floats(), st.floats(), st.floats(min_value=0), st.floats(min_value=0)), st.sampled_from([0, 0.1]))
def test_a_crop_is_never_empty_or_larger_than_the_photograph(box, padding):
    part = crop(UPRIGHT, box, padding=padding)
    assert part is None or (0 < part.width <= 60 and 0 < part.height <= 40)


def test_sixteen_bit_grey_keeps_its_shades(tmp_path):
    Image.fromarray(np.array([[0, 0x8000, 0xFFFF]], np.uint16)).save(tmp_path / "deep.png")
    assert np.asarray(open_photo(tmp_path / "deep.png"))[0, :, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize("kept", [0, 10, 900])
def test_a_cut_off_file_is_refused_by_name(tmp_path, kept):
    UPRIGHT.save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:kept])
    with pytest.raises(PhotoError, match=r"cut\.jpg"):
        open_photo(tmp_path / "cut.jpg")


def test_a_subfolder_serves_only_where_there_is_no_doubt(tmp_path):
    for place in ("train/a.jpg", "train/b.jpg", "val/b.jpg", "val/c.jpg"):
        (tmp_path / place).parent.mkdir(exist_ok=True)
        (tmp_path / place).touch()
    assert photo_path([tmp_path], "7", "a.jpg") == photo_path([tmp_path], "a") == tmp_path / "train/a.jpg"
    assert photo_path([tmp_path], "7", "val/b.jpg") == tmp_path / "val/b.jpg"
    assert photo_path([tmp_path], "7", "b.jpg") is None
    assert photo_path([tmp_path], "7", "train/c.jpg") is None
