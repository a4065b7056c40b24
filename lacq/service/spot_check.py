"""Measuring labels by a person's replies about a few random objects.

The model learns from the replies, so they cannot also test the model that follows. The sample is therefore drawn
once, before any reply, and the estimates are of the labels as they stood then.
"""

from dataclasses import dataclass
from itertools import chain

import msgspec
import numpy as np

from kgstore.errors import InputError
from kgstore.files import atomic_write
from kgstore.graph import Mask, Rows
from kgstore.records import Answer
from lacq.core.draws import generator
from lacq.core.labels import ANSWER, MODEL, Labels
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.questions import query_of
from lacq.questions.objects import ObjectQuery
from lacq.service.annotation import AnnotationService
from lacq.service.intervals import STRATA, Estimate, Recall, Stratum, estimate, estimate_recall, stratify
from lacq.service.pictures import LARGE, Picture
from lacq.service.progress import Counts
from lacq.session.answer_log import aggregate_answers
from lacq.workspace.revisions import followed, load_revisions
from lacq.workspace.spot_checks import spot_check_file

SIZE = 20

Drawn = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Draw:
    """What is kept of a check. Its replies are ordinary answers."""

    sample: Drawn  # of the model's labels
    population: int
    unseen: int  # labels that were left out for want of a picture
    revisions: int = 0  # how many the workspace had, which tells what the ids meant
    after: int = 0  # the number of the last answer before it
    undecided: int = 0  # labels that were left out because they had been skipped
    counts: Counts | None = None
    confirmed: int = 0  # labels that were answers
    unlabelled: tuple[tuple[Stratum, Drawn], ...] = ()


@dataclass(frozen=True)
class SpotCheck:
    """It has estimates only when it is complete, since stopping at a number that one likes would bias them."""

    size: int
    done: int
    population: int
    unseen: int
    undecided: int
    counts: Counts | None  # at the draw
    text: str | None = None
    ticket: str | None = None
    picture: Picture | None = None
    estimate: Estimate | None = None
    recall: Recall | None = None


def begin_check(
    service: AnnotationService, name: str, size: int = SIZE, unlabelled: int = 0, by: str | None = None
) -> SpotCheck:
    """Draw `size` labels, and about so many `unlabelled` objects for recall, unless a sample is being answered."""
    with service.lease, service.training:
        if (running := spot_check(service, name, by)) and not running.estimate:
            return running
        draw, file = _draw(service, name, size, unlabelled), spot_check_file(service.workspace, name)
        file.parent.mkdir(exist_ok=True)
        with atomic_write(file) as stream:
            stream.write(msgspec.json.encode(draw))
        return _state(service, name, draw, by)


def spot_check(service: AnnotationService, name: str, by: str | None = None) -> SpotCheck | None:
    """The class's latest check, if it has had one. People who give their names are shown different objects."""
    with service.lease:
        service.trainer.class_specs([name])
        file = spot_check_file(service.workspace, name)
        return _state(service, name, msgspec.json.decode(file.read_bytes(), type=Draw), by) if file.exists() else None


def checkable(labels: Labels, recognisable: Mask) -> tuple[Rows, int]:
    """The model's own labels that can be shown, and the number of the others."""
    rows = np.flatnonzero((labels.sources == MODEL) & (labels.probabilities >= LABEL_THRESHOLD))
    seen = rows[recognisable[labels.objects[rows]].all(axis=1)]
    return seen, len(rows) - len(seen)


