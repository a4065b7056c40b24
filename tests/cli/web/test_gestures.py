"""In Chromium: no ordinary gesture loses an answer, or invents one."""

import re

from playwright.sync_api import expect

import lacq
from tests.cli.web.pages import (
    answer_grid,
    ask_about,
    button,
    finish_check,
    go,
    press,
    settle,
    shown,
    shrink_checks,
    start_check,
    stat,
)


def slow_double_click(page, target):
    """The second click comes after the next question has."""
    box = target.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    for clicks in (1, 2):
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        settle(page)


def test_a_double_click_is_one_answer(visit, site, answers):
    page = visit(site, "class/car/questions")
    ask_about(page, "rules")
    slow_double_click(page, page.locator(".choice").first)
    assert len(answers()) == 1
    ask_about(page, "objects")
    slow_double_click(page, button(page, "None of these"))
    assert len(answers()) == 1 + 4
    go(page, "Spot check")
    start_check(page)
    slow_double_click(page, page.locator(".choice").first)
    assert len(answers()) == 1 + 4 + 1


def test_a_key_that_comes_with_the_question_does_not_answer_it(visit, site, answers):
    page = visit(site, "class/car/questions")
    ask_about(page, "rules")
    page.locator(".asking").evaluate(
        """place => place.addEventListener("shown", () =>
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true })))"""
    )
    ask_about(page, "auto")
    ask_about(page, "rules")
    press(page, "5")
    assert [value for *_, value in answers()] == ["never"]


def test_undoing_a_misclick_brings_back_the_earlier_answer(visit, site, answers):
    page = visit(site, "class/car/review")
    page.locator(".slot").first.hover()
    press(page, "y")
    expect(page.locator(".tray")).to_contain_text("1 answer saved")
    (earlier,) = answers()
    page.reload()
    tile = page.locator(".cell").first
    expect(tile).to_contain_text("✓ yes")
    tile.click()
    expect(page.locator(".tray")).to_contain_text("1 answer saved")
    assert answers() == [(*earlier[:2], "no")]
    press(page, "u")
    expect(tile).to_contain_text("✓ yes")
    assert answers() == [earlier]


def test_an_answer_is_stored_after_an_ingest_and_after_a_teammates_example(
    visit, site, answers, command_line, tmp_path, cars
):
    page = visit(site, "class/car/questions")
    ask_about(page, "rules")
    rule = page.locator(".rule").inner_text()
    (tmp_path / "objects.csv").write_text("object_id,image_id,name,x,y,w,h\nnew-0,new,car,1,1,9,9\n")
    command_line("ingest", tmp_path / "objects.csv")
    press(page, "2")
    ask_about(page, "objects")
    assert page.request.post(f"{site}api/classes", data={"name": "car", "examples": [["new-0"]]}).ok
    asked = answer_grid(page, cars)
    expected = [("ana", each, "yes" if each in cars else "no") for each in asked]
    assert answers() == [("ana", rule, "usually"), *expected]


def test_an_answer_waits_while_a_command_holds_the_store_and_the_page_recovers(visit, site, answers, command_line):
    page = visit(site, "class/car/questions")
    ask_about(page, "rules")
    with lacq.Workspace(command_line.path) as other:
        other.store.counts()
        page.keyboard.press("2")
        second = visit(site, "class/car/export", beside=page)
        expect(page.locator("#unsaved")).to_contain_text(re.compile("waiting to be stored.*in use by process"))
        expect(second.locator("main [role=alert]")).to_contain_text("in use by process")
    expect(stat(page, "answers")).to_have_text("1")
    expect(page.locator("#unsaved")).to_be_empty()
    expect(second.locator("h1")).to_have_text("Export the labels")
    assert [value for *_, value in answers()] == ["usually"]


