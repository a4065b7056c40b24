"""The rules that could be asked about a class, and where in the sample each holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, islice

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Mask, Rows, incidence
from kgstore.rules.rule import Atom, Body, Kind, Rule
from lacq.core.maths import single
from lacq.model.likelihoods import BOUNDS, ceilings_of, precision_chances, recall_chances
from lacq.model.sample import PoolSample
from lacq.model.world_answers import known_rates, level_scales, says_something, world_chances
from lacq.questions import common_sense
from rulelearn.task import Candidate

_COMMON, _SUGGESTED = 500, 16  # rules from the pattern table, and from the rule learners


@dataclass(frozen=True, eq=False)
class RuleTable:
    """Some rule bodies, and how they lie in the sample."""

    sample: PoolSample
    bodies: tuple[Body, ...]
    covers: sparse.csr_array  # (bodies, sample)
    rates: Floats  # (regions, bodies)
    coverages: Floats  # (bodies,): estimated over all items, in the pool or not

    @classmethod
    def common(cls, sample: PoolSample) -> "RuleTable":
        """What every class may be asked about: the commonest everyday rules, which are unions of patterns."""
        patterns = sample.items.patterns
        bodies = list(_everyday_bodies(sample))
        columns = [patterns.columns_of(body) or [] for body in bodies]
        body_of = np.repeat(np.arange(len(bodies)), [*map(len, columns)])
        unions = incidence(np.array([*chain(*columns)]), body_of, (len(patterns.bodies), len(bodies)))
        counts = np.bincount((patterns.matrix[sample.subset.rows] @ unions).indices, minlength=len(bodies))
        kept = np.argsort(-counts, kind="stable")[: min(_COMMON, np.count_nonzero(counts))]
        covers = sparse.csr_array((patterns.matrix[sample.rows] @ unions[:, kept]).T, dtype=np.float32)
        coverages = single(counts[kept] * sample.subset.scale)
        return cls(sample, tuple(bodies[at] for at in kept), covers, sample.region_means(covers), coverages)

    @classmethod
    def of(cls, sample: PoolSample, rules: Sequence[Rule]) -> "RuleTable":
        covered = [sample.subset.covered(rule) for rule in rules]
        inside = [sample.positions(rows) for rows in covered]
        sets = np.repeat(np.arange(len(rules)), [len(rows) for rows in inside])
        covers = incidence(sets, np.concatenate(inside), (len(rules), len(sample.rows))).astype(np.float32)
        coverages = single([len(rows) * sample.subset.scale for rows in covered])
        return cls(sample, tuple(rule.body for rule in rules), covers, sample.region_means(covers), coverages)

    @cached_property
    def ceilings(self) -> Floats:
        """Shaped (bodies,): the annotated rate that "always" stands for."""
        return ceilings_of(np.vstack([self.rates, known_rates(self.sample, self.covers)]))

    @cached_property
    def is_telling(self) -> Mask:
        return says_something(self.sample, self.bodies, self.ceilings)

    @cached_property
    def index_of(self) -> dict[Body, int]:
        return {body: index for index, body in enumerate(self.bodies)}

    def recall_replies(self, regions: Rows, about_the_world: float) -> Floats:
        """Shaped (levels, regions, bodies): the chance of each reply, were the class each region."""
        counted, judged = self.readings(self.rates[regions], BOUNDS)
        return single(counted + about_the_world * (judged - counted))

    def precision_replies(self, bounds: Sequence[float]) -> Floats:
        """Shaped (intervals, regions, bodies). A person counts all that the rule covers, known classes included."""
        size = max(self.sample.usual_share * int(self.sample.items.pool.sum()), 3)
        return precision_chances(single(size * self.rates / (self.coverages + 1)), self.sample.settings, bounds)

    def readings(self, rates: Floats, bounds: Sequence[float], sharpness: float = 1) -> tuple[Floats, Floats]:
        """The chances of a recall's replies from one who counts annotations, and from one who speaks of the world.

        Each is shaped (intervals, ..., bodies), for a class with these rates. `sharpness` divides the counter's noise.
        """
        settings = self.sample.settings
        counted = recall_chances(rates, self.ceilings, settings.recall_noise / sharpness, settings, bounds)
        return counted, np.where(self._is_scaled, world_chances(rates, self.ceilings, self._scales, bounds), counted)

    @cached_property
    def _scales(self) -> Floats:
        return level_scales(self.sample, self.bodies)

    @cached_property
    def _is_scaled(self) -> Mask:
        """The levels are known for the words of one idea about an object."""
        kinds = Kind.EVERYDAY, Kind.ATTRIBUTE
        return np.array([body[0].kind in kinds or common_sense.is_own_link(body) for body in self.bodies], bool)


class ClassRules:
    """One class's. Each part is worked out when a question or an answer first needs it."""

    def __init__(self, name: str, common: RuleTable, candidates: Sequence[Candidate]) -> None:
        self.name, self._common, self._candidates = name, common, candidates
        self._sample = common.sample
        self.covered = cache(lambda body: self._sample.items.covered(self.rule(body)))
        self.entry = cache(self._entry)

    def rule(self, body: Body) -> Rule:
        return Rule(self.name, body)

    @cached_property
    def tables(self) -> list[RuleTable]:
        """The common rules, and the best of those that the examples suggest."""
        common_links = {link for body in self._common.bodies for link in common_sense.links_in(body)}

        def is_new(body: Body) -> bool:
            is_common = body in self._common.index_of or not common_links.isdisjoint(common_sense.links_in(body))
            return not is_common and not common_sense.is_about(body, self.name)

        ideas = dict.fromkeys(idea for each in self._candidates for idea in common_sense.ideas_in(each.rule.body))
        own = [self.rule(body) for body in islice(filter(is_new, ideas), _SUGGESTED)]
        return [self._common, RuleTable.of(self._sample, own)] if own else [self._common]

    def hits(self, body: Body, rows: Rows) -> int:
        """How many of some items a rule covers."""
        at = self._sample.positions(rows)
        if len(at) == len(rows):  # no need to look beyond the sample
            return int(np.isin(at, self.entry(body).covers.indices).sum())
        return int(np.isin(rows, self.covered(body)).sum())

    def _entry(self, body: Body) -> RuleTable:
        """A table of one rule, which may be any that a user states."""
        if (index := self._common.index_of.get(body)) is None:
            return RuleTable.of(self._sample, [self.rule(body)])
        table, at = self._common, [index]
        return RuleTable(self._sample, (body,), table.covers[at], table.rates[:, at], table.coverages[at])


def _everyday_bodies(sample: PoolSample) -> Iterator[Body]:
    """Those that the pattern table gives. An attribute must suit anything, or at least a third of the known classes."""
    items, graph = sample.items, sample.items.graph
    classes = [name for name in graph.classes if name not in items.extended]
    yield from (*common_sense.settings_among(classes), *common_sense.links_to(classes))
    rates = known_rates(sample, graph.bearers[sample.rows].T.astype(np.float32))
    is_widespread = 3 * (rates > 0.02).sum(axis=0) >= max(len(rates), 5)
    for name, is_usual in zip(graph.attributes, is_widespread, strict=True):
        if common_sense.suits_anything(name) or (is_usual and not common_sense.is_vague(name)):
            yield (Atom(Kind.ATTRIBUTE, name, (0,)),)
