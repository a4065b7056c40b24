"""The generated dataset with a drawing of each scene, which stands for its photograph."""

import json
import shutil
import zlib

import pytest
from PIL import Image, ImageDraw

import lacq


@pytest.fixture(scope="session")
def demo_scenes(demo_files):
    return json.loads(demo_files.scenes.read_text())


@pytest.fixture(scope="session")
def cars(demo_scenes):
    return {key for scene in demo_scenes.values() for key, thing in scene["objects"].items() if thing["name"] == "car"}


@pytest.fixture(scope="session")
def demo_photos(demo_scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for image_id, scene in demo_scenes.items():
        photo = Image.new("RGB", (scene["width"], scene["height"]))
        for thing in scene["objects"].values():
            corners = thing["x"], thing["y"], thing["x"] + thing["w"], thing["y"] + thing["h"]
            ImageDraw.Draw(photo).rectangle(corners, fill=zlib.crc32(thing["name"].encode()) >> 8)
        photo.save(folder / f"{image_id}.jpg")
    return folder


@pytest.fixture(scope="session")
def pictured_template(demo_files, demo_photos, tmp_path_factory):
    with lacq.Workspace(tmp_path_factory.mktemp("pictured")) as workspace:
        options = {"features": demo_files.features, "known": str(demo_files.known), "images": demo_photos}
        lacq.ingest(workspace, demo_files.scenes, **options)
        lacq.learn_class(workspace, "car", examples=5, budget=0)
    return workspace.path


@pytest.fixture
def pictured_command_line(pictured_template, command_line):
    """On a simulation with pictures, in which `car` has five examples."""
    shutil.copytree(pictured_template, command_line.path)
    return command_line
