"""Which classes are fitted together, in what order, and what each fit may see."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby

from kgstore.records import Answer, ClassSpec
from lacq.core.conflicts import Competitor, compete
from lacq.core.query import AggregatedAnswer
from lacq.session.answer_log import aggregate_answers, in_force
from lacq.session.exclusive_answers import with_implied
from lacq.training.dependencies import mentions
from lacq.training.group import GroupInputs
from lacq.training.scope import Scope
from lacq.workspace.additions import Versions, origin_of, versions_of
from lacq.workspace.embedding.provenance import recorded_recipe
from lacq.workspace.workspace import Workspace, digest

Secret = frozenset[ClassSpec]
"""The classes whose names were known until a simulation withheld them."""


@dataclass(frozen=True, eq=False)
class Step:
    """One fit. Its fingerprint covers those of the fits that it builds on, so a changed answer flows downstream."""

    inputs: GroupInputs
    aggregates: tuple[AggregatedAnswer, ...]
    secret: Secret
    origin: Versions  # of the data, which has only been added to since
    before: tuple["Step", ...]  # the fits that it builds on

    @property
    def order(self) -> int:
        return self.inputs.specs[0].order

    @cached_property
    def fingerprint(self) -> str:
        return digest([self.inputs, self._said()])

    @cached_property
    def reuse_key(self) -> str:
        """Like the fingerprint, but it stays the same when data is only added, even if that brings new names."""
        inputs = self.inputs
        scope = inputs.scope if inputs.scope.simulated else replace(inputs.scope, known=())
        earlier = [step.reuse_key for step in self.before]
        return digest([self.origin, inputs.specs, scope, self._said(), earlier, inputs.text_model, inputs.release])

    @cached_property
    def competitors(self) -> tuple[Competitor, ...]:
        return tuple(Competitor.of(spec, self.fingerprint) for spec in self.inputs.specs)

    def _said(self) -> list[object]:
        return [(v.query.kind, v.query.target, v.query.subject, v.low, v.high, v.voices) for v in self.aggregates]


class FitPlan:
    """A class sees only the labels of lower orders, so no label can support itself.

    The labels of a class that was taught while `car` was known would give cars away to a simulation that withholds
    `car`. That simulation gets a stand-in: the same class, fitted again without the name.
    """

    def __init__(self, workspace: Workspace) -> None:
        store = workspace.store
        self._specs, self._versions = store.class_specs(), versions_of(workspace)
        recipe = recorded_recipe(workspace)
        self._text_model = recipe.checksum if recipe and recipe.reads_text else ""
        self._origin = origin_of(workspace, self._versions)
        self._known, self._is_simulated = frozenset(workspace.known()), store.known() is not None
        self._answers: dict[str, list[Answer]] = defaultdict(list)
        for answer in with_implied(in_force(store.answers()), self._specs):
            self._answers[answer.target].append(answer)
        self._secrets = [
            each for each in self._specs if each.simulated and (each.arity > 1 or each.name in self._known)
        ]
        self.field = cache(self._field)

    @cached_property
    def step_of(self) -> dict[str, Step]:
        """The fit whose labels are published, for each class."""
        return {spec.name: step for step in self.field(frozenset()) for spec in step.inputs.specs}

    def steps(self) -> list[Step]:
        """Every fit, stand-ins included, after those that it builds on."""
        secrets = dict.fromkeys(step.secret for step in self.step_of.values())
        return sorted(dict.fromkeys(step for secret in secrets for step in self.field(secret)), key=lambda s: s.order)

    def _field(self, secret: Secret) -> list[Step]:
        """A fit for every class, none of which has seen these names."""
        steps: list[Step] = []
        for order, specs in groupby(self._specs, key=lambda spec: spec.order):
            own = frozenset(spec for spec in self._secrets if spec.order <= order)
            if own > secret:
                steps += [step for step in self.field(own) if step.order == order]
                continue
            taught = [*secret, *(spec for spec in self._specs if spec.order <= order)]
            earlier = tuple(competitor for step in steps for competitor in step.competitors)
            before = tuple(steps)
            for group in self._groups(list(specs)):
                scope = Scope.of(group, taught, known=self._known, simulated=self._is_simulated)
                inputs = GroupInputs(
                    group, scope.overlapping(self._overlapped(group[0])), *self._versions, earlier, self._text_model
                )
                steps.append(Step(inputs, self._aggregates(group, secret - own), secret, self._origin, before))
        return steps

    def _overlapped(self, spec: ClassSpec) -> frozenset[str]:
        """The known names that may share an object with a class, whichever of the two declared it."""
        declaring = (other.name for other in self._specs if other.arity == 1 and spec.name in other.overlaps)
        return self._known & {*spec.overlaps, *declaring} if spec.arity == 1 else frozenset()

    def _aggregates(self, specs: Sequence[ClassSpec], unseen: Secret) -> tuple[AggregatedAnswer, ...]:
        answers = sorted((a for spec in specs for a in self._answers[spec.name]), key=lambda a: a.number)
        return tuple(v for v in aggregate_answers(answers) if not any(mentions(v.query, spec) for spec in unseen))

    def _groups(self, specs: Sequence[ClassSpec]) -> list[tuple[ClassSpec, ...]]:
        """A strategy lets all of its targets compete for one pool, so those that overlap differently are apart."""
        groups: list[list[ClassSpec]] = []
        settings = {spec.name: (spec.seed, spec.strategy, self._overlapped(spec)) for spec in specs}
        for spec in specs:
            for group in groups:
                if settings[group[0].name] == settings[spec.name] and all(compete(spec, other) for other in group):
                    group.append(spec)
                    break
            else:
                groups.append([spec])
        return list(map(tuple, groups))
