"""In Chromium: grids, search by words, review, exports, and what the screens say against the withheld truth."""

import json
import re
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

import lacq
from lacq.core.maths import unit
from lacq.workspace.embedding.encoder import TextEncoder
from lacq.workspace.embedding.recipe import recipe_for
from lacq.workspace.embedding.text import prompt_for
from tests.cli.web.pages import (
    answer_grid,
    ask_about,
    button,
    csv_rows,
    download,
    go,
    percents,
    press,
    settle,
    shown,
    stat,
)
from tests.kgstore.readers.samples import write_rows
from tests.lacq.workspace.embedding.tiny_models import write_text_model


def test_a_grid_is_answered_by_keys_grows_and_is_one_step_for_undo(visit, site, answers):
    page = visit(site, "class/car/questions")
    ask_about(page, "objects")
    expect(page.locator("h1")).to_have_text("Click every car")
    expect(page.locator(".kicker")).to_contain_text("an assumed cost")
    first = shown(page)
    for key in ("Space", "ArrowRight", "s", "v"):
        page.keyboard.press(key)
    expect(page.locator("dialog img")).to_have_attribute("src", re.compile("x=0&y=0&w=640&h=480"))
    page.reload()
    expect(page.locator(".grid .badge")).to_have_text(["✓ yes", "not sure", "", ""])
    press(page, "Enter")
    assert answers() == [("ana", *said) for said in zip(first, ["yes", "skip", "no", "no"], strict=True)]
    expect(page.locator(".last")).to_contain_text(re.compile(r"4 objects in [\d.]+ s: 1 yes, 2 no, 1 not sure"))
    assert page.locator(".grid img").evaluate_all("photos => photos.map(it => it.naturalWidth > 0)") == [True] * 4
    press(page, "u")
    assert (answers(), shown(page)) == ([], first)


def test_a_name_finds_boxes_with_no_attributes_and_starts_a_class(visit, serve, command_line, demo_photos, tmp_path):
    names, model = ["car", "bus", "horse", "red helmet"], write_text_model(tmp_path / "model", dimensions=32)
    centres = unit(np.linalg.pinv(unit(TextEncoder(recipe_for(model))([*map(prompt_for, names)]))).T)
    vectors = centres[np.arange(200) % 4] + np.random.default_rng(0).normal(0, 0.002, (200, 32))
    np.savez(tmp_path / "features.npz", ids=np.arange(200).astype(str), features=vectors.astype(np.float32))
    boxes = [[box, f"img{box // 2}", 5, 5, 90, 90] for box in range(200)]  # the two in an image cover each other
    table = write_rows(tmp_path / "objects.csv", [["object_id", "image_id", *"xywh"], *boxes])
    options = "--features", tmp_path / "features.npz", "--features-model", model, "--images", demo_photos
    command_line("ingest", table, *options)

    page = visit(serve(command_line.path))
    page.get_by_text("Images", exact=True).click()
    scene = page.locator(".scenes > div").first
    scene.locator(".pick").last.click()
    scene.locator(".beneath [aria-pressed=false]").click()
    expect(page.locator(".picked")).to_have_text("2 examples")
    button(page, "Clear").click()
    page.get_by_text("Objects", exact=True).click()
    page.get_by_label("Name of the class").press_sequentially("red helmet")
    expect(page.locator(".results .caption")).to_contain_text("most like “red helmet” first")
    assert [names[int(box) % 4] for box in shown(page, ".results .tile")] == ["red helmet"] * 24
    page.keyboard.press("Enter")
    expect(page.locator(".stat.labelled")).to_contain_text("no examples")
    expect(page.locator("h1")).to_contain_text("red helmet")


def test_review_confirms_a_page_in_one_step_and_lists_the_likely_misses(visit, site, answers):
    page = visit(site, "class/car/review")
    listed = shown(page)
    page.locator(".cell").first.click()
    press(page, "c")
    expect(page.locator(".cell .badge")).to_have_text(["✕ no", *["✓ yes"] * (len(listed) - 1)])
    assert answers() == [("ana", each, "no" if each == listed[0] else "yes") for each in listed]
    press(page, "u")
    assert answers() == [("ana", listed[0], "no")]
    page.get_by_text("Likely misses").click()
    settle(page)
    chances = [percents(badge)[0] for badge in page.locator(".cell .badge").all()]
    assert chances == sorted(chances, reverse=True) and 0.02 <= chances[-1] <= chances[0] <= 0.5


