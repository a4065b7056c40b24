import os
import stat

import pytest

from kgstore.errors import InputError
from kgstore.writers.destinations import write_file, write_folder

FIRST = [("data.yaml", [b"one"]), ("labels/a.txt", [b"a\n", b"b"])]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def failing(*items):
    yield from items
    raise OSError("the disk is full")


def test_a_failed_write_leaves_the_old_file_and_folder(tmp_path):
    write_file(tmp_path / "file", [b"old"])
    write_folder(tmp_path / "folder", FIRST)
    before = contents(tmp_path)
    with pytest.raises(OSError, match="full"):
        write_file(tmp_path / "file", failing(b"new"))
    with pytest.raises(OSError, match="full"):
        write_folder(tmp_path / "folder", failing(("data.yaml", [b"two"])))
    assert contents(tmp_path) == before


def test_a_folder_replaces_an_earlier_export_and_spares_what_that_linked_to(tmp_path):
    photograph = tmp_path / "a.jpg"
    photograph.write_bytes(b"pixels")
    write_folder(tmp_path / "out", [*FIRST, ("images/a.jpg", photograph)])
    write_folder(tmp_path / "out", [("data.yaml", [b"two"])])
    assert set(contents(tmp_path)) == {"a.jpg", "out/data.yaml", "out/.lacq-export"}


@pytest.mark.parametrize("place", ["notes.txt", "labels/mine.txt", "labels/a.txt"])
def test_a_file_that_the_user_added_or_edited_is_never_destroyed(tmp_path, place):
    write_folder(tmp_path / "out", FIRST)
    (tmp_path / "out" / place).write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=place):
        write_folder(tmp_path / "out", FIRST)
    assert contents(tmp_path) == before


def test_a_replaced_file_keeps_its_link_and_stays_private(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    write_file(tmp_path / "link", [b"new"])
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == b"new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(tmp_path / "pipe", [b"labels"])
        assert reader.read() == b"labels"
