"""What a run of questions led to."""

from collections.abc import Sequence
from dataclasses import dataclass

from kgstore.graph import Snapshot
from kgstore.records import Answer, Lesson, RuleRecord, Source
from lacq.core.draws import oracle_images
from lacq.core.estimates import LabelEstimate, estimate_labels
from lacq.core.ground_truth import bearing
from lacq.core.items import item_rows
from lacq.core.labels import EXAMPLE, MODEL, Labels
from lacq.core.metrics import Quality, quality_of
from lacq.questions import query_of
from lacq.questions.rules import RuleQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.training.group import Cohort
from lacq.training.trainer import Course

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


def summarise(course: Course, names: Sequence[str], given: Sequence[Answer]) -> list[ClassSummary]:
    """Bring the classes' labels up to date, and describe them."""
    results, cohorts = course.results(names), course.cohorts_of(names)
    findings = {result: result.findings() for result in set(results.values())}
    before = {cohort: _resemblance_before(course, cohort, given) for cohort in set(cohorts.values())}
    coverage = {str(record.rule): record.coverage for record in course.workspace.store.rules()}
    summaries = []
    for lesson in course.lessons(names):
        name = lesson.name
        labels, found = results[name].labels(name), findings[results[name]][name]
        summary = ClassSummary(
            name=name,
            examples=int((labels.sources == EXAMPLE).sum()),
            labelled=labels.labelled,
            estimate=estimate_labels(labels, found.deviation),
            questions=tuple(_asked(answer, coverage) for answer in given if answer.target == name),
            rules=found.rules,
            quality=simulated_quality(course.workspace.snapshot(), lesson, labels),
            resembles=found.resembles,
            resembled=before[cohorts[name]].get(name, ()),
        )
        summaries.append(summary)
    return summaries


def simulated_quality(snapshot: Snapshot, lesson: Lesson, labels: Labels) -> Quality | None:
    """The model's labels against the withheld names, in the images that the synthetic oracle does not consult."""
    if not lesson.simulated or not (is_member := bearing(snapshot, lesson.name, lesson.arity)).any():
        return None
    graph, first = snapshot.nameless, labels.objects[:, 0]
    scored = (labels.sources == MODEL) & ~oracle_images(snapshot, lesson.seed)[graph.image_of[first]]
    return quality_of(labels.probabilities[scored], is_member[item_rows(graph, labels.objects[scored])])


def _asked(answer: Answer, coverage: dict[str, int]) -> Asked:
    query = query_of(answer)
    rule = str(query.rule) if isinstance(query, RuleQuery) else None
    return Asked(answer.kind, rule, answer.text, answer.value, coverage.get(rule or ""), answer.subject, answer.source)


def _resemblance_before(course: Course, cohort: Cohort, given: Sequence[Answer]) -> dict[str, Neighbours]:
    new = {query_of(answer) for answer in given if answer.target in cohort.names}
    if not any(isinstance(query, SimilarityQuery) for query in new):
        return {}
    return dict(cohort.strategy.fit([v for v in course.verdicts(cohort) if v.query not in new]).resembles)
