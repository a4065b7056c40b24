"""What people say about one object, kept consistent across classes that compete.

A "yes" for one class is a "no" for its rivals. One respondent's later choice replaces their earlier one, and
different respondents' choices are counted as votes.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from kgstore.records import Answer, ClassSpec
from lacq.core.conflicts import compete
from lacq.core.labels import TIE
from lacq.core.text import listed, plain
from lacq.questions.objects import NO, YES, ObjectQuery

Ids = tuple[str, ...]

log = logging.getLogger("lacq")


class Rivals:
    """Which names compete. One that is not being taught competes with every class that does not overlap it."""

    def __init__(self, specs: Iterable[ClassSpec]) -> None:
        self.specs = {spec.name: spec for spec in specs}

    def __call__(self, one: str, other: str) -> bool:
        return compete(*(self.specs.get(name) or ClassSpec(name, ()) for name in (one, other)))


def replaced_by(new: Sequence[Answer], earlier: Iterable[Answer], specs: Sequence[ClassSpec]) -> list[Answer]:
    """Those of the `earlier` answers in which the same respondent chose a competing class. The change is logged."""
    if not any(map(_is_yes, new)):
        return []
    rivals, chosen = Rivals(specs), _by_object(filter(_is_yes, earlier))
    examples = _examples_by_object(specs)
    replaced, changes = [], defaultdict(list)
    for answer in filter(_is_yes, new):
        own = [a for a in chosen[answer.subject] if _voice(a) == _voice(answer) and rivals(a.target, answer.target)]
        replaced += own
        for name in {*(a.target for a in own), *(n for n in examples[answer.subject] if rivals(n, answer.target))}:
            changes[name, answer.target].append(answer.subject)
    _log_changes(changes)
    return replaced


def displaced_by_examples(
    planned: Sequence[ClassSpec], stored: Sequence[ClassSpec], answers: Iterable[Answer]
) -> tuple[list[ClassSpec], list[Answer]]:
    """What the new examples of `planned` classes contradict. The change is logged.

    That is the other classes, without those examples, and the answers to withdraw. Drawn examples are nobody's choice.
    """
    before, rivals = {spec.name: spec for spec in stored}, Rivals([*stored, *planned])
    new = {
        ids: spec.name
        for spec in planned
        for ids in set(spec.examples).difference(before[spec.name].examples if spec.name in before else ())
    }
    changes, specs = defaultdict(list), []
    for spec in stored:
        if taken := {ids for ids in spec.examples if ids in new and rivals(spec.name, new[ids])}:
            specs.append(replace(spec, examples=tuple(ids for ids in spec.examples if ids not in taken)))
            for ids in sorted(taken):
                changes[spec.name, new[ids]].append(ids)
    withdrawn = []
    for answer in filter(_is_choice, answers):
        if answer.subject not in new:
            continue
        name = new[answer.subject]
        if rivals(answer.target, name) if _is_yes(answer) else answer.target == name:
            withdrawn.append(answer)
            changes[answer.target, name].append(answer.subject)
    _log_changes(changes)
    return specs, withdrawn


def with_implied(answers: Sequence[Answer], specs: Sequence[ClassSpec]) -> list[Answer]:
    """The answers in force, with the "no" that a "yes" implies wherever it has something to contradict.

    Elsewhere `ConflictResolver` gives the object to the chosen class, so that an answer retrains no earlier class.
    """
    rivals, examples = Rivals(specs), _examples_by_object(specs)
    others = [answer for answer in answers if not _is_choice(answer)]
    for ids, given in _by_object(filter(_is_choice, answers)).items():
        others += _votes(given, examples[ids], rivals)
    return sorted(others, key=lambda answer: answer.number)


def _votes(given: list[Answer], examples: list[str], rivals: Rivals) -> Iterator[Answer]:
    """One vote for each respondent and class, from the answers about one object, which come oldest first."""
    votes: dict[tuple[str, tuple[str, str]], Answer] = {}

    def deny(names: Iterable[str], answer: Answer) -> None:
        for name in names:
            if rivals(name, answer.target):
                votes[name, _voice(answer)] = replace(answer, target=name, value=NO.value, low=NO.low, high=NO.high)

    claimed = list(dict.fromkeys(answer.target for answer in given if _is_yes(answer)))
    for answer in given:
        votes[answer.target, _voice(answer)] = answer
        if _is_yes(answer):
            deny(claimed, answer)
    for name in claimed:
        own = [vote for vote in votes.values() if vote.target == name]
        if fmean(map(_is_yes, own)) > TIE:  # a class that is not being taught has no labels to enter the contest with
            for vote in filter(_is_yes, own):
                deny(examples if name in rivals.specs else rivals.specs, vote)
    yield from votes.values()


def _is_choice(answer: Answer) -> bool:
    is_real = answer.source != "synthetic" and not answer.withdrawn
    return is_real and answer.kind == ObjectQuery.kind and answer.low is not None


def _is_yes(answer: Answer) -> bool:
    return _is_choice(answer) and len(answer.subject) == 1 and answer.value == YES.value


def _voice(answer: Answer) -> tuple[str, str]:
    return answer.by, answer.source


def _by_object(answers: Iterable[Answer]) -> dict[Ids, list[Answer]]:
    grouped: dict[Ids, list[Answer]] = defaultdict(list)
    for answer in answers:
        grouped[answer.subject].append(answer)
    return grouped


def _examples_by_object(specs: Iterable[ClassSpec]) -> dict[Ids, list[str]]:
    grouped: dict[Ids, list[str]] = defaultdict(list)
    for spec in specs:
        for ids in spec.examples:
            grouped[ids].append(spec.name)
    return grouped


def _log_changes(changes: dict[tuple[str, str], list[Ids]]) -> None:
    for (old, new), items in sorted(changes.items()):
        objects = listed(list(dict.fromkeys(map(":".join, items))))
        if old == new:
            log.info(plain(f'The earlier "no" about {new!r} is withdrawn for the new examples {objects}.'))
        else:
            log.info(plain(f"{new!r} replaces the earlier choice of {old!r} for {objects}; --overlaps allows both."))
