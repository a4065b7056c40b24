"""With tiny models of random weights, except where it matters what the vectors mean."""

import json
import multiprocessing
import os
import signal

import msgspec
import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from sklearn.metrics import average_precision_score

import lacq
from kgstore.errors import InputError
from lacq.api.export import label_table
from lacq.api.predict import load_model
from lacq.api.saved_model import save_model
from lacq.core.maths import single, unit
from lacq.workspace.additions import origin_of, versions_of
from lacq.workspace.embedding import encoder, jobs, shards
from lacq.workspace.embedding.recipe import DINOV2, recipe_for
from lacq.workspace.embedding.run import embed
from lacq.workspace.features import load_features

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
TINY_VIT = TINY | {"image_size": 16, "patch_size": 8}
BOXES = [(0, 0, 30, 20), (20, 10, 40, 30), (40, 0, 20, 16)]


def saved_model(folder, kind, config, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        kind(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    kind, config = transformers.ViTModel, transformers.ViTConfig(**TINY_VIT)
    return [saved_model(tmp_path_factory.mktemp("model"), kind, config, seed) for seed in (0, 1)]


def scene(image_id, boxes=BOXES):
    objects = {f"{image_id}.{n}": dict(zip("xywh", box, strict=True)) for n, box in enumerate(boxes)}
    return {"width": 60, "height": 40, "objects": objects}


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for seed, name in enumerate("abcd"):
        blobs = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
        Image.fromarray(blobs).resize((60, 40)).save(tmp_path / "photos" / f"{name}.png")
    return tmp_path / "photos"


@pytest.fixture
def workspace(command_line, tmp_path):
    (tmp_path / "scenes.json").write_text(json.dumps({name: scene(name) for name in "abcd"}))
    with lacq.Workspace(command_line.path) as workspace:
        lacq.ingest(workspace, tmp_path / "scenes.json")
        workspace.close()
        yield workspace


def vectors(workspace):
    features = load_features(workspace)
    return dict(zip(features.ids.to_pylist(), features.vectors.astype(float), strict=True))


def test_trouble_is_reported_and_a_second_run_adds_only_what_is_new(workspace, command_line, photos, models, tmp_path):
    more = {"e": scene("e", [(0, 0, 9, 9), (70, 0, 9, 9), (None,) * 4])}
    (tmp_path / "more.json").write_text(json.dumps(more))
    command_line("ingest", tmp_path / "more.json")
    (photos / "b.png").rename(photos / "e.png")
    (photos / "c.png").write_text("<html>404</html>")
    Image.new("RGB", (40, 60)).save(photos / "d.png")
    report = command_line.json("embed", "--images", photos, "--model", models[0])
    assert (report["embedded"], report["without_features"], sum(report["left_out"].values())) == (4, 11, 11)
    reasons = {trouble["image_id"]: trouble["reason"] for trouble in report["troubles"]}
    assert reasons == {"b": jobs.MISSING, "c": jobs.UNREADABLE, "d": jobs.SIDEWAYS, "e": jobs.OUTSIDE}
    (photos / "b.png").write_bytes((photos / "a.png").read_bytes())
    said = command_line("embed").stdout
    assert "Embedded 3 objects" in said
    assert "unreadable: image c" in said


def test_embedding_more_objects_is_an_addition_and_replacing_is_not(workspace, photos, models):
    (photos / "d.png").rename(photos / "later.png")
    embed(workspace, photos, model=models[0])
    first = versions_of(workspace)
    assert origin_of(workspace, first) == first
    (photos / "later.png").rename(photos / "d.png")
    embed(workspace)
    assert origin_of(workspace, versions_of(workspace)) == first != versions_of(workspace)
    embed(workspace, model=models[1], replace=True)
    assert origin_of(workspace, versions_of(workspace)) == versions_of(workspace)


def test_a_turned_or_resized_photograph_gives_the_same_vectors(workspace, photos, models):
    with Image.open(photos / "a.png") as photo:
        exif = Image.Exif()
        exif[0x0112] = 6
        photo.transpose(Image.Transpose.ROTATE_90).save(photos / "b.png", exif=exif)
        photo.resize((240, 160)).save(photos / "c.png")
    embed(workspace, photos, model=models[0], batch_size=5)
    found = vectors(workspace)
    for box in range(len(BOXES)):
        turned, resized, other = (np.linalg.norm(found[f"{name}.{box}"] - found[f"a.{box}"]) for name in "bcd")
        assert turned < 0.02 * other
        assert resized < 0.3 * other


def test_vectors_of_two_models_are_never_mixed(workspace, photos, models, tmp_path):
    (photos / "d.png").unlink()
    embed(workspace, photos, model=models[0])
    before = vectors(workspace)
    for other in ({"model": models[1]}, {"size": 8}):
        with pytest.raises(InputError, match="--replace"):
            embed(workspace, **other)
    with pytest.raises(InputError, match="no such folder"):
        embed(workspace, tmp_path / "absent", model=models[1], replace=True)
    (photos / "c.png").unlink()
    embed(workspace, model=models[1], replace=True)
    after = vectors(workspace)
    assert len(after) == 6
    assert not any(np.allclose(after[id], before[id]) for id in after)


def test_given_features_are_not_added_to(workspace, photos, models, tmp_path):
    np.savez(tmp_path / "given.npz", ids=["a.0"], features=np.ones((1, 16)))
    lacq.ingest(workspace, None, features=tmp_path / "given.npz")
    with pytest.raises(InputError, match="did not embed"):
        embed(workspace, photos, model=models[0])
    with pytest.raises(InputError, match="photograph is missing"):
        embed(workspace, models[1], model=models[0], replace=True)
    assert list(vectors(workspace)) == ["a.0"]


def test_embedded_features_are_not_added_to(workspace, photos, models, tmp_path):
    embed(workspace, photos, model=models[0])
    embedded = vectors(workspace)
    scene = {"width": 9, "height": 9, "objects": {"new.0": {"x": 0, "y": 0, "w": 5, "h": 5}}}
    (tmp_path / "new.json").write_text(json.dumps({"new": scene}))
    np.savez(tmp_path / "given.npz", ids=["new.0"], features=np.ones((1, len(embedded["a.0"]))))
    with pytest.raises(InputError, match="cannot be compared"):
        lacq.ingest(workspace, tmp_path / "new.json", features=tmp_path / "given.npz")
    assert list(vectors(workspace)) == list(embedded)


def embed_until_killed(path, photos, model):
    shards.SECONDS_PER_SHARD = 0

    def progress(stage, done, total):
        if done == 6:
            os.kill(os.getpid(), signal.SIGKILL)

    embed(lacq.Workspace(path), photos, model=model, batch_size=3, progress=progress)


def test_a_killed_run_resumes_with_the_same_result(workspace, photos, models):
    child = multiprocessing.get_context("spawn").Process(
        target=embed_until_killed, args=(workspace.path, photos, models[0])
    )
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert load_features(workspace) is None
    totals = []
    report = embed(workspace, photos, model=models[0], progress=lambda stage, done, total: totals.append(total))
    assert (totals[-1], report.embedded) == (6, 12)
    resumed = vectors(workspace)
    embed(workspace, replace=True)
    assert all(np.allclose(resumed[id], vector, atol=1e-3) for id, vector in vectors(workspace).items())


def test_a_job_survives_json_and_may_run_twice(workspace, photos, models):
    def twice(folder, queued, advance):
        for job in queued:
            received = msgspec.json.decode(msgspec.json.encode(job), type=jobs.EmbeddingJob)
            shards.embed_into(folder, msgspec.structs.replace(received, pictures=received.pictures[:2]), advance)
            shards.embed_into(folder, received, advance)
        return []

    assert embed(workspace, photos, model=models[0], runner=twice).embedded == 12


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("ViTForImageClassification", lambda: transformers.ViTConfig(**TINY_VIT)),
        ("ResNetModel", lambda: transformers.ResNetConfig(embedding_size=4, hidden_sizes=[16], depths=[1])),
        ("CLIPModel", lambda: transformers.CLIPConfig(vision_config=TINY_VIT, text_config=TINY, projection_dim=16)),
    ],
)
def test_other_kinds_of_model_give_the_same_vectors_each_time_they_load(tmp_path, kind, config):
    recipe = recipe_for(saved_model(tmp_path, getattr(transformers, kind), config()))
    pixels = np.random.default_rng(0).integers(0, 256, (2, recipe.side, recipe.side, 3), np.uint8)
    first, second = (encoder.Encoder(recipe)(pixels) for _ in range(2))
    assert first.shape == (2, 16)
    assert np.array_equal(first, second)


