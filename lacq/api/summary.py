"""What a run of questions led to."""

from collections.abc import Sequence
from dataclasses import dataclass

from kgstore.graph import Snapshot
from kgstore.records import Answer, ClassSpec, RuleRecord, Source
from lacq.core.draws import oracle_images
from lacq.core.estimates import LabelEstimate, estimate_labels
from lacq.core.ground_truth import bearing
from lacq.core.items import item_rows
from lacq.core.labels import EXAMPLE, MODEL, Labels
from lacq.core.metrics import Quality, quality_of
from lacq.questions import query_of
from lacq.questions.rules import RuleQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.training.group import TrainingGroup
from lacq.training.trainer import Trainer

Neighbours = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Asked:
    """A question of this run, and its answer."""

    kind: str
    rule: str | None
    text: str
    answer: str
    coverage: int | None
    subject: tuple[str, ...]
    source: Source


@dataclass(frozen=True)
class ClassSummary:
    """`labelled` leaves the examples out. `quality` is there only where withheld names allow it."""

    name: str
    examples: int
    labelled: int
    estimate: LabelEstimate
    questions: tuple[Asked, ...]
    rules: tuple[RuleRecord, ...]
    quality: Quality | None
    resembles: Neighbours
    resembled: Neighbours  # before this run's similarity questions, if it had any


def summarise(trainer: Trainer, names: Sequence[str], given: Sequence[Answer]) -> list[ClassSummary]:
    """Bring the classes' labels up to date, and describe them."""
    results, groups = trainer.results(names), trainer.groups_of(names)
    findings = {result: result.findings() for result in set(results.values())}
    before = {group: _resemblance_before(trainer, group, given) for group in set(groups.values())}
    coverage = {str(record.rule): record.coverage for record in trainer.workspace.store.rules()}
    summaries = []
    for spec in trainer.class_specs(names):
        name = spec.name
        labels, found = results[name].labels(name), findings[results[name]][name]
        summary = ClassSummary(
            name=name,
            examples=int((labels.sources == EXAMPLE).sum()),
            labelled=labels.labelled,
            estimate=estimate_labels(labels, found.deviation),
            questions=tuple(_asked(answer, coverage) for answer in given if answer.target == name),
            rules=found.rules,
            quality=simulated_quality(trainer.workspace.snapshot(), spec, labels),
            resembles=found.resembles,
            resembled=before[groups[name]].get(name, ()),
        )
        summaries.append(summary)
    return summaries


def simulated_quality(snapshot: Snapshot, spec: ClassSpec, labels: Labels) -> Quality | None:
    """The model's labels against the withheld names, in the images that the synthetic oracle does not consult."""
    if not spec.simulated or not (is_member := bearing(snapshot, spec.name, spec.arity)).any():
        return None
    graph, first = snapshot.nameless, labels.objects[:, 0]
    scored = (labels.sources == MODEL) & ~oracle_images(snapshot, spec.seed)[graph.image_of[first]]
    return quality_of(labels.probabilities[scored], is_member[item_rows(graph, labels.objects[scored])])


def _asked(answer: Answer, coverage: dict[str, int]) -> Asked:
    query = query_of(answer)
    rule = str(query.rule) if isinstance(query, RuleQuery) else None
    return Asked(answer.kind, rule, answer.text, answer.value, coverage.get(rule or ""), answer.subject, answer.source)


def _resemblance_before(trainer: Trainer, group: TrainingGroup, given: Sequence[Answer]) -> dict[str, Neighbours]:
    new = {query_of(answer) for answer in given if answer.target in group.names}
    if not any(isinstance(query, SimilarityQuery) for query in new):
        return {}
    return dict(group.strategy.fit([v for v in trainer.aggregates(group) if v.query not in new]).resembles)
