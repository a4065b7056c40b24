"""What earlier answers do for later questions."""

import pytest

from kgstore.records import ClassSpec
from kgstore.rules.parser import parse_rule
from lacq.core.strategy import Proposal
from lacq.questions import ALL_KINDS
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import PrecisionQuery, RecallQuery
from lacq.session.answer_log import MemoryAnswerLog
from lacq.session.budget import Budget
from lacq.session.session import Question, Respondent, Session


class Listed:
    """A strategy that proposes some queries in turn."""

    def __init__(self, *queries):
        self.queries = queries

    def propose(self, target, aggregates, kinds, asked):
        return next(
            (Proposal(query, 1) for query in self.queries if query.target == target and query not in asked), None
        )


def rule(kind, name, body):
    return kind(name, parse_rule(f"{name}(X) <- {body}"))


@pytest.mark.parametrize(
    ("earlier", "key", "overlaps", "query", "is_asked"),
    [
        (ObjectQuery("car", ("a",)), "y", (), ObjectQuery("bus", ("a",)), False),
        (ObjectQuery("car", ("a",)), "n", (), ObjectQuery("bus", ("a",)), True),
        (ObjectQuery("car", ("a",)), "y", ("car",), ObjectQuery("bus", ("a",)), True),
        (ObjectQuery("car", ("a",)), "y", (), ObjectQuery("bus", ("example",)), False),
        (ObjectQuery("car", ("example",)), "n", (), ObjectQuery("bus", ("example",)), True),
        (rule(PrecisionQuery, "car", "box_wide(X)"), "1", (), rule(PrecisionQuery, "bus", "box_wide(X)"), False),
        (rule(PrecisionQuery, "car", "box_wide(X)"), "2", (), rule(PrecisionQuery, "bus", "box_wide(X)"), True),
        (rule(PrecisionQuery, "car", "box_wide(X)"), "1", (), rule(RecallQuery, "bus", "box_wide(X)"), True),
        (rule(RecallQuery, "bus", "box_low(X)"), "5", (), rule(RecallQuery, "bus", "box_low(X), box_wide(X)"), False),
        (rule(RecallQuery, "bus", "box_low(X), box_wide(X)"), "1", (), rule(RecallQuery, "bus", "box_low(X)"), False),
        (rule(RecallQuery, "bus", "box_low(X), box_wide(X)"), "5", (), rule(RecallQuery, "bus", "box_low(X)"), True),
    ],
)
def test_what_an_answer_settles_is_not_asked(demo_workspace, earlier, key, overlaps, query, is_asked):
    specs = [ClassSpec("car", (("example",),)), ClassSpec("bus", (), overlaps=overlaps)]
    strategies, answer_log = (
        dict.fromkeys(("car", "bus"), Listed(query)),
        MemoryAnswerLog(demo_workspace.snapshot().nameless),
    )
    session = Session(strategies, answer_log, Respondent("ada"), ALL_KINDS, Budget(), specs)
    session.answer(Question(earlier), key)
    assert (session.next_question() is not None) == is_asked
