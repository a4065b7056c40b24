"""The loop, as a state machine that the terminal, the web page, the oracles and the benchmarks all drive."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from threading import Event

from kgstore.graph import Mask, Rows
from kgstore.records import Answer, ClassSpec
from kgstore.rules.rule import Kind, Rule
from lacq.core.query import AggregatedAnswer, Kinds, Query
from lacq.core.strategy import Proposal, Strategy
from lacq.questions import query_of
from lacq.questions.objects import ObjectLocation, ObjectQuery
from lacq.questions.rules import RuleQuery
from lacq.session.answer_log import AnswerLog, aggregate_answers, in_force
from lacq.session.budget import Budget
from lacq.session.grids import BatchStrategy, Grid
from lacq.session.settled import is_settled
from lacq.session.steps import SKIP_KEY as SKIP_KEY
from lacq.session.steps import SKIPPED as SKIPPED
from lacq.session.steps import Respondent as Respondent
from lacq.session.steps import last_step, record, take_back


@dataclass(frozen=True)
class Question:
    """A query that is ready to be shown."""

    query: Query
    coverage: int | None = None  # of its rule, over the whole graph
    gain: float = 0.0
    objects: tuple[ObjectLocation, ...] = ()  # those that an object question is about

    @property
    def text(self) -> str:
        return self.query.text

    @property
    def rule(self) -> Rule | None:
        return self.query.rule if isinstance(self.query, RuleQuery) else None


class Session:
    """One respondent's run of questions about some classes.

    All state that matters is in the log, so a new session resumes where any other stopped.
    It passes over the questions that `specs`, or the answers about any of them, already settle.
    """

    def __init__(
        self,
        strategies: Mapping[str, Strategy],
        answer_log: AnswerLog,
        respondent: Respondent,
        kinds: Kinds,
        budget: Budget,
        specs: Sequence[ClassSpec] = (),
        is_sure: Callable[[str, Sequence[Answer]], bool] = lambda target, answers: False,  # for `Budget.until_sure`
        known: Collection[str] = (),  # the annotated classes
    ) -> None:
        self.respondent = respondent
        self.kinds = kinds
        self.budget = budget
        self.given: list[Answer] = []  # in this run, and not undone
        self._strategies, self._known = strategies, known
        self._answer_log = answer_log
        self._specs = specs
        self._is_sure = is_sure
        self._kept_coverage = lru_cache(maxsize=None)(answer_log.coverage)
        self._proposal = lru_cache(maxsize=4 * len(strategies) + 16)(self._propose)

    def next_question(self, avoid: Collection[Query] = ()) -> Question | None:
        """The question to ask now, or None when the budget is spent or nothing is left to ask."""
        heard = self._heard()
        questions = filter(None, (self._best_about(target, heard, avoid) for target in self._strategies))
        if self.budget.total is None:
            return next(questions, None)
        return max(questions, key=lambda question: question.gain / question.query.seconds, default=None)

    def next_grid(
        self, target: str, size: int, can_show: Callable[[Rows], Mask], avoid: Collection[Query] = ()
    ) -> Grid | None:
        """Up to `size` objects to ask about at once, among the items that can be shown, whatever the budget."""
        heard, strategy = self._heard(), self._strategies[target]
        answers = [answer for answer in heard if answer.target == target]
        aggregates, asked = aggregate_answers(answers), frozenset({*avoid, *map(query_of, answers)})
        if not isinstance(strategy, BatchStrategy):
            question = self._question(target, aggregates, (ObjectQuery,), asked, heard)
            return Grid((question.query,), question.gain) if question else None
        proposals = strategy.propose_batch(
            target, aggregates, asked, can_show, lambda query: not is_settled(query, aggregates, self._specs, heard)
        )
        chosen = list(islice(proposals, size))
        return Grid(tuple(each.query for each in chosen), sum(each.gain for each in chosen)) if chosen else None

    def answer(self, question: Question, key: str, *, seconds: float | None = None) -> Answer:
        """Commit the reply with this key, or a skip. Answering again replaces one's own earlier reply."""
        log, query = self._answer_log, question.query
        for added in record(log, self.respondent, {query: key}, self._specs, seconds=seconds, coverage=self._coverage):
            self.given = [*(other for other in self.given if query_of(other) != query), added]
            return added
        return next(answer for answer in self._own(log.answers()) if query_of(answer) == query and not answer.withdrawn)

    def undo(self) -> Answer | None:
        """Take back this respondent's last step about these classes, if there is one, and return its last answer."""
        step = last_step(self._own(self.answers()), self._answer_log.answers())
        if not step:
            return None
        take_back(self._answer_log, step, self._specs, self._known)
        self.given = [other for other in self.given if other not in step]
        return step[-1]

    def answers(self) -> list[Answer]:
        """Everyone's answers in force about these classes."""
        return [answer for answer in self._heard() if answer.target in self._strategies]

    def work_ahead(self, question: Question, avoid: Collection[Query] = ()) -> Iterator[None]:
        """Prepare what would follow each reply to this question, yielding between replies so that it can be left."""
        query, heard = question.query, self._heard()
        answers = [answer for answer in heard if answer.target == query.target]
        kinds = self._affordable(query.target, query.kind)
        asked = frozenset({query, *avoid, *map(query_of, answers)})
        for choice in query.choices if kinds else ():
            yield
            aggregates = (*aggregate_answers(answers), AggregatedAnswer(query, choice.low, choice.high))
            self._question(query.target, aggregates, kinds, asked, heard)

    def _coverage(self, rule: Rule) -> int:
        """A taught name's labels can change during a run, so a rule that mentions one is counted each time."""
        is_taught = any(
            spec.name in rule.names_read(Kind.CLASS if spec.arity == 1 else Kind.RELATION) for spec in self._specs
        )
        return self._answer_log.coverage(rule) if is_taught else self._kept_coverage(rule)

    def _heard(self) -> list[Answer]:
        """The answers in force about any class. Synthetic ones count only for the synthetic oracle."""
        is_synthetic = self.respondent.source == "synthetic"
        return [
            answer for answer in in_force(self._answer_log.answers()) if is_synthetic or answer.source != "synthetic"
        ]

    def _best_about(self, target: str, heard: list[Answer], avoid: Collection[Query]) -> Question | None:
        kinds = self._affordable(target)
        if not kinds or (self.budget.until_sure and self._is_sure(target, heard)):
            return None
        answers = [answer for answer in heard if answer.target == target]
        asked = frozenset({*avoid, *map(query_of, answers)})
        return self._question(target, aggregate_answers(answers), kinds, asked, heard)

    def _question(
        self,
        target: str,
        aggregates: tuple[AggregatedAnswer, ...],
        kinds: Kinds,
        asked: frozenset[Query],
        heard: list[Answer],
    ) -> Question | None:
        while proposal := self._proposal(target, aggregates, kinds, asked):
            query = proposal.query
            if not is_settled(query, aggregates, self._specs, heard):
                coverage = self._coverage(query.rule) if isinstance(query, RuleQuery) else None
                if coverage != 0:  # or the store does not bear the rule out
                    return Question(query, coverage, proposal.gain)
            asked |= {query}
        return None

    def _propose(
        self, target: str, aggregates: tuple[AggregatedAnswer, ...], kinds: Kinds, asked: frozenset[Query]
    ) -> Proposal | None:
        return self._strategies[target].propose(target, aggregates, kinds, asked)

    def _affordable(self, target: str, *pending: str) -> Kinds:
        spent = [*(answer.kind for answer in self.given if answer.target == target), *pending]
        return self.budget.affordable(self.kinds, spent=spent, spent_in_all=len(self.given) + len(pending))

    def _own(self, answers: Iterable[Answer]) -> list[Answer]:
        return [answer for answer in answers if self.respondent.gave(answer)]


def work_until(answered: Event, work: Iterator[None]) -> None:
    """Fill caches while a person reads. A failure recurs, and is reported, when the result is needed."""
    if not answered.wait(0.2):  # whoever answers sooner, such as a pipe, would only wait for this
        for _ in work:
            if answered.is_set():
                return
