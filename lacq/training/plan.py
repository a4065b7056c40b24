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
from lacq.training.cascade import Stage
from lacq.training.dependencies import mentions
from lacq.training.group import GroupInputs
from lacq.training.scope import Scope
from lacq.workspace.additions import Versions, origin_of, versions_of
from lacq.workspace.embedding.provenance import recorded_recipe
from lacq.workspace.workspace import Workspace, digest

Withheld = frozenset[ClassSpec]
"""The classes whose names were known until a simulation withheld them."""


@dataclass(frozen=True, eq=False)
class Step:
    """One fit. Its fingerprint covers those of the fits that it builds on, so a changed answer flows downstream."""

    inputs: GroupInputs
    aggregates: tuple[AggregatedAnswer, ...]
    withheld: Withheld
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
        return [
            (v.query.kind, v.query.target, v.query.subject, v.low, v.high, v.voices, v.is_synthetic)
            for v in self.aggregates
        ]


class FitPlan:
    """The fits that the workspace calls for, from one reading of its classes and answers.

    A class sees only the labels of lower orders, so no label can support itself.

    The labels of a class that was taught while `car` was known would give cars away to a simulation that withholds
    `car`. That simulation gets a stand-in: the same class, fitted again without the name.
    """

    def __init__(self, workspace: Workspace) -> None:
        store = workspace.store
        self.specs, self._versions = store.class_specs(), versions_of(workspace)
        recipe = recorded_recipe(workspace)
        self._text_model = recipe.checksum if recipe and recipe.reads_text else ""
        self._origin = origin_of(workspace, self._versions)
        self._known, self._is_simulated = frozenset(workspace.known()), store.known() is not None
        self._answers: dict[str, list[Answer]] = defaultdict(list)
        for answer in with_implied(in_force(store.answers()), self.specs):
            self._answers[answer.target].append(answer)
        self._withheld = [
            each for each in self.specs if each.simulated and (each.arity > 1 or each.name in self._known)
        ]
        self._peers = cache(self._peers_of)

    @cached_property
    def step_of(self) -> dict[str, Step]:
        """The fit whose labels are published, for each class."""
        return {spec.name: step for step in self._peers(frozenset()) for spec in step.inputs.specs}

    @cached_property
    def steps(self) -> list[Step]:
        """Every fit, stand-ins included, after those that it builds on."""
        sets = dict.fromkeys(step.withheld for step in self.step_of.values())
        return sorted(dict.fromkeys(step for withheld in sets for step in self._peers(withheld)), key=lambda s: s.order)

    def stages(self, steps: Sequence[Step]) -> tuple[Stage, ...]:
        """The cascade of some of the steps."""
        index, published = {step: at for at, step in enumerate(steps)}, set(self.step_of.values())
        peers = {
            withheld: tuple(index[step] for step in self._peers(withheld) if step in index)
            for withheld in {step.withheld for step in steps}
        }
        return tuple(Stage(s.inputs.scope, s.competitors, peers[s.withheld], s not in published) for s in steps)

    def _peers_of(self, withheld: Withheld) -> list[Step]:
        """A fit for every class, none of which has seen these names."""
        steps: list[Step] = []
        for order, specs in groupby(self.specs, key=lambda spec: spec.order):
            own = frozenset(spec for spec in self._withheld if spec.order <= order)
            if own > withheld:
                steps += [step for step in self._peers(own) if step.order == order]
                continue
            taught = [*withheld, *(spec for spec in self.specs if spec.order <= order)]
            earlier = tuple(competitor for step in steps for competitor in step.competitors)
            before = tuple(steps)
            for group in self._groups(list(specs)):
                scope = Scope.of(group, taught, known=self._known, simulated=self._is_simulated)
                inputs = GroupInputs(
                    group, scope.overlapping(self._overlapped(group[0])), *self._versions, earlier, self._text_model
                )
                steps.append(Step(inputs, self._aggregates(group, withheld - own), withheld, self._origin, before))
        return steps

    def _overlapped(self, spec: ClassSpec) -> frozenset[str]:
        """The known names that may share an object with a class, whichever of the two declared it."""
        declaring = (other.name for other in self.specs if other.arity == 1 and spec.name in other.overlaps)
        return self._known & {*spec.overlaps, *declaring} if spec.arity == 1 else frozenset()

    def _aggregates(self, specs: Sequence[ClassSpec], unseen: Withheld) -> tuple[AggregatedAnswer, ...]:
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
