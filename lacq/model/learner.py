"""The default strategy."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Rows
from lacq.model.anchors import Anchors
from lacq.model.classifier import Model, compete
from lacq.model.draft import Draft
from lacq.model.kinds import KINDS
from lacq.model.kinds.objects import answered
from lacq.model.maths import single
from lacq.model.outlines import Outlines
from lacq.model.practice import Lesson, Practice
from lacq.model.size import lift_for_size
from lacq.model.sketch import VIEWS, Belief, Sketches, tempered
from lacq.model.study import Study, common_menu
from lacq.model.survey import survey_of
from lacq.questions import Kinds
from lacq.questions.query import Query, Verdict
from lacq.scoring import LABEL_THRESHOLD
from lacq.strategy import Fit, Outlook, Problem, Proposal

__all__ = ["Learner", "Model"]


class Learner:
    """Charts the pool once. Examples and answers then say where on the chart each class lies."""

    def __init__(self, problem: Problem) -> None:
        self._items = problem.items
        self._survey = survey = survey_of(problem.items, problem.seed, problem.cache)
        self._practice = Practice(survey)
        common, self._anchors = common_menu(survey), Anchors.of(survey)
        self._studies = {
            target.name: Study(self._practice, target, common, problem.candidates.get(target.name, ()), self._anchors)
            for target in problem.targets
        }
        self._kinds = {
            name: {query: kind(study) for query, kind in KINDS.items()} for name, study in self._studies.items()
        }
        self._likelihood = lru_cache(maxsize=4096)(self._likelihood_of)

    def propose(
        self, target: str, verdicts: Sequence[Verdict], kinds: Kinds, asked: Collection[Query]
    ) -> Proposal | None:
        belief = self._belief(target, verdicts)
        offers = (kind.offers(belief, verdicts) for query, kind in self._kinds[target].items() if query in kinds)
        best = (next((offer for offer in some if offer.query not in asked), None) for some in offers)
        return max(filter(None, best), key=lambda offer: offer.gain / offer.query.seconds, default=None)

    def outlook(self, target: str, verdicts: Sequence[Verdict]) -> Outlook:
        """From the working sample, without self-training, and with one lesson for the whole run."""
        survey, examples = self._survey, self._studies[target].examples
        sketch = Sketches.of(survey, [self._belief(target, verdicts)])
        lesson = self._practice.lesson(len(examples), answered=True)
        sampled = sketch.scores(survey.points, survey.shares, survey.chart.spans, lesson.first[None])[:, 0]
        draft = Draft(self._studies[target], sketch, np.tile(lesson.first, (1, VIEWS, 1)), tempered(sampled))
        chances = expit(self._corrected(draft, target, verdicts, lesson).sampled) * survey.in_pool
        chances[survey.positions(np.union1d(examples, answered(self._items, verdicts)[0]))] = 0
        labelled = chances[chances >= LABEL_THRESHOLD]
        confirmed = len(np.setdiff1d(self._members(target, verdicts), examples))
        count = len(labelled) * survey.scale + confirmed
        return Outlook(round(count), (float(labelled.sum()) * survey.scale + confirmed) / count if count else None)

    def fit(self, verdicts: Sequence[Verdict]) -> Fit:
        about = {name: [verdict for verdict in verdicts if verdict.query.target == name] for name in self._studies}
        model, pool = self._model(about), np.flatnonzero(self._items.pool)
        table = np.zeros((len(about), len(self._items)), np.float32)
        for at, chances in model.stream(self._items, pool):
            table[:, pool[at]] = chances.T
        for chances, (name, own) in zip(table, about.items(), strict=True):
            chances[self._studies[name].examples] = 1
            rows, agreement = answered(self._items, own)
            chances[rows] = agreement
        resembles = {name: self._anchors.nearest(self._belief(name, own)) for name, own in about.items()}
        return Fit(dict(zip(about, table, strict=True)), model, resembles)

    def _members(self, target: str, verdicts: Sequence[Verdict]) -> Rows:
        """The examples and the items answered yes, less any answered no."""
        rows, agreement = answered(self._items, verdicts)
        return np.setdiff1d(np.union1d(self._studies[target].examples, rows), rows[agreement <= 0.5]).astype(int)

    def _belief(self, target: str, verdicts: Sequence[Verdict]) -> Belief:
        belief = self._studies[target].belief(self._members(target, verdicts))
        for verdict in verdicts:
            if type(verdict.query) in KINDS:
                belief = belief.given(self._survey, self._likelihood(verdict))
        return belief

    def _likelihood_of(self, verdict: Verdict) -> Floats:
        return self._kinds[verdict.query.target][type(verdict.query)].likelihood(verdict)

    def _model(self, about: Mapping[str, Sequence[Verdict]]) -> Model:
        survey, spans = self._survey, self._survey.chart.spans
        beliefs = [self._belief(name, verdicts) for name, verdicts in about.items()]
        lessons = [
            self._practice.lesson(len(belief.examples), answered=bool(verdicts))
            for belief, verdicts in zip(beliefs, about.values(), strict=True)
        ]
        sketches = Sketches.of(survey, beliefs)
        first = sketches.scores(survey.points, survey.shares, spans, single([lesson.first for lesson in lessons]))
        chances = compete(first) * survey.in_pool[:, None]
        for column, (name, verdicts) in enumerate(about.items()):
            chances[survey.positions(self._members(name, verdicts)), column] = 0
        sketches, weights = sketches.with_members(survey, chances), single([lesson.views for lesson in lessons])
        sampled = sketches.log_odds(survey.points, survey.shares, spans, weights)
        outlines = Outlines.of(survey, [self._members(name, verdicts) for name, verdicts in about.items()])
        sampled += outlines.scores(self._items, survey.rows, survey.points, len(about))
        directions, rules = [], []
        for column, (name, verdicts) in enumerate(about.items()):
            study, one = self._studies[name], slice(column, column + 1)
            draft = Draft(study, sketches[one], weights[one], sampled[:, column])
            self._corrected(draft, name, verdicts, lessons[column])
            directions.append(draft.direction)
            rules += [(study.rule(body), shift) for body, shift in draft.shifts.items() if shift]
        return Model(
            tuple(about), self._items.arity, survey.chart, sketches, weights, single(directions), tuple(rules), outlines
        )

    def _corrected(self, draft: Draft, target: str, verdicts: Sequence[Verdict], lesson: Lesson) -> Draft:
        study = self._studies[target]
        examples = np.intersect1d(study.examples, self._members(target, verdicts))  # those asked about are not typical
        draft.lift(lift_for_size(study, examples, lesson.first, draft.sampled[self._survey.in_pool]))
        for query, kind in self._kinds[target].items():
            if own := [verdict for verdict in verdicts if type(verdict.query) is query]:
                kind.correct(draft, own)
        return draft
