"""The rules that could be asked about a class, and where in the sample each holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from kgstore.graph import Floats, Rows, incidence
from kgstore.rules.rule import Body, Kind, Rule
from lacq.core.maths import single
from lacq.model.likelihoods import BOUNDS, ceilings_of, precision_chances, recall_chances
from lacq.model.sample import PoolSample
from lacq.questions.rules import PrecisionQuery, RuleQuery
from rulelearn.task import Candidate

_COMMON, _SUGGESTED = 500, 16  # rules from the pattern table, and from the rule learners
_MAX_ATOMS = 4  # a longer rule cannot be read and judged in ten seconds
_SIDEWAYS = re.compile(r"(?<![a-z])(left|right)(?![a-z])", re.IGNORECASE)  # depends on where the camera stood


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
        """The commonest patterns, which every class may be asked about."""
        patterns, bodies = sample.items.patterns, sample.model.projection.bodies[:_COMMON]
        counts = np.bincount(patterns.matrix[sample.subset.rows].indices, minlength=len(patterns.bodies))
        coverages = single(counts[[patterns.column_of[body] for body in bodies]] * sample.subset.scale)
        rates = np.ascontiguousarray(sample.region_pattern_rates[:, : len(bodies)])
        return cls(sample, bodies, sample.has_pattern[: len(bodies)], rates, coverages)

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
        return ceilings_of(self.rates)

    @cached_property
    def index_of(self) -> dict[Body, int]:
        return {body: index for index, body in enumerate(self.bodies)}

    def replies(self, kind: type[RuleQuery], regions: Rows | slice, bounds: Sequence[float] = BOUNDS) -> Floats:
        """Shaped (intervals, regions, bodies): the chance of each reply, were the class each region.

        A precision is a share of everything that the rule covers, known classes included, as a person would count.
        """
        sample, rates = self.sample, self.rates[regions]
        if kind is PrecisionQuery:
            size = max(sample.usual_share * int(sample.items.pool.sum()), 3)
            return precision_chances(single(size * rates / (self.coverages + 1)), sample.settings, bounds)
        return recall_chances(rates, self.ceilings, sample.settings.recall_noise, sample.settings, bounds)


class ClassRules:
    """One class's. Each part is worked out when a question or an answer first needs it."""

    def __init__(self, name: str, common: RuleTable, candidates: Sequence[Candidate]) -> None:
        self.name, self._common, self._candidates = name, common, candidates
        self._sample = common.sample
        self.covered = cache(lambda body: self._sample.items.covered(self.rule(body)))
        self.entry = cache(self._entry)

    def rule(self, body: Body) -> Rule:
        return Rule(self.name, body, self._sample.items.arity)

    def is_askable(self, body: Body) -> bool:
        """Whether a person could judge the rule, and it does not lean on the class itself."""
        names = [atom.name for atom in body if atom.kind in (Kind.CLASS, Kind.RELATION)]
        relations = [atom.name for atom in body if atom.kind is Kind.RELATION]
        return len(body) <= _MAX_ATOMS and self.name not in names and not any(map(_SIDEWAYS.search, relations))

    @cached_property
    def tables(self) -> list[RuleTable]:
        """The commonest patterns, and the best of the rules that the examples suggest."""
        suggested = [each.rule for each in self._candidates if self.is_askable(each.rule.body)]
        own = [rule for rule in suggested if rule.body not in self._common.index_of][:_SUGGESTED]
        return [self._common, RuleTable.of(self._sample, own)] if own else [self._common]

    def _entry(self, body: Body) -> RuleTable:
        """A table of one rule, which may be any that a user states."""
        if (index := self._common.index_of.get(body)) is None:
            return RuleTable.of(self._sample, [self.rule(body)])
        table, at = self._common, [index]
        return RuleTable(self._sample, (body,), table.covers[at], table.rates[:, at], table.coverages[at])
