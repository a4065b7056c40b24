import pytest

from kgstore.errors import InputError
from kgstore.rules.parser import parse_rule
from lacq.bench.recorded_answers import RecordedOracle, read_answers, write_unanswered
from lacq.questions.rules import RecallQuery
from lacq.session.session import Question


def question(name, attribute):
    return Question(RecallQuery(name, parse_rule(f"{name}(X) <- attr(X, {attribute})")))


def test_replies_are_found_under_the_true_name_and_the_rest_are_collected(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("question,answer\nHow often is an apple red?,Usually\nHow often is an apple old?,skip\n")
    oracle = RecordedOracle(read_answers(path), {"wug": "apple"})
    assert [oracle.ask(question("wug", word)) for word in ("red", "old", "green")] == ["2", "s", "s"]
    write_unanswered(tmp_path, oracle.unanswered)
    assert (tmp_path / "unanswered.txt").read_text() == "How often is an apple green?\n"
    write_unanswered(tmp_path, [])
    assert not (tmp_path / "unanswered.txt").exists()


def test_bad_files_and_replies_are_refused(tmp_path):
    with pytest.raises(InputError, match="not a readable file"):
        read_answers(tmp_path / "missing.csv")
    (tmp_path / "other.csv").write_text("a,b\n")
    with pytest.raises(InputError, match="must name the columns"):
        read_answers(tmp_path / "other.csv")
    with pytest.raises(InputError, match="'maybe' is not an answer"):
        RecordedOracle({"How often is an apple red?": "maybe"}).ask(question("apple", "red"))
