import os
import shutil
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from kgstore.errors import StoreError
from kgstore.stores import EMBEDDED, embedded_files
from tests.kgstore.samples import answer
from tests.workspace_fixtures import LACQ


def test_a_second_user_is_told_who_holds_the_store(connect, monkeypatch):
    monkeypatch.setattr(embedded_files, "LOCK_SECONDS", 0.1)
    monkeypatch.setattr("sys.argv", ["/bin/lacq", "--broker", "redis://:secret@localhost", "serve"])
    first = connect(EMBEDDED, "shared")
    with pytest.raises(StoreError, match=rf"in use by process {os.getpid()} \(lacq .*serve\); wait") as caught:
        connect(EMBEDDED, "shared")
    assert "secret" not in str(caught.value)
    first.close()
    assert connect(EMBEDDED, "shared").answers() == []


def test_a_damaged_file_is_named(connect, tmp_path):
    connect(EMBEDDED, "damaged").close()
    (tmp_path / "damaged" / "graph" / "graph.lbug").write_bytes(b"nonsense" * 1000)
    with pytest.raises(StoreError, match=r"graph\.lbug"):
        connect(EMBEDDED, "damaged")


@pytest.mark.parametrize(("place", "saved"), [(3, 8), (50, 8), (100, 8), (193, 8), (1500, 9), (-3, 10)])
def test_a_damaged_log_is_named_and_kept_until_it_is_repaired(command_line, place, saved):
    with zipfile.ZipFile(Path(__file__).parents[2] / "stored" / "format-1.zip") as sample:
        sample.extractall(command_line.path)
    log = command_line.path / "graph" / "graph.lbug.wal"
    damaged = bytearray(log.read_bytes())
    damaged[place] ^= 64
    log.write_bytes(damaged)
    for _ in range(2):
        assert f"{log} is damaged" in command_line.error("answers")
    assert log.read_bytes() == damaged
    report = command_line.json("repair")
    assert (report["answers"], Path(report["damaged_log"]).read_bytes()) == (saved, damaged)
    assert "not damaged" in command_line("repair").stdout


def test_half_a_commit_is_dropped_and_earlier_damage_is_still_found(connect, tmp_path, monkeypatch):
    store = connect(EMBEDDED, "killed")
    first = store.add_answer(answer())
    with monkeypatch.context() as patch:
        patch.setattr(embedded_files.Files, "forget_unfinished_commit", lambda files: None)
        store.add_answer(answer(by="ben"))
    folder = shutil.copytree(tmp_path / "killed", tmp_path / "as left")
    store.close()
    log = (folder / "graph" / "graph.lbug.wal").read_bytes()

    def reopened(content):
        shutil.rmtree(tmp_path / "killed")
        shutil.copytree(folder, tmp_path / "killed")
        (tmp_path / "killed" / "graph" / "graph.lbug.wal").write_bytes(content)
        with closing(connect(EMBEDDED, "killed")) as again:
            return again.answers()

    assert reopened(log[:-1]) == reopened(log[:-300]) == [first]
    assert len(reopened(log)) == 2
    with pytest.raises(StoreError, match="is damaged"):
        reopened(log[:100] + b"damage" + log[106:-1])


def test_it_works_under_a_limit_on_address_space(demo_command_line):
    script = (
        'ulimit -v 16000000; "$0" --workspace "$1" learn-class car --budget 0 && "$0" --workspace "$1" backup "$1-2"'
    )
    done = subprocess.run(["bash", "-c", script, LACQ, demo_command_line.path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
