"""The GQA benchmark's work, cut into jobs that run in parallel and resume."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import joblib  # type: ignore[import-untyped]
import psutil
from threadpoolctl import threadpool_limits

from kgstore.progress import Progress
from lacq.bench.baselines import LEARNERS, Baselines
from lacq.bench.experiments import Experiments
from lacq.bench.paper_protocol import PaperProtocol, Pool, filtered_trial
from lacq.bench.papers.commonsense.inputs import Learner
from lacq.bench.results import ResultCache, Row
from lacq.bench.stress import stress_rows
from lacq.bench.trial import Corpus, Trial

_STAGE = "Asking and scoring"
_BYTES_A_PROCESS, _BYTES_AN_OBJECT = 1 << 30, 6000  # generous, to decide how many processes fit in memory


@dataclass(frozen=True)
class SeedJob:
    """Some work on one seed. Each part is recorded as it ends."""

    corpus: Corpus
    record: ResultCache
    seed: int

    def lacq(self, examples: int, methods: Sequence[str]) -> list[Row]:
        experiments = cache(partial(self._experiments, examples))

        def run(method: str) -> list[Row]:
            return experiments().rows(method)

        facts = {"pool": "natural", "examples": examples, "seed": self.seed}
        return [row | facts for method in methods for row in self.record.rows([method, facts], partial(run, method))]

    def recorded(self, examples: int, answers: Mapping[str, str], listed: Sequence[str]) -> list[Row]:
        facts = {"pool": "natural", "examples": examples, "seed": self.seed}
        rows = self.record.rows(
            [answers, listed, facts], lambda: self._experiments(examples).recorded_rows(answers, listed)
        )
        return [row | facts for row in rows]

    def baselines(self, examples: int, pool: Pool, methods: Sequence[str], budgets: Sequence[int]) -> list[Row]:
        @cache
        def baselines() -> Baselines:
            trial = filtered_trial(Trial.of(self.corpus, self.seed), self.corpus, pool)
            return Baselines(PaperProtocol(trial, trial.targets(examples), pool != "natural"), budgets)

        def run(method: str, learner: Learner) -> list[Row]:
            is_left = len(baselines().protocol.trial.tested_rows)  # the filter may leave nothing of a small dataset
            return baselines().rows(method, learner) if is_left else []

        facts = {"pool": pool, "examples": examples, "seed": self.seed}
        return [
            {"method": f"{method}, {learner}", **row, **facts}
            for learner in LEARNERS
            for method in methods
            for row in self.record.rows([method, learner, budgets, facts], partial(run, method, learner))
        ]

    def stress(self) -> list[Row]:
        return self.record.rows(["stress", self.seed], partial(stress_rows, self.corpus, self.seed))

    def _experiments(self, examples: int) -> Experiments:
        folder = self.record.folder / f"seed-{self.seed}"
        folder.mkdir(parents=True, exist_ok=True)
        return Experiments(Trial.of(self.corpus, self.seed), examples, folder)


def run_all(work: Sequence[Callable[[], list[Row]]], processes: int, progress: Progress) -> list[list[Row]]:
    """Each piece's rows, in order."""
    progress(_STAGE, 0, len(work))
    parallel = joblib.Parallel(min(processes, len(work)), return_as="generator", batch_size=1, mmap_mode="c")
    results = []
    for rows in parallel(map(joblib.delayed(_on_one_thread), work)):
        results.append(rows)
        progress(_STAGE, len(results), len(work))
    return results


def processes_for(corpus: Corpus) -> int:
    """One for each core, as far as memory allows."""
    features = corpus.features.vectors.nbytes if corpus.features else 0
    each = _BYTES_A_PROCESS + _BYTES_AN_OBJECT * len(corpus.snapshot.nameless) + features
    return max(1, min(int(joblib.cpu_count()), int(psutil.virtual_memory().available // each)))


def _on_one_thread(piece: Callable[[], list[Row]]) -> list[Row]:
    """So that no result depends on the number of cores or processes."""
    with threadpool_limits(1):
        return piece()
