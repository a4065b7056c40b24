"""The default method under the faults of real use: wrong answers, thin annotations, a wrong example, rarer classes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from kgstore.graph import UNNAMED, Snapshot, incidence
from lacq.bench.trial import KNOWN, TARGETS, Corpus, Trial, items_of
from lacq.core.draws import generator
from lacq.core.query import AggregatedAnswer
from lacq.core.strategies import DEFAULT, build_strategy
from lacq.core.strategy import Strategy
from lacq.questions import MIXES
from lacq.questions.rules import LEVELS
from lacq.session.budget import Budget
from lacq.session.oracle import SyntheticOracle
from lacq.session.session import SKIP_KEY, Question
from rulelearn.task import Target

QUESTIONS = 5
SLIPS = 0.3
LOST_FACTS, LOST_NAMES = 0.7, 0.5

Row = dict[str, Any]
Answering = Callable[[Strategy], Sequence[AggregatedAnswer]]


@dataclass(frozen=True)
class SlippingOracle(SyntheticOracle):
    """Gives a neighbouring level for a share of the rule questions."""

    seed: int = 0

    def ask(self, question: Question) -> str:
        key, random = super().ask(question), generator(self.seed, "slip", question.text)
        if key == SKIP_KEY or random.random() >= SLIPS:
            return key
        at = [level.key for level in LEVELS].index(key)
        return LEVELS[random.choice([near for near in (at - 1, at + 1) if 0 <= near < len(LEVELS)])].key


def stress_rows(corpus: Corpus, seed: int, **options: Any) -> list[Row]:
    """Each condition with five rule questions, after the same with none. `options` go to `learn_rules`."""
    trial = Trial.of(corpus, seed)
    with TemporaryDirectory() as folder:
        whole = _Bench(trial, Path(folder, "whole"), options)
        slipping = whole.asking(SlippingOracle(trial.ground_truth, seed=seed))
        thin = _Bench(_thinned(trial, corpus), Path(folder, "thin"), options)
        rarer = replace(whole, trial=replace(trial, names=_rarer_names(trial, corpus)))
        return [
            *whole.rows(trial.targets(1), {"plain": whole.asking(), "30% of answers off by a level": slipping}),
            *thin.rows(trial.targets(1), {"incomplete annotations": thin.asking()}),
            *rarer.rows(rarer.trial.targets(1), {"rarer classes": rarer.asking()}),
            *whole.rows(trial.targets(5), {"plain": whole.asking()}),
            *whole.rows(_one_wrong(trial, trial.targets(5)), {"one wrong example": whole.asking()}),
        ]


@dataclass(frozen=True)
class _Bench:
    trial: Trial
    cache: Path
    options: dict[str, Any]

    def asking(self, oracle: SyntheticOracle | None = None) -> Answering:
        return lambda strategy: self.trial.ask(strategy, self.trial.names, MIXES["rules"], Budget(QUESTIONS), oracle)

    def rows(self, targets: Sequence[Target], conditions: dict[str, Answering]) -> Iterator[Row]:
        if not len(self.trial.tested_rows):
            return
        strategy = build_strategy(DEFAULT, replace(self.trial.problem(targets, **self.options), cache=self.cache))
        unasked, examples = self.trial.score(strategy.fit(()), targets), max(len(t.examples) for t in targets)
        for condition, answering in conditions.items():
            asked = self.trial.score(strategy.fit(answering(strategy)), targets)
            for budget, scores in ((0, unasked), (QUESTIONS, asked)):
                yield {"condition": condition, "examples": examples, "budget": budget, **asdict(scores)}


def _thinned(trial: Trial, corpus: Corpus) -> Trial:
    """The learner's scenes lose edges, attributes and known names at random. The oracle's lose nothing."""
    random = generator(trial.seed, "thinning")

    def thin(snapshot: Snapshot) -> Snapshot:
        graph = snapshot.nameless
        rows, attributes = graph.bearers.nonzero()
        is_kept = random.random(len(rows)) >= LOST_FACTS
        bearers = incidence(rows[is_kept], attributes[is_kept], graph.bearers.shape).tocsc()
        graph = replace(graph, edges=graph.edges[random.random(len(graph.edges)) >= LOST_FACTS], bearers=bearers)
        is_known = np.isin(snapshot.name_of, np.flatnonzero(np.isin(snapshot.names, corpus.known)))
        is_lost = is_known & (random.random(len(graph)) < LOST_NAMES)
        return replace(snapshot, nameless=graph, name_of=np.where(is_lost, UNNAMED, snapshot.name_of))

    pool, test = thin(trial.pool_truth), thin(trial.test_truth)
    return replace(trial, items=items_of(pool, corpus), test_items=items_of(test, corpus))


def _rarer_names(trial: Trial, corpus: Corpus) -> tuple[str, ...]:
    """The commonest classes that are neither known nor the benchmark's targets."""
    taken = {*corpus.known, *corpus.targets}
    ranked = trial.pool_truth.by_frequency()[: KNOWN + 2 * TARGETS]
    return tuple(name for name, count in ranked if name not in taken and count >= 10)[:TARGETS]


def _one_wrong(trial: Trial, targets: Sequence[Target]) -> list[Target]:
    """Each class's last example is swapped for a random pool object of another class."""
    swapped = []
    for target in targets:
        others = np.flatnonzero(trial.items.pool & ~trial.pool_truth.named(target.name))
        stranger = generator(trial.seed, "wrong example", target.name).choice(others)
        swapped.append(Target(target.name, np.sort(np.append(target.examples[:-1], stranger))))
    return swapped