def test_corrections_leave_the_rest_of_the_list_in_its_order_and_a_reload_keeps_the_page(visit, site):
    page = visit(site, "class/car/review")
    query = {"name": "car", "part": "unlabelled", "page": 1}
    rest = [cell["picture"]["ids"][0] for cell in page.request.get(f"{site}api/labels", params=query).json()["cells"]]
    page.get_by_text("Left out").click()
    settle(page)
    for place in range(7):
        page.locator(".cell").nth(place).click()
    expect(page.locator(".tray")).to_contain_text("7 answers saved")
    button(page, "Next").click()
    expect(page.locator(".pager")).to_contain_text("2 of")
    assert shown(page) == rest
    page.reload()
    expect(page.get_by_label("Left out")).to_be_checked()
    expect(page.locator(".pager")).to_contain_text("2 of")
    assert shown(page) == rest
    press(page, "r")
    button(page, "Next").click()
    expect(page.locator(".pager")).to_contain_text("2 of")
    assert shown(page) != rest


def test_checking_again_after_cant_tell_asks_new_questions(visit, site, cars):
    page = shrink_checks(visit(site, "class/car/check"))
    start_check(page)
    skipped = finish_check(page, lambda each: "s")
    expect(page.locator("h1")).to_have_text("Precision is between 0% and 100%")
    start_check(page, "Check again")
    assert not set(skipped) & set(finish_check(page, lambda each: "y" if each in cars else "n"))
    expect(page.locator(".estimate")).to_contain_text(
        re.compile(r"sample's precision is \d+%.*Recall is.*3 labels skip")
    )


def test_a_class_that_is_forgotten_leaves_a_way_on_and_no_spot_check(visit, site, command_line):
    page = shrink_checks(visit(site, "class/car/check"))
    start_check(page)
    press(page, "y")
    command_line("forget", "car")
    page.keyboard.press("y")
    expect(page.locator("h2")).to_have_text("There is no class “car”")
    page.get_by_role("link", name="New class").click()
    page.get_by_label("Name of the class").fill("car")
    button(page, "Draw 5 for me").click()
    go(page, "Spot check")
    start_check(page)
    expect(page.locator(".steps")).to_contain_text("Spot check · 1 of")


def test_a_letter_in_the_list_of_kinds_moves_the_list_and_a_reload_keeps_it(visit, site, answers):
    page = visit(site, "class/car/questions")
    ask_about(page, "rules")
    page.get_by_label("Ask me about").focus()
    press(page, "s")
    page.reload()
    expect(page.get_by_label("Ask me about")).to_have_value("similarity")
    expect(page.locator(".kicker")).to_contain_text("Similarity question")
    assert answers() == []


def test_a_taught_name_gets_a_notice_and_picks_outlast_back(visit, site):
    def examples():
        return page.request.get(f"{site}api/examples", params={"name": "car"}).json()["total"]

    page = visit(site, "new")
    page.locator(".pick").last.click()
    page.get_by_label("Name of the class").press_sequentially("car\n")
    expect(page.locator("main [role=alert]")).to_contain_text("“car” is taught already")
    expect(button(page, "Start")).to_be_disabled()
    page.get_by_role("link", name="Open it").click()
    expect(page.locator(".stat.labelled")).to_contain_text("not counting 5 examples")
    page.go_back()
    expect(page.locator(".picked")).to_have_text("1 example")
    assert examples() == 5
    button(page, "Add my picks to car").click()
    page.get_by_role("link", name="Add examples").click()
    expect(page.locator(".existing .tile")).to_have_count(6)


def test_nothing_is_recorded_about_a_photograph_that_did_not_load_or_was_never_in_view(visit, site, answers):
    page = visit(site, "class/car/answers")
    photos = []
    page.route(
        "**/api/photo?*", lambda route: route.continue_() if photos.append(route) or photos[1:] else route.abort()
    )
    page.evaluate("sessionStorage['lacq.questions.car'] = JSON.stringify('objects')")
    go(page, "Questions")
    (failed,) = shown(page, ".slot:has(.failed) .tile")
    asked = answer_grid(page, {failed})
    assert answers() == [("ana", each, "no") for each in asked if each != failed]
    page.set_viewport_size({"width": 360, "height": 400})
    go(page, "Review")
    press(page, "c")
    expect(page.locator("#toast")).to_contain_text("more labels on this page")
    assert len(answers()) == 3
