"""Where the loop keeps answers, and what the kept answers add up to."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import starmap
from statistics import fmean
from typing import Protocol

from kgstore.graph import Graph
from kgstore.records import Answer, RuleRecord
from kgstore.rules import join
from kgstore.rules.rule import Rule
from lacq.core.query import AggregatedAnswer
from lacq.questions import BY_KIND


class AnswerLog(Protocol):
    """The part of a `Store` that the loop needs."""

    def answers(self) -> list[Answer]: ...

    def add_answer(self, answer: Answer, rule: RuleRecord | None = None) -> Answer:
        """Its respondent's earlier answer to that question is withdrawn."""

    def revise(
        self,
        *,
        withdraw: Collection[int] = (),
        add: Sequence[Answer] = (),
        rules: Mapping[int, RuleRecord] | None = None,
    ) -> None:
        """Withdraw and add any number of answers, in one commit."""

    def asked_rules(self) -> dict[int, RuleRecord]: ...

    def coverage(self, rule: Rule) -> int: ...


class MemoryAnswerLog:
    """A log that keeps nothing beyond the process, for benchmarks. It counts on the matrices."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._answers: list[Answer] = []
        self._latest: dict[object, int] = {}

    def answers(self) -> list[Answer]:
        return list(self._answers)

    def add_answer(self, answer: Answer, rule: RuleRecord | None = None) -> Answer:
        voice = answer.target, answer.kind, answer.subject, answer.by, answer.source
        if voice in self._latest:
            self.withdraw(self._latest[voice])
        self._latest[voice] = len(self._answers) + 1
        self._answers.append(replace(answer, number=self._latest[voice]))
        return self._answers[-1]

    def withdraw(self, number: int) -> None:
        self._answers[number - 1] = replace(self._answers[number - 1], withdrawn=True)

    def revise(
        self,
        *,
        withdraw: Collection[int] = (),
        add: Sequence[Answer] = (),
        rules: Mapping[int, RuleRecord] | None = None,
    ) -> None:
        for number in withdraw:
            self.withdraw(number)
        for answer in add:
            self.add_answer(answer)

    def asked_rules(self) -> dict[int, RuleRecord]:
        return {}

    def coverage(self, rule: Rule) -> int:
        return join.coverage(self._graph, rule)


def in_force(answers: Iterable[Answer]) -> list[Answer]:
    """Those not withdrawn. A class's synthetic answers lapse once it has a real one."""
    standing = [answer for answer in answers if not answer.withdrawn]
    real = really_answered(standing)
    return [answer for answer in standing if answer.source != "synthetic" or answer.target not in real]


def really_answered(answers: Iterable[Answer]) -> set[str]:
    """The classes about which a person or a program has said something. A skip says nothing."""
    return {a.target for a in answers if a.source != "synthetic" and a.low is not None and not a.withdrawn}


def aggregate_answers(answers: Iterable[Answer]) -> tuple[AggregatedAnswer, ...]:
    """Average the answers to each query, in the order first asked. A skip says nothing."""
    intervals: dict[tuple[str, str, tuple[str, ...]], tuple[tuple[float, float, bool], ...]] = defaultdict(tuple)
    for answer in answers:
        if answer.low is not None and answer.high is not None:
            intervals[answer.kind, answer.target, answer.subject] += (
                (answer.low, answer.high, answer.source == "synthetic"),
            )
    return tuple(starmap(_aggregate, intervals.items()))


@lru_cache(maxsize=1 << 16)  # the loop adds up every answer at each step, and an equal answer is then the same object
def _aggregate(
    about: tuple[str, str, tuple[str, ...]], given: tuple[tuple[float, float, bool], ...]
) -> AggregatedAnswer:
    kind, target, subject = about
    lows, highs, synthetic = zip(*given, strict=True)
    return AggregatedAnswer(BY_KIND[kind].about(target, subject), fmean(lows), fmean(highs), len(given), all(synthetic))
