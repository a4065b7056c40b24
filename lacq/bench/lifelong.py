"""Teaching a dataset's classes one after another, with simulated answers."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from kgstore.progress import Progress, silent
from kgstore.records import ClassSpec
from kgstore.rules.rule import Kind, Rule
from lacq.bench.gqa import read_corpus
from lacq.bench.jobs import processes_for, run_all
from lacq.bench.lifelong_results import Report, Section
from lacq.bench.lifelong_speed import speed_rows
from lacq.bench.results import ResultCache, Row, summarise
from lacq.bench.trial import Corpus, Trial
from lacq.core.conflicts import Competitor, ConflictResolver, claims_of
from lacq.core.labels import EXAMPLE, Labels
from lacq.core.metrics import average_precision
from lacq.core.strategies import DEFAULT, build_strategy
from lacq.core.strategy import Problem
from lacq.questions import MIXES
from lacq.questions.rules import RuleQuery
from lacq.session.answer_log import MemoryAnswerLog, aggregate_answers
from lacq.session.budget import Budget
from lacq.session.oracle import SyntheticOracle, run_session
from lacq.session.session import Session
from lacq.training.rule_jobs import find_rules
from lacq.training.scope import for_rules, with_labels

EXAMPLES, BUDGET = 5, 5
ALONE, COMPETING, MENTIONING, BOTH = "each alone", "competing", "mentioning learned classes", "lacq"


def bench_lifelong(
    path: str | PathLike[str],
    *,
    features: str | PathLike[str] | None = None,
    examples: int = EXAMPLES,
    seeds: int = 3,
    timing: bool = True,
    processes: int | None = None,
    output: str | PathLike[str] = "bench-lifelong",
    progress: Progress = silent,
) -> Report:
    """Run seeds from 0, and write the tables and JSON to `output`. Work already finished there is reused."""
    corpus = read_corpus(path, features, progress=progress)
    record, processes = ResultCache(Path(output) / "finished", corpus), processes or processes_for(corpus)
    parts: dict[str, Callable[..., list[Row]]] = {
        "alone": partial(sequence_rows, builds=False),
        "building": sequence_rows,
        "budgets": budget_rows,
    }
    work = [
        partial(record.rows, [part, examples, seed], partial(compute, corpus, examples, seed))
        for seed in range(seeds)
        for part, compute in parts.items()
    ]
    cells = list(chain(*run_all(work, processes, progress)))
    sequences = [cell for cell in cells if "first" in cell]
    alone = {cell["seed"]: cell for cell in sequences if cell["method"] == ALONE}
    for cell in sequences:
        cell |= {f"{half}_gain": cell[half] - alone[cell["seed"]][half] for half in ("first", "last")}
    measures = "first", "first_gain", "last", "last_gain", "mentions"
    sections = {
        "rows": Section(
            f"Pool mAP of the first and the last half of the classes, from {examples} examples each",
            ("method", *measures),
            summarise(sequences, by=["method"], measures=measures),
        ),
        "budgets": Section(
            "All classes in one run",
            ("method", "questions", "map"),
            summarise((cell for cell in cells if "map" in cell), by=["method", "questions"], measures=["map"]),
        ),
    }
    if timing:
        times = (
            record.rows(
                ["speed", examples, seed], partial(speed_rows, path, features, corpus, examples, seed, progress)
            )
            for seed in range(seeds)
        )
        measures_of_time = "second", "last", "ratio"
        rows = summarise(chain(*times), by=["classes"], measures=measures_of_time)
        sections["speed"] = Section(
            "Seconds to add the second and the last class", ("classes", *measures_of_time), rows
        )
    return Report(sections, Path(output)).written()


def sequence_rows(corpus: Corpus, examples: int, seed: int, *, builds: bool = True) -> list[Row]:
    """Teach each class by itself, with or without what came before, and score it before and after they compete."""
    trial = Trial.of(corpus, seed)
    targets, oracle = trial.targets(examples), SyntheticOracle(trial.ground_truth)
    specs = [ClassSpec(target.name, (), simulated=True, order=order) for order, target in enumerate(targets)]
    own: dict[str, Labels] = {}
    claims: dict[Competitor, Labels] = {}
    asked: list[Rule] = []
    with TemporaryDirectory() as cache:
        for spec, target in zip(specs, targets, strict=True):
            learned = ConflictResolver(claims).learned() if builds else ()
            items, name = with_labels(trial.items, learned), target.name
            candidates = find_rules(for_rules(items) if learned else items, [target], seed, silent)
            strategy = build_strategy(DEFAULT, Problem(items, (target,), candidates, seed, Path(cache)))
            answer_log = MemoryAnswerLog(items.graph)
            session = Session({name: strategy}, answer_log, oracle.respondent, MIXES["rules"], Budget(BUDGET), specs)
            run_session(session, oracle)
            aggregates = aggregate_answers(answer_log.answers())
            own[name] = Labels.of(items, target, strategy.fit(aggregates).probabilities[name], aggregates)
            claims[Competitor.of(spec, name)] = claims_of(own[name])
            asked += [aggregate.query.rule for aggregate in aggregates if isinstance(aggregate.query, RuleQuery)]
    resolver = ConflictResolver(claims)
    settled = {name: resolver.resolve(name, labels) for name, labels in own.items()}
    mentions = sum(not own.keys().isdisjoint(rule.names(Kind.CLASS)) for rule in asked) / max(len(asked), 1)
    methods = zip((MENTIONING, BOTH) if builds else (ALONE, COMPETING), (own, settled), strict=True)
    return [{"method": method, "seed": seed, "mentions": mentions, **_halves(trial, each)} for method, each in methods]


def budget_rows(corpus: Corpus, examples: int, seed: int) -> list[Row]:
    """The same number of questions, spread evenly or spent where they gain most."""
    trial = Trial.of(corpus, seed)
    targets = trial.targets(examples)
    strategy, total = build_strategy(DEFAULT, trial.problem(targets)), BUDGET * len(targets)
    rows = []
    for method, budget in ((f"{BUDGET} a class", Budget(BUDGET)), ("shared", Budget(None, total=total))):
        fit = strategy.fit(trial.ask(strategy, trial.names, MIXES["rules"], budget))
        mean = fmean(trial.average_precision(fit, target) for target in targets)
        rows.append({"method": method, "questions": total, "seed": seed, "map": mean})
    return rows


def _halves(trial: Trial, labels: dict[str, Labels]) -> Row:
    precisions = []
    for name, each in labels.items():
        scored = each.sources != EXAMPLE
        is_member = trial.pool_truth.named(name)[each.objects[scored, 0]]
        precisions.append(average_precision(each.probabilities[scored], is_member))
    middle = len(precisions) // 2
    return {"first": fmean(precisions[: max(middle, 1)]), "last": fmean(precisions[middle:])}
