"""The page in Chromium, against a real server."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

import lacq
from tests.cli.web.pages import (
    Keyboard,
    Mouse,
    button,
    csv_rows,
    download,
    enter,
    go,
    settle,
    shown,
    shrink_checks,
    stat,
)

UNCOVERED_BOXES = """boxes => boxes.filter(box => {
    box.scrollIntoView({ block: "center" });
    const { x, y, width, height } = box.getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) === box;
}).map(box => JSON.parse(box.value)[0])"""
PHONE = {"width": 360, "height": 740}
TABS = ("Questions", "Review", "Spot check", "Rules", "Answers", "Export")


@pytest.fixture(scope="module")
def photographed(data, tmp_path_factory):
    """A workspace of the scenes that have real photographs, and the ids of its cars."""
    source, folder = data / "gqa-photos", tmp_path_factory.mktemp("photographed")
    images = {photo.stem for photo in (source / "images").iterdir()}
    scenes = {
        key: scene for key, scene in json.loads((source / "val_sceneGraphs.json").read_text()).items() if key in images
    }
    (folder / "scenes.json").write_text(json.dumps(scenes))
    names = {key: thing["name"] for scene in scenes.values() for key, thing in scene["objects"].items()}
    (folder / "known.txt").write_text("\n".join(name for name in set(names.values()) if name < "b" or name > "p"))
    with lacq.Workspace(folder / "workspace") as workspace:
        options = {"features": source / "features.npz", "images": source / "images", "known": folder / "known.txt"}
        lacq.ingest(workspace, folder / "scenes.json", **options)
    return workspace.path, {key for key, name in names.items() if name == "car"}


def tab(page, name):
    return page.get_by_role("link", name=name, exact=True)


def answer(hand):
    """Give the first choice, or say yes to a grid's first object, and return the count of answers that follows."""
    page = hand.page
    page.locator(".reply").first.wait_for()
    settle(page)
    before, size = int(stat(page, "answers").inner_text()), len(shown(page))
    if size:
        hand.press(page.locator(".grid .tile").first, "Space")
    hand.shortcut(page.locator(".reply").first.get_attribute("aria-keyshortcuts"))
    expect(stat(page, "answers")).to_have_text(str(before + max(size, 1)))
    return str(before + max(size, 1))


def pick_cars(hand, cars, wanted):
    page, picked = hand.page, []
    while len(picked) < wanted:
        page.locator(".scene").first.wait_for()
        settle(page)
        in_reach = [key for key in page.locator(".pick").evaluate_all(UNCOVERED_BOXES) if key in cars]
        for car in in_reach[: wanted - len(picked)]:
            hand.press(button(page, f"Unnamed box {car}"))
            picked.append(car)
        if len(picked) < wanted:
            hand.press(button(page, "Next"))
    return picked


@pytest.mark.parametrize("hand", [Mouse, Keyboard])
def test_from_picking_examples_in_photographs_to_export(hand, visit, serve, photographed, command_line):
    template, cars = photographed
    page = visit(serve(shutil.copytree(template, command_line.path)), by=None)
    hand = hand(page)
    picked = pick_cars(hand, cars, 4)
    expect(page.locator(".picked")).to_have_text("4 examples")
    enter(hand, "Name of the class", "car")
    hand.press(button(page, "Start"))
    enter(hand, "Your name", "ana")
    hand.press(button(page, "Continue"))

    assert page.locator(".asking img").first.evaluate("photo => photo.decode().then(() => photo.naturalWidth)") > 0
    answered, second = answer(hand), (page.locator("h1").inner_text(), shown(page))
    answer(hand)
    hand.shortcut("u")
    expect(stat(page, "answers")).to_have_text(answered)
    assert (page.locator("h1").inner_text(), shown(page)) == second
    page.get_by_label("Ask me about").select_option("rules")
    hand.shortcut("s")
    expect(page.locator(".last .chip")).to_contain_text("skipped")

    hand.press(tab(page, "Spot check"))
    shrink_checks(page)
    hand.press(button(page, "Start a spot check"))
    page.locator(".choice").first.wait_for()
    settle(page)
    while page.locator(".choice").count():
        hand.shortcut("y")
    expect(page.locator("h1")).to_contain_text("Precision is")

    hand.press(tab(page, "Review"))
    hand.press(page.locator(".cell").first)
    expect(page.locator(".tray")).to_contain_text("1 answer saved")
    corrected = shown(page)[0]

    hand.press(tab(page, "Rules"))
    expect(page.locator("tbody tr").first).to_contain_text("car(X) <-")
    hand.press(tab(page, "Export"))
    with page.expect_download() as saved:
        hand.press(button(page, "Download"))
    assert saved.value.suggested_filename == "car.csv"
    sources = {row["object_id"]: row["source"] for row in csv_rows(saved.value)}
    assert {key for key in sources if sources[key] == "example"} == set(picked)
    assert corrected not in sources
    assert all(given["by"] == "ana" and given["seconds"] > 0 for given in command_line.json("answers")["answers"])


def test_hostile_names_are_text_and_disagreement_shows_on_every_screen_of_a_phone(visit, serve, demo_command_line):
    name, other = "<script>alert(1)</script>/#?&+%", "<img src=x onerror=alert(2)>"
    page = visit(serve(demo_command_line.path), by=None)
    page.set_viewport_size(PHONE)
    hand = Mouse(page)
    enter(hand, "Search", "wheel\n")
    settle(page)
    page.locator("button.tile").first.click()
    enter(hand, "Name of the class", f"{name}\n")
    enter(hand, "Your name", "ana\n")
    expect(page.locator("h1.question")).to_contain_text("<script>alert(1)</script>")
    answer(hand)
    button(page, "ana").click()
    page.get_by_label("Your name").fill(other)
    button(page, "Continue").click()
    button(page, "Give a second opinion").click()
    expect(page.locator(".kicker")).to_contain_text("Second opinion")
    page.locator(".choice").last.click()
    expect(page.locator(".last .voices")).to_contain_text(re.compile(f"{re.escape(other)} · .*Disputed"))
    for title in TABS[::-1]:
        tab(page, title).click()
        expect(page).to_have_title(f"{name} · {title} · lacq")
        settle(page)
        expect(page.locator("#bar .name")).to_have_text(name)
        expect(page.locator("body script, img[src=x], main [role=alert]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], title


def test_a_relation_is_started_from_a_pair_and_answered(visit, serve, demo_command_line):
    page = visit(serve(demo_command_line.path), by=None)
    page.get_by_text("A relation", exact=True).click()
    settle(page)
    boxes = page.locator(".scene").first.locator(".box.pick")
    ids = [json.loads(boxes.nth(place).get_attribute("value"))[0] for place in (1, 0)]
    for place in (1, 0):
        boxes.nth(place).press("Enter")
    expect(page.locator(".picked")).to_have_text("1 example")
    enter(Mouse(page), "Name of the class", "against")
    button(page, "Start").click()
    enter(Mouse(page), "Your name", "Ada")
    button(page, "Continue").click()
    answer(Mouse(page))
    go(page, "Export")
    examples = [row for row in csv_rows(download(page)) if row["source"] == "example"]
    assert [[row["subject_id"], row["object_id"]] for row in examples] == [ids]
