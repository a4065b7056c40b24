"""Choosing the weight of each cue by learning known classes as if they were new."""

from functools import cache, cached_property

import numpy as np
from scipy.special import expit

from kgstore.graph import Floats, Mask, Rows
from lacq.maths import fit_logistic, single
from lacq.model.chart import Placed
from lacq.model.outlines import MIN_EXAMPLES
from lacq.model.replies import BOUNDS, ceilings_of, likeliest, recall_chances, worth
from lacq.model.sample import WorkingSample, practice_classes
from lacq.model.sketch import PATTERN_CUES, USUAL_WEIGHTS, VIEWS, RegionBelief, Sketches
from lacq.model.space import Points
from lacq.model.unnamed import Unnamed
from lacq.simulating.draws import draw_examples, generator

EXAMPLE_COUNTS = (1, 2, 5, 10, 25, 60)
EPISODES = 100
QUESTIONS, PATTERNS, REGIONS = 5, 120, 24  # of a practice interview, which must be quick
SLIPS = 0.2  # the share of practice answers that are off by a level
SCORED_MEMBERS, SCORED_OTHERS = 30, 2500
FIRMNESS = 2.0  # of USUAL_WEIGHTS


class Practice:
    """What all drills share. Each is learned when it is first needed."""

    def __init__(self, sample: WorkingSample) -> None:
        self.sample = sample
        self.known_of = sample.items.known_of[sample.rows]
        self.classes = practice_classes(self.known_of)
        self._drill = cache(lambda examples, answered: Drill(self, examples, answered))

    def drill(self, examples: int, *, answered: bool) -> "Drill":
        return self._drill(min(EXAMPLE_COUNTS, key=lambda count: abs(np.log(count / max(examples, 1)))), answered)

    def interview(self, belief: RegionBelief, members: Rows, random: np.random.Generator) -> RegionBelief:
        """After recall questions that the class's own members answer, with the slips of a person."""
        sample, chances = self.sample, self._chances
        truths = (sample.points.facts[members] > 0).mean(axis=0)[:PATTERNS]
        is_open = np.ones(len(truths), dtype=bool)
        for slip in random.choice([-1, 0, 1], min(QUESTIONS, len(truths)), p=[SLIPS / 2, 1 - SLIPS, SLIPS / 2]):
            gains = sum(worth(sample, belief, top, chances[:, top]) for top in likeliest(sample, belief, REGIONS))
            pattern = np.argmax(np.where(is_open, gains, -1))
            level = np.clip(np.searchsorted(BOUNDS[1:-1], truths[pattern], side="right") + slip, 0, len(chances) - 1)
            belief, is_open[pattern] = belief.given(sample, chances[level, :, pattern]), False
        return belief

    @cached_property
    def unnamed(self) -> Unnamed:
        return Unnamed.of(self.sample, self.classes)

    @cached_property
    def scored(self) -> tuple[Rows, Floats]:
        """Some positions in the sample, rich in practice classes, and how many each stands for."""
        random = generator(self.sample.seed, "scored")
        groups = [(np.flatnonzero(self.known_of == index), SCORED_MEMBERS) for index in self.classes]
        groups.append((np.flatnonzero(~np.isin(self.known_of, self.classes)), SCORED_OTHERS))
        chosen = [random.permutation(rows)[:limit] for rows, limit in groups]
        counts = [max(1, len(rows) / limit) for rows, limit in groups]
        return np.concatenate(chosen), single(np.repeat(counts, [len(rows) for rows in chosen]))

    @cached_property
    def thinning(self) -> float:
        """How much commoner a new class is than the practice classes. It is taken to be like the rarest known ones."""
        whole, sampled = (
            np.bincount(labels + 1)[self.classes + 1] for labels in (self.sample.items.known_of, self.known_of)
        )
        rarest = np.quantile(whole, 0.1) * (1 + self.unnamed.ratio)
        return float(np.clip(rarest / self.sample.scale / sampled.mean(), 1, 4))

    @cached_property
    def _chances(self) -> Floats:
        rates = self.sample.fact_rates[:, :PATTERNS]
        return recall_chances(rates, ceilings_of(rates))


