import shutil
from pathlib import Path

import pytest


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """A copy of the small datasets, which is also the current folder."""
    folder = shutil.copytree(Path(__file__).parents[1] / "inputs", tmp_path / "inputs")
    monkeypatch.chdir(folder)
    return folder