def test_unsuitable_models_are_refused(workspace, photos, tmp_path):
    text_model = saved_model(tmp_path / "text", transformers.BertModel, transformers.BertConfig(**TINY, vocab_size=9))
    with pytest.raises(InputError, match="cannot embed images"):
        embed(workspace, photos, model=text_model)
    own_code = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tmp_path / "text/config.json").write_text(json.dumps(own_code))
    (tmp_path / "text/own.py").write_text("raise SystemExit('this code must not run')")
    with pytest.raises(InputError, match="custom code"):
        embed(workspace, photos, model=text_model)
    (tmp_path / "text/model.safetensors").rename(tmp_path / "text/pytorch_model.bin")
    with pytest.raises(InputError, match="no other kind of weights"):
        embed(workspace, photos, model=text_model)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_the_gpu_agrees_with_the_cpu(models, monkeypatch):
    recipe, pixels = recipe_for(models[0]), np.random.default_rng(0).integers(0, 256, (2, 16, 16, 3), np.uint8)
    on_gpu = encoder.Encoder(recipe)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert on_gpu.device.type == "cuda"
    assert np.allclose(on_gpu(pixels), encoder.Encoder(recipe)(pixels), atol=0.01)


def test_photographs_and_boxes_are_enough_for_the_whole_job(data, tmp_path):
    """Every car and four other boxes of each photograph. Only five cars have a name, and nothing else does."""
    photos, cars, annotations = data / "gqa-photos/images", [], []
    scenes = json.loads((data / "gqa-photos/val_sceneGraphs.json").read_bytes())
    scenes = {path.stem: scenes[path.stem] for path in sorted(photos.iterdir())}
    for image_id, found in scenes.items():
        own = [id for id, thing in found["objects"].items() if thing["name"] == "car"]
        others = [id for id, thing in found["objects"].items() if not thing["name"].startswith("car")]
        for id in own + others[:4]:
            annotations.append({"id": id, "image_id": image_id, "bbox": [found["objects"][id][key] for key in "xywh"]})
        cars.append(own)
    examples = [own[0] for own in cars if own][:5]
    coco = {
        "images": [{"id": id, "width": found["width"], "height": found["height"]} for id, found in scenes.items()],
        "annotations": [box | {"category_id": 1} if box["id"] in examples else box for box in annotations],
        "categories": [{"id": 1, "name": "car"}],
    }
    (tmp_path / "boxes.json").write_text(json.dumps(coco))
    with lacq.Workspace(tmp_path / "workspace") as workspace:
        lacq.ingest(workspace, tmp_path / "boxes.json")
        assert embed(workspace, photos, model=DINOV2).without_features == 0
        lacq.learn_class(workspace, "car", budget=0)
        ranked = [row for row in label_table(workspace, min_probability=0).to_pylist() if row["source"] == "model"]
        save_model(workspace, to=tmp_path / "model")
        features = load_features(workspace)
    unnamed = {id for own in cars for id in own}.difference(examples)
    is_car = [row["object_id"] in unnamed for row in ranked]
    precision = average_precision_score(is_car, [row["probability"] for row in ranked])
    assert precision > 3 * np.mean(is_car)
    vectors = unit(single(features.vectors))
    by_id = dict(zip(features.ids.to_pylist(), unit(vectors - vectors.mean(axis=0)), strict=True))
    centre = np.mean([by_id[id] for id in examples], axis=0)
    assert precision > average_precision_score(is_car, [by_id[row["object_id"]] @ centre for row in ranked])

    shown = {row["image_id"] for row in ranked[:2]}
    coco["annotations"] = [box for box in coco["annotations"] if box["image_id"] in shown]
    (tmp_path / "some.json").write_text(json.dumps(coco))
    best = load_model(tmp_path / "model").predict(tmp_path / "some.json", images=photos, min_probability=0)
    assert best["probability"][0].as_py() == pytest.approx(ranked[0]["probability"], abs=0.01)


def test_avif_photographs_behind_links_load_and_embed(models, photos, tmp_path):
    for folder in ("disk", "set/images", "set/labels/train"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "set/images/train").symlink_to(tmp_path / "disk")
    Image.open(photos / "a.png").save(tmp_path / "disk/a.avif")
    (tmp_path / "disk/b.png").symlink_to(photos / "b.png")
    for name in "ab":
        (tmp_path / f"set/labels/train/{name}.txt").write_text("0 0.5 0.5 0.5 0.5")
    with lacq.Workspace(tmp_path / "linked") as workspace:
        lacq.ingest(workspace, tmp_path / "set")
        assert workspace.store.scenes().images["width"].to_pylist() == [60, 60]
        assert embed(workspace, model=models[0]).embedded == 2
