"""What a run of questions led to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kgstore.graph import Snapshot
from kgstore.records import Answer, ClassSpec, RuleRecord, Source
from kgstore.rules.rule import Rule
from lacq.core.draws import oracle_images
from lacq.core.estimates import LabelEstimate, estimate_labels
from lacq.core.ground_truth import bearing
from lacq.core.items import item_rows
from lacq.core.labels import EXAMPLE, MODEL, Labels
from lacq.core.metrics import Quality, quality_of
from lacq.questions import query_of
from lacq.questions.rules import RuleQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.training.class_fit import ClassFit
from lacq.training.coverage import rules_in_force
from lacq.training.plan import Step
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


def summarise(
    trainer: Trainer, fits: Mapping[str, ClassFit], names: Sequence[str], given: Sequence[Answer]
) -> list[ClassSummary]:
    """Describe some of the classes. `fits` are those of all classes, and `given` the answers of this run."""
    coverage = {record.rule: record.coverage for record in rules_in_force(trainer.workspace, fits)}
    before = {step: _resemblance_before(trainer, step, given) for step in {fits[name].step for name in names}}
    summaries = []
    for name in dict.fromkeys(names):
        fit, labels = fits[name], fits[name].labels()
        summary = ClassSummary(
            name=name,
            examples=int((labels.sources == EXAMPLE).sum()),
            labelled=labels.labelled,
            estimate=estimate_labels(labels, fit.deviation, offset=fit.offset),
            questions=tuple(_asked(answer, coverage) for answer in given if answer.target == name),
            rules=tuple(replace(each, coverage=coverage.get(each.rule, each.coverage)) for each in fit.rules),
            quality=simulated_quality(trainer.workspace.snapshot(), fit.spec, labels),
            resembles=fit.resembles,
            resembled=before[fit.step].get(name, ()),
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


def _asked(answer: Answer, coverage: Mapping[Rule, int]) -> Asked:
    query = query_of(answer)
    rule, count = (str(query.rule), coverage.get(query.rule)) if isinstance(query, RuleQuery) else (None, None)
    return Asked(answer.kind, rule, answer.text, answer.value, count, answer.subject, answer.source)


def _resemblance_before(trainer: Trainer, step: Step, given: Sequence[Answer]) -> dict[str, Neighbours]:
    group = trainer.group(step.inputs)
    new = {query_of(answer) for answer in given if answer.target in group.names}
    if not any(isinstance(query, SimilarityQuery) for query in new):
        return {}
    return dict(group.strategy.fit([each for each in step.aggregates if each.query not in new]).resembles)
