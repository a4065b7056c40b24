"""Oracles, and running a session against one."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Event
from typing import Protocol

from lacq.core.ground_truth import GroundTruth
from lacq.questions.objects import ObjectLocation, ObjectQuery
from lacq.session.session import SKIP_KEY, Question, Respondent, Session, work_until

UNDO_KEY = "u"
STOP_KEY = "q"
_SYNTHETIC = Respondent("synthetic", "synthetic")


class Oracle(Protocol):
    """Whoever answers questions."""

    @property
    def respondent(self) -> Respondent: ...

    def ask(self, question: Question) -> str:
        """The key of one of the query's choices, or "s" to skip, "u" to undo or "q" to stop."""


@dataclass(frozen=True)
class SyntheticOracle:
    """Answers from withheld names, and skips what they cannot tell."""

    ground_truth: GroundTruth
    respondent: Respondent = _SYNTHETIC

    def ask(self, question: Question) -> str:
        choice = question.query.simulate_answer(self.ground_truth)
        return choice.key if choice else SKIP_KEY


@dataclass(frozen=True)
class PerClassOracle:
    """An oracle for each class, since a class's own seed decides which images its answers may come from."""

    oracles: Mapping[str, SyntheticOracle]
    respondent: Respondent = _SYNTHETIC

    def ask(self, question: Question) -> str:
        return self.oracles[question.query.target].ask(question)


def run_session(
    session: Session, oracle: Oracle, locate: Callable[[Sequence[str]], tuple[ObjectLocation, ...]] | None = None
) -> None:
    """Ask until the session has no more questions or the oracle stops."""
    while question := session.next_question():
        if locate and isinstance(question.query, ObjectQuery) and oracle.respondent.source != "synthetic":
            question = replace(question, objects=locate(question.query.ids))
        start = time.monotonic()
        key = _ask_a_person(session, oracle, question) if oracle.respondent.source == "person" else oracle.ask(question)
        if key == STOP_KEY:
            return
        if key == UNDO_KEY:
            session.undo()
        else:
            is_timed = oracle.respondent.source != "synthetic"
            session.answer(question, key, seconds=round(time.monotonic() - start, 3) if is_timed else None)


def _ask_a_person(session: Session, oracle: Oracle, question: Question) -> str:
    """Use the time that they take to read to prepare the next question."""
    answered = Event()
    with ThreadPoolExecutor(1) as background:
        background.submit(work_until, answered, session.work_ahead(question))
        try:
            return oracle.ask(question)
        finally:
            answered.set()