@pytest.mark.parametrize("name", ["car", "of"])
def test_counts_estimates_and_advice_agree_with_the_withheld_truth(visit, site, name, cars, demo_scenes):
    things = [item for scene in demo_scenes.values() for item in scene["objects"].items()]
    pairs = {(key, edge["object"]) for key, thing in things for edge in thing["relations"] if edge["name"] == name}
    truth, page = pairs or cars, visit(site)
    assert page.request.post(f"{site}api/classes", data={"name": name, "draw": 5, "arity": 1 + bool(pairs)}).ok
    page.goto(f"{site}#/class/{name}/questions")
    ask_about(page, "objects")
    top, sizes = page.locator(".replies").bounding_box()["y"], []
    while len(sizes) < 5 or (not pairs and len(sizes) < 14 and not page.locator(".enough").count()):
        sizes.append(len(answer_grid(page, truth)))
    assert sizes[:5] == [4, 4, 4, 6, 8]
    assert page.locator(".replies").bounding_box()["y"] == top
    count, is_advised = stat(page, "labelled").inner_text(), bool(page.locator(".enough").count())
    ranges = [percents(stat(page, measure)) for measure in ("precision", "recall")]
    expect(page.locator(".chart svg")).to_have_attribute("aria-label", re.compile(f"after {sum(sizes)} answers"))
    assert len(page.locator(".chart .recall polyline").get_attribute("points").split()) == len(sizes) + 1

    for tab, place in {"Review": ".results .caption", "Export": ".sizes"}.items():
        go(page, tab)
        expect(page.locator(place)).to_contain_text(f"{count} labelled, not counting 5 examples")
    rows = csv_rows(download(page))
    sources = {(r["subject_id"], r["object_id"]) if pairs else r["object_id"]: r["source"] for r in rows}
    labelled = {key for key, source in sources.items() if source != "example"}
    assert (len(labelled), len(sources)) == (int(count), int(count) + 5)
    precision, recall = len(labelled & truth) / len(labelled), len(labelled & truth) / (len(truth) - 5)
    for true, ends in zip((precision, recall), ranges, strict=True):
        assert ends[0] - 0.1 <= true <= ends[-1] + 0.1  # they are 80% intervals
    assert not is_advised or min(precision, recall) > 0.75
    assert is_advised or pairs


def test_a_relation_has_two_colours_and_is_offered_only_what_fits_it(visit, site):
    page = visit(site)
    assert page.request.post(f"{site}api/classes", data={"name": "of", "draw": 5, "arity": 2}).ok
    page.goto(f"{site}#/class/of/questions")
    ask_about(page, "objects")
    boxes = page.locator(".grid .tile").first.locator(".subject")
    assert len(set(boxes.evaluate_all("boxes => boxes.map(box => getComputedStyle(box).borderColor)"))) == 2
    expect(page.locator("option")).not_to_contain_text(["Similarity"])
    go(page, "Export")
    expect(page.locator(".option b")).to_have_text(["CSV", "JSON Lines"])
    assert page.request.get(f"{site}api/export", params={"name": "of", "format": "coco-training"}).status == 400


def test_own_annotations_are_rejected_exported_renamed_and_deleted(visit, serve, command_line, demo_files, demo_photos):
    with lacq.Workspace(command_line.path) as workspace:
        lacq.ingest(workspace, demo_files.scenes, known="all", images=demo_photos)
        lacq.learn_class(workspace, "kite", "boat", budget=0)
    page = visit(serve(command_line.path), "class/kite/review")
    page.get_by_text("Examples and answers").click()
    settle(page)
    box = shown(page)[0]
    page.locator(".cell").first.click()
    expect(page.locator("#toast")).to_contain_text("Every export now marks it as rejected")
    expect(page.locator(".cell .badge").first).to_have_text("✕ rejected")

    go(page, "Export")
    page.get_by_text("All classes", exact=True).click()
    offered = page.locator("[name=format]").evaluate_all("inputs => inputs.map(input => input.value)")
    assert set(offered) == {
        "csv",
        "jsonl",
        "gqa",
        "coco",
        "yolo",
        "voc",
        "coco-training",
        "yolo-training",
        "voc-training",
    }
    rows = csv_rows(download(page))
    assert {row["class"] for row in rows} == {"kite", "boat"}
    assert [(r["probability"], r["source"]) for r in rows if (r["object_id"], r["class"]) == (box, "kite")] == [
        ("0", "answer")
    ]
    annotations = json.loads(download(page, "COCO").path().read_text())["annotations"]
    assert [each["lacq_id"] for each in annotations if each.get("lacq", {}).get("rejected")] == [box]
    with zipfile.ZipFile(download(page, "YOLO for training").path()) as archive:
        photo = next(name for name in archive.namelist() if name.endswith("img0.jpg"))
        assert archive.read(photo) == (demo_photos / "img0.jpg").read_bytes()
        assert not re.search(rb"(?m)^\w+: *['\"]?/", archive.read("data.yaml"))
    expect(page.locator(".exporting [role=status]")).to_contain_text('annotations about which a person answered "no"')

    page.get_by_role("link", name="lacq").click()
    button(page, "Rename kite").click()
    page.get_by_label("New name").fill("glider")
    page.keyboard.press("Enter")
    expect(page.locator(".taught", has_text="glider")).to_contain_text("1 answer")
    button(page, "Delete boat").click()
    page.locator("dialog .primary").click()
    expect(page.locator(".taught h2")).to_have_text(["glider"])


def test_without_photographs_no_bare_box_is_asked_about(visit, serve, command_line, tmp_path):
    boxes = [[box, box // 3, box % 7, 5, 20 + box % 5, 20] for box in range(60)]
    command_line("ingest", write_rows(tmp_path / "objects.csv", [["object_id", "image_id", *"xywh"], *boxes]))
    command_line("learn-class", "cone", "--examples", "1,2", "--budget", 0)
    page = visit(serve(command_line.path), "class/cone/questions")
    expect(page.locator("option")).to_have_text(["Whatever helps most", "Rules", "What others have answered"])
    expect(page.locator(".tile")).to_have_count(0)
    go(page, "Spot check")
    button(page, "Start a spot check").click()
    expect(page.locator("h2")).to_have_text("No labels to check")
