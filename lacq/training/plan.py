"""Which lessons are fitted together, in what order, and what each fit may see."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby

from kgstore.records import Answer, Lesson
from lacq.core.conflicts import Entrant, compete
from lacq.core.dependencies import mentions
from lacq.core.query import Verdict
from lacq.session.answer_log import in_force, verdicts_of
from lacq.session.exclusive_answers import with_implied
from lacq.training.group import Basis
from lacq.training.scope import View
from lacq.workspace.additions import Versions, origin_of, versions_of
from lacq.workspace.embedding.provenance import recorded_recipe
from lacq.workspace.workspace import Workspace, digest

Secret = frozenset[Lesson]
"""The lessons whose names were known until a simulation withheld them."""


@dataclass(frozen=True, eq=False)
class Step:
    """One fit. Its fingerprint covers those of the fits that it builds on, so a changed answer flows downstream."""

    basis: Basis
    verdicts: tuple[Verdict, ...]
    secret: Secret
    origin: Versions  # of the data, which has only been added to since
    before: tuple["Step", ...]  # the fits that it builds on

    @property
    def order(self) -> int:
        return self.basis.lessons[0].order

    @cached_property
    def fingerprint(self) -> str:
        return digest([self.basis, self._said()])

    @cached_property
    def lineage(self) -> str:
        """Like the fingerprint, but it stays the same when data is only added, even if that brings new names."""
        basis = self.basis
        view = basis.view if basis.view.simulated else replace(basis.view, known=())
        earlier = [step.lineage for step in self.before]
        return digest([self.origin, basis.lessons, view, self._said(), earlier, basis.text_model, basis.release])

    @cached_property
    def entrants(self) -> tuple[Entrant, ...]:
        return tuple(Entrant.of(lesson, self.fingerprint) for lesson in self.basis.lessons)

    def _said(self) -> list[object]:
        return [(v.query.kind, v.query.target, v.query.subject, v.low, v.high, v.voices) for v in self.verdicts]


class Syllabus:
    """A lesson sees only the labels of lower orders, so no label can support itself.

    The labels of a class that was taught while `car` was known would give cars away to a simulation that withholds
    `car`. That simulation gets a stand-in: the same class, fitted again without the name.
    """

    def __init__(self, workspace: Workspace) -> None:
        store = workspace.store
        self._lessons, self._versions = store.lessons(), versions_of(workspace)
        recipe = recorded_recipe(workspace)
        self._text_model = recipe.checksum if recipe and recipe.reads_text else ""
        self._origin = origin_of(workspace, self._versions)
        self._known, self._is_simulated = frozenset(workspace.known()), store.known() is not None
        self._answers: dict[str, list[Answer]] = defaultdict(list)
        for answer in with_implied(in_force(store.answers()), self._lessons):
            self._answers[answer.target].append(answer)
        self._secrets = [
            each for each in self._lessons if each.simulated and (each.arity > 1 or each.name in self._known)
        ]
        self.field = cache(self._field)

    @cached_property
    def step_of(self) -> dict[str, Step]:
        """The fit whose labels are published, for each lesson."""
        return {lesson.name: step for step in self.field(frozenset()) for lesson in step.basis.lessons}

    def steps(self) -> list[Step]:
        """Every fit, stand-ins included, after those that it builds on."""
        secrets = dict.fromkeys(step.secret for step in self.step_of.values())
        return sorted(dict.fromkeys(step for secret in secrets for step in self.field(secret)), key=lambda s: s.order)

    def _field(self, secret: Secret) -> list[Step]:
        """A fit for every lesson, none of which has seen these names."""
        steps: list[Step] = []
        for order, lessons in groupby(self._lessons, key=lambda lesson: lesson.order):
            own = frozenset(lesson for lesson in self._secrets if lesson.order <= order)
            if own > secret:
                steps += [step for step in self.field(own) if step.order == order]
                continue
            taught = [*secret, *(lesson for lesson in self._lessons if lesson.order <= order)]
            earlier = tuple(entrant for step in steps for entrant in step.entrants)
            before = tuple(steps)
            for group in self._cohorts(list(lessons)):
                view = View.of(group, taught, known=self._known, simulated=self._is_simulated)
                basis = Basis(
                    group, view.overlapping(self._overlapped(group[0])), *self._versions, earlier, self._text_model
                )
                steps.append(Step(basis, self._verdicts(group, secret - own), secret, self._origin, before))
        return steps

    def _overlapped(self, lesson: Lesson) -> frozenset[str]:
        """The known names that may share an object with a class, whichever of the two declared it."""
        declaring = (other.name for other in self._lessons if other.arity == 1 and lesson.name in other.overlaps)
        return self._known & {*lesson.overlaps, *declaring} if lesson.arity == 1 else frozenset()

    def _verdicts(self, lessons: Sequence[Lesson], unseen: Secret) -> tuple[Verdict, ...]:
        answers = sorted((a for lesson in lessons for a in self._answers[lesson.name]), key=lambda a: a.number)
        return tuple(v for v in verdicts_of(answers) if not any(mentions(v.query, lesson) for lesson in unseen))

    def _cohorts(self, lessons: Sequence[Lesson]) -> list[tuple[Lesson, ...]]:
        """A strategy lets all of its targets compete for one pool, so those that overlap differently are apart."""
        groups: list[list[Lesson]] = []
        settings = {lesson.name: (lesson.seed, lesson.strategy, self._overlapped(lesson)) for lesson in lessons}
        for lesson in lessons:
            for group in groups:
                if settings[group[0].name] == settings[lesson.name] and all(compete(lesson, other) for other in group):
                    group.append(lesson)
                    break
            else:
                groups.append([lesson])
        return list(map(tuple, groups))
