"""In Chromium: several people, tabs and services at once."""

import re

from playwright.sync_api import expect

from lacq_cli.web.guards import Access
from tests.cli.web.pages import answer_grid, ask_about, button, csv_rows, download, go, press, settle, shown


def test_a_dispute_is_shown_with_its_picture_and_times_and_is_not_exported(visit, site):
    ann, bob = (visit(site, "class/car/review", by=name) for name in ("Ann", "Bob"))
    box = shown(ann)[0]
    ann.locator(".slot").first.get_by_label("Yes, car").click()
    expect(ann.locator(".tray")).to_contain_text("1 answer saved")
    bob.locator(".cell").first.click()
    expect(bob.locator(".cell .badge").first).to_have_text("Disputed")
    go(bob, "Export")
    exported = {row["object_id"] for row in csv_rows(download(bob))}
    assert box not in exported and shown(ann)[1] in exported
    go(bob, "Answers")
    line = bob.locator("tbody tr").first
    expect(line).to_contain_text(re.compile(r"yes Ann · [\d.]+ s.*no Bob · [\d.]+ s.*Disputed"))
    assert line.locator("img").evaluate("photo => photo.decode().then(() => photo.naturalWidth)") > 0
    line.get_by_role("button").click()
    expect(bob.locator("dialog .box.subject")).to_be_visible()


def test_two_people_at_once_get_different_questions(visit, site):
    pages = [visit(site, "class/car/questions", by=name) for name in ("Ann", "Bob")]
    for page in pages:
        ask_about(page, "rules")
    for _ in range(3):
        assert len({page.locator("h1").inner_text() for page in pages}) == 2
        for page in pages:
            press(page, "3")
    for page in pages:
        ask_about(page, "objects")
    assert len({*shown(pages[0]), *shown(pages[1])}) == 8


def test_a_name_in_use_gets_a_warning_and_each_tab_keeps_its_person(visit, site, answers):
    def give_name(page, name):
        page.get_by_label("Your name").fill(name)
        button(page, "Continue").click()

    first, stranger = (visit(site, "class/car/questions", by=None) for _ in range(2))
    give_name(first, "Sam")
    first.locator("h1.question").wait_for()
    give_name(stranger, "Sam")
    expect(stranger.locator(".problem")).to_contain_text("Someone already answers as “Sam”")

    second = visit(site, "class/car/questions", beside=first)
    button(second, "Sam").click()
    button(second, "Cancel").click()
    second.locator("h1.question").wait_for()
    button(second, "Sam").click()
    give_name(second, "Kim")
    expect(second.locator("#bar .person")).to_have_text("Kim")
    first.reload()
    for page in (first, second):
        page.locator("h1.question").wait_for()
        ask_about(page, "rules")
        press(page, "3")
    assert [by for by, *_ in answers()] == ["Sam", "Kim"]


def test_two_services_on_one_host_both_stay_signed_in(visit, serve, pictured_command_line, tmp_path, answers):
    def sign_in(page, token):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    tokens = "a-token-for-one-service", "a-token-for-the-other"
    one = visit(serve(pictured_command_line.path, Access(tokens[0])), "class/car/questions")
    sign_in(one, "wrong")
    expect(one.locator(".problem")).to_contain_text("not this service's token")
    sign_in(one, tokens[0])
    other = visit(serve(tmp_path / "empty", Access(tokens[1])), beside=one)
    sign_in(other, tokens[1])
    expect(other.locator("h2")).to_have_text("This workspace is empty")
    for page in (other, one):
        page.reload()
        settle(page)
        expect(page.locator("dialog")).to_have_count(0)

    ask_about(one, "objects")
    answer_grid(one, ())
    one.context.clear_cookies()
    one.keyboard.press("Enter")
    sign_in(one, tokens[0])
    expect(one.locator(".stat.answers b")).to_have_text("8")
    assert len(answers()) == 8
