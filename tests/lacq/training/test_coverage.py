"""Every screen and command gives a rule the same coverage."""

from contextlib import closing

import lacq
from kgstore.rules.parser import parse_rule
from lacq.questions.rules import PrecisionQuery
from lacq.service.annotation import AnnotationService
from lacq.service.rule_table import rule_table
from lacq.session.budget import Budget
from lacq.session.session import SKIP_KEY, Question
from lacq.training.trainer import Trainer
from lacq.workspace.demo_data import write_demo_data

NEAR_CAR = "bike(X) <- box_same_image(X,Y), car(Y)"


def skip(workspace, text):
    rule = parse_rule(text)
    session = Trainer(workspace).session([rule.head], lacq.Respondent("ada"), (), Budget())
    session.answer(Question(PrecisionQuery(rule.head, rule)), SKIP_KEY)


def coverage(workspace, text):
    """The count that the page, `rules list`, `rules check`, a run's summary and the store agree on."""
    rule = parse_rule(text)
    with closing(AnnotationService(workspace)) as service:
        (on_page,) = (line.coverage for line in rule_table(service, rule.head) if line.rule == str(rule))
    (listed,) = (row.coverage for row in lacq.list_rules(workspace) if row.rule == str(rule))
    (stored,) = (record.coverage for record in workspace.store.rules() if record.rule == rule)
    (summary,) = lacq.learn_class(workspace, rule.head, budget=0)
    in_summary = [record.coverage for record in summary.rules if record.rule == rule]
    assert {on_page, listed, stored, *in_summary} == {lacq.check_rule(workspace, rule).coverage}
    return listed


def test_a_skipped_rule_is_counted_again_after_an_ingest(demo_workspace, tmp_path):
    text = "car(X) <- in(X,Y), sky(Y)"
    lacq.learn_class(demo_workspace, "car", examples=5, budget=0)
    skip(demo_workspace, text)
    before = coverage(demo_workspace, text)
    lacq.ingest(demo_workspace, write_demo_data(tmp_path / "more", images=200).scenes)
    assert coverage(demo_workspace, text) > before > 0


def test_a_rule_that_names_a_taught_class_follows_its_labels(demo_workspace):
    lacq.learn_class(demo_workspace, "car", examples=5, budget=0)
    lacq.learn_class(demo_workspace, "bike", examples=5, budget=0)
    lacq.add_rule(demo_workspace, NEAR_CAR, "sometimes")
    before = coverage(demo_workspace, NEAR_CAR)
    guesses = [row for row in lacq.label_table(demo_workspace, "car").to_pylist() if row["source"] == "model"]
    lacq.learn_class(demo_workspace, "taxi", examples=[row["object_id"] for row in guesses], budget=0)
    assert 0 < coverage(demo_workspace, NEAR_CAR) < before


def test_a_name_that_is_withheld_later_is_not_counted(demo_workspace, tmp_path):
    text = "car(X) <- in(X,Y), sky(Y)"
    lacq.learn_class(demo_workspace, "car", examples=5, budget=0)
    skip(demo_workspace, text)
    (tmp_path / "known.txt").write_text("\n".join(name for name in demo_workspace.known() if name != "sky"))
    lacq.ingest(demo_workspace, None, known=tmp_path / "known.txt")
    assert [row.coverage for row in lacq.list_rules(demo_workspace) if row.rule == text] == [0]
