"""Class names as evidence, with a tiny image-text model and features that are made to lie near its text vectors."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import lacq
from lacq.core.maths import unit
from lacq.workspace.embedding.encoder import TextEncoder, text_encoder_for
from lacq.workspace.embedding.recipe import recipe_for
from lacq.workspace.embedding.text import prompt_for
from lacq.workspace.features import load_features
from tests.lacq.workspace.embedding.tiny_models import write_image_model, write_text_model

NAMES = ["car", "bus", "horse", "helmet", "dog", "tree"]
BOXES = 360


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_text_model(tmp_path_factory.mktemp("model"), dimensions=32)


@pytest.fixture
def files(model, tmp_path):
    """Unnamed boxes, each of the class NAMES[id % 6]."""
    texts = unit(TextEncoder(recipe_for(model))([*map(prompt_for, NAMES)]))
    centres = np.hstack(
        [unit(np.linalg.pinv(texts).T), 2 * np.eye(len(NAMES))]
    )  # each is near its own name and no other
    vectors = centres[np.arange(BOXES) % len(NAMES)] + np.random.default_rng(0).normal(0, 0.03, (BOXES, 38))
    np.savez(tmp_path / "features.npz", ids=np.arange(BOXES).astype(str), features=vectors.astype(np.float32))
    rows = "".join(f"{box},image{box // 3},5,5,20,20\n" for box in range(BOXES))
    (tmp_path / "objects.csv").write_text("object_id,image_id,x,y,w,h\n" + rows)
    return tmp_path / "objects.csv", tmp_path / "features.npz"


@pytest.fixture
def run(command_line, files, model):
    command_line("ingest", files[0], "--features", files[1], "--features-model", model)
    return command_line


def classes_labelled(table):
    ids = [int(row["object_id"]) for row in table.to_pylist()]
    assert len(ids) > 50
    return {NAMES[box % len(NAMES)] for box in ids}


def labelled(run, name):
    with lacq.Workspace(run.path) as workspace:
        return classes_labelled(lacq.label_table(workspace, name))


@pytest.mark.parametrize(
    ("words", "prompt"),
    [("No-Vest", "a photo of a no vest."), ("a bare  head.", "a photo of a bare head."), ("ant", "a photo of a ant.")],
)
def test_prompts(words, prompt):
    assert prompt_for(words) == prompt


def test_a_class_starts_from_its_name_alone(run):
    assert "starts from its name alone" in run("learn-class", "horse", "--budget", 0).stderr
    assert labelled(run, "horse") == {"horse"}


def test_a_description_stands_in_for_the_name_until_it_is_changed(run):
    run("learn-class", "part 17", "--describe", "a bus", "--budget", 0)
    run("learn-class", "part 17", "--budget", 0)
    assert labelled(run, "part 17") == {"bus"}
    run("learn-class", "part 17", "--describe", "helmet", "--budget", 0)
    assert labelled(run, "part 17") == {"helmet"}


def test_an_example_outweighs_a_misleading_name(run):
    run("learn-class", "horse", "--examples", "1,", "--budget", 0)
    assert labelled(run, "horse") == {"bus"}


def test_a_refuted_example_gives_the_name_its_trust_back(run):
    run("learn-class", "horse", "--examples", "1,", "--budget", 0)
    run("correct", "horse", "--no", "1")
    assert labelled(run, "horse") == {"horse"}


def test_naming_the_model_of_replaced_features_trains_again(run, files, model, tmp_path):
    with np.load(files[1]) as stored:
        np.savez(tmp_path / "other.npz", ids=stored["ids"], features=2 * stored["features"])
    run("learn-class", "horse", "--budget", 0)
    run("ingest", "--features", tmp_path / "other.npz", "--replace")
    assert run.json("status")["classes"][0]["labelled"] == 0
    run("ingest", "--features-model", model)
    assert labelled(run, "horse") == {"horse"}


def test_a_saved_model_needs_no_text_encoder(command_line, files, model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "copy")
    command_line("ingest", files[0], "--features", files[1], "--features-model", copy)
    command_line("learn-class", "horse", "--budget", 0)
    shutil.rmtree(copy)
    text_encoder_for.cache_clear()
    command_line("learn-class", "horse", "--questions", "objects", "--budget", 1, keys="y")  # its vector is cached
    command_line("export", "--format", "model", "-o", tmp_path / "saved")
    shutil.rmtree(command_line.path)
    assert classes_labelled(lacq.load_model(tmp_path / "saved").predict(files[0], features=files[1])) == {"horse"}


def test_names_are_used_only_with_a_text_model(command_line, files, model, tmp_path):
    command_line("ingest", files[0], "--features", files[1])
    assert "--examples" in command_line.error("learn-class", "horse")
    assert "--features-model" in command_line.error("learn-class", "horse", "--examples", "2,", "--describe", "a horse")
    assert "no image-text model" in command_line.error("ingest", "--features-model", write_image_model(tmp_path / "i"))
    assert "dimensions" in command_line.error("ingest", "--features-model", write_text_model(tmp_path / "t", 64))
    command_line("ingest", "--features-model", model)
    command_line("learn-class", "horse", "--budget", 0)
    assert labelled(command_line, "horse") == {"horse"}


def test_two_models_are_joined_and_predict_as_they_trained(command_line, model, tmp_path):
    (tmp_path / "photos").mkdir()
    pixels = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    Image.fromarray(pixels).resize((60, 40)).save(tmp_path / "photos" / "a.png")
    objects = {str(x): {"x": x, "y": 2, "w": 4, "h": 30} for x in range(0, 50, 5)}
    (tmp_path / "a.json").write_text(json.dumps({"a": {"width": 60, "height": 40, "objects": objects}}))
    command_line("ingest", tmp_path / "a.json", "--images", tmp_path / "photos")
    both = f"{model}+{write_image_model(tmp_path / 'second')}"
    report = command_line.json("embed", "--model", both, "--size", 24)
    assert (report["model"], report["dimensions"]) == (both, 40)
    both = both.replace(model, str(shutil.copytree(model, tmp_path / "moved")))
    assert command_line.json("embed", "--model", both, "--size", 24)["already"] == 10
    assert command_line.json("embed")["model"] == both
    command_line("learn-class", "car", "--budget", 0)
    with lacq.Workspace(command_line.path) as workspace:
        assert np.linalg.norm(load_features(workspace).vectors[:, :32], axis=1) == pytest.approx(1, abs=0.01)
        trained = lacq.label_table(workspace, min_probability=0)["probability"].to_pylist()
        lacq.save_model(workspace, to=tmp_path / "saved")
    saved = lacq.load_model(tmp_path / "saved", embedding_model=both)
    predicted = saved.predict(tmp_path / "a.json", images=tmp_path / "photos", min_probability=0)
    assert predicted["probability"].to_pylist() == pytest.approx(trained, rel=0.01)
