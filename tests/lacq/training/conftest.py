import json

import pytest

import lacq
from lacq.workspace.demo_data import KNOWN


@pytest.fixture
def truth(demo_files):
    scenes = json.loads(demo_files.scenes.read_text())
    return {object_id: each["name"] for scene in scenes.values() for object_id, each in scene["objects"].items()}


@pytest.fixture
def own_scenes(demo_files):
    """The known names are annotated everywhere, and the others in a third of the images."""
    scenes = json.loads(demo_files.scenes.read_text())
    for number, scene in enumerate(scenes.values()):
        for each in scene["objects"].values():
            if number % 3 and each["name"] not in KNOWN:
                del each["name"]
    return scenes


@pytest.fixture
def own_workspace(own_scenes, demo_files, tmp_path):
    """It withholds nothing."""
    (tmp_path / "own.json").write_text(json.dumps(own_scenes))
    with lacq.Workspace(tmp_path / "own") as workspace:
        lacq.ingest(workspace, tmp_path / "own.json", features=demo_files.features)
        yield workspace
