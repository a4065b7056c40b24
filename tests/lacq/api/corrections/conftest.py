import numpy as np
import pytest
from PIL import Image

import lacq
from tests.kgstore.readers.samples import write_rows

NAMES = ("car", "bus", "person", "tree", "dog")
IMAGES = 60


@pytest.fixture(scope="session")
def street_files(tmp_path_factory):
    """Each image has one object of each class, and the classes look very different. Half the objects are named."""
    folder, random = tmp_path_factory.mktemp("street"), np.random.default_rng(0)
    rows = [["object_id", "image_id", "name", "x", "y", "w", "h", "file", "image_width", "image_height"]]
    for image in range(IMAGES):
        Image.new("RGB", (200, 100)).save(folder / f"p{image}.jpg")
        for place, name in enumerate(NAMES):
            shown = name if (image + place) % 2 else ""
            rows.append([len(rows), image, shown, 40 * place + 1, 10, 30, 20 + 10 * place, f"p{image}.jpg", 200, 100])
    write_rows(folder / "objects.csv", rows)
    edges = [[5 * image + 3, "by", 5 * image + 1] for image in range(0, IMAGES, 2)]
    write_rows(folder / "relations.csv", [["subject_id", "relation", "object_id"], *edges])
    features = random.normal(np.tile(random.normal(scale=4, size=(len(NAMES), 16)), (IMAGES, 1)))
    np.savez(folder / "features.npz", ids=[str(row[0]) for row in rows[1:]], features=features.astype(np.float32))
    return folder


@pytest.fixture
def street(street_files, tmp_path):
    with lacq.Workspace(tmp_path / "street") as workspace:
        lacq.ingest(workspace, street_files, features=street_files / "features.npz", images=street_files)
        yield workspace


@pytest.fixture
def taught(street):
    lacq.learn_class(street, "car", "bus", budget=0)
    return street


@pytest.fixture
def cars(taught):
    """The model's own guesses."""
    return [row["object_id"] for row in lacq.label_table(taught, "car").to_pylist() if row["source"] == "model"]


def said(workspace):
    return {(each.target, *each.subject, each.value) for each in lacq.list_answers(workspace)}
