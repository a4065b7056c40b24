"""The page in Chromium, against a real server."""

import csv
import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import lacq
from lacq_cli.web.guards import Access

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)
KEY_TOWARDS = """target => {
    const focus = document.activeElement;
    const isAhead = target.compareDocumentPosition(focus) & Node.DOCUMENT_POSITION_PRECEDING;
    if (target === focus) return null;
    if (target.tabIndex < 0 && target.parentNode === focus.parentNode) return isAhead ? "ArrowRight" : "ArrowLeft";
    return isAhead ? "Tab" : "Shift+Tab";
}"""
UNCOVERED_BOXES = """boxes => boxes.filter(box => {
    box.scrollIntoView({ block: "center" });
    const { x, y, width, height } = box.getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) === box;
}).map(box => JSON.parse(box.value)[0])"""
PATIENCE = 60_000  # ms
PHONE = {"width": 360, "height": 740}
TABS = ("Questions", "Review", "Spot check", "Rules", "Answers", "Export")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=FLAGS.split()) as b:
        yield b


@pytest.fixture
def visit(browser, serve):
    """Opens the page of a workspace. A script's error, a dialog, or a request to anywhere else fails the test."""
    problems = []
    with browser.new_context() as context:

        def open_page(path, access=None):
            address = serve(path, access)
            context.route(
                lambda url: not url.startswith(address), lambda route: (problems.append(route), route.abort())
            )
            page = context.new_page()
            page.set_default_timeout(PATIENCE)
            page.on("pageerror", lambda error: problems.append(error))
            page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
            page.on("console", lambda message: "Content Security" in message.text and problems.append(message))
            page.goto(address)
            return page

        yield open_page
    assert not problems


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


class Mouse:
    def __init__(self, page):
        self.page = page

    def press(self, target):
        target.click()

    def shortcut(self, key):
        self.page.locator(f"[aria-keyshortcuts='{key}']").click()


class Keyboard(Mouse):
    """Reaches things only by Tab and the arrow keys."""

    def press(self, target):
        target.wait_for()
        for _ in range(150):
            if not (key := target.evaluate(KEY_TOWARDS)):
                return None if target.evaluate("it => it.matches('input')") else self.page.keyboard.press("Enter")
            self.page.keyboard.press(key)
        pytest.fail(f"the keyboard cannot reach {target}")

    def shortcut(self, key):
        self.page.keyboard.press(key)


def settle(page):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def button(page, name):
    return page.get_by_role("button", name=name)


def tab(page, name):
    return page.get_by_role("link", name=name, exact=True)


def enter(hand, label, text):
    hand.press(hand.page.get_by_label(label, exact=True))
    hand.page.keyboard.type(text)


def answer(hand, answers):
    """Give the first choice, and wait for the count of answers to follow."""
    hand.shortcut(hand.page.locator(".choice").first.get_attribute("aria-keyshortcuts"))
    expect(hand.page.locator(".stat b").last).to_have_text(str(answers))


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
def test_from_picking_examples_in_photographs_to_export(hand, visit, photographed, command_line):
    template, cars = photographed
    page = visit(shutil.copytree(template, command_line.path))
    hand = hand(page)
    picked = pick_cars(hand, cars, 4)
    expect(page.locator(".picked")).to_have_text("4 examples")
    enter(hand, "Name of the class", "car")
    hand.press(button(page, "Start"))
    enter(hand, "Your name", "ana")
    hand.press(button(page, "Continue"))

    assert page.locator(".asking img").first.evaluate("photo => photo.decode().then(() => photo.naturalWidth)") > 0
    answer(hand, 1)
    second = page.locator("h1").inner_text()
    answer(hand, 2)
    hand.shortcut("u")
    expect(page.locator(".stat b").last).to_have_text("1")
    expect(page.locator("h1")).to_have_text(second)
    hand.shortcut("s")
    expect(page.locator(".last .chip")).to_contain_text("skipped")

    hand.press(tab(page, "Spot check"))
    hand.press(button(page, "Start a spot check"))
    page.locator(".choice").first.wait_for()
    while page.locator(".choice").count():
        hand.shortcut("y")
        settle(page)
    expect(page.locator("h1")).to_contain_text("Precision is")

    hand.press(tab(page, "Review"))
    corrected = page.locator(".cell").first.get_attribute("aria-label").split()[1].rstrip(".")
    hand.press(page.locator(f".cell[aria-label^='Object {corrected}.']"))
    expect(page.locator(".tray")).to_contain_text("1 correction")

    hand.press(tab(page, "Rules"))
    expect(page.locator("tbody tr").first).to_contain_text("car(X) <-")
    hand.press(tab(page, "Export"))
    with page.expect_download() as download:
        hand.press(button(page, "Download"))
    assert download.value.suggested_filename == "car.csv"
    sources = {
        row["object_id"]: row["source"] for row in csv.DictReader(download.value.path().read_text().splitlines())
    }
    assert {key for key in sources if sources[key] == "example"} == set(picked)
    assert corrected not in sources
    assert all(given["by"] == "ana" and given["seconds"] > 0 for given in command_line.json("answers")["answers"])


def test_hostile_names_are_text_and_disagreement_shows_on_every_screen_of_a_phone(visit, demo_command_line):
    name, other = "<script>alert(1)</script>/#?&+%", "<img src=x onerror=alert(2)>"
    page = visit(demo_command_line.path)
    page.set_viewport_size(PHONE)
    hand = Mouse(page)
    enter(hand, "Search", "wheel\n")
    settle(page)
    page.locator("button.tile").first.click()
    enter(hand, "Name of the class", f"{name}\n")
    enter(hand, "Your name", "ana\n")
    expect(page.locator("h1.question")).to_contain_text("<script>alert(1)</script>")
    answer(hand, 1)
    button(page, "ana").click()
    page.get_by_label("Your name").fill(other)
    button(page, "Continue").click()
    button(page, "Give a second opinion").click()
    expect(page.locator(".kicker")).to_contain_text("Second opinion")
    page.locator(".choice").last.click()
    expect(page.locator(".last .voices")).to_contain_text(f"{other}Disputed")
    for title in TABS[::-1]:
        tab(page, title).click()
        expect(page).to_have_title(f"{name} · {title} · lacq")
        settle(page)
        expect(page.locator("#bar .name")).to_have_text(name)
        expect(page.locator("body script, img[src=x], main [role=alert]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], title


def test_signing_in_a_busy_store_and_an_empty_workspace_each_have_a_screen(visit, command_line):
    page = visit(command_line.path, Access("a-token-for-this-test"))
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("not this service's token")
    with lacq.Workspace(command_line.path) as other:
        other.store.counts()
        page.get_by_label("Token").fill("a-token-for-this-test")
        page.keyboard.press("Enter")
        expect(page.locator("main [role=alert]")).to_contain_text("in use by process")
    button(page, "Try again").click()
    expect(page.locator("h2")).to_have_text("This workspace is empty")


def test_a_relation_is_started_from_a_pair_and_answered(visit, demo_command_line):
    page = visit(demo_command_line.path)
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
    answer(Mouse(page), 1)
    tab(page, "Export").click()
    with page.expect_download() as download:
        button(page, "Download").click()
    with download.value.path().open() as file:
        examples = [row for row in csv.DictReader(file) if row["source"] == "example"]
    assert [[row["subject_id"], row["object_id"]] for row in examples] == [ids]
