import csv
import io

import pytest


@pytest.fixture
def sheet(demo_command_line):
    demo_command_line("learn-class", "=car", "--examples", "img0-1,", "--budget", 0)
    text = demo_command_line("survey", "export", "--budget", 4).stdout
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def saved(rows, path, *, delimiter=",", title=""):
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        stream.write(title)
        writer = csv.writer(stream, delimiter=delimiter)
        writer.writerows([[name.title() for name in rows[0]], *(row.values() for row in rows), []])
    return path


def test_writing_a_sheet_asks_distinct_questions_and_stores_no_answer(demo_command_line, sheet):
    assert len({row["question"] for row in sheet}) == 4
    assert {row["class"] for row in sheet} == {"'=car"}
    assert demo_command_line.json("answers")["answers"] == []


@pytest.mark.parametrize("form", [{}, {"delimiter": ";", "title": "Our survey\r\n\r\n"}])
def test_a_filled_sheet_becomes_answers_once(demo_command_line, sheet, tmp_path, form):
    for row, answer in zip(sheet, [" Always", "3", "", "skip"], strict=True):
        row["answer"] = answer
    sheet[1]["by"] = "bo"
    path = saved(sheet, tmp_path / "filled.csv", **form)
    first, second = (demo_command_line.json("survey", "import", path, "--by", "ana") for _ in range(2))
    assert (first["recorded"], first["blank"], second["recorded"], second["repeated"]) == (3, 1, 0, 3)
    answers = {(a["text"], a["answer"], a["by"]) for a in demo_command_line.json("answers")["answers"]}
    texts = [row["question"] for row in sheet]
    assert answers == {(texts[0], "always", "ana"), (texts[1], "sometimes", "bo"), (texts[3], "skip", "ana")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answer": "often"}, "'often' is not one of always"),
        ({"key": "oops"}, "has been changed"),
        ({"key": '["=car","recall",["\\"=car\\"(X) <- of(Y,X), bus(Y)"]]'}, "not a question about this workspace"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_recorded(demo_command_line, sheet, tmp_path, change, message):
    rows = [row | {"answer": "1"} for row in sheet]
    rows[-1] |= change
    error = demo_command_line.error("survey", "import", saved(rows, tmp_path / "filled.csv"))
    assert message in error
    assert rows[-1]["question"] in error
    assert demo_command_line.json("answers")["answers"] == []


def test_each_sheet_is_a_voice_and_changing_an_answer_needs_replace(demo_command_line, sheet, tmp_path):
    def filled(name, answer):
        return saved([sheet[0] | {"answer": answer}], tmp_path / name)

    demo_command_line("survey", "import", filled("ana.csv", "always"))
    demo_command_line("survey", "import", filled("bo.csv", "never"))
    assert "--replace" in demo_command_line.error("survey", "import", filled("bo.csv", "rarely"))
    demo_command_line("survey", "import", tmp_path / "bo.csv", "--replace")
    answers = [(a["by"], a["answer"]) for a in demo_command_line.json("answers")["answers"]]
    assert answers == [("ana.csv", "always"), ("bo.csv", "rarely")]


def test_no_output_lands_in_the_store_and_a_dash_is_stdout(demo_command_line, sheet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run, inside = demo_command_line, demo_command_line.path / "graph" / "x.png"
    for command in (["survey", "export", "--budget", 1], ["rules", "export"], ["report"]):
        assert "inside the workspace" in run.error(*command, "-o", inside)
        assert "car" in run(*command, "-o", "-").stdout
    assert "inside the workspace" in run.error("explain", "img0-1", "-o", inside)
    assert not (tmp_path / "-").exists()
    assert run.json("survey", "export", "--budget", 2, "-o", "s.csv") == {"path": "s.csv", "questions": 2}


def test_a_filled_sheet_is_not_written_over_before_it_is_imported(demo_command_line, sheet, tmp_path):
    path = saved(sheet, tmp_path / "survey.csv")
    demo_command_line("survey", "export", "--budget", 1, "-o", path)
    for answer in ("Always", "5"):
        saved([sheet[0] | {"answer": answer}, sheet[1] | {"answer": "skip"}], path)
        assert "not recorded" in demo_command_line.error("survey", "export", "-o", path)
        demo_command_line("survey", "import", path, "--replace")
        demo_command_line("survey", "export", "--budget", 1, "-o", path)
