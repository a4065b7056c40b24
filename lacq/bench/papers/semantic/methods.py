"""The rows of the paper's Table 2: two baselines, and Algorithm 1 under six ways of ordering its questions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from kgstore.graph import Floats, Rows
from lacq.bench.papers.semantic.embedding import NO_TRIPLETS, MarginEmbedding, Objective, Penalties, Reference, Samples
from lacq.bench.papers.semantic.queries import POOL_PER_TARGET, TargetModel
from lacq.core.draws import generator

BATCH_SCORERS = ("Random", "Entropy", "Active-Regression", "Active")
INTERACTIVE, UPPER_BOUND = "Interactive", "Interactive-UB"
SCORERS = (*BATCH_SCORERS, INTERACTIVE, UPPER_BOUND)
MINI_BATCH = 10

ANCHOR_PENALTIES = (Penalties(10, 10), Penalties(30, 30))
LME_PENALTIES = tuple(Penalties(weight, weight) for weight in (0.1, 1, 3, 10, 20))
TRANSFER_PENALTIES = tuple(Penalties(0.1, *weights) for weights in product((1, 5, 20), (3, 30)))
TRIPLET_WEIGHTS = (0.1, 0.3, 1, 3, 10)
_TRIAL_QUESTIONS = 100  # by which a triplet weight is judged
_WARM_STEPS = 20

Confirm = Callable[[int, int, int], bool]
"""The oracle: is this target more like the first anchor than the second?"""


def fit_references(anchors: Samples, seed: int) -> list[Reference]:
    """Eq. 1 under each of the penalties that validation chooses from."""
    objectives = [Objective(anchors, penalties) for penalties in ANCHOR_PENALTIES]
    return [Reference(each.solve(each.start(generator(seed, "anchors"))), anchors) for each in objectives]


@dataclass(frozen=True, eq=False)
class Experiment:
    """The paper's methods on one split. Each chooses its weights on `validation`; only the upper bound reads `test`."""

    references: Sequence[Reference]
    examples: Samples
    validation: Samples
    test: Samples
    confirm: Confirm
    seed: int

    def lme(self) -> MarginEmbedding:
        objectives = [Objective(self.examples, penalties) for penalties in LME_PENALTIES]
        fitted = [objective.solve(objective.start(generator(self.seed, "lme"))) for objective in objectives]
        return max(fitted, key=lambda embedding: embedding.accuracy(self.validation))

    def lme_transfer(self) -> MarginEmbedding:
        return self._transferred.embedding

    def with_feedback(self, scorer: str, totals: Sequence[int]) -> list[MarginEmbedding]:
        """The model after each of these rising numbers of questions, counted over all targets."""
        return [stage.embedding for stage in self._stages(self._weighted, scorer, totals)]

    def judge(self, scorer: str) -> Samples:
        """What a scorer measures accuracy on, also when it chooses how many of its questions to use."""
        return self.test if scorer == UPPER_BOUND else self.validation

    @cached_property
    def _transferred(self) -> TargetModel:
        stages = []
        for reference, penalties in product(self.references, TRANSFER_PENALTIES):
            objective = Objective(self.examples, penalties, reference)
            embedding = objective.solve(objective.start(generator(self.seed, "transfer")))
            stages.append(TargetModel(objective, reference, embedding, NO_TRIPLETS))
        return max(stages, key=lambda stage: stage.embedding.accuracy(self.validation))

    @cached_property
    def _weighted(self) -> TargetModel:
        """The transferred model under the triplet weight that serves the Active scorer best."""

        def accuracy(start: TargetModel) -> float:
            (end,) = self._stages(start, "Active", [_TRIAL_QUESTIONS])
            return end.embedding.accuracy(self.validation)

        stage, objective = self._transferred, self._transferred.objective
        weighted = (replace(objective.penalties, triplets=weight) for weight in TRIPLET_WEIGHTS)
        return max((replace(stage, objective=replace(objective, penalties=each)) for each in weighted), key=accuracy)

    def _stages(self, stage: TargetModel, scorer: str, totals: Sequence[int]) -> Iterator[TargetModel]:
        """A batch scorer orders the pool once. An interactive one mines and orders it anew for each mini-batch."""
        fixed = self._ordered(stage, scorer, NO_TRIPLETS) if scorer in BATCH_SCORERS else None
        asked = NO_TRIPLETS
        for total in totals:
            while len(asked) < total:
                if fixed is None:
                    batch = self._ordered(stage, scorer, asked)[: min(MINI_BATCH, total - len(asked))]
                else:
                    batch = fixed[len(asked) : total]
                if not len(batch):
                    break
                asked, stage = np.vstack([asked, batch]), self._refit(stage, batch)
            yield stage

    def _ordered(self, stage: TargetModel, scorer: str, asked: Rows) -> Rows:
        candidates, scores = stage.mine(POOL_PER_TARGET, asked)
        if len(candidates) and scorer != "Entropy":
            scores = self._scores(stage, scorer, candidates)
        return candidates[np.argsort(-scores, kind="stable")]

    def _scores(self, stage: TargetModel, scorer: str, candidates: Rows) -> Floats:
        random = generator(self.seed, scorer)
        if scorer == "Random":
            return random.random(len(candidates))
        if scorer == "Active-Regression":
            return stage.predicted_accuracies(candidates, self.validation, random)
        return stage.accuracies(candidates, self.judge(scorer))

    def _refit(self, stage: TargetModel, batch: Rows) -> TargetModel:
        """Only what is answered "yes" becomes a constraint."""
        confirmed = np.vstack([stage.confirmed, batch[[self.confirm(*triplet) for triplet in batch.tolist()]]])
        embedding = stage.objective.solve(stage.embedding, confirmed, _WARM_STEPS)
        return replace(stage, embedding=embedding, confirmed=confirmed)
