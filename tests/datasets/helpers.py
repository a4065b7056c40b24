"""Looking into workspaces and exports."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import lacq

_LOADER = """
import json, sys
from pathlib import Path
from ultralytics.data.dataset import YOLODataset
from ultralytics.data.utils import check_det_dataset

data, found = check_det_dataset(sys.argv[1], autodownload=False), {}
for split in ("train", "val", "test"):
    if data.get(split):
        dataset = YOLODataset(data[split], data=data, task=sys.argv[2], augment=False)
        found[split] = {}
        for row, label in enumerate(dataset.labels):
            pixels, boxes = dataset.load_image(row)[0], []
            for number, (x, y, w, h) in zip(label["cls"][:, 0], label["bboxes"].tolist()):
                rows, columns = (slice(int((c - s / 2) * n), int((c + s / 2) * n) + 1) for c, s, n in
                                 zip((y, x), (h, w), pixels.shape))
                boxes.append({"name": data["names"][int(number)], "brightness": float(pixels[rows, columns].mean())})
            found[split][Path(label["im_file"]).name] = boxes
Path(sys.argv[3]).write_text(json.dumps(found))
"""


def loaded_by_ultralytics(folder, task="detect"):
    """By split and photograph, each box's `name` and the `brightness` under it. A faulty image is absent."""
    with tempfile.TemporaryDirectory() as settings:
        Path(settings, "Ultralytics").mkdir()
        Path(settings, "Ultralytics", "Arial.ttf").touch()  # or it would download that font
        offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": settings}
        command = [sys.executable, "-c", _LOADER, Path(folder, "data.yaml").absolute(), task, f"{settings}/found.json"]
        done = subprocess.run(command, env=os.environ | offline, cwd=settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(Path(settings, "found.json").read_bytes())


def stored(command_line):
    """Each object by its id: its photograph's file or else its image's id, its name and its box."""
    with lacq.Workspace(command_line.path) as workspace:
        scenes = workspace.store.scenes()
    files = {image["id"]: image["file"] or image["id"] for image in scenes.images.to_pylist()}
    return {
        row["id"]: (files[row["image_id"]], row["name"], tuple(row[key] for key in "xywh"))
        for row in scenes.objects.to_pylist()
    }


def load(path):
    return json.loads(Path(path).read_bytes())


def texts(folder, pattern):
    """The lines of some files, by their paths inside a folder."""
    return {str(path.relative_to(folder)): path.read_text().splitlines() for path in Path(folder).rglob(pattern)}


def teach(command_line, name, *examples):
    command_line("learn-class", name, "--budget", 0, *(["--examples", ",".join(examples) + ","] if examples else []))
