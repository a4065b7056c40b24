import zipfile

import pytest

from kgstore.errors import InputError
from kgstore.readers import read_dataset
from tests.kgstore.readers.samples import STREET, dump, genome_files, gqa


def zipped(path, name, content, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression, compresslevel=9) as archive:
        archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", ["../up.json", "/root.json", "a/../../up.json", "..\\up.json", "C:/up.json"])
def test_a_zip_may_not_point_outside_itself(name, tmp_path):
    with pytest.raises(InputError, match=r"a\.zip: .*up|root.* points outside"):
        read_dataset(zipped(tmp_path / "a.zip", name, "{}"))


def test_a_zip_that_expands_without_bound_is_refused_by_its_listing(tmp_path):
    with pytest.raises(InputError, match=r"'sceneGraphs\.json' expands to 135,266,304 bytes"):
        read_dataset(zipped(tmp_path / "a.zip", "sceneGraphs.json", bytes(129 << 20)))


def test_a_zip_that_understates_its_size_is_refused(tmp_path):
    path = zipped(tmp_path / "a.zip", "sceneGraphs.json", b" " * 1_000_000)
    path.write_bytes(path.read_bytes().replace((1_000_000).to_bytes(4, "little"), (10).to_bytes(4, "little")))
    with pytest.raises(InputError, match=r"a\.zip: the archive is damaged"):
        read_dataset(path)


def test_a_zip_that_is_cut_off_or_cannot_be_bounded_is_refused(tmp_path):
    path = zipped(tmp_path / "a.zip", "sceneGraphs.json", "{}", zipfile.ZIP_BZIP2)
    with pytest.raises(InputError, match="unpack the archive first"):
        read_dataset(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cut off"):
        read_dataset(path)


def test_what_is_no_dataset_is_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match="missing: no such file"):
        read_dataset(tmp_path / "missing")
    with pytest.raises(InputError, match="none of those that lacq reads"):
        read_dataset(tmp_path)
    with pytest.raises(InputError, match=r"other\.json: its layout"):
        read_dataset(dump(tmp_path / "other.json", {"a": 1}))
    with pytest.raises(InputError, match="no image or object"):
        read_dataset(dump(tmp_path / "val_sceneGraphs.json", {}))


def test_a_long_run_of_bare_values_is_refused_before_it_is_listed(tmp_path, monkeypatch):
    monkeypatch.setattr("kgstore.readers.json_files.MAX_WITHOUT_KEY", 1000)
    with pytest.raises(InputError, match=r"no key in the .* from byte 1,000 on"):
        read_dataset(dump(tmp_path / "objects.json", [{"image_id": 1, "objects": []}] + [0] * 5000))


def test_other_data_in_the_folder_is_mentioned_and_links_do_not_loop(tmp_path):
    gqa(tmp_path, STREET)
    (tmp_path / "features.npz").touch()
    (tmp_path / "again").symlink_to(tmp_path)
    dataset = read_dataset(tmp_path)
    assert dataset.notes == ("Not read: features.npz (--features adds features).",)
    assert (dataset.features, dataset.left_out) == (None, {})


def test_visual_genomes_zips_are_read_as_they_are_downloaded(tmp_path):
    genome_files(tmp_path, STREET)
    unpacked = read_dataset(tmp_path)
    for file in list(tmp_path.glob("*.json")):
        with zipfile.ZipFile(f"{file}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(file, file.name)
        assert read_dataset(tmp_path).scenes == unpacked.scenes
        file.unlink()
    assert read_dataset(tmp_path) == unpacked
    damaged = bytearray((tmp_path / "objects.json.zip").read_bytes())
    damaged[60] ^= 0xFF
    (tmp_path / "objects.json.zip").write_bytes(damaged)
    with pytest.raises(InputError, match=r"objects\.json\.zip: the archive is damaged"):
        read_dataset(tmp_path)
