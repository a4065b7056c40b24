"""A broken file is refused by name, in little memory, and the workspace stays as it was."""

import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
from scipy.io import savemat

from tests.faults.rig import Process, contents, holdings

MEGABYTE = 1 << 20
SPARE_MEMORY = 200 * MEGABYTE
BOMB = 256  # megabytes


def zipped(path, name, start=b"", megabytes=0):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open(name, "w") as member:
        member.write(start)
        for _ in range(megabytes):
            member.write(bytes(MEGABYTE))


def array_header(rows):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": (rows, 256)})
    return stream.getvalue()


def mat(path, kind, dimensions, megabytes=0):
    """One compressed variable of a MATLAB class, which holds zeros."""
    size = megabytes * MEGABYTE
    head = struct.pack("<8i", 6, 8, kind, 0, 5, 8, *dimensions) + struct.pack("<2i8s2i", 1, 8, b"features", 9, size)
    packer = zlib.compressobj()
    parts = [struct.pack("<2i", 14, len(head) + size), head, *[bytes(MEGABYTE)] * megabytes]
    packed = b"".join(map(packer.compress, parts)) + packer.flush()
    path.write_bytes(b"MATLAB 5.0".ljust(124) + b"\0\1IM" + struct.pack("<2i", 15, len(packed)) + packed)
    savemat(path.with_name("att_splits.mat"), {"att": [[1]], "allclasses_names": ["a"], "trainval_loc": [1]})


BROKEN = {
    "cut.json": (lambda path: path.write_text('{"1": {"width": 4, "objects": {"2": {"na'), "cut off"),
    "empty.json": (lambda path: path.touch(), "empty"),
    "page.json": (lambda path: path.write_text("<!DOCTYPE html><html>403</html>"), "HTML"),
    "shape.json": (lambda path: path.write_text('{"1": {"width": 4, "height": 4, "objects": 5}}'), "layout"),
    "deep.json": (lambda path: path.write_text('{"a":' * 2_000_000), "nested too deeply"),
    "objects.csv": (lambda path: path.write_text('object_id,image_id\n1,"2\n3,4\n'), "not closed"),
    "escape.zip": (lambda path: zipped(path, "../sceneGraphs.json", b"{}"), "outside the archive"),
    "bomb.zip": (lambda path: zipped(path, "sceneGraphs.json", b"{", BOMB), "past the limit"),
    "bomb.npz": (lambda path: zipped(path, "features.npy", array_header(BOMB << 10), BOMB), "past the limit"),
    "boast.npz": (lambda path: zipped(path, "features.npy", array_header(1 << 22)), "cut off"),
    "bomb/res101.mat": (lambda path: mat(path, 6, (1 << 17, BOMB), BOMB), "past the limit"),
    "boast/res101.mat": (lambda path: mat(path, 1, (1 << 14, 1 << 14)), "past the limit"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_under_a_memory_cap(name, taught, tmp_path):
    (write, cause), file = BROKEN[name], tmp_path / "input" / name
    file.parent.mkdir(parents=True)
    write(file)
    new = Process(tmp_path / "new", "ingest", file, spare_memory=SPARE_MEMORY).wait().error()
    assert file.name in new
    assert cause in new
    assert not (tmp_path / "new").exists()

    def state():  # the store rewrites its own files whenever it is opened
        files = {name: content for name, content in contents(taught.path).items() if not name.startswith("graph/")}
        return holdings(taught.path), files

    before = state()
    assert taught.error("ingest", file) == new
    assert state() == before
