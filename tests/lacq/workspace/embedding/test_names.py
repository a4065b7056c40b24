"""Class names as evidence, with a tiny image-text model and features that are made to lie near its text vectors."""

import json
import shutil
from functools import cache

import numpy as np
import pytest
from PIL import Image

import lacq
from lacq.core.looks import everyday_looks
from lacq.core.maths import unit
from lacq.workspace.embedding.encoder import TextEncoder, text_encoder_for
from lacq.workspace.embedding.recipe import recipe_for
from lacq.workspace.embedding.text import prompt_for
from lacq.workspace.features import load_features
from lacq.workspace.looks import snapshot_with_looks
from tests.lacq.workspace.embedding.tiny_models import write_image_model, write_text_model

NAMES = ("car", "bus", "horse", "helmet", "dog", "tree")
BOXES = 360


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_text_model(tmp_path_factory.mktemp("model"), dimensions=32)


@cache
def recognised_as(model, names):
    """A vector for each name that is near that name's text, and as far as may be from the other nouns'."""
    nouns = [*names, *(noun for noun in everyday_looks().nouns if noun not in names)]
    texts = unit(TextEncoder(recipe_for(model))([*map(prompt_for, nouns)]))
    others = np.unique(texts[len(names) :].round(3), axis=0)
    wanted = np.vstack([5 * np.eye(len(names)), np.zeros((len(others), len(names)))])
    return unit(np.linalg.lstsq(np.vstack([5 * texts[: len(names)], others]), wanted, rcond=1e-2)[0].T)


@pytest.fixture
def files(model, tmp_path):
    """Unnamed boxes, each of the class NAMES[id % 6]."""
    centres = np.hstack([recognised_as(model, NAMES), 2 * np.eye(len(NAMES))])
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


def test_a_noun_in_a_comparison_is_not_the_taught_class_of_that_name(run):
    run("learn-class", "part 16", "--examples", "2,", "--budget", 0)
    run("learn-class", "part 17", "--examples", "0,", "--questions", "similarity", "--budget", 1, keys="1")
    with lacq.Workspace(run.path) as workspace:
        (answer,) = lacq.list_answers(workspace)
        lacq.rename(workspace, "part 16", answer.value)
        lacq.rename(workspace, answer.value, "part 18")
        assert lacq.list_answers(workspace) == [answer]
        lacq.rename(workspace, "part 18", answer.value)
        lacq.forget(workspace, answer.value)
        assert lacq.list_answers(workspace) == [answer]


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


def test_a_look_is_a_rule_like_any_other(command_line, model, tmp_path, store_location):
    centres = recognised_as(model, ("horse", "dog", "car", "bus", "tree"))
    vectors = centres[np.arange(200) % 5] + np.random.default_rng(0).normal(0, 0.002, (200, 32))
    np.savez(tmp_path / "features.npz", ids=np.arange(200).astype(str), features=vectors.astype(np.float32))
    (tmp_path / "objects.csv").write_text("object_id,image_id\n" + "".join(f"{box},{box}\n" for box in range(200)))
    command_line("init", "--store", store_location)
    command_line("ingest", tmp_path / "objects.csv", "--features", tmp_path / "features.npz")
    rule = 'thing(X) <- seems_to(X, "have wheels")'
    assert "image-text model" in command_line.error("rules", "add", rule)
    command_line("ingest", "--features-model", model)
    assert "'have wheels'" in command_line.error("rules", "add", rule.replace("wheels", "weels"))
    coverage = command_line.json("rules", "check", rule)["coverage"]
    command_line("rules", "add", rule)
    assert rule in command_line("explain", "2").stdout
    assert "a relation's rule" in command_line.error("rules", "add", 'by(X,Y) <- @near(X,Y), seems_to(X, "fly")')
    with lacq.Workspace(command_line.path) as workspace, lacq.Workspace(lacq.backup(workspace, tmp_path / "b")) as copy:
        assert "'have wheels'" in lacq.rules_as_cypher(copy)
        assert copy.store.database.read("MATCH (:Object)-->(:Look) RETURN count(*)") == [[coverage]]
    command_line("export", "--format", "model", "-o", tmp_path / "saved")
    predicted = lacq.load_model(tmp_path / "saved").predict(
        tmp_path / "objects.csv", features=tmp_path / "features.npz"
    )
    with lacq.Workspace(command_line.path) as workspace:
        graph, trained = snapshot_with_looks(workspace).nameless, lacq.label_table(workspace)
    wheeled = graph.object_ids.take(graph.with_look("have wheels")).to_pylist()
    assert len(wheeled) == coverage
    assert {"2", "7"} <= set(wheeled) <= set(predicted["object_id"].to_pylist())
    assert predicted["probability"].to_pylist() == pytest.approx(trained["probability"].to_pylist(), abs=1e-3)
    options = "--examples", "0,", "--questions", "rules", "--budget", 2
    (taught,) = command_line.json("learn-class", "part 17", *options, keys="33")["classes"]
    assert [("seems_to" in each["rule"], each["coverage"] > 0) for each in taught["questions"]] == [(True, True)] * 2
