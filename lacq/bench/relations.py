"""Learning a dataset's commonest relations, each withheld in turn, with simulated answers."""

from collections import Counter
from functools import partial
from itertools import chain, product
from os import PathLike
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

from kgstore.errors import InputError
from kgstore.graph import Floats, Rows, Snapshot
from kgstore.progress import Progress, silent
from lacq.api.pair_examples import DEFAULT_PAIRS
from lacq.bench.gqa import read_corpus
from lacq.bench.jobs import processes_for, run_all
from lacq.bench.lifelong_results import Report, Section
from lacq.bench.results import ResultCache, Row, summarise
from lacq.bench.trial import TEST_SHARE, Trial
from lacq.core.draws import ORACLE_SHARE, draw_examples, image_lots, part_of
from lacq.core.ground_truth import GroundTruth, bearing
from lacq.core.metrics import average_precision
from lacq.core.pairs import relation_rules
from lacq.core.strategies import DEFAULT, build_strategy
from lacq.core.strategy import Fit, Problem
from lacq.questions import MIXES
from lacq.session.budget import Budget
from lacq.training.scope import Scope
from rulelearn.task import Target

RELATIONS, BUDGET = 10, 5
BASELINE, UNASKED, ASKED, EVERY_LABEL = "name pairs", "lacq, no question", "lacq", "lacq, every label"


def bench_relations(
    path: str | PathLike[str],
    *,
    examples: int = DEFAULT_PAIRS,
    relations: int = RELATIONS,
    seeds: int = 3,
    processes: int | None = None,
    output: str | PathLike[str] = "bench-relations",
    progress: Progress = silent,
) -> Report:
    """Run seeds from 0, and write the tables and JSON to `output`. Work already finished there is reused."""
    corpus = read_corpus(path, progress=progress)
    graph, record = corpus.snapshot.nameless, ResultCache(Path(output) / "finished", corpus)
    commonest = np.argsort(-np.bincount(graph.edges[:, 1]), kind="stable")[:relations]
    work = [
        partial(record.rows, [name, examples, seed], partial(relation_rows, corpus.snapshot, name, examples, seed))
        for seed, name in product(range(seeds), (graph.relations[index] for index in commonest))
    ]
    cells = list(chain(*run_all(work, processes or processes_for(corpus), progress))) if work else []
    if not cells:
        raise InputError(f"{path}: the benchmark needs a relation with edges in both the pool's and the test images")
    by_seed = [row | {"map": row["ap"]} for row in summarise(cells, by=("method", "budget", "seed"), measures=["ap"])]
    for row in by_seed:
        low, high = (_mean(by_seed, method, row["seed"]) for method in (BASELINE, EVERY_LABEL))
        row["gap_closed"] = (row["map"] - low) / (high - low) if high > low else None
    methods = summarise(by_seed, by=("method", "budget"), measures=("map", "gap_closed"))
    each = summarise(cells, by=("relation", "method"), measures=["ap"])
    sections = {
        "rows": Section(f"From {examples} example pairs", ("method", "budget", "map", "gap_closed"), methods),
        "relations": Section("Each relation", ("relation", "method", "ap"), each),
    }
    return Report(sections, Path(output)).written()


def relation_rows(snapshot: Snapshot, name: str, examples: int, seed: int) -> list[Row]:
    """Each method's average precision over all pairs in the test images."""
    trial = _trial(snapshot, name, seed)
    items, tested = trial.items, trial.test_items
    members, truth = np.flatnonzero(bearing(trial.pool_truth, name, 2)), bearing(trial.test_truth, name, 2)
    if not len(members) or not truth.any():
        return []
    few = Target(name, draw_examples(members, items.image_of, examples, seed, name))

    def scores(fit: Fit) -> Floats:
        return fit.classifier.probabilities(tested, np.arange(len(tested)))[:, 0]

    with TemporaryDirectory() as cache:
        strategy = build_strategy(
            DEFAULT, Problem(items, (few,), relation_rules(items, [few], silent), seed, Path(cache))
        )
        found = {
            (BASELINE, 0): _by_name_pairs(trial, few.examples),
            (UNASKED, 0): scores(strategy.fit(())),
            (ASKED, BUDGET): scores(strategy.fit(trial.ask(strategy, [name], MIXES["rules"], Budget(BUDGET)))),
        }
        informed = build_strategy(DEFAULT, Problem(items, (Target(name, members),), {}, seed, Path(cache)))
        found[EVERY_LABEL, 0] = scores(informed.fit(()))
    return [
        {"method": method, "budget": budget, "relation": name, "seed": seed, "ap": average_precision(ranked, truth)}
        for (method, budget), ranked in found.items()
    ]


def _trial(snapshot: Snapshot, name: str, seed: int) -> Trial:
    """Every name and every other relation is known."""
    lots, scope = image_lots(snapshot, seed), Scope(snapshot.names, False, 2, hidden=(name,))
    is_oracle, is_test = lots < ORACLE_SHARE, lots >= 1 - TEST_SHARE
    pool, oracle, test = (part_of(snapshot, images) for images in (~is_oracle & ~is_test, is_oracle, is_test))
    return Trial(
        seed, (name,), scope.items(pool), pool, GroundTruth(oracle, pool, snapshot.names), scope.items(test), test
    )


def _by_name_pairs(trial: Trial, examples: Rows) -> Floats:
    """How many of the examples have each test pair's two names."""
    counts = Counter(map(tuple, trial.pool_truth.name_of[trial.items.objects[examples]].tolist()))
    return np.array([counts[x, y] for x, y in trial.test_truth.name_of[trial.test_items.objects].tolist()], dtype=float)


def _mean(rows: list[Row], method: str, seed: int) -> float:
    return fmean(row["map"] for row in rows if (row["method"], row["seed"]) == (method, seed))