def _draw(service: AnnotationService, name: str, size: int, unlabelled: int) -> Draw:
    labels, builder, (spec,) = service.labels(name), service.picture_builder(), service.trainer.class_specs([name])
    rows, unseen = checkable(labels, builder.recognisable)
    if not len(rows):
        whose = "has a photograph to judge it by" if unseen else "is the model's own just now"
        raise InputError(f"no label of {name!r} {whose}")
    after, skips = len(service.workspace.store.answers()), [a for a in _answers(service, name) if a.low is None]
    skipped = [builder.graph.rows_of(answer.subject) for answer in skips]
    codes = labels.objects.astype(np.int64) @ (place := len(builder.graph) ** np.arange(spec.arity))
    is_new = ~np.isin(codes, np.reshape(skipped, (-1, spec.arity)) @ place)
    random = generator(spec.seed, "spot check", name, str(after))

    def drawn(among: Rows, count: int) -> Drawn:
        chosen = labels.objects[random.choice(among, min(count, len(among)), replace=False)]
        return tuple(tuple(builder.graph.object_ids.take(objects).to_pylist()) for objects in chosen)

    fresh = rows[is_new[rows]] if is_new[rows].any() else rows
    is_shown, is_labelled = builder.recognisable[labels.objects].all(axis=1), labels.probabilities >= LABEL_THRESHOLD
    others = np.flatnonzero((labels.sources == MODEL) & ~is_labelled & is_shown & is_new & (unlabelled > 0))
    strata = stratify(labels.probabilities[others], int(np.count_nonzero(is_labelled & is_shown)))
    each = -(-unlabelled // STRATA)
    return Draw(
        sample=drawn(fresh, size),
        population=len(fresh),
        unseen=unseen,
        revisions=len(load_revisions(service.workspace)),
        after=after,
        undecided=len(rows) - len(fresh),
        counts=Counts.of(name, labels),
        confirmed=int(np.count_nonzero((labels.sources == ANSWER) & is_labelled & is_shown)),
        unlabelled=tuple((stratum, drawn(others[at], each)) for at, stratum in strata),
    )


def _state(service: AnnotationService, name: str, draw: Draw, by: str | None) -> SpotCheck:
    """An object that has gone, or whose photograph cannot be read, counts as skipped."""
    builder, answers = service.picture_builder(), _answers(service, name)
    later = load_revisions(service.workspace)[draw.revisions :]
    everything = [*draw.sample, *chain.from_iterable(sample for _, sample in draw.unlabelled)]
    queries = {ids: ObjectQuery(name, now) for ids in everything if (now := followed(ids, later))}
    asked = {query_of(answer) for answer in answers if answer.number > draw.after}
    mixed = (everything[at] for at in generator(draw.after, "order").permutation(len(everything)))  # hides the label
    waiting = [queries[ids] for ids in mixed if ids in queries and queries[ids] not in asked]
    taken = service.people.reserved_by_others(name, by) if by else frozenset()
    about = draw.population, draw.unseen, draw.undecided, draw.counts
    for passed, query in enumerate(sorted(waiting, key=taken.__contains__)):
        rows = builder.graph.rows_of(query.ids)
        pictures = builder.pictures(rows[np.newaxis], len(rows), LARGE) if rows.min() >= 0 else []
        if any(builder.readable(pictures)):
            if by:
                service.people.reserve(name, by, [query])
            ticket, done = service.tickets.issue([query], draw.after), len(everything) - len(waiting) + passed
            return SpotCheck(len(everything), done, *about, query.text, ticket, pictures[0])
    shares = {aggregate.query: aggregate.low for aggregate in aggregate_answers(answers)}
    said = {ids: shares.get(query) for ids, query in queries.items()}
    replies = list(map(said.get, draw.sample))
    others = [(stratum, list(map(said.get, sample))) for stratum, sample in draw.unlabelled]
    is_told = any(reply is not None for _, own in others for reply in own)  # or it would only repeat the model
    recall = estimate_recall(replies, draw.population, draw.confirmed, others) if is_told else None
    return SpotCheck(
        len(everything), len(everything), *about, estimate=estimate(replies, draw.population), recall=recall
    )


def _answers(service: AnnotationService, name: str) -> list[Answer]:
    return [a for a in service.answers(name) if a.source != "synthetic" and a.kind == ObjectQuery.kind]
