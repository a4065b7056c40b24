"""The questions benchmark: what does each kind of question add to the labels, for the same seconds of attention?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import joblib  # type: ignore[import-untyped]
import numpy as np

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from lacq.bench.jobs import run_all
from lacq.bench.labels_data import LabelledData, meaningless_name, read_labelled
from lacq.bench.labels_methods import LabelsTrial, scored_row
from lacq.bench.recorded_answers import RecordedOracle, read_answers, renamed, write_unanswered
from lacq.bench.results import Row, markdown, summarise, write_json, write_text
from lacq.core.draws import oracle_images, part_of
from lacq.core.ground_truth import GroundTruth
from lacq.core.query import Kinds
from lacq.core.strategy import Problem
from lacq.model.learner import Learner
from lacq.model.settings import Settings
from lacq.questions import MIXES
from lacq.questions.objects import ObjectQuery
from lacq.session.answer_log import MemoryAnswerLog, aggregate_answers
from lacq.session.budget import Budget
from lacq.session.oracle import Oracle, SyntheticOracle, run_session
from lacq.session.session import Question, Respondent, Session
from lacq.workspace.workspace import Location
from rulelearn.learn import learn_rules
from rulelearn.task import Target

SECONDS = 42.0  # five rule questions, or eleven about objects
NO_QUESTION = "none"


@dataclass(frozen=True)
class QuestionsResults:
    """`rows` are means over targets and seeds. `runs` have each of them, with the questions that were asked."""

    rows: list[Row]
    runs: list[Row]
    unanswered: int  # questions that the file of answers lacks, which were skipped
    folder: Path

    def table(self) -> tuple[list[str], list[list[object]]]:
        """Headers, and cells of F1 / AP."""
        mixes = list(dict.fromkeys(row["questions"] for row in self.rows))
        cells = {(row["names"], row["questions"]): f"{row['f1']:.3f} / {row['ap']:.3f}" for row in self.rows}
        names = dict.fromkeys(row["names"] for row in self.rows)
        return ["Names", *mixes], [[each, *(cells.get((each, mix)) for mix in mixes)] for each in names]


def bench_questions(
    path: Location,
    *,
    images: Location | None = None,
    answers: Location | None = None,
    questions: Sequence[str] = tuple(MIXES),
    seconds: float = SECONDS,
    seeds: int = 3,
    processes: int | None = None,
    output: Location = "bench-questions",
    progress: Progress = silent,
) -> QuestionsResults:
    """Teach each class alone from one example with each mix of `questions`, under its true name and a meaningless one.

    Questions about the world are answered from the CSV `answers`, or else simulated. Those about a box always are.
    """
    if unknown := set(questions).difference(MIXES):
        raise InputError(f"there are no {min(unknown)!r} questions; choose from {', '.join(MIXES)}")
    if seeds < 1 or (processes or 1) < 1:
        raise InputError("the benchmark needs a seed and a process")
    folder, recorded, budget = Path(output), None if answers is None else read_answers(answers), Budget(None, seconds)
    data, *_ = read_labelled(path, images, None, folder / "vectors", progress)
    work = [partial(_runs, data, seed, questions, budget, recorded) for seed in range(seeds)]
    runs = list(chain(*run_all(work, processes or joblib.cpu_count(), progress)))
    by_seed = summarise(runs, by=("names", "questions", "seed"), measures=("f1", "ap"))
    rows = summarise(by_seed, by=("names", "questions"), measures=("f1", "ap"))
    unanswered = {text for run in runs for text in run["unanswered"]}
    results = QuestionsResults(rows, runs, len(unanswered), folder)
    write_json(folder / "results.json", {"rows": rows, "runs": runs})
    write_text(folder / "table.md", markdown(*results.table()))
    write_unanswered(folder, unanswered)
    return results


@dataclass(frozen=True)
class _ByKind:
    """Whoever is shown a box knows what it is, and answers the rest from knowledge of the world."""

    of_objects: Oracle
    of_world: Oracle
    true_name: str
    respondent: Respondent = Respondent("benchmark", "synthetic")  # noqa: RUF009

    def ask(self, question: Question) -> str:
        oracle = self.of_objects if isinstance(question.query, ObjectQuery) else self.of_world
        return oracle.ask(replace(question, query=renamed(question.query, self.true_name)))


@dataclass(frozen=True, eq=False)
class QuestionsTrial(LabelsTrial):
    """One seed."""

    def rows(self, mixes: Sequence[str], budget: Budget, recorded: Mapping[str, str] | None) -> Iterator[Row]:
        items, text = self.items, self.data.text
        targets = [Target(name, np.array([self.example(name)])) for name in self.data.targets]
        found = learn_rules(items.graph, items.patterns, targets, seed=self.seed, pool=items.pool)
        for index, target in enumerate(targets):
            for names, name in (("true", target.name), ("meaningless", meaningless_name(index))):
                candidates = {name: [replace(each, rule=replace(each.rule, head=name)) for each in found[target.name]]}
                problem = Problem(items, (replace(target, name=name),), candidates, self.seed, text=text)
                learner = Learner(problem, sample=self.sample)
                for mix in (NO_QUESTION, *mixes):
                    row = self._taught(learner, name, target, MIXES.get(mix, ()), budget, recorded)
                    yield {"names": names, "questions": mix, "seed": self.seed, **row}

    def _taught(
        self,
        learner: Learner,
        name: str,
        true: Target,
        kinds: Kinds,
        budget: Budget,
        recorded: Mapping[str, str] | None,
    ) -> Row:
        from_file, answer_log = RecordedOracle(recorded or {}), MemoryAnswerLog(self.items.graph)
        oracle = _ByKind(self._simulated, self._simulated if recorded is None else from_file, true.name)
        run_session(Session({name: learner}, answer_log, oracle.respondent, kinds, budget), oracle)
        probabilities = learner.fit(aggregate_answers(answer_log.answers())).probabilities[name]
        row = scored_row(true.name, len(answer_log.answers()), self.quality(true.name, probabilities, true.examples))
        return row | {"asked": [[a.text, a.value] for a in answer_log.answers()], "unanswered": from_file.unanswered}

    @cached_property
    def _simulated(self) -> SyntheticOracle:
        snapshot = self.data.snapshot
        labelled = part_of(snapshot, oracle_images(snapshot, self.seed))
        return SyntheticOracle(GroundTruth(labelled, snapshot, self.data.known))


def _runs(
    data: LabelledData, seed: int, mixes: Sequence[str], budget: Budget, recorded: Mapping[str, str] | None
) -> list[Row]:
    return list(QuestionsTrial(data, seed, (), Settings()).rows(mixes, budget, recorded))
