import os

import pytest

from kgstore.errors import StoreError
from kgstore.stores import EMBEDDED, embedded_files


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
