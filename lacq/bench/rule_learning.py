"""The rule-learning benchmark: what does the differentiable learner add to the labels, after five rule questions?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from statistics import fmean

import joblib  # type: ignore[import-untyped]
import numpy as np

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from lacq.bench.jobs import run_all
from lacq.bench.labels_data import LabelledData, read_labelled
from lacq.bench.labels_methods import LabelsTrial, scored_row
from lacq.bench.results import Row, markdown, summarise, table, write_json, write_text
from lacq.core.draws import draw_examples, oracle_images, part_of
from lacq.core.ground_truth import GroundTruth
from lacq.core.query import AggregatedAnswer
from lacq.core.strategy import Problem
from lacq.model.learner import Learner
from lacq.model.settings import PARTS, Settings
from lacq.questions import MIXES
from lacq.session.answer_log import MemoryAnswerLog, aggregate_answers
from lacq.session.budget import Budget
from lacq.session.oracle import SyntheticOracle, run_session
from lacq.session.session import Session
from lacq.workspace.workspace import Location
from rulelearn.learn import learn_rules
from rulelearn.task import Finder, Target

EXAMPLES, QUESTIONS = (1, 5, 25), 5
EXACT, LACQ = "exact search only", "lacq"

_ABLATIONS = {"lacq, untrained": "training", "lacq, thresholded": "soft-evidence"}  # with their parts in `PARTS`


@dataclass(frozen=True)
class RulesResults:
    """`rows` are means over the targets, with their spread over seeds. `gain` is in AP, over the exact search."""

    rows: list[Row]
    folder: Path

    def table(self) -> tuple[list[str], list[list[object]]]:
        return ["Examples", "Method", "AP", "Gain", "F1"], table(self.rows, ("examples", "method", "ap", "gain", "f1"))


def bench_rules(
    path: Location,
    *,
    images: Location | None = None,
    examples: Sequence[int] = EXAMPLES,
    true_names: bool = False,
    seeds: int = 3,
    processes: int | None = None,
    output: Location = "bench-rules",
    progress: Progress = silent,
) -> RulesResults:
    """Teach all targets together, with simulated answers. The model reads their names only with `true_names`."""
    if min(seeds, processes or 1, min(examples, default=0)) < 1:
        raise InputError("seeds, examples and processes must each be 1 or more")
    folder = Path(output)
    data, *_ = read_labelled(path, images, None, folder / "vectors", progress)
    if not true_names:
        data = replace(data, text=data.with_meaningless_names())
    work = [partial(_runs, data, seed, sorted(set(examples))) for seed in range(seeds)]
    runs = list(chain(*run_all(work, processes or joblib.cpu_count(), progress)))
    results = RulesResults(summarise(runs, by=("examples", "method"), measures=("ap", "gain", "f1")), folder)
    write_json(folder / "results.json", {"rows": results.rows, "runs": runs})
    write_text(folder / "table.md", markdown(*results.table()))
    return results


@dataclass(frozen=True, eq=False)
class RulesTrial(LabelsTrial):
    """One seed."""

    def rows(self, examples: int) -> Iterator[Row]:
        """The exact search gets its own questions. The ablations change no question, so they reuse lacq's answers."""
        targets = tuple(self._target(name, examples) for name in self.data.targets)
        exact = self._learner(self._problem(targets, ["exact"]), "soft-rules")
        scores = {EXACT: self._scores(exact, targets, self._answers(exact))}
        problem = self._problem(targets, ["exact", "differentiable"])
        learner = Learner(problem, sample=self.sample)
        answers = self._answers(learner)
        for method, part in _ABLATIONS.items():
            scores[method] = self._scores(self._learner(problem, part), targets, answers)
        scores[LACQ] = self._scores(learner, targets, answers)
        for method, row in scores.items():
            gain = row["ap"] - scores[EXACT]["ap"]
            yield {"examples": examples, "method": method, "seed": self.seed, "gain": gain, **row}

    def _target(self, name: str, count: int) -> Target:
        """With at most half of its members as examples."""
        members = np.flatnonzero(self.data.snapshot.named(name))
        return Target(name, draw_examples(members, self.items.image_of, min(count, len(members) // 2), self.seed, name))

    def _problem(self, targets: tuple[Target, ...], finders: Sequence[Finder]) -> Problem:
        items = self.items
        found = learn_rules(items.graph, items.patterns, targets, seed=self.seed, pool=items.pool, finders=finders)
        return Problem(items, targets, found, self.seed, text=self.data.text)

    def _learner(self, problem: Problem, without: str) -> Learner:
        return Learner(problem, sample=replace(self.sample, settings=PARTS[without](self.settings)))

    def _answers(self, learner: Learner) -> Sequence[AggregatedAnswer]:
        answer_log, oracle = MemoryAnswerLog(self.items.graph), self._oracle
        learners = dict.fromkeys(self.data.targets, learner)
        run_session(Session(learners, answer_log, oracle.respondent, MIXES["rules"], Budget(QUESTIONS)), oracle)
        return aggregate_answers(answer_log.answers())

    def _scores(self, learner: Learner, targets: Sequence[Target], answers: Sequence[AggregatedAnswer]) -> Row:
        chances = learner.fit(answers).probabilities
        rows = [scored_row(t.name, QUESTIONS, self.quality(t.name, chances[t.name], t.examples)) for t in targets]
        return {measure: fmean(row[measure] for row in rows) for measure in ("ap", "f1")}

    @cached_property
    def _oracle(self) -> SyntheticOracle:
        snapshot = self.data.snapshot
        labelled = part_of(snapshot, oracle_images(snapshot, self.seed))
        return SyntheticOracle(GroundTruth(labelled, snapshot, self.data.known))


def _runs(data: LabelledData, seed: int, examples: Sequence[int]) -> list[Row]:
    trial = RulesTrial(data, seed, (), Settings())
    return [row for count in examples for row in trial.rows(count)]
