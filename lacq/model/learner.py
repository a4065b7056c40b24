"""The default strategy."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Rows
from lacq.maths import single
from lacq.model.chart import Placed
from lacq.model.classifier import ChartClassifier, exclusive_probabilities
from lacq.model.draft import DraftOdds
from lacq.model.groundwork import Groundwork
from lacq.model.kinds import KINDS
from lacq.model.kinds.objects import answered
from lacq.model.outlines import Outlines
from lacq.model.practice import Drill
from lacq.model.sample import sample_of
from lacq.model.size import lift_for_size
from lacq.model.sketch import VIEWS, RegionBelief, Sketches
from lacq.model.study import Study
from lacq.questions import Kinds
from lacq.questions.query import Query, Verdict
from lacq.simulating.scoring import LABEL_THRESHOLD
from lacq.strategy import Fit, Outlook, Problem, Proposal


@dataclass(frozen=True, eq=False)
class _Case:
    """A target, with what its answers make of it."""

    study: Study
    verdicts: Sequence[Verdict]
    members: Rows
    belief: RegionBelief
    drill: Drill


class Learner:
    """Charts the pool once. Examples and answers then say where on the chart each class lies."""

    def __init__(self, problem: Problem) -> None:
        self._items = problem.items
        self._sample = sample_of(problem.items, problem.seed, problem.cache)
        self._groundwork = groundwork = Groundwork(self._sample)
        self._studies = {t.name: Study(groundwork, t, problem.candidates.get(t.name, ())) for t in problem.targets}
        self._kinds = {
            name: {query: kind(study) for query, kind in KINDS.items()} for name, study in self._studies.items()
        }
        self._likelihood = lru_cache(maxsize=4096)(self._likelihood_of)

    def propose(
        self, target: str, verdicts: Sequence[Verdict], kinds: Kinds, asked: Collection[Query]
    ) -> Proposal | None:
        belief = self._belief(target, self._members(target, verdicts), verdicts)
        offers = (kind.offers(belief, verdicts) for query, kind in self._kinds[target].items() if query in kinds)
        best = (next((offer for offer in some if offer.query not in asked), None) for some in offers)
        offer = max(filter(None, best), key=lambda offer: offer.gain / offer.query.seconds, default=None)
        # Across classes, questions pay where it is still in doubt which cluster the class is.
        doubt = 1 - float(np.square(belief.posterior[self._sample.chart.spans[0]]).sum())
        return offer and Proposal(offer.query, offer.gain * doubt)

    def outlook(self, target: str, verdicts: Sequence[Verdict]) -> Outlook:
        """From the working sample, without self-training, and with one drill for the whole run."""
        sample, case = self._sample, self._case(target, verdicts, answered=True)
        weights = np.tile(case.drill.first, (1, VIEWS, 1))
        (draft,) = self._drafts(
            [case], Sketches.of(sample, [case.belief]), weights, Outlines.of(sample, [case.members])
        )
        chances = expit(draft.sampled) * sample.in_pool
        chances[sample.positions(np.union1d(case.study.examples, answered(self._items, verdicts)[0]))] = 0
        labelled = chances[chances >= LABEL_THRESHOLD]
        confirmed = len(np.setdiff1d(case.members, case.study.examples))
        count = len(labelled) * sample.scale + confirmed
        return Outlook(round(count), (float(labelled.sum()) * sample.scale + confirmed) / count if count else None)

    def fit(self, verdicts: Sequence[Verdict]) -> Fit:
        about = {name: [verdict for verdict in verdicts if verdict.query.target == name] for name in self._studies}
        cases = [self._case(name, own, answered=bool(own)) for name, own in about.items()]
        classifier, pool = self._classifier(cases), np.flatnonzero(self._items.pool)
        probabilities = {}
        for case, in_pool in zip(cases, classifier.probabilities(self._items, pool).T, strict=True):
            chances = probabilities[case.study.name] = np.zeros(len(self._items), np.float32)
            rows, agreement = answered(self._items, case.verdicts)
            chances[pool], chances[case.study.examples], chances[rows] = in_pool, 1, agreement
        resembles = {case.study.name: self._groundwork.anchors.nearest(case.belief) for case in cases}
        return Fit(probabilities, classifier, resembles)

    def _case(self, target: str, verdicts: Sequence[Verdict], *, answered: bool) -> _Case:
        members = self._members(target, verdicts)
        drill = self._groundwork.practice.drill(len(members), answered=answered)
        return _Case(self._studies[target], verdicts, members, self._belief(target, members, verdicts), drill)

    def _members(self, target: str, verdicts: Sequence[Verdict]) -> Rows:
        """The examples and the items answered yes, less any answered no."""
        rows, agreement = answered(self._items, verdicts)
        return np.setdiff1d(np.union1d(self._studies[target].examples, rows), rows[agreement <= 0.5]).astype(int)

    def _belief(self, target: str, members: Rows, verdicts: Sequence[Verdict]) -> RegionBelief:
        belief = self._studies[target].belief(members)
        for verdict in verdicts:
            if type(verdict.query) in KINDS:
                belief = belief.given(self._sample, self._likelihood(verdict))
        return belief

    def _likelihood_of(self, verdict: Verdict) -> Floats:
        return self._kinds[verdict.query.target][type(verdict.query)].likelihood(verdict)

    def _classifier(self, cases: Sequence[_Case]) -> ChartClassifier:
        sample, sketches = self._sample, Sketches.of(self._sample, [case.belief for case in cases])
        first = sketches.scores(sample.placed, single([case.drill.first for case in cases]))
        chances = exclusive_probabilities(first) * sample.in_pool[:, None]
        for column, case in enumerate(cases):
            chances[sample.positions(case.members), column] = 0
        sketches, weights = sketches.with_members(sample, chances), single([case.drill.views for case in cases])
        outlines = Outlines.of(sample, [case.members for case in cases])
        directions, rules = [], []
        for case, draft in zip(cases, self._drafts(cases, sketches, weights, outlines), strict=True):
            directions.append(draft.direction)
            rules += [(case.study.rule(body), shift) for body, shift in draft.shifts.items() if shift]
        names = tuple(case.study.name for case in cases)
        return ChartClassifier(
            names, self._items.arity, sample.chart, sketches, weights, single(directions), tuple(rules), outlines
        )

    def _drafts(
        self, cases: Sequence[_Case], sketches: Sketches, weights: Floats, outlines: Outlines
    ) -> Iterator[DraftOdds]:
        """Each class's log-odds, corrected for its size and by its answers."""
        sample = self._sample

        def log_odds(rows: Rows, placed: Placed, column: int | slice) -> Floats:
            scores = sketches.log_odds(placed, weights)
            return (scores + outlines.scores(self._items, rows, placed.points, len(cases)))[:, column]

        sampled = log_odds(sample.rows, sample.placed, slice(None))
        for column, case in enumerate(cases):
            draft = DraftOdds(case.study, sampled[:, column], partial(log_odds, column=column))
            examples = np.intersect1d(case.study.examples, case.members)  # those asked about are not typical
            draft.lift(lift_for_size(case.study, examples, case.drill.first, draft.sampled[sample.in_pool]))
            for query, kind in self._kinds[case.study.name].items():
                if own := [verdict for verdict in case.verdicts if type(verdict.query) is query]:
                    kind.correct(draft, own)
            yield draft
