"""Recording and undoing a step: the answers that one respondent gives at once, such as a grid's.

A step's answers share their time. Each names the answers that it replaces, so that undo can bring those back.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from kgstore.errors import InputError
from kgstore.records import Answer, ClassSpec, RuleRecord, Source
from kgstore.rules import english
from kgstore.rules.rule import Rule
from lacq.core.query import Choice, Query
from lacq.questions import query_of
from lacq.questions.rules import RuleQuery
from lacq.session.answer_log import AnswerLog
from lacq.session.exclusive_answers import replaced_by

SKIP_KEY = "s"
SKIPPED = "skip"


@dataclass(frozen=True)
class Respondent:
    """Who answers: a person, the synthetic oracle or a program, under a name."""

    name: str
    source: Source = "person"

    def gave(self, answer: Answer) -> bool:
        return (answer.by, answer.source) == (self.name, self.source)


def record(
    log: AnswerLog,
    respondent: Respondent,
    keys: Mapping[Query, str],
    specs: Sequence[ClassSpec],
    *,
    seconds: float | None = None,
    after: int = 0,
    coverage: Callable[[Rule], int] | None = None,
) -> list[Answer]:
    """Commit the replies with these keys as one step, and return the answers that are new.

    A reply that is in force already adds nothing, unless its number is no later than `after`.
    Each reply gets an equal share of the `seconds`.
    """
    own = [answer for answer in log.answers() if not answer.withdrawn and respondent.gave(answer)]
    subjects = {query.subject for query in keys}
    said = {query_of(a): a.value for a in own if a.subject in subjects and a.number > after}
    at, share = datetime.now(UTC).isoformat(timespec="microseconds"), seconds and seconds / max(len(keys), 1)
    replies = {query: _answer(query, _choice(query, key), respondent, at, share) for query, key in keys.items()}
    new, displaced = with_replaced([a for query, a in replies.items() if said.get(query) != a.value], own, specs)
    if not new:
        return []
    if len(new) == 1 and not displaced:
        return [log.add_answer(new[0], _rule_record(query_of(new[0]), coverage or log.coverage))]
    log.revise(withdraw=[answer.number for answer in displaced], add=new)
    return [answer for answer in log.answers() if answer.at == at and respondent.gave(answer)]


def with_replaced(
    new: Sequence[Answer], earlier: Sequence[Answer], specs: Sequence[ClassSpec]
) -> tuple[list[Answer], list[Answer]]:
    """The new answers with their `replaces`, and the earlier choices of a competing class that they displace."""
    displaced = replaced_by(new, earlier, specs)
    rivals, same = defaultdict[object, list[int]](list), {_question_of(a): a.number for a in earlier}
    for answer in displaced:
        rivals[answer.subject, answer.by].append(answer.number)

    def numbers(answer: Answer) -> tuple[int, ...]:
        own = same.get(_question_of(answer))
        return *([own] if own else []), *(rivals[answer.subject, answer.by] if answer.low else [])

    return [replace(answer, replaces=numbers(answer)) for answer in new], displaced


def last_step(answers: Sequence[Answer], history: Iterable[Answer]) -> list[Answer]:
    """Those of `answers` that were given last. One that an undo brought back keeps its place in the `history`."""
    first: dict[object, int] = {}
    for answer in history:
        first.setdefault(_step_of(answer), answer.number)
    last = max(map(_step_of, answers), key=first.__getitem__, default=None)
    return [answer for answer in answers if _step_of(answer) == last]


def take_back(
    log: AnswerLog, answers: Sequence[Answer], specs: Sequence[ClassSpec], known: Collection[str] = ()
) -> None:
    """Withdraw these answers and record again those that they replaced, in one commit.

    An answer about a class that is neither taught nor `known` stays withdrawn, since that class was forgotten.
    """
    history, numbers = log.answers(), {answer.number for answer in answers}
    by_number = {answer.number: answer for answer in history}
    standing = [answer for answer in history if not answer.withdrawn and answer.number not in numbers]
    answered, taught = set(map(_question_of, standing)), {spec.name for spec in specs}
    restored = []
    for answer in answers:
        for earlier in filter(None, map(by_number.get, answer.replaces)):
            if earlier.value != answer.value:  # the same question, which a rename or an ingest may have reworded
                earlier = replace(earlier, target=answer.target, subject=answer.subject, text=answer.text)
            if earlier.target in {answer.target, *taught, *known} and _question_of(earlier) not in answered:
                restored.append(replace(earlier, number=answer.number, withdrawn=False))
    is_about_rules = any(isinstance(query_of(answer), RuleQuery) for answer in restored)
    log.revise(withdraw=numbers, add=restored, rules=log.asked_rules() if is_about_rules else None)


def _answer(query: Query, choice: Choice | None, respondent: Respondent, at: str, seconds: float | None) -> Answer:
    value, low, high = (choice.value, choice.low, choice.high) if choice else (SKIPPED, None, None)
    by, source = respondent.name, respondent.source
    return Answer(query.target, query.kind, query.subject, query.text, value, low, high, by, source, at, seconds)


def _choice(query: Query, key: str) -> Choice | None:
    choices: dict[str, Choice | None] = {**{choice.key: choice for choice in query.choices}, SKIP_KEY: None}
    if key not in choices:
        raise InputError(f"{key!r} is not an answer to this question; the keys are {', '.join(choices)}")
    return choices[key]


def _rule_record(query: Query, coverage: Callable[[Rule], int]) -> RuleRecord | None:
    if not isinstance(query, RuleQuery):
        return None
    return RuleRecord(query.rule, english.precision_question(query.rule), coverage(query.rule))


def _question_of(answer: Answer) -> tuple[object, ...]:
    return answer.target, answer.kind, answer.subject, answer.by, answer.source


def _step_of(answer: Answer) -> tuple[str, str, str]:
    return answer.by, answer.source, answer.at