class Drill:
    """The weights of the cues for a class with so many examples. Without known classes they are the usual ones."""

    def __init__(self, practice: Practice, examples: int, answered: bool) -> None:
        self._practice, self._sample = practice, practice.sample
        self._examples, self._answered = examples, answered
        self._name = f"lesson {examples} {answered}"
        self._classes = np.resize(practice.classes, EPISODES if len(practice.classes) else 0)
        # Known classes lie well in a chart that is drawn from patterns about them alone, and new ones do not.
        self._used = PATTERN_CUES if examples >= MIN_EXAMPLES and not self._sample.has_looks else slice(None)

    @cached_property
    def first(self) -> Floats:
        """Before self-training."""
        if not len(self._classes):
            return USUAL_WEIGHTS
        return self._sample.kept(f"{self._name} first", lambda: self._weigh(self._sketches, self._scored))

    @cached_property
    def views(self) -> Floats:
        """After it, for each view."""
        if not len(self._classes):
            return np.tile(USUAL_WEIGHTS, (VIEWS, 1))
        return self._sample.kept(f"{self._name} views", self._weigh_views)

    @cached_property
    def _shown(self) -> list[Rows]:
        """Each episode's examples."""
        sample, shown = self._sample, []
        images = sample.items.image_of[sample.rows]
        for episode, members in enumerate(map(np.flatnonzero, self._is_member.T)):
            count = min(self._examples, len(members) // 2)
            shown.append(draw_examples(members, images, count, sample.seed, f"episode {episode}"))
        return shown

    @cached_property
    def _is_member(self) -> Mask:
        """Shaped (sample, episodes)."""
        return np.asarray(self._classes[:, None] == self._practice.known_of).T

    @cached_property
    def _counts(self) -> Mask:
        """Which items each episode is judged on. Other known classes will be no rivals."""
        counts = self._is_member | self._sample.in_pool[:, None]
        for episode, shown in enumerate(self._shown):
            counts[shown, episode] = False
        return counts

    @cached_property
    def _sketches(self) -> Sketches:
        sample, random = self._sample, generator(self._sample.seed, self._name)
        beliefs = [RegionBelief.of_examples(sample, sample.placed[shown]) for shown in self._shown]
        if self._answered:
            episodes = zip(beliefs, map(np.flatnonzero, self._is_member.T), strict=True)
            beliefs = [self._practice.interview(belief, members, random) for belief, members in episodes]
        return Sketches.of(sample, beliefs)

    @property
    def _scored(self) -> Points:
        return self._sample.points[self._practice.scored[0]]

    def _weigh_views(self) -> Floats:
        sample, points = self._sample, self._scored
        scores = self._sketches.scores(sample.placed, self.first[None])
        sketches = self._sketches.with_members(sample, expit(scores) * self._counts)
        return single([self._weigh(sketches, view) for view in (points, points.look_alone(), points.context_alone())])

    def _weigh(self, sketches: Sketches, points: Points) -> Floats:
        """Logistic regression on the members, the likeliest of the others, and a few of the rest."""
        chart, (rows, counts) = self._sample.chart, self._practice.scored
        is_member = self._is_member[rows]
        cues = [cue() for cue in sketches.cues(Placed(chart, points))]
        rough = np.sum([cue * weight for cue, weight in zip(cues, USUAL_WEIGHTS, strict=True) if weight], axis=0)
        kept = np.where(is_member | (rough > np.quantile(rough[::7], 0.96)), 1, 0.05) * self._counts[rows]
        if (kept * is_member)[points.seen].any():  # items without a look have weights of their own
            kept *= points.seen[:, None]
        at = np.nonzero(generator(self._sample.seed, self._name, "kept").random(kept.shape) < kept)
        weights = single(counts[at[0]] / kept[at])
        weights[is_member[at]] *= self._practice.thinning
        weights *= 1 - self._practice.unnamed.chances[rows[at[0]], at[1] % len(self._practice.classes)]
        weights /= weights[is_member[at]].mean()
        inputs, fitted = np.column_stack([cue[at] for cue in cues])[:, self._used], np.zeros_like(USUAL_WEIGHTS)
        fitted[self._used] = fit_logistic(
            inputs, single(is_member[at]), prior=USUAL_WEIGHTS[self._used], firmness=FIRMNESS, weights=weights
        )
        return fitted
