"""Reading and working the page, as a person would."""

import csv
import re

from playwright.sync_api import expect

KEY_TOWARDS = """target => {
    const focus = document.activeElement;
    const isAhead = target.compareDocumentPosition(focus) & Node.DOCUMENT_POSITION_PRECEDING;
    const groupOf = element => element.closest(".tiles, .scene");
    if (target === focus) return null;
    if (target.tabIndex < 0 && groupOf(target) === groupOf(focus)) return isAhead ? "ArrowRight" : "ArrowLeft";
    return isAhead ? "Tab" : "Shift+Tab";
}"""


class Mouse:
    def __init__(self, page):
        self.page = page

    def press(self, target, key="Enter"):
        target.click()

    def shortcut(self, key):
        self.page.locator(f"[aria-keyshortcuts='{key}']").click()
        settle(self.page)


class Keyboard(Mouse):
    """Reaches things only by Tab and the arrow keys."""

    def press(self, target, key="Enter"):
        target.wait_for()
        for _ in range(150):
            if not (step := target.evaluate(KEY_TOWARDS)):
                return None if target.evaluate("it => it.matches('input')") else self.page.keyboard.press(key)
            self.page.keyboard.press(step)
        raise AssertionError(f"the keyboard cannot reach {target}")

    def shortcut(self, key):
        press(self.page, key)


def settle(page):
    """Wait until the page has what it asked for, and takes answers."""
    page.wait_for_function("() => !document.querySelector('[aria-busy=true]')", polling=20)


def press(page, key):
    settle(page)
    page.keyboard.press(key)
    settle(page)


def button(page, name):
    return page.get_by_role("button", name=name)


def go(page, tab):
    page.get_by_role("link", name=tab, exact=True).click()
    expect(page).to_have_title(re.compile(f" · {tab} · "))
    settle(page)


def enter(hand, label, text):
    hand.press(hand.page.get_by_label(label, exact=True))
    hand.page.keyboard.type(text)


def ask_about(page, questions):
    page.get_by_label("Ask me about").select_option(questions)
    settle(page)


def stat(page, name):
    return page.locator(f".stat.{name} b")


def percents(element):
    return [int(number) / 100 for number in re.findall(r"(\d+)%", element.inner_text())]


def shown(page, tiles=".slot .tile"):
    """The id of each tile's object, or a tuple for a pair."""
    labels = page.locator(tiles).evaluate_all("tiles => tiles.map(tile => tile.ariaLabel)")
    ids = (re.match(r"(?:Object|Pair) (\S+?)(?: and (\S+?))?\. ", label).groups() for label in labels)
    return [(first, second) if second else first for first, second in ids]


def answer_grid(page, members):
    """Click every member, send, and return what the grid held."""
    ids = shown(page)
    for place in (place for place, each in enumerate(ids) if each in members):
        page.locator(".grid .tile").nth(place).click()
    press(page, "Enter")
    return ids


def shrink_checks(page):
    """To three labels and one other object from each group, since each reply takes a quarter of a second."""
    smaller = {"size": 3, "unlabelled": 1}
    page.route("**/api/check", lambda route: route.continue_(post_data=route.request.post_data_json | smaller))
    return page


def start_check(page, text="Start a spot check"):
    button(page, text).click()
    page.locator(".choice").first.wait_for()
    settle(page)


def finish_check(page, key_for):
    """Returns what was asked."""
    asked = []
    while page.locator(".choice").count():
        asked += shown(page, ".judged .tile")
        press(page, key_for(asked[-1]))
    return asked


def download(page, format="CSV"):
    page.get_by_text(format, exact=True).click()
    with page.expect_download() as saved:
        button(page, "Download").click()
    return saved.value


def csv_rows(saved):
    return list(csv.DictReader(saved.path().read_text().splitlines()))
