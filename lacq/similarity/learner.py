"""The default strategy for datasets that have features and no scenes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from kgstore.errors import InputError
from kgstore.graph import Floats, Rows
from lacq.questions import Kinds
from lacq.questions.objects import ObjectQuery
from lacq.questions.query import Query, Verdict
from lacq.questions.similarity import SimilarityQuery
from lacq.similarity.background import fit_background
from lacq.similarity.belief import Belief
from lacq.similarity.classifier import SimilarityClassifier
from lacq.similarity.objects import Doubt, Stakes
from lacq.similarity.pool import ROUNDS, LinearOdds
from lacq.simulating.scoring import LABEL_THRESHOLD
from lacq.strategy import Fit, Outlook, Problem, Proposal


@dataclass(frozen=True, eq=False)
class _Evidence:
    """What is known of one target."""

    belief: Belief
    examples: Rows
    judged: Rows  # the items that were asked about
    said: Floats  # for each of them, from 0 (no) to 1 (yes)

    def settle(self, probabilities: Floats) -> Floats:
        """Put what was given in the place of what was guessed, for all items."""
        probabilities[self.examples] = 1
        probabilities[self.judged] = self.said
        return probabilities


class SimilarityLearner:
    """Learns from examples, similarity questions and object questions. It asks no rules and reads no edges."""

    def __init__(self, problem: Problem) -> None:
        self._items = items = problem.items
        self._examples = {target.name: target.examples for target in problem.targets}
        if items.appearance is None or not items.appearance.present.any():
            raise InputError("these objects have no features to compare; add them with `lacq ingest PATH --features F`")
        self._appearance = items.appearance
        for name, examples in self._examples.items():
            if len(examples) and not self._appearance.present[examples].any():
                raise InputError(
                    f"no example of {name!r} has features; give examples that do, or ingest features for them"
                )
        self._background = fit_background(items, self._appearance, self._examples, problem.seed)

    def propose(
        self, target: str, verdicts: Sequence[Verdict], kinds: Kinds, asked: Collection[Query]
    ) -> Proposal | None:
        if kinds == (SimilarityQuery,):
            self._background.comparer.require_two_anchors()
        proposals = self._proposals(target, verdicts, kinds, asked)
        return max(proposals, key=lambda proposal: proposal.gain / proposal.query.seconds, default=None)

    def outlook(self, target: str, verdicts: Sequence[Verdict]) -> Outlook:
        evidence, background = self._evidence(target, verdicts), self._background
        stakes = self._stakes(evidence, ROUNDS)
        guessed = stakes.probabilities[stakes.is_open & (stakes.probabilities >= LABEL_THRESHOLD)]
        given = evidence.said[(evidence.said >= LABEL_THRESHOLD) & ~np.isin(evidence.judged, evidence.examples)]
        each = 1 / background.sampled if len(guessed) else 0
        count = each * len(guessed) + len(given)
        return Outlook(round(count), float((each * guessed.sum() + given.sum()) / count) if count else None)

    def fit(self, verdicts: Sequence[Verdict]) -> Fit:
        about: dict[str, list[Verdict]] = {name: [] for name in self._examples}
        for verdict in verdicts:
            about.get(verdict.query.target, []).append(verdict)
        evidence = {name: self._evidence(name, own) for name, own in about.items()}
        lines = self._lines(list(evidence.values()), ROUNDS)
        classifier = SimilarityClassifier(tuple(evidence), self._background.space, lines)
        rows = np.flatnonzero(self._items.pool)
        table = np.zeros((len(evidence), len(self._items)), dtype=np.float32)
        table[:, rows] = classifier.probabilities(self._items, rows).T
        for known in evidence.values():
            table[:, np.append(known.examples, known.judged[known.said == 1])] = 0  # a member of one is of no other
        return Fit(
            {name: known.settle(guesses) for (name, known), guesses in zip(evidence.items(), table, strict=True)},
            classifier,
            {name: self._background.comparer.resembles(known.belief) for name, known in evidence.items()},
        )

    def _proposals(
        self, target: str, verdicts: Sequence[Verdict], kinds: Kinds, asked: Collection[Query]
    ) -> Iterator[Proposal]:
        evidence, background = self._evidence(target, verdicts), self._background
        stakes = self._stakes(evidence, ROUNDS if ObjectQuery in kinds else 0)  # the best pair owes nothing to the pool
        if SimilarityQuery in kinds and (
            best := background.comparer.next_query(target, evidence.belief, verdicts, asked)
        ):
            yield Proposal(best[0], stakes.of_shift(best[1]))
        if ObjectQuery in kinds:
            shown = self._items.rows_of([query.ids for query in asked if isinstance(query, ObjectQuery)])
            taken = np.concatenate([shown, *self._examples.values()])
            if found := stakes.best_object(~np.isin(background.rows, taken)):
                yield Proposal(ObjectQuery(target, self._items.ids(background.rows[found[0]])), found[1])

    def _evidence(self, target: str, verdicts: Sequence[Verdict]) -> _Evidence:
        about_objects = [verdict for verdict in verdicts if isinstance(verdict.query, ObjectQuery)]
        rows = self._items.rows_of([verdict.query.subject for verdict in about_objects])
        said = np.array([(verdict.low + verdict.high) / 2 for verdict in about_objects])[rows >= 0]
        rows = rows[rows >= 0]
        examples = np.setdiff1d(self._examples[target], rows[said < 0.5]).astype(np.int64)
        members = np.union1d(examples, rows[said > 0.5])
        belief = self._background.comparer.belief(self._points(members[self._appearance.present[members]]), verdicts)
        return _Evidence(belief, examples, rows, said)

    def _lines(self, evidence: Sequence[_Evidence], rounds: int) -> LinearOdds:
        """The lines from the beliefs and the pool, each then corrected by the answers about objects."""
        lines = self._background.pool.lines([known.belief for known in evidence], rounds)
        weights, biases = lines.weights.copy(), lines.biases.copy()
        for index, known in enumerate(evidence):
            seen = self._appearance.present[known.judged]
            if seen.any():
                points = self._points(known.judged[seen])
                logits = lines.logits(points)
                own, logits[:, index] = logits[:, index].copy(), 0  # its place now stands for "none of these"
                doubt = Doubt.of(known.belief, lines.weights[index])
                change = doubt.correction(points, own - logsumexp(logits, axis=1), known.said[seen])
                weights[index] += change.weights[0]
                biases[index] += change.biases[0]
        return LinearOdds(weights, biases)

    def _stakes(self, evidence: _Evidence, rounds: int) -> Stakes:
        background, lines = self._background, self._lines([evidence], rounds)
        points = background.pool.points
        is_open = ~np.isin(background.rows, np.append(evidence.examples, evidence.judged))
        doubt = Doubt.of(evidence.belief, lines.weights[0])
        return Stakes(points, lines.probabilities(points)[:, 0], is_open, background.sampled, doubt)

    def _points(self, rows: Rows) -> Floats:
        return self._background.space.points(self._appearance.at(rows))
