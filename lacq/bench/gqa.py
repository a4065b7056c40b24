"""The first paper's benchmark, on scene graphs."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, product
from os import PathLike
from pathlib import Path

from kgstore.errors import InputError
from kgstore.graph import positions
from kgstore.matrices import snapshot_of
from kgstore.progress import Progress, silent
from kgstore.readers import read_dataset
from kgstore.readers.name_lists import read_names
from kgstore.readers.source import existing_file
from lacq.bench.baselines import BUDGETS, METHODS
from lacq.bench.experiments import ALONE, AUTO, EXACT, LACQ, OBJECTS
from lacq.bench.gqa_results import GqaResults
from lacq.bench.jobs import SeedJob, processes_for, run_all
from lacq.bench.paper_protocol import POOLS
from lacq.bench.recorded_answers import read_answers
from lacq.bench.results import ResultCache
from lacq.bench.trial import Corpus
from lacq.core.draws import part_of

EXAMPLES, PAPER_EXAMPLES = (1, 5, 25), (25,)


def bench_gqa(
    path: str | PathLike[str],
    *,
    features: str | PathLike[str] | None = None,
    oracle_data: str | PathLike[str] | None = None,
    answers: str | PathLike[str] | None = None,
    classes: str | PathLike[str] | None = None,
    examples: Sequence[int] = (),
    seeds: int = 3,
    baselines: bool = False,
    max_budget: int = BUDGETS[-1],
    stress: bool = False,
    alone: bool = False,
    exact_only: bool = False,
    processes: int | None = None,
    output: str | PathLike[str] = "bench-gqa",
    progress: Progress = silent,
) -> GqaResults:
    """Run seeds from 0, and write the tables, JSON and plots to `output`. Work already finished there is reused.

    By default lacq gets 1, 5 and 25 examples, and the baselines the paper's 25. `max_budget` limits the baselines.
    With a CSV of `answers`, those replace the simulated ones, and `classes` may list some targets to score apart.
    """
    if min(seeds, max_budget, *examples, 1 if processes is None else processes) < 1:
        raise InputError("seeds, examples, processes and the largest budget must each be 1 or more")
    if classes is not None and answers is None:
        raise InputError("--classes needs --answers")
    recorded = None if answers is None else read_answers(answers)
    listed = () if classes is None else read_names(existing_file(Path(classes)))
    corpus, folder = read_corpus(path, features, oracle_data, progress), Path(output)
    if unknown := sorted(set(listed).difference(corpus.targets)):
        raise InputError(f"{classes}: {unknown[0]!r} is not one of the benchmark's targets")
    record, counts = ResultCache(folder / "finished", corpus), sorted(set(examples))
    jobs = [SeedJob(corpus, record, seed) for seed in range(seeds)]
    methods = [*[LACQ, OBJECTS, AUTO] * (recorded is None), *[EXACT] * exact_only, *[ALONE] * alone]
    runs = list(product(counts or EXAMPLES, jobs))
    work = [] if recorded is None else [partial(job.recorded, count, recorded, listed) for count, job in runs]
    work += [partial(job.lacq, count, methods) for count, job in runs if methods]
    if baselines:
        budgets = [budget for budget in BUDGETS if budget <= max_budget]
        grid = product(counts or PAPER_EXAMPLES, POOLS, jobs)
        work += [partial(job.baselines, count, pool, METHODS, budgets) for count, pool, job in grid]
    stresses = [job.stress for job in jobs if stress]
    found = run_all([*work, *stresses], processes or processes_for(corpus), progress)
    results = GqaResults.of(list(chain(*found[: len(work)])), list(chain(*found[len(work) :])), folder)
    results.write()
    return results


def read_corpus(
    path: str | PathLike[str],
    features: str | PathLike[str] | None = None,
    oracle_data: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Corpus:
    dataset = read_dataset(path, features=features, progress=progress)
    snapshot = snapshot_of(dataset.scenes)
    if oracle_data is None:
        return Corpus(snapshot, dataset.features)
    oracle = snapshot_of(read_dataset(oracle_data, progress=progress).scenes)
    is_separate = positions(oracle.nameless.image_ids, snapshot.nameless.image_ids) < 0
    if not is_separate.any():
        raise InputError(f"{oracle_data}: the oracle needs images of its own, and all of these are in {path}")
    return Corpus(snapshot, dataset.features, part_of(oracle, is_separate))  # so that it never sees a test image
