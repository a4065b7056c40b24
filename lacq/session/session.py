"""The loop, as a state machine that the terminal, the web page, the oracles and the benchmarks all drive."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from kgstore.errors import InputError
from kgstore.records import Answer, ClassSpec, RuleRecord, Source
from kgstore.rules import english
from kgstore.rules.rule import Kind, Rule
from lacq.core.query import AggregatedAnswer, Choice, Kinds, Query
from lacq.core.strategy import Proposal, Strategy
from lacq.questions import query_of
from lacq.questions.objects import ObjectLocation
from lacq.questions.rules import RuleQuery
from lacq.session.answer_log import AnswerLog, aggregate_answers, in_force
from lacq.session.budget import Budget
from lacq.session.exclusive_answers import replaced_by
from lacq.session.settled import is_settled

SKIP_KEY = "s"
SKIPPED = "skip"


@dataclass(frozen=True)
class Respondent:
    """Who answers: a person, the synthetic oracle or a program, under a name."""

    name: str
    source: Source = "person"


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
    ) -> None:
        self.respondent = respondent
        self.kinds = kinds
        self.budget = budget
        self.given: list[Answer] = []  # in this run, and not undone
        self._strategies = strategies
        self._answer_log = answer_log
        self._specs = specs
        self._is_sure = is_sure
        self._kept_coverage = lru_cache(maxsize=None)(answer_log.coverage)
        self._proposal = lru_cache(maxsize=4 * len(strategies) + 16)(self._propose)

    def next_question(self) -> Question | None:
        """The question to ask now, or None when the budget is spent or nothing is left to ask."""
        heard = self._heard()
        questions = filter(None, (self._best_about(target, heard) for target in self._strategies))
        if self.budget.total is None:
            return next(questions, None)
        return max(questions, key=lambda question: question.gain / question.query.seconds, default=None)

    def answer(self, question: Question, key: str, *, seconds: float | None = None) -> Answer:
        """Commit the reply with this key, or a skip. Answering again replaces one's own earlier reply."""
        query = question.query
        choice = _choice(query, key)
        value = choice.value if choice else SKIPPED
        earlier = [
            a for a in self._own(a for a in self.answers() if a.subject == query.subject) if query_of(a) == query
        ]
        if earlier and earlier[-1].value == value:
            return earlier[-1]
        answer = Answer(
            target=query.target,
            kind=query.kind,
            subject=query.subject,
            text=query.text,
            value=value,
            low=choice.low if choice else None,
            high=choice.high if choice else None,
            by=self.respondent.name,
            source=self.respondent.source,
            at=datetime.now(UTC).isoformat(timespec="milliseconds"),
            seconds=seconds,
        )
        rule = question.rule
        record = RuleRecord(rule, english.precision_question(rule), self._coverage(rule)) if rule else None
        added = self._answer_log.add_answer(answer, record)
        for other in replaced_by([added], self._answer_log.answers(), self._specs) if query.kind == "object" else ():
            self._answer_log.withdraw(other.number)
        self.given = [*(other for other in self.given if other not in earlier), added]
        return self.given[-1]

    def undo(self) -> Answer | None:
        """Withdraw this respondent's last answer about these classes, if there is one."""
        last = max(self._own(self.answers()), key=lambda answer: answer.number, default=None)
        if last:
            self._answer_log.withdraw(last.number)
            self.given = [other for other in self.given if other.number != last.number]
        return last

    def answers(self) -> list[Answer]:
        """Everyone's answers in force about these classes."""
        return [answer for answer in self._heard() if answer.target in self._strategies]

    def work_ahead(self, question: Question) -> Iterator[None]:
        """Prepare what would follow each reply to this question, yielding between replies so that it can be left."""
        query, heard = question.query, self._heard()
        answers = [answer for answer in heard if answer.target == query.target]
        kinds = self._affordable(query.target, query.kind)
        asked = frozenset({query, *map(query_of, answers)})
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

    def _best_about(self, target: str, heard: list[Answer]) -> Question | None:
        kinds = self._affordable(target)
        if not kinds or (self.budget.until_sure and self._is_sure(target, heard)):
            return None
        answers = [answer for answer in heard if answer.target == target]
        return self._question(target, aggregate_answers(answers), kinds, frozenset(map(query_of, answers)), heard)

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
        return [answer for answer in answers if Respondent(answer.by, answer.source) == self.respondent]


def _choice(query: Query, key: str) -> Choice | None:
    choices: dict[str, Choice | None] = {**{choice.key: choice for choice in query.choices}, SKIP_KEY: None}
    if key not in choices:
        raise InputError(f"{key!r} is not an answer to this question; the keys are {', '.join(choices)}")
    return choices[key]
