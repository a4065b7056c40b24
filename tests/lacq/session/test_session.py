from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgstore.errors import InputError
from kgstore.matrices import snapshot_of
from kgstore.readers import read_dataset
from kgstore.rules.parser import parse_rule
from lacq.core.strategy import Proposal
from lacq.questions import ALL_KINDS
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import PrecisionQuery, level_of
from lacq.session.answer_log import MemoryAnswerLog, aggregate_answers, in_force
from lacq.session.budget import Budget
from lacq.session.session import Respondent, Session
from lacq.workspace.demo_data import KNOWN

ANA, BO, SYNTHETIC = Respondent("ana"), Respondent("bo"), Respondent("synthetic", "synthetic")
BODIES = ["of(Y,X), wheel(Y)", "of(X,Y), sky(Y)", "on(X,Y), road(Y)", "attr(X, parked)", "box_wide(X)"]


class InOrder:
    """Proposes the bodies above, of which the second covers nothing, and then objects."""

    def __init__(self, gain=1.0):
        self.gain, self.calls = gain, 0

    def propose(self, target, aggregates, kinds, asked):
        self.calls += 1
        queries = [PrecisionQuery(target, parse_rule(f"{target}(X) <- {body}")) for body in BODIES]
        queries += [ObjectQuery(target, (f"img{number}-0",)) for number in range(20)]
        fresh = (query for query in queries if query not in asked and type(query) in kinds)
        return next((Proposal(query, self.gain / (1 + len(asked))) for query in fresh), None)


@pytest.fixture(scope="module")
def graph(demo_files):
    return snapshot_of(read_dataset(demo_files.scenes).scenes).showing(KNOWN)


def session_on(answer_log, respondent=ANA, budget=None, strategies=None):
    return Session(strategies or {"car": InOrder()}, answer_log, respondent, ALL_KINDS, budget or Budget())


def finish(session):
    while question := session.next_question():
        session.answer(question, question.query.choices[0].key)
    return session.given


def test_a_rule_that_covers_nothing_is_never_asked(graph):
    asked = [answer.subject[0] for answer in finish(session_on(MemoryAnswerLog(graph), budget=Budget(3)))]
    assert asked == [f"car(X) <- {body}" for body in (BODIES[0], BODIES[2], BODIES[3])]


def test_a_new_session_asks_nothing_twice(graph):
    answer_log = MemoryAnswerLog(graph)
    first, second = (finish(session_on(answer_log, budget=Budget(3))) for _ in range(2))
    assert len({answer.subject for answer in first + second}) == 6


def test_seconds_are_filled_with_what_still_fits(graph):
    answers = finish(session_on(MemoryAnswerLog(graph), budget=Budget(None, seconds=21)))
    assert [answer.kind for answer in answers] == ["precision", "precision", "object"]


def test_a_total_budget_goes_where_the_gain_is(graph):
    strategies = {"car": InOrder(1.0), "bus": InOrder(3.5)}
    answers = finish(session_on(MemoryAnswerLog(graph), budget=Budget(None, total=3), strategies=strategies))
    assert [answer.target for answer in answers] == ["bus", "bus", "car"]


def test_a_wrong_key_stores_nothing(graph):
    session = session_on(MemoryAnswerLog(graph))
    with pytest.raises(InputError, match="1, 2, 3, 4, 5, s"):
        session.answer(session.next_question(), "y")
    assert session.answers() == []


def test_people_are_averaged_and_each_has_one_voice(graph):
    answer_log = MemoryAnswerLog(graph)
    ana, bo = session_on(answer_log, ANA), session_on(answer_log, BO)
    question = ana.next_question()
    for session, key in [(ana, "5"), (ana, "1"), (ana, "1"), (bo, "3")]:
        session.answer(question, key)
    (aggregate,) = aggregate_answers(in_force(answer_log.answers()))
    assert (aggregate.low, aggregate.high, aggregate.voices) == (pytest.approx(0.475), pytest.approx(0.725), 2)
    assert [answer.withdrawn for answer in answer_log.answers()] == [True, False, False]


def test_undo_takes_back_only_ones_own_answer(graph):
    answer_log = MemoryAnswerLog(graph)
    ana, bo = session_on(answer_log, ANA), session_on(answer_log, BO)
    ana.answer(ana.next_question(), "1")
    bo.answer(bo.next_question(), "2")
    assert ana.undo().by == "ana"
    assert ana.undo() is None
    assert [answer.by for answer in ana.answers()] == ["bo"]


def test_synthetic_answers_never_stand_in_for_a_persons(graph):
    answer_log = MemoryAnswerLog(graph)
    simulated = finish(session_on(answer_log, SYNTHETIC))
    person = session_on(answer_log)
    assert person.next_question().text == simulated[0].text
    assert in_force(answer_log.answers()) == simulated
    person.answer(person.next_question(), "4")
    assert [answer.by for answer in in_force(answer_log.answers())] == ["ana"]


def test_working_ahead_leaves_nothing_to_compute_after_the_answer(graph):
    strategy = InOrder()
    session = session_on(MemoryAnswerLog(graph), strategies={"car": strategy})
    question = session.next_question()
    list(session.work_ahead(question))
    calls = strategy.calls
    session.answer(question, "4")
    assert session.next_question() != question
    assert strategy.calls == calls


@given(st.lists(st.sampled_from(["first", "last", "s", "undo"]), max_size=15))
def test_any_history_ends_like_its_surviving_answers_alone(graph, moves):
    session = session_on(MemoryAnswerLog(graph), budget=Budget(20))
    surviving = []
    for move in moves:
        if move == "undo":
            session.undo()
            del surviving[-1:]
        else:
            question = session.next_question()
            choices = question.query.choices
            surviving.append({"first": choices[0].key, "last": choices[-1].key}.get(move, move))
            session.answer(question, surviving[-1])
    replay = session_on(MemoryAnswerLog(graph), budget=Budget(20))
    for key in surviving:
        replay.answer(replay.next_question(), key)
    timeless = [[replace(answer, at="", number=0) for answer in run.answers()] for run in (session, replay)]
    assert timeless[0] == timeless[1]
    assert session.next_question() == replay.next_question()


@given(st.integers(0, 1000), st.integers(1, 1000))
def test_a_share_lies_in_its_level(part, rest):
    level = level_of(part, part + rest)
    assert level.low <= part / (part + rest) <= level.high


@pytest.mark.parametrize("limits", [{"questions": -1}, {"seconds": float("nan")}, {"seconds": float("inf")}])
def test_a_senseless_budget_is_refused(limits):
    with pytest.raises(InputError, match="budget"):
        Budget(**limits)


def test_a_persons_skip_leaves_synthetic_answers_in_force(graph):
    answer_log = MemoryAnswerLog(graph)
    simulated = finish(session_on(answer_log, SYNTHETIC))
    person = session_on(answer_log)
    skipped = person.answer(person.next_question(), "s")
    assert in_force(answer_log.answers()) == [*simulated, skipped]
