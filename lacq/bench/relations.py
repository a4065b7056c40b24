"""Learning a dataset's commonest relations, each withheld in turn."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, product
from os import PathLike
from pathlib import Path

import numpy as np

from kgstore.errors import InputError, did_you_mean
from kgstore.graph import Floats, Rows, Snapshot
from kgstore.progress import Progress, silent
from lacq.api.pair_examples import DEFAULT_PAIRS
from lacq.bench.gqa import read_corpus
from lacq.bench.jobs import processes_for, run_all
from lacq.bench.lifelong_results import NOTICE, Report, Section
from lacq.bench.recorded_answers import RecordedOracle, read_answers, write_unanswered
from lacq.bench.results import ResultCache, Row, summarise
from lacq.bench.trial import TEST_SHARE, Corpus, Trial
from lacq.core.draws import ORACLE_SHARE, draw_examples, generator, image_lots, part_of
from lacq.core.ground_truth import GroundTruth, bearing
from lacq.core.items import Appearance, Items
from lacq.core.metrics import average_precision, quality_of
from lacq.core.strategy import Fit, Problem
from lacq.questions import MIXES
from lacq.relations.features import PairFeatures
from lacq.relations.learner import RelationLearner
from lacq.session.budget import Budget
from lacq.training.scope import Scope
from rulelearn.task import Target

RELATIONS, BUDGET = 10, 10
PAIR_BUDGET = 22  # questions about pairs that take as long as the rule questions
NAME_PAIRS, LOGISTIC, EVERY_LABEL = "name pairs", "logistic regression", "lacq, every label"
UNASKED, ASKED, RECORDED, PAIRS = "lacq, no question", "lacq", "lacq, recorded answers", "lacq, pair questions"

_MEASURES = ("ap", "pool_ap", "f1", "count_ratio", "within_2")
_NEGATIVES = 5000  # random pairs, for the logistic regression


def bench_relations(
    path: str | PathLike[str],
    *,
    features: str | PathLike[str] | None = None,
    known: int | None = None,
    examples: int = DEFAULT_PAIRS,
    relations: int = RELATIONS,
    only: Sequence[str] = (),
    answers: str | PathLike[str] | None = None,
    seeds: int = 3,
    processes: int | None = None,
    output: str | PathLike[str] = "bench-relations",
    progress: Progress = silent,
) -> Report:
    """Run seeds from 0, and write the tables and JSON to `output`. Work already finished there is reused.

    `known` counts the most frequent names that are shown, by default all. `only` replaces the commonest `relations`.
    Questions that the file of `answers` lacks are skipped, and listed in `unanswered.txt`.
    """
    corpus, replies = read_corpus(path, features, progress=progress), read_answers(answers) if answers else None
    graph, shown = corpus.snapshot.nameless, tuple(name for name, _ in corpus.snapshot.by_frequency()[:known])
    for name in sorted(set(only) - set(graph.relations)):
        raise InputError(f"{path}: no edge has the relation {name!r}{did_you_mean(name, graph.relations)}")
    commonest = np.argsort(-np.bincount(graph.edges[:, 1]), kind="stable")[:relations]
    job = RelationJob(corpus, shown, examples, replies)
    cache = ResultCache(Path(output) / "finished", job)
    work = [
        partial(cache.rows, [name, seed], partial(job.rows, name, seed))
        for seed, name in product(range(seeds), dict.fromkeys(only) or [graph.relations[at] for at in commonest])
    ]
    cells = list(chain(*run_all(work, processes or processes_for(corpus), progress))) if work else []
    if not cells:
        raise InputError(f"{path}: the benchmark needs a relation with edges in both the pool's and the test images")
    write_unanswered(Path(output), (text for cell in cells for text in cell.get("unanswered", ())))
    by_seed = summarise(cells, by=("method", "budget", "seed"), measures=_MEASURES)
    measures = ("map", "pool_ap", "f1", "within_2")
    methods = summarise([row | {"map": row["ap"]} for row in by_seed], by=("method", "budget"), measures=measures)
    each = summarise(cells, by=("relation", "method"), measures=_MEASURES)
    sections = {
        "rows": Section(f"From {examples} example pairs", ("method", "budget", *measures), methods),
        "relations": Section("Each relation", ("relation", "method", *_MEASURES[:-1]), each),
    }
    notice = NOTICE.replace("All answers", "Answers other than the recorded ones") if answers else NOTICE
    return Report(sections, Path(output), notice).written()


@dataclass(frozen=True)
class RelationJob:
    corpus: Corpus
    known: tuple[str, ...]
    examples: int
    replies: Mapping[str, str] | None

    def rows(self, name: str, seed: int) -> list[Row]:
        """`ap` is over all pairs of the test images. The other measures are of the pool without its examples."""
        trial = self.trial(name, seed)
        items, tested, everything = trial.items, trial.test_items, np.arange(len(trial.test_items))
        in_pool, in_test = bearing(trial.pool_truth, name, 2), bearing(trial.test_truth, name, 2)
        if in_pool.sum() < 2 or not in_test.any():
            return []
        members = np.flatnonzero(in_pool)
        few = Target(name, draw_examples(members, items.image_of, min(self.examples, len(members) - 1), seed, name))
        learner, scored = RelationLearner(Problem(items, (few,), {}, seed)), trial.scored_rows(few)

        def ranked(of_test: Floats, of_pool: Floats) -> Row:
            pool_ap = average_precision(of_pool[scored], in_pool[scored])
            return {"ap": average_precision(of_test, in_test), "pool_ap": pool_ap}

        def labelled(fit: Fit) -> Row:
            quality = quality_of(fit.probabilities[name][scored], in_pool[scored])
            labels, true = quality.true_positives + quality.false_positives, quality.true_positives + quality.misses
            counts = {"count_ratio": labels / true, "within_2": float(true / 2 <= labels <= 2 * true)}
            counts["f1"] = 2 * quality.true_positives / (labels + true)
            return ranked(fit.classifier.probabilities(tested, everything)[:, 0], fit.probabilities[name]) | counts

        def asked(mix: str, budget: int, oracle: RecordedOracle | None = None) -> Row:
            return labelled(learner.fit(trial.ask(learner, [name], MIXES[mix], Budget(budget), oracle)))

        found = {
            (NAME_PAIRS, 0): ranked(*_by_name_pairs(trial, few.examples)),
            (LOGISTIC, 0): ranked(*_by_logistic_regression(trial, learner.features, few.examples)),
            (UNASKED, 0): labelled(learner.fit(())),
            (ASKED, BUDGET): asked("rules", BUDGET),
        }
        if self.replies is not None:
            oracle = RecordedOracle(self.replies)
            found[RECORDED, BUDGET] = asked("rules", BUDGET, oracle) | {"unanswered": oracle.unanswered}
        found[PAIRS, PAIR_BUDGET] = asked("objects", PAIR_BUDGET)
        informed = RelationLearner(Problem(items, (Target(name, members),), {}, seed)).fit(()).classifier
        found[EVERY_LABEL, 0] = {"ap": average_precision(informed.probabilities(tested, everything)[:, 0], in_test)}
        return [
            {"method": method, "budget": n, "relation": name, "seed": seed, **row} for (method, n), row in found.items()
        ]

    def trial(self, name: str, seed: int) -> Trial:
        """Every other relation is known."""
        snapshot, features = self.corpus.snapshot, self.corpus.features
        lots, scope = image_lots(snapshot, seed), Scope(self.known, False, 2, hidden=(name,))
        is_oracle, is_test = lots < ORACLE_SHARE, lots >= 1 - TEST_SHARE
        pool, oracle, test = (part_of(snapshot, images) for images in (~is_oracle & ~is_test, is_oracle, is_test))

        def items(part: Snapshot) -> Items:
            return scope.items(part, appearance=Appearance.of(part.nameless, features) if features else None)

        return Trial(seed, (name,), items(pool), pool, GroundTruth(oracle, pool, self.known), items(test), test)


def _by_name_pairs(trial: Trial, examples: Rows) -> tuple[Floats, Floats]:
    """For the test pairs and the pool: how many of the examples have the same two known names, or the lack of one."""

    def names(items: Items) -> list[tuple[int, int]]:
        name_of = items.graph.members @ np.arange(1, len(items.graph.classes) + 1)
        return list(map(tuple, name_of[items.objects].tolist()))

    of_test, of_pool = names(trial.test_items), names(trial.items)
    counts = Counter(of_pool[row] for row in examples)
    return np.array([counts[pair] for pair in of_test], float), np.array([counts[pair] for pair in of_pool], float)


def _by_logistic_regression(trial: Trial, features: PairFeatures, examples: Rows) -> tuple[Floats, Floats]:
    """For the test pairs and the pool: scikit-learn's, on lacq's features, of the examples against random pairs."""
    from sklearn.linear_model import LogisticRegression

    others = generator(trial.seed, "negatives").integers(len(trial.items), size=_NEGATIVES)
    rows = np.concatenate([examples, others])
    model = LogisticRegression(C=0.01, class_weight="balanced", max_iter=500)
    weights = model.fit(features.at(rows), np.arange(len(rows)) < len(examples)).coef_.T
    of_test = PairFeatures(features.encoder, trial.test_items).scores(np.arange(len(trial.test_items)), weights)
    return of_test[:, 0], features.scores(np.arange(len(trial.items)), weights)[:, 0]
